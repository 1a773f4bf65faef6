package machine

import (
	"bytes"
	"context"
	"io"
	"strings"
	"sync"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// applyBytes is the size at which a batch of changes goes to a service.
const applyBytes = 1 << 20

// A service is a run that goes on after its shell. The guest answers each step with a Done.
type service struct {
	*run
	paused bool
	// evicted is closed by evict.
	evicted chan struct{}
	evict   func()
	held    cleanup
}

var _ job.Service = (*service)(nil)

func newService(r *run) *service {
	s := &service{run: r, paused: true, evicted: make(chan struct{})}
	s.evict = sync.OnceFunc(func() { close(s.evicted) })
	r.serving, r.exited, r.output, r.outcome = true, false, 0, job.Outcome{}
	r.stdout, r.stderr = io.Discard, io.Discard
	r.syncedIn.Store(0)
	r.syncedOut, r.changes = 0, applier{}
	return s
}

func (s *service) Redirect(stdout, stderr io.Writer) { s.stdout, s.stderr = stdout, stderr }
func (s *service) Rebase(tree jetstreamfs.Tree)      { s.tree.Store(&tree) }
func (s *service) Outcome() job.Outcome              { return s.result() }

// step returns once the guest has taken it.
func (s *service) step(step guestproto.Step) (*guestproto.Done, error) {
	s.timed, s.patience = true, harvestPatience
	s.guest.order(guestproto.Order{Job: s.id, Step: &step})
	done, err := s.follow()
	if err == nil && done.Stays == (step.Do == guestproto.StepClose) {
		err = violation("a service that ends out of turn")
	} else if err == nil {
		err = s.finish(done)
	}
	return done, s.guest.blame(err)
}

func (s *service) Pause(edit *jetstreamfs.Edit, always bool) (bool, error) {
	step := guestproto.Step{Do: guestproto.StepPeek}
	if always || s.exited {
		step.Do = guestproto.StepPause
	}
	s.changes = s.newApplier(edit)
	s.changes.from, s.changes.earlier = s.tree.Load(), new(edit.Tree())
	defer func() { s.changes = applier{} }()
	done, err := s.step(step)
	s.paused = err == nil && (done.Paused || step.Do == guestproto.StepPause)
	return s.paused, err
}

func (s *service) Resume(from, to jetstreamfs.Tree) error {
	if err := s.apply(from, to); err != nil {
		return s.guest.blame(err)
	}
	return s.resume()
}

func (s *service) resume() error {
	s.paused = false
	_, err := s.step(guestproto.Step{Do: guestproto.StepResume})
	return err
}

func (s *service) Wait(ctx context.Context) (ended bool, err error) {
	for !s.exited && err == nil {
		select {
		case report := <-s.reports:
			err = s.handle(report)
		case <-s.stopping:
			return true, s.Stop()
		case <-s.evicted:
			return false, job.ErrEvicted
		case <-s.guest.life.Done():
			err = job.ErrLost
		case <-ctx.Done():
			return false, nil
		}
	}
	return s.exited, s.guest.blame(err)
}

func (s *service) Stop() (err error) {
	if s.stop(); s.paused { // They must run to hear of it.
		err = s.resume()
	}
	for s.timed, s.patience = true, stopPatience; !s.exited && err == nil; {
		var report *guestproto.Report
		if report, err = s.next(); err == nil {
			err = s.handle(report)
		}
	}
	return s.guest.blame(err)
}

func (s *service) Close() {
	s.stdout, s.stderr = io.Discard, io.Discard
	_, _ = s.step(guestproto.Step{Do: guestproto.StepClose}) // If that fails, the machine has ended, or the error is an earlier one.
	s.held.run()
}

// apply sends the difference between two trees, with its content.
func (s *service) apply(from, to jetstreamfs.Tree) error {
	batch := outgoing{service: s}
	replaced := "/" // a path, with its slash, below which nothing is left to remove
	for change, err := range jetstreamfs.Diff(s.guest.life, from, to, jetstreamfs.Scope{}) {
		if err != nil {
			return err
		}
		old, entry := change.Old, change.New
		next := guestproto.Change{Path: change.Path, Perm: entry.Perm, ModTime: entry.ModTime, Target: entry.Target}
		switch {
		case entry.Kind == 0 && strings.HasPrefix(change.Path, replaced):
			continue
		case old.Equal(entry) && (entry.Kind == jetstreamfs.Dir || old.ModTime == entry.ModTime):
			continue
		case old.Kind == jetstreamfs.Dir && entry.Kind != jetstreamfs.Dir:
			replaced = change.Path + "/"
		}
		if next.Op = applyOps[entry.Kind]; old.Kind == jetstreamfs.Dir && entry.Kind == jetstreamfs.Dir {
			next.Op = guestproto.OpKeepDir
		}
		if err = batch.add(next); err == nil && entry.Kind == jetstreamfs.File {
			err = to.Copy(s.guest.life, &batch, entry.Content)
		}
		if err != nil {
			return err
		}
	}
	return batch.flush()
}

var applyOps = map[jetstreamfs.Kind]guestproto.Op{
	0: guestproto.OpRemove, jetstreamfs.File: guestproto.OpFile, jetstreamfs.Dir: guestproto.OpNewDir, jetstreamfs.Symlink: guestproto.OpSymlink,
}

// outgoing gathers changes into steps.
type outgoing struct {
	service *service
	changes []guestproto.Change
	bytes   int
}

func (o *outgoing) add(change guestproto.Change) (err error) {
	if o.bytes >= applyBytes || len(o.changes) == guestproto.MaxBatch {
		err = o.flush()
	}
	o.changes, o.bytes = append(o.changes, change), o.bytes+len(change.Path)+len(change.Target)
	return err
}

// Write adds a chunk to the last change, which is a file's.
func (o *outgoing) Write(data []byte) (int, error) {
	if o.bytes >= applyBytes {
		o.changes[len(o.changes)-1].More = true
		if err := o.add(guestproto.Change{Op: guestproto.OpAppend}); err != nil {
			return 0, err
		}
	}
	last := &o.changes[len(o.changes)-1]
	last.Chunks, o.bytes = append(last.Chunks, guestproto.Chunk{Data: bytes.Clone(data)}), o.bytes+len(data)
	o.service.syncedIn.Add(int64(len(data)))
	return len(data), nil
}

func (o *outgoing) flush() (err error) {
	if len(o.changes) > 0 {
		_, err = o.service.step(guestproto.Step{Do: guestproto.StepApply, Changes: o.changes})
	}
	o.changes, o.bytes = nil, 0
	return err
}
