package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/internal/changes"
	"github.com/berth/berth/internal/hiding"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/pathrule"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	// A service's writes are committed this often, or less if that would take over a twentieth of its time.
	minCommitInterval = 2 * time.Second
	maxCommitInterval = 10 * time.Second
	// An open workspace holds back garbage collection, so a service opens its own anew this often.
	reopenEvery = 20 * time.Second
	// A busy workspace pauses its service at most this often, unless a job waits.
	minRest = 50 * time.Millisecond
)

// A halt is a reason to end a service whose last changes are still to be settled.
type halt struct{ error }

// serve keeps the service in step with its workspace, until its processes have ended or must. Stopped is why they must.
func (s *service) serve() (stopped, fault error) {
	for took := time.Duration(0); ; {
		ended, err := s.idle(took)
		if err == nil && !ended && s.ctx.Err() == nil {
			began := time.Now()
			err = s.step()
			took = time.Since(began)
		}
		switch {
		case errors.Is(err, job.ErrEvicted) || errors.As(err, new(halt)):
			return err, nil
		case err != nil:
			return nil, err
		case ended && !s.output.spoiled():
			return nil, nil
		case ended || s.ctx.Err() != nil:
			return context.Cause(s.ctx), nil
		}
	}
}

// idle lets the service run until a commit is due, the workspace moves on, or a job waits. The last step took so long.
func (s *service) idle(took time.Duration) (ended bool, err error) {
	ctx, wake := context.WithTimeout(s.ctx, min(max(20*took, minCommitInterval), maxCommitInterval))
	defer wake()
	revision := s.base.Info().Revision
	s.reach(revision, wake)
	go func() {
		if sleep(ctx, min(max(took, minRest), time.Second)) && s.fleet.Store.Wait(ctx, s.job.Key(), revision) == nil {
			wake()
		}
	}()
	return s.processes.Wait(ctx)
}

// step commits what the service has written, and gives it what others have. It stays paused from
// before the one until after the other, so no write of its own can fall between them.
func (s *service) step() error {
	head, err := s.fleet.Store.Stat(s.running, s.job.Key())
	if errors.Is(err, jetstreamfs.ErrNoWorkspace) || (err == nil && head.ID != s.base.Info().ID) {
		return errors.New("its workspace was deleted")
	} else if err != nil { // Its writes can wait for storage to come back.
		sleep(s.ctx, minRest)
		return nil
	} else if err := s.checkMounts(head.Settings.Labels); err != nil {
		return halt{err}
	}
	paused, err := s.processes.Pause(s.Edit, head.Revision != s.base.Info().Revision)
	if err != nil || (!paused && time.Since(s.opened) < reopenEvery) {
		return err
	} else if !paused {
		return s.renew()
	}
	if err := s.commitSoFar(); err != nil {
		return halt{err}
	}
	return s.resume(s.base, s.Edit.Tree())
}

func (s *service) commitSoFar() error {
	worthIt := false // A temporary file that came and went leaves only a directory's time.
	for _, err := range changes.Between(s.running, s.Edit.Base(), s.Edit.Tree(), "") {
		if worthIt = true; err != nil {
			return err
		}
		break
	}
	if !worthIt {
		return nil
	}
	decision, _, err := s.judgeCommit(s.base, s.Edit)
	if err != nil {
		return err
	} else if !decision.Allow {
		return errors.New(decision.Reason)
	}
	s.commits++
	opts := jetstreamfs.CommitOptions{
		Job: fmt.Sprint(s.job.ID, ".", s.commits), Caller: s.job.Caller.Name, Backend: s.Backend, Command: s.Command, Regenerated: decision.Regenerates,
	}
	return s.persist(storagePatience, func() error {
		_, err := s.base.Commit(s.running, s.Edit, opts)
		return err
	})
}

// resume brings the service from the tree that it shows, which was read through last, to the latest revision.
func (s *service) resume(last *jetstreamfs.Workspace, shown jetstreamfs.Tree) error {
	var next *jetstreamfs.Workspace
	var edit *jetstreamfs.Edit
	if err := s.persist(storagePatience, func() (err error) {
		next, edit, err = s.open(last)
		return err
	}); err != nil {
		return err
	}
	if previous := s.moveTo(next, edit); previous != nil {
		defer previous.Close()
	}
	return s.processes.Resume(shown, edit.Base())
}

// renew opens the same revision anew, while the service runs.
func (s *service) renew() error {
	next, edit, err := s.open(s.base)
	if jetstreamfs.Transient(err) {
		return nil
	} else if err != nil {
		return err
	}
	if next.Info().Revision == s.base.Info().Revision { // Otherwise the next step does it.
		next = s.moveTo(next, edit)
	}
	next.Close()
	return nil
}

func (s *service) moveTo(next *jetstreamfs.Workspace, edit *jetstreamfs.Edit) (previous *jetstreamfs.Workspace) {
	previous, s.base, s.Edit, s.opened = s.base, next, edit, time.Now()
	s.ending.Base, s.ending.Revision = next.Info().Revision, next.Info().Revision
	return previous
}

func (s *service) open(last *jetstreamfs.Workspace) (next *jetstreamfs.Workspace, edit *jetstreamfs.Edit, err error) {
	if next, err = s.fleet.Store.Workspace(s.running, s.job.Key(), jetstreamfs.Existing); err != nil {
		return nil, nil, err
	}
	if edit, err = s.reopen(last, next); err != nil {
		next.Close()
	}
	return next, edit, err
}

// reopen finds through next all that the service has read through last, and returns an Edit of next's revision.
func (s *service) reopen(last, next *jetstreamfs.Workspace) (*jetstreamfs.Edit, error) {
	if next.Info().ID != last.Info().ID {
		return nil, errors.New("its workspace was deleted")
	} else if receipt, _, err := next.Receipt(s.running, s.job.ID); err != nil || receipt.Aborted {
		return nil, cmp.Or(err, fmt.Errorf("%w: the service has been declared lost", job.ErrLost))
	}
	lower, err := s.findLower(next)
	if errors.Is(err, jetstreamfs.ErrNoRevision) {
		// It has left the history. Last still protects it, until a mark does.
		s.marked = true
		if _, err = last.Commit(s.running, last.Edit(), jetstreamfs.CommitOptions{Marks: map[string]jetstreamfs.Tree{s.markName(): s.lower}}); err != nil {
			return nil, err
		}
		var marking *jetstreamfs.Workspace
		if marking, err = next.Latest(s.running); err == nil {
			lower, err = s.findLower(marking)
		}
	}
	if err != nil {
		return nil, err
	}
	s.lower = lower
	s.processes.Rebase(lower)
	return s.mask(next)
}

func (s *service) markName() string { return "service." + s.job.ID }

func (s *service) findLower(workspace *jetstreamfs.Workspace) (lower jetstreamfs.Tree, err error) {
	if s.marked {
		_, lower, err = workspace.Mark(s.running, s.markName())
		return lower, err
	}
	if _, lower, err = workspace.At(s.running, s.lowerRevision); err != nil {
		return lower, err
	}
	hidden, err := pathrule.Compile(s.job.Exec.Hidden)
	if err != nil {
		return lower, err
	}
	masked, err := hiding.Mask(s.running, workspace.Info().ID, lower, hidden)
	if err != nil {
		return lower, err
	}
	return masked.Base(), nil
}

func (s *service) dropMark() {
	if s.marked {
		// If this fails, newer marks push it out.
		_, _ = s.base.Commit(s.running, s.base.Edit(), jetstreamfs.CommitOptions{DropMarks: []string{s.markName()}})
	}
}
