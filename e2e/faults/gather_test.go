package faults

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/audit"
	"github.com/berth/berth/internal/testenv/cluster"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

// gather completes the history, once the load and the faults are over.
func (r *run) gather() {
	r.awaitLeaders()
	r.awaitEmptyQueue()
	r.note("every job has ended")
	r.readDecisions()
	// A client cannot choose its coordinator, so each is asked while it is the only one.
	coordinators := r.cluster.Processes(cluster.Coordinator)
	for i, p := range coordinators {
		if i > 0 {
			r.restart(p)
		}
		for _, other := range coordinators {
			if other != p {
				other.Stop()
			}
		}
		r.awaitEmptyQueue()
		r.note("asking %s", p.Name)
		r.askAll(p.Name)
	}
	r.note("reading the workspaces")
	var readers sync.WaitGroup
	defer readers.Wait()
	for i := range workspaces {
		readers.Go(func() { r.read(state{name: workspaceName(i), origin: workspaceName(i)}, cluster.Patience) })
	}
	for _, o := range r.history.operations { // These conflicts reached no client.
		if len(o.answers) > 0 && o.answers[0].by != byClient && o.answers[0].KeptIn != "" {
			r.forked(state{name: o.answers[0].KeptIn, origin: o.workspace, upTo: o.answers[0].Base, keeps: o.token()})
		}
	}
	for _, fork := range r.forks {
		readers.Go(func() { r.read(fork, cluster.Patience) })
	}
	r.insist("run fsck", cluster.Patience, func(ctx context.Context) (err error) {
		r.history.fsck, err = r.operator.Fsck(ctx, api.FsckRequest{})
		return err
	})
}

func (r *run) awaitEmptyQueue() {
	r.insist("see every job end", time.Minute, func(ctx context.Context) error {
		for job, err := range r.operator.Jobs(ctx, api.ListJobsRequest{}) {
			if err == nil {
				err = fmt.Errorf("%+v is left", job)
			}
			return err
		}
		return nil
	})
}

func (r *run) readDecisions() {
	var readers sync.WaitGroup
	for i := range workspaces {
		readers.Go(func() {
			r.insist("read the decision log", time.Hour, func(ctx context.Context) error {
				for data, err := range r.operator.Audit(ctx, api.AuditRequest{Workspace: workspaceName(i)}) {
					var event *audit.Event
					if err == nil {
						event, err = audit.Decode(data)
					}
					if err != nil {
						return err
					}
					r.mu.Lock()
					r.history.decisions[event.DecisionID] = event
					r.mu.Unlock()
				}
				return nil
			})
		})
	}
	readers.Wait()
}

// jobsByToken returns every job that was decided on or named to a client.
func (h *history) jobsByToken() map[string][]string {
	jobs := map[string][]string{}
	add := func(token, job string) {
		if job != "" && !slices.Contains(jobs[token], job) {
			jobs[token] = append(jobs[token], job)
		}
	}
	for _, event := range h.decisions {
		if exec := event.Input.Exec; exec != nil {
			add(exec.Command[strings.LastIndexByte(exec.Command, ' ')+1:], exec.Job)
		}
	}
	for _, o := range h.operations {
		add(o.token(), o.accepted)
		for _, a := range o.answers {
			add(o.token(), a.Job)
		}
	}
	return jobs
}

func (r *run) askAll(coordinator string) {
	r.history.coordinators = append(r.history.coordinators, coordinator)
	jobs := r.history.jobsByToken()
	var asking errgroup.Group
	asking.SetLimit(32)
	for _, o := range r.history.operations {
		asking.Go(func() error {
			for _, job := range jobs[o.token()] {
				r.insist("learn the result of "+job, time.Minute, func(ctx context.Context) error {
					result, err := follow(ctx, r.operator, job)
					if err == nil {
						o.answers = append(o.answers, answer{coordinator, *result})
					} else if !hasCode(err, api.CodeNoJob) {
						return err
					}
					return nil
				})
			}
			return nil
		})
	}
	_ = asking.Wait() // What fails ends the run.
}

// read adds a workspace's files to the history. Each try has a time limit.
func (r *run) read(s state, limit time.Duration) {
	s.unreadable = r.retry(limit, func(ctx context.Context) error { return s.fill(ctx, r.operator.Workspace(s.name)) })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history.states = append(r.history.states, s)
}

func (s *state) fill(ctx context.Context, w client.Workspace) error {
	info, err := w.Info(ctx)
	if err != nil {
		return err
	}
	if s.revision = info.Revision; s.name == s.origin {
		s.upTo = s.revision
	}
	s.lists, s.blobs, w = map[string][]string{}, map[string][sha256.Size]byte{}, w.At(strconv.FormatUint(s.revision, 10))
	for entry, err := range w.Find(ctx, api.FindRequest{}) {
		var data []byte
		name := string(entry.Path)
		if err == nil && entry.Type == api.TypeFile {
			data, err = w.ReadFile(ctx, name)
		}
		switch dir, base := path.Split(name); {
		case err != nil:
			return err
		case dir == killedDir+"/":
			s.lists[killedDir] = append(s.lists[killedDir], base)
		case dir == blobOf(""):
			s.blobs[name] = sha256.Sum256(data)
		case name == counterFile:
			if s.counter, err = strconv.Atoi(strings.TrimSpace(string(data))); err != nil {
				return err
			}
		default:
			s.lists[name] = strings.Fields(string(data))
		}
	}
	return nil
}
