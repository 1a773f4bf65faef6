package coordinator

import (
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/coordinator/files"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/internal/pathrule"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

const (
	// A call that goes on from another, for more of a file or the next page, may use what that listed so long ago.
	listingLife = time.Minute
	// A tree counts as this many names besides its own.
	listingOverhead = 1000
)

// A listing is what file calls have seen of a workspace's mounts.
type listing struct {
	tree  *mount.Tree
	began time.Time
}

func newListings() *lru.Cache[string, listing] { return lru.New[string, listing](2 * mount.MaxNames) }

func mountsOf(labels map[string]string) (mount.Set, error) {
	mounts, err := mount.FromLabels(labels)
	if err != nil {
		return nil, refuse(api.CodeInvalidRequest, "%v", err)
	}
	return mounts, nil
}

// allowMounts is allow for a call that sets mounts or reads them. Until it has succeeded, S3 is asked nothing.
func (c *Coordinator) allowMounts(this *call, workspace jetstreamfs.Info, input policy.Input) error {
	_, err := c.decide(this, workspace, fleet.Question{Input: input, Veto: c.fleet.Mounts.Veto(input.Mounts)})
	return err
}

// allowConfiguring asks about new settings, and refuses a mount that no job could read.
func (c *Coordinator) allowConfiguring(this *call, name string, input policy.Input) (err error) {
	if input.Mounts, err = mountsOf(input.Labels); err != nil {
		return err
	}
	workspace, err := c.describe(this, name)
	var hidden pathrule.Set
	if err == nil && len(input.Mounts) > 0 && !this.operator {
		hidden, err = c.hidden(this, workspace)
	}
	if err == nil && len(hidden) > 0 { // Under another name or prefix, a mount would show them.
		_, err = c.decide(this, workspace, fleet.Question{Input: input, Veto: "a caller from whom paths are hidden may not set a mount"})
	} else if err == nil {
		err = c.allowMounts(this, workspace, input)
	}
	if err != nil {
		return err
	} else if err = c.fleet.Mounts.Probe(this.ctx, input.Mounts); errors.Is(err, mount.ErrRefused) {
		return refuse(api.CodeInvalidRequest, "%v", err)
	}
	return err
}

// readMounted is reading for a path that leads to the mounts.
func (c *Coordinator) readMounted(this *call, at revision, visible jetstreamfs.Tree, r lookup, read func(files.Place) error) error {
	mounts, err := mountsOf(at.Info().Settings.Labels)
	if err == nil {
		err = c.allowMounts(this, at.Info(), policy.Input{Action: policy.ActionRead, Operation: r.operation, Path: mount.Root, Mounts: mounts})
	}
	if err != nil {
		return err
	}
	key := fmt.Sprintf("%s %q %q", at.Info().ID, mounts, at.hidden.Texts())
	seen, _ := c.listings.Get(key)
	if !r.goesOn || time.Since(seen.began) > listingLife {
		seen = listing{c.fleet.Mounts.Tree(mounts, at.hidden), time.Now()}
	}
	place, err := files.ResolveMounted(this.ctx, visible, seen.tree, r.path, r.follow)
	if err = c.use(this, at, r, place, err, read); err == nil {
		c.listings.Put(key, seen, listingOverhead+seen.tree.Names())
		return nil
	}
	c.listings.Remove(key)
	if errors.Is(err, mount.ErrChanged) {
		return refuse(api.CodeChanged, "%v", err)
	} else if errors.As(err, new(*abandon.LimitError)) {
		return refuse(api.CodeTooLarge, "the call is over the limit of %d mounted names", mount.MaxNames)
	}
	return err
}
