package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

// A service is a job made of the processes that another left running. Its attempt has, as base and Edit,
// the revision that its files last agreed with, and what it has written since.
type service struct {
	*attempt
	processes job.Service
	// lower is the tree that the parent began from, which the machine still reads. It is revision lowerRevision, or else a mark.
	lower         jetstreamfs.Tree
	lowerRevision uint64
	marked        bool
	// opened is when base was.
	opened  time.Time
	commits int
	*progress
	unsubscribe func()
}

// settleLeftovers makes a service of the processes that the command left running, or ends them.
func (a *attempt) settleLeftovers(committed bool) {
	processes := a.outcome.Service
	if a.outcome.Service = nil; processes == nil {
		return
	}
	err := errors.New("the job's changes were not committed")
	if committed {
		a.ending.Service, err = a.leave(processes)
	}
	if err != nil {
		processes.Close()
		a.Net.Close()
		a.ending.Warnings = append(a.ending.Warnings, "what the job left running was ended: "+err.Error())
	}
	a.Net.Report(&a.ending.Result)
}

// leave makes a service of what a job that has committed left running. Its error says why that had to end instead.
func (a *attempt) leave(processes job.Service) (id string, err error) {
	if !a.committed { // With nothing to commit, it has not learnt whether it was declared lost.
		if err := a.checkClaim(); err != nil {
			return "", err
		}
	}
	c := &claim{Worker: a.Worker, job: a.serviceJob(), taken: time.Now()}
	c.ctx, c.stop = context.WithCancelCause(a.serving)
	s := &service{attempt: &attempt{claim: c, Attempt: job.Attempt{Command: a.Command, Net: a.Net}}, processes: processes, lower: a.Edit.Base(), lowerRevision: a.ending.Base}
	if s.progress, err = a.services.add(a.Workspace); err != nil {
		c.stop(nil)
		return "", err
	}
	a.hold(c)
	// The first step is the parent's, so that its result tells of a service that has caught up and runs.
	if err = s.admit(a.base); err == nil {
		a.heir.Store(c)
		s.output = newOutput(c, c.stop)
		processes.Redirect(s.output.stream(false), s.output.stream(true))
		if err = s.resume(a.base, a.Edit.Tree()); err != nil {
			err = errors.Join(err, c.refuse(api.StatusFailed, err.Error()))
		}
	}
	if err != nil {
		s.release()
		return "", err
	}
	a.serviceJobs.Go(s.run)
	return c.job.ID, nil
}

func (a *attempt) serviceJob() fleet.Job {
	j := a.job
	j.ID, j.ServiceOf, j.Submitted, j.Timeout = fleet.NewJobID(), a.job.ID, time.Now(), fleet.MaxTimeout
	j.Env, j.Stdin, j.StdinOpen, j.Shell, j.Atomic, j.Escalation = nil, nil, false, "", false, nil
	j.Exec.Job, j.Exec.TimeoutMS, j.Exec.Service = j.ID, j.Timeout.Milliseconds(), true
	j.Exec.Backend, j.Exec.Available = a.Backend, []string{a.Backend}
	return j
}

// admit has policy decide, and makes the service known as any job is. Its place in the queue lists it,
// and has another worker declare it lost should this one die.
func (s *service) admit(workspace *jetstreamfs.Workspace) error {
	decision, id, err := s.ask(fleet.Question{Input: s.job.PolicyInput(policy.ActionExec, workspace.Info().Settings.Labels)})
	if err != nil {
		return err
	} else if !decision.Allow || decision.Backend != s.Backend {
		return fmt.Errorf("policy does not let it become a service: %s", decision.Reason)
	}
	s.job.DecisionID, s.job.Reason = id, fmt.Sprintf("the job %s left it running", s.job.ServiceOf)
	s.ending = s.job.Ending(api.StatusExited, "")
	if err := s.markStarted(); err != nil {
		return err
	}
	if err := errors.Join(s.fleet.Ledger.Accept(s.running, s.job.Ticket), s.fleet.Queue.Add(s.running, fleet.OwnLane(s.ID), &s.job, "service")); err != nil {
		return errors.Join(err, s.refuse(api.StatusFailed, err.Error()))
	}
	s.unsubscribe, err = s.attend(workspace.Info().ID)
	s.started(s.processes)
	return err
}

func (s *service) run() {
	defer s.processes.Close() // Its machine may then retire, and so be forgotten, which must come last.
	defer s.release()
	defer time.AfterFunc(s.job.Timeout, func() { s.stop(errTimeout) }).Stop()
	stopped, err := s.serve()
	if err == nil {
		err = s.processes.Stop()
	}
	if err == nil {
		_, err = s.processes.Pause(s.Edit, true)
	}
	s.outcome = s.processes.Outcome()
	s.output.close()
	s.hangUp()
	if err = s.conclude(stopped, err); errors.Is(err, errShutdown) {
		err = s.abandon("the worker was stopped before the service's last changes were committed")
	}
	if err != nil && !errors.Is(err, errOvertaken) {
		s.log.Warn("a service's end could not be recorded", "job", s.job.ID, "error", err)
	}
	s.dropMark()
}

// conclude treats the last changes as any job's, so what policy or a conflict stopped is refused or kept in a fork here.
func (s *service) conclude(stopped, fault error) error {
	if fault != nil {
		s.describeFault(fault)
	} else if s.describeOutcome(stopped); !s.outcome.Exited {
		s.ending.ExitCode = nil
	}
	if fault == nil {
		if _, err := s.settle(); err != nil {
			return err
		}
	}
	if ending := s.ending; ending.KeptIn != "" {
		s.tell(s.domain(), "the service %s ended in a conflict, and its last changes are kept in the fork %s: %s", s.job.ID, ending.KeptIn, ending.Reason)
	} else if ending.Status != api.StatusExited && !errors.Is(stopped, errKilled) {
		s.tell(s.domain(), "the service %s ended as %s: %s", s.job.ID, ending.Status, ending.Reason)
	}
	return s.finish()
}

func (s *service) release() {
	if s.unsubscribe != nil {
		s.unsubscribe()
	}
	if s.base != nil {
		s.base.Close()
	}
	s.drop(s.claim)
	s.leaveTable()
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, held := s.machines[s.workspaceID]; !held { // Its machine was lost, and so no job will come to be told.
		s.services.forget(s.workspaceID)
	}
}
