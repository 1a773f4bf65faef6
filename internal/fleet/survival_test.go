package fleet_test

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/coordinator"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
	"github.com/berth/berth/pkg/jetstreamfs"
)

func TestSurvival(t *testing.T) {
	together(t, map[string]func(*rig){
		"a job outlives its coordinator":                    outlivingACoordinator,
		"a key is sent again past a paused coordinator":     repeatingAKey,
		"a key finds a job that was only queued":            findingAnUnrecordedJob,
		"a key's copy on Linux yields to the isolate's":     yieldingToTheIsolate,
		"jobs of a damaged workspace end":                   endingInDamage,
		"an isolate job outlasts a collection":              outlastingACollection,
		"a kill needs no notice":                            killingUnheard,
		"a kill needs no worker":                            killingInTheQueue,
		"jobs end with nobody left":                         endingUnattended,
		"deadlines hold against a live worker":              enforcingDeadlines,
		"a woken isolate worker cannot commit":              func(r *rig) { wakingInTheIsolate(r, []string{"file"}, nil, "ENOENT") },
		"a woken isolate worker cannot end the job":         func(r *rig) { wakingInTheIsolate(r, nil, []string{"file"}, "second") },
		"a woken Linux worker cannot commit":                wakingOnLinux,
		"an isolate job whose output was seen is not rerun": losingAStreamingJob,
		"nothing is lost or moved when NATS restarts":       restartingNATS,
	})
}

// The collection ignores the job's pin, as if its worker had stalled before it could write one.
func outlastingACollection(r *rig) {
	r.coordinator("c")
	r.worker("w", isolate, 1)
	must(r.operator.Workspace("default").WriteFile(r.ctx, "old", nil))
	job := r.submit(r.operator, detached(isolate, "slow"))
	first := r.nextRun()
	pins := must(must(jetstream.New(r.shared.Conn)).Stream(r.ctx, "KV_BERTH_PINS"))
	r.await("the job has its pin", func() bool { return must(pins.Info(r.ctx)).State.Msgs > 0 })
	for deferred := true; deferred; {
		check(pins.Purge(r.ctx))
		deferred = len(must(r.shared.Store.GC(r.ctx, tenancy.Default, jetstreamfs.GCOptions{Thorough: true})).Deferred) > 0
	}
	first.end("first")
	r.nextRun().end("second")
	r.expect(job, api.StatusExited, "")
	r.expectFile("first", "ENOENT")
	r.expectFile("second", "w")
}

func outlivingACoordinator(r *rig) {
	first := r.coordinator("first")
	r.worker("w", container, 1)
	request := detached(container, "long")
	request.ID = "key"
	job := r.submit(r.operator, request)
	running := r.nextRun()
	fmt.Fprint(running.Stdout, "before ")
	for log, err := range r.operator.Logs(r.ctx, job, client.LogsOptions{Follow: true}) {
		if string(must(log, err).Data) != "before " {
			r.Errorf("the output began with %q", log.Data)
		}
		break
	}
	first.kill()
	fmt.Fprint(running.Stdout, "after")
	running.end("file")
	r.expect(job, api.StatusExited, "")

	r.coordinator("second")
	rest := ""
	for log, err := range r.operator.Logs(r.ctx, job, client.LogsOptions{Offset: int64(len("before ")), Follow: true}) {
		rest += string(must(log, err).Data)
	}
	request.Detach, request.Command = false, "another"
	if again := must(r.operator.Exec(r.ctx, request)); rest != "after" || again.Job != job || again.Stdout != "before after" || again.Revision != 1 {
		r.Errorf("the output resumed with %q, and the key gave %+v", rest, again)
	}
	r.noRun()
}

func repeatingAKey(r *rig) {
	paused := r.coordinator("paused")
	r.worker("w", isolate, 2)
	paused.frozen.Store(true)
	var result *api.Result
	var waiting sync.WaitGroup
	waiting.Go(func() { result = must(r.operator.Exec(r.ctx, api.ExecRequest{Command: "long", ID: "key"})) })
	time.Sleep(time.Second)
	paused.kill() // It has the request, and never answers.
	r.coordinator("other")
	r.nextRun().end("file")
	if waiting.Wait(); result.Status != api.StatusExited || result.Revision != 1 {
		r.Errorf("got %+v", result)
	}
	r.noRun()
}

