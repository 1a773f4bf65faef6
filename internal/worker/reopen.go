package worker

import (
	"errors"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A worker that stalls before it has pinned a workspace can be overtaken by garbage collection. Its revision's packs
// are then gone, which looks like damage, or its commit is refused. Opening the workspace once more tells the two apart.

var errOutdated = errors.New("the attempt's revision was collected, and it can be repeated unseen")

func (c *claim) mayBeOutdated(err error) bool {
	return !c.reopened && (errors.Is(err, jetstreamfs.ErrExpired) || fleet.Damaged(err))
}

func (c *claim) open(mode jetstreamfs.OpenMode) (workspace *jetstreamfs.Workspace, err error) {
	err = c.persist(openPatience, func() (err error) {
		workspace, err = c.fleet.Store.Workspace(c.running, c.job.Key(), mode)
		return err
	})
	return workspace, err
}

func (c *claim) reopen() error {
	c.reopened = true
	fresh, err := c.open(jetstreamfs.Existing)
	if err != nil {
		return err
	} else if fresh.Info().ID != c.workspace.Info().ID {
		fresh.Close()
		return jetstreamfs.ErrNoWorkspace
	}
	c.workspace.Close()
	c.workspace = fresh
	return nil
}

// hasReceipt reports whether the head has ended the job already.
func (c *claim) hasReceipt() (found bool, err error) {
	if _, found, err = c.workspace.Receipt(c.running, c.job.ID); !c.mayBeOutdated(err) {
		return found, err
	} else if err := c.reopen(); err != nil {
		return false, err
	}
	return c.hasReceipt()
}
