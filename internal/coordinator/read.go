package coordinator

import (
	"errors"

	"github.com/berth/berth/internal/changes"
	"github.com/berth/berth/internal/coordinator/files"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/pkg/api"
)

// A lookup is the path that a call reads.
type lookup struct {
	operation string
	path      api.Text
	follow    bool
	// goesOn says that the call asks for more of what an earlier one began.
	goesOn bool
}

// reading resolves a path, asks policy about where it leads, and lets read use it.
func (c *Coordinator) reading(this *call, ref api.Ref, r lookup, read func(files.Place) error) (uint64, error) {
	at, err := c.open(this, ref)
	if err != nil {
		return 0, err
	}
	defer at.Close()
	visible, err := at.mask(this.ctx, at.tree)
	if err != nil {
		return 0, err
	}
	place, err := files.Resolve(this.ctx, visible.Tree(), r.path, r.follow, mount.Any(at.Info().Settings.Labels))
	if errors.Is(err, files.ErrMounted) {
		return at.number, c.readMounted(this, at, visible.Tree(), r, read)
	}
	return at.number, c.use(this, at, r, place, err, read)
}

// use lets read have a place, if policy allows and it could be resolved.
func (c *Coordinator) use(this *call, at revision, r lookup, place files.Place, resolveErr error, read func(files.Place) error) error {
	if resolveErr == nil || place.Path != "" {
		r.path = changes.Path(place.Path)
	}
	// Policy comes first, or a caller who may not read could still learn what exists.
	if err := c.allowRead(this, at.Workspace, r.operation, r.path); err != nil {
		return err
	} else if resolveErr != nil {
		return resolveErr
	}
	return read(place)
}

func (c *Coordinator) stat(this *call, request api.StatRequest) (stat api.Stat, _ error) {
	number, err := c.reading(this, request.Ref, lookup{"stat", request.Path, !request.NoFollow, false}, func(at files.Place) error {
		stat.Entry = at.Describe()
		return nil
	})
	stat.Revision = number
	return stat, err
}

func (c *Coordinator) read(this *call, request api.ReadRequest) (stat api.Stat, _ error) {
	number, err := c.reading(this, request.Ref, lookup{"read", request.Path, true, request.Offset > 0}, func(at files.Place) (err error) {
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
	number, err := c.reading(this, request.Ref, lookup{operation, request.Path, true, request.Cursor != ""}, func(at files.Place) (err error) {
		listing, this.attach, err = files.Find(this.ctx, at, request)
		return err
	})
	listing.Revision = number
	return listing, err
}

func (c *Coordinator) grep(this *call, request api.GrepRequest) (matches api.Matches, _ error) {
	number, err := c.reading(this, request.Ref, lookup{"grep", request.Path, true, request.Cursor != ""}, func(at files.Place) (err error) {
		matches, err = files.Grep(this.ctx, at, request)
		return err
	})
	matches.Revision = number
	return matches, err
}