func findingAnUnrecordedJob(r *rig) {
	r.coordinator("c")
	workspace := must(r.shared.Store.Workspace(r.ctx, jetstreamfs.Key{Tenant: tenancy.Default, Name: "default"}, jetstreamfs.Create))
	defer workspace.Close()
	queued := r.decided(isolate, "quick")
	queued.ID, queued.Keyed = fleet.KeyedJobID(workspace.Info().ID, "key"), true
	check(r.shared.Queue.Add(r.ctx, fleet.SharedLane(isolate), queued, isolate))
	request := detached(isolate, "quick")
	request.ID = "key"
	job := r.submit(r.operator, request) // With no worker, a new one would be refused.
	r.worker("w", isolate, 1)
	r.expect(job, api.StatusExited, "")
}

func yieldingToTheIsolate(r *rig) {
	r.coordinator("c")
	r.worker("i", isolate, 1)
	request := detached(isolate, "long")
	request.ID = "key"
	job := r.submit(r.operator, request)
	running, copied := r.nextRun(), r.decided(container, "copy")
	copied.ID, copied.Keyed = job, true
	if ending := must(r.shared.Ledger.Withdraw(r.ctx, copied.Ticket, api.StatusFailed, "no worker")); ending != nil {
		r.Fatalf("withdrawing the copy ended the job as %+v", ending)
	}
	check(r.shared.Queue.Add(r.ctx, fleet.SharedLane(container), copied, container))
	r.worker("l", container, 1)
	consumer := must(r.shared.Queue.Consumer(r.ctx, fleet.Line{Lane: fleet.SharedLane(container), Tenant: tenancy.Default}))
	r.await("the Linux worker has given the copy back", func() bool { return must(consumer.Info(r.ctx)).NumRedelivered == 1 })
	running.end("file")
	r.expect(job, api.StatusExited, "")
	r.awaitEmptyQueue()
	r.noRun()
}

func endingInDamage(r *rig) {
	r.coordinator("c")
	var jobs []string
	var doomed []*process
	for _, backend := range []string{isolate, container} {
		doomed, jobs = append(doomed, r.worker(backend, backend, 1)), append(jobs, r.submit(r.operator, detached(backend, "long")))
		r.nextRun()
	}
	js := must(jetstream.New(r.shared.Conn))
	for name := range js.StreamNames(r.ctx).Name() {
		if strings.Contains(name, "BERTH_HEADS") {
			for head := range must(must(js.Stream(r.ctx, name)).Info(r.ctx, jetstream.WithSubjectFilter(">"))).State.Subjects {
				must(js.Publish(r.ctx, head, []byte("damaged")))
			}
		}
	}
	for _, p := range doomed {
		p.kill()
	}
	r.worker("next", isolate, 1)
	for _, job := range jobs {
		r.expect(job, api.StatusFailed, "whether the job committed is not known")
	}
}

func killingUnheard(r *rig) {
	r.coordinator("c")
	r.worker("w", isolate, 1)
	job := r.submit(r.operator, detached(isolate, "long"))
	r.nextRun()
	must(r.shared.Conn.Request("$KV.BERTH_JOBS.default."+job+".kill", nil, patience))
	r.expect(job, api.StatusKilled, "the job was killed")
}

func killingInTheQueue(r *rig) {
	r.coordinator("c")
	for _, backend := range []string{isolate, container} {
		r.worker(backend, backend, 1)
		r.submit(r.operator, detached(backend, "long"))
		running := r.nextRun()
		job := r.submit(r.operator, detached(backend, "never"))
		check(r.operator.Kill(r.ctx, job))
		r.expect(job, api.StatusKilled, fleet.KilledWaiting)
		running.end()
		r.awaitEmptyQueue()
		r.noRun()
	}
}

func endingUnattended(r *rig) {
	doomed := []*process{r.coordinator("first"), r.worker("i", isolate, 1), r.worker("l", container, 1)}
	var running, waiting []string
	for _, backend := range []string{isolate, container} {
		running = append(running, r.submit(r.operator, detached(backend, "runs")))
		r.nextRun()
		waiting = append(waiting, r.submit(r.operator, detached(backend, "waits")))
	}
	for _, p := range doomed {
		p.kill()
	}
	r.coordinator("second", func(s *coordinator.Settings) { s.DesertedFor = time.Millisecond })
	for i := range running {
		r.expect(running[i], api.StatusLost, "worker")
		r.expect(waiting[i], api.StatusFailed, "backend any more")
	}
	r.awaitEmptyQueue()
}

