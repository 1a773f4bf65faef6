//go:build linux

package computerd

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/computerd/live"
	"github.com/berth/berth/internal/computerd/thread"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
)

// A service lives long, so its use is looked at less often than a job's.
const serviceWatchInterval = 250 * time.Millisecond

// A service is a task whose shell has ended and left processes running. The worker leads it step by step.
type service struct {
	*task
	shell   *shell
	pipes   *pipes
	mount   *live.Mount
	orphans <-chan death

	// pids are the processes that were there at the last look.
	pids    []int
	paused  bool
	stopped pause
	// mapped are the files that could be written through memory at the last pause.
	mapped map[string]bool
	ended  bool
	// before is the job's own use.
	before guestproto.Usage
}

// leftovers pauses what the shell has left running, if that may stay. Otherwise it returns nil.
func (t *task) leftovers(shell *shell, pipes *pipes) *service {
	select {
	case <-t.stopped:
		return nil
	default:
	}
	if !t.MayStay || t.limit != "" {
		return nil
	}
	s := &service{task: t, shell: shell, pipes: pipes, orphans: t.daemon.processes.watchOrphans(t.id)}
	if !s.pause() || len(s.pids) == 0 {
		s.stopped.end()
		t.daemon.processes.ignoreOrphans(t.id)
		return nil
	}
	s.mount = live.New(t.layer())
	return s
}

func (s *service) pause() (still bool) {
	s.stopped, s.pids, still = s.shell.pause()
	s.paused = true
	return still
}

// serve reports the job's changes, and then takes steps until the last.
func (s *service) serve(before guestproto.Usage) {
	defer s.daemon.processes.ignoreOrphans(s.id)
	s.before = before
	s.pipes.endInput()
	done := s.collect()
	done.Stays = true
	s.report(guestproto.Report{Done: done})
	s.pipes.listen(s.task)

	watch := time.NewTicker(serviceWatchInterval)
	defer watch.Stop()
	for {
		if s.paused || s.ended {
			if !s.take(<-s.steps) {
				return
			}
			continue
		}
		select {
		case step := <-s.steps:
			if !s.take(step) {
				return
			}
		case dead := <-s.orphans:
			s.bury(dead)
		case signal := <-s.signals:
			s.shell.signal(signal)
		case <-s.task.stopped:
			s.end(&guestproto.Exit{Stopped: true})
		case <-watch.C:
			if s.limit = cmp.Or(s.limit, s.reachedLimit(s.shell)); s.limit != "" {
				s.end(&guestproto.Exit{Stopped: true})
			}
		}
	}
}

// bury ends the service if no process is left. The last to end gives the exit code, if it is known for one of the service's.
func (s *service) bury(dead death) {
	if pids := members(s.shell.mounts); len(pids) > 0 {
		if slices.Contains(s.pids, dead.pid) {
			s.shell.count(dead)
		}
		// One that has ended but is not reaped yet must still be known.
		s.pids = slices.Concat(pids, slices.DeleteFunc(s.pids, func(pid int) bool { return slices.Contains(pids, pid) || len(list(procDir(pid))) == 0 }))
		return
	}
	for patience := time.After(100 * time.Millisecond); !slices.Contains(s.pids, dead.pid); {
		select {
		case dead = <-s.orphans:
		case <-patience:
			s.end(&guestproto.Exit{NoCode: true})
			return
		}
	}
	s.shell.count(dead)
	s.end(&guestproto.Exit{Code: dead.code()})
}

func (s *service) end(exit *guestproto.Exit) {
	s.ended, s.limit = true, cmp.Or(s.limit, s.cgroupLimit())
	s.killAll(s.shell, s.stopped)
	s.pipes.drain()
	exit.Usage = s.usage(s.shell)
	exit.Usage.CPU = max(0, exit.Usage.CPU-s.before.CPU)
	s.report(guestproto.Report{Exit: exit})
}

// take reports whether more steps follow.
func (s *service) take(step *guestproto.Step) bool {
	done := &guestproto.Done{}
	switch step.Do {
	case guestproto.StepPeek:
		if !s.mount.Changed() && len(s.mapped) == 0 && len(mappedFiles(members(s.shell.mounts))) == 0 {
			break
		}
		fallthrough
	case guestproto.StepPause:
		if !s.ended && !s.pause() { // What it wrote during the step would pass for agreed, and never be committed.
			s.end(&guestproto.Exit{Stopped: true})
		}
		done = s.collect()
		done.Paused = true
	case guestproto.StepApply:
		done = s.conclude(nil, s.apply(step.Changes))
	case guestproto.StepResume:
		done = s.conclude(nil, s.mount.Settle())
		s.stopped.end()
		if s.paused, s.stopped = false, nil; !s.ended && len(members(s.shell.mounts)) == 0 && len(s.orphans) == 0 {
			s.bury(death{})
		}
	case guestproto.StepClose:
		if !s.ended {
			s.end(&guestproto.Exit{Stopped: true})
		}
		return false
	}
	done.Stays = true
	s.report(guestproto.Report{Done: done})
	return true
}

func (s *service) collect() *guestproto.Done {
	// A mapping that has gone since the last pause may have been written to before it went.
	mapped := s.mapped
	s.mapped = mappedFiles(s.pids)
	if mapped == nil {
		mapped = map[string]bool{}
	}
	maps.Copy(mapped, s.mapped)
	if err := s.checkScratch(); err != nil {
		return s.conclude(nil, err)
	}
	warnings, err := s.mount.Collect(mapped, s.sendChanges)
	return s.conclude(warnings, cmp.Or(s.daemon.checkDisk(), err))
}

func (s *service) apply(changes []guestproto.Change) error {
	return thread.Apart(s.daemon.runtimeFiles, func() error {
		root, err := dirfd.Open(unix.AT_FDCWD, s.shell.root+job.Root)
		if err != nil {
			return err
		}
		defer dirfd.Close(root)
		return s.mount.Apply(root, changes)
	})
}
