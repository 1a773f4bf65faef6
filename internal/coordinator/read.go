package coordinator

import (
	"github.com/berth/berth/internal/changes"
	"github.com/berth/berth/internal/coordinator/files"
	"github.com/berth/berth/pkg/api"
)

// reading resolves a path, asks policy about where it leads, and lets read use it.
func (c *Coordinator) reading(this *call, operation string, ref api.Ref, path api.Text, follow bool, read func(files.Place) error) (uint64, error) {
	at, err := c.open(this, ref)
	if err != nil {
		return 0, err
	}
	defer at.Close()
	visible, err := at.mask(this.ctx, at.tree)
	if err != nil {
		return 0, err
	}
	place, resolveErr := files.Resolve(this.ctx, visible.Tree(), path, follow)
	if resolveErr == nil || place.Path != "" {
		path = changes.Path(place.Path)
	}
	// Policy comes first, or a caller who may not read could still learn what exists.
	if err := c.allowRead(this, at.Workspace, operation, path); err != nil {
		return 0, err
	} else if resolveErr != nil {
		return 0, resolveErr
	}
	return at.number, read(place)
}

func (c *Coordinator) stat(this *call, request api.StatRequest) (stat api.Stat, _ error) {
	number, err := c.reading(this, "stat", request.Ref, request.Path, !request.NoFollow, func(at files.Place) error {
		stat.Entry = files.Describe(at.Path, at.Entry)
		return nil
	})
	stat.Revision = number
	return stat, err
}

func (c *Coordinator) read(this *call, request api.ReadRequest) (stat api.Stat, _ error) {
	number, err := c.reading(this, "read", request.Ref, request.Path, true, func(at files.Place) (err error) {
		stat.Entry, this.attach, err = files.Read(this.ctx, at, request.Offset, request.Length)
		return err
	})
	stat.Revision = number
	return stat, err
}

func (c *Coordinator) find(this *call, request api.FindRequest) (listing api.Listing, _ error) {
	operation := "find"
	if request.Contents {
		operation = "export"
	}
	number, err := c.reading(this, operation, request.Ref, request.Path, true, func(at files.Place) (err error) {
		listing, this.attach, err = files.Find(this.ctx, at, request)
		return err
	})
	listing.Revision = number
	return listing, err
}

func (c *Coordinator) grep(this *call, request api.GrepRequest) (matches api.Matches, _ error) {
	number, err := c.reading(this, "grep", request.Ref, request.Path, true, func(at files.Place) (err error) {
		matches, err = files.Grep(this.ctx, at, request)
		return err
	})
	matches.Revision = number
	return matches, err
}