func enforcingDeadlines(r *rig) {
	r.coordinator("c")
	r.worker("w", container, 1)
	job := r.submit(r.operator, detached(container, "hangs"))
	hung := r.nextRun()
	hung.deaf.Store(true)
	ref := fleet.JobRef{Tenant: tenancy.Default, ID: job}
	must(r.shared.Ledger.Advance(r.ctx, ref, must(r.shared.Ledger.State(r.ctx, ref)), func(state *fleet.State) bool {
		state.Started.At = time.Now().Add(-state.Started.Ticket.Timeout - fleet.Grace)
		return true
	}))
	stale := r.decided(container, "never")
	stale.Submitted = time.Now().Add(-fleet.MaxQueueWait)
	check(r.shared.Queue.Add(r.ctx, fleet.OwnLane("w"), stale, ""))

	r.expect(job, api.StatusLost, "after its time limit")
	r.expect(stale.ID, api.StatusFailed, fleet.WaitedTooLong)
	<-hung.ctx.Done()
	hung.end("file")
	r.expect(r.submit(r.operator, detached(container, "quick")), api.StatusExited, "") // So the slot is free again.
	r.expectFile("file", "ENOENT")
	r.noRun()
}

// wakingInTheIsolate has the first worker wake and finish while the second still runs the job.
func wakingInTheIsolate(r *rig, firstWrites, secondWrites []string, want string) {
	r.coordinator("c")
	first := r.worker("first", isolate, 1)
	job := r.submit(r.operator, detached(isolate, "long"))
	stale := r.nextRun()
	first.frozen.Store(true)
	r.worker("second", isolate, 1)
	fresh := r.nextRun()
	stale.end(firstWrites...)
	first.frozen.Store(false)
	first.terminate()
	fresh.end(secondWrites...)
	if ending := r.expect(job, api.StatusExited, ""); len(ending.Changes) != len(secondWrites) {
		r.Errorf("the job's changes are %v", ending.Changes)
	}
	r.expectFile("file", want)
	r.awaitEmptyQueue()
	r.noRun()
}

func wakingOnLinux(r *rig) {
	r.coordinator("c")
	first := r.worker("first", container, 1)
	job := r.submit(r.operator, detached(container, "long"))
	stale := r.nextRun()
	stale.deaf.Store(true)
	first.frozen.Store(true)
	r.worker("second", container, 1)
	next := r.submit(r.operator, detached(container, "next"))
	r.expect(job, api.StatusLost, "the worker first died")
	r.nextRun().end("other")
	r.expect(next, api.StatusExited, "")

	first.frozen.Store(false)
	<-stale.ctx.Done()
	stale.end("file")
	r.await("the first worker has given up the job and its machine", func() bool {
		w := must(r.operator.Status(r.ctx)).Workers[0]
		return w.ID == "first" && w.Running+w.Workspaces == 0
	})
	r.expectFile("file", "ENOENT")
	r.expectFile("other", "second")
}

func losingAStreamingJob(r *rig) {
	r.coordinator("c")
	first := r.worker("first", isolate, 1)
	job := r.submit(r.operator, detached(isolate, "long"))
	must(r.nextRun().Stdout.Write(bytes.Repeat([]byte("x"), 9<<20)))
	first.kill()
	r.worker("second", isolate, 1)
	r.expect(job, api.StatusLost, "died")
	r.noRun()
}

func restartingNATS(r *rig) {
	r.coordinator("c")
	holder := r.worker("holder", container, 2)
	job := r.submit(r.operator, detached(container, "long"))
	running := r.nextRun()
	r.worker("other", container, 1)
	r.worker("isolate", isolate, 1)
	r.stopNATS()
	holder.frozen.Store(true) // It is the last to be back, after its claim and its place in the roster have lapsed.
	time.Sleep(fleet.ClaimLifetime)
	r.startNATS()
	r.await("the coordinator is back", func() bool { return errorOf(r.operator.Status(r.ctx)) == nil })
	next := r.submit(r.operator, detached(container, "next"))
	quick := r.submit(r.operator, detached(isolate, "quick"))
	time.Sleep(fleet.HeartbeatEvery)
	holder.frozen.Store(false)

	r.nextRun().end("next")
	running.end("long")
	for _, job := range []string{job, next, quick} {
		r.expect(job, api.StatusExited, "")
	}
	for name := range strings.FieldsSeq("long next") {
		r.expectFile(name, "holder")
	}
}
