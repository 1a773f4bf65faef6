package fleet_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/berth/berth/internal/coordinator"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
	"github.com/berth/berth/pkg/jetstreamfs"
)

func TestDispatch(t *testing.T) {
	together(t, map[string]func(*rig){
		"workers advertise, and tokens see less":   advertising,
		"tenants take turns in the shared lane":    func(r *rig) { takingTurns(r, isolate) },
		"tenants take turns on their machines":     func(r *rig) { takingTurns(r, container) },
		"a full worker hoards nothing":             noHoarding,
		"a full queue refuses only who filled it":  refusingWhenFull,
		"a backend without a worker fails at once": failingAtOnce,
		"a lease holds until its worker drains":    leasing,
		"a job waits for a machine in the queue":   waitingForAMachine,
		"a lease without a machine ends":           releasingAnEmptyLease,
		"a job that was given back is waiting":     killingAReturnedJob,
		"a coordinator drains":                     drainingACoordinator,
		"an old worker leaves a newer job":         upgrading,
		"a request has a deadline":                 boundingRequests,
	})
}

func services(conn *nats.Conn, name string) (found []micro.Info) {
	inbox := must(conn.SubscribeSync(nats.NewInbox()))
	check(conn.PublishRequest(must(micro.ControlSubject(micro.InfoVerb, name, "")), inbox.Subject, nil))
	for wait := patience; ; wait = 200 * time.Millisecond {
		reply, err := inbox.NextMsg(wait)
		if err != nil {
			return found
		}
		found = append(found, micro.Info{})
		check(json.Unmarshal(reply.Data, &found[len(found)-1]))
	}
}

func advertising(r *rig) {
	r.coordinator("first")
	r.coordinator("second")
	r.workerOf(api.Worker{ID: "linux", Backend: container, Slots: 1, Driver: "namespaces", Machines: 3, Labels: map[string]string{"zone": "a"}})
	guest := r.tenant("acme")
	r.submit(r.operator, detached(container, "runs"))
	r.nextRun()
	r.submit(r.operator, detached(container, "waits"))
	r.submit(client.New(guest), detached(container, "waits"))

	var status api.Status
	r.await("the worker says that it is busy", func() bool {
		status = must(r.operator.Status(r.ctx))
		return status.Workers[0].Running == 1 && status.Workers[0].Workspaces == 1
	})
	w := status.Workers[0]
	if got := fmt.Sprint(w.Images, w.Labels, w.Machines, w.Protocol, status.Queues, len(status.Coordinators), status.Token); got != "[host] map[zone:a] 3 1 [{container 2 1}] 2 <nil>" {
		r.Errorf("the operator sees %s", got)
	}
	status = must(client.New(guest).Status(r.ctx))
	if got := string(must(json.Marshal([]any{status.Workers, status.Queues, status.Coordinators, status.Token.Name}))); got !=
		`[[{"id":"linux","backend":"container","slots":1}],[{"backend":"container","waiting":1,"running":0}],null,"agent"]` {
		r.Errorf("a token sees %s", got)
	}

	found := services(r.connect(&line{rig: r}, tenancy.OperatorAccount, "operator"), "berth-worker")
	if len(found) != 1 || found[0].Description != "linux: container, 1 slots, 3 machines by namespaces, zone=a" || found[0].Metadata["label.zone"] != "a" {
		r.Errorf("the operator discovers %+v", found)
	}
	if found := services(guest, ""); len(found) > 0 {
		r.Errorf("a token discovers %+v", found)
	}
}

func takingTurns(r *rig, backend string) {
	r.coordinator("c")
	r.worker("w", backend, 1)
	acme, zenith := client.New(r.tenant("acme")), client.New(r.tenant("zenith"))
	for _, tenant := range []*client.Client{acme, zenith} { // Each then has a machine.
		must(tenant.Exec(r.ctx, api.ExecRequest{Backend: backend, Command: "quick"}))
	}
	for range 30 {
		r.submit(acme, detached(backend, "a"))
	}
	running := r.nextRun()
	for range 4 {
		r.submit(zenith, detached(backend, "z"))
	}
	time.Sleep(time.Second) // Whatever came with no slot for it has gone back by then.
	order := ""
	for strings.Count(order, "z") < 4 {
		running.end()
		running = r.nextRun()
		order += running.Command
	}
	if len(order) > 12 || !strings.Contains(order, "za") {
		r.Errorf("the jobs ran in the order %s", order)
	}
}

func noHoarding(r *rig) {
	r.coordinator("c")
	r.worker("first", isolate, 2)
	acme := client.New(r.tenant("acme"))
	must(acme.Exec(r.ctx, api.ExecRequest{Backend: isolate, Command: "quick"}))
	for _, as := range []*client.Client{r.operator, r.operator, acme, r.operator} { // The first worker is asking for acme's too.
		r.submit(as, detached(isolate, "long"))
	}
	r.worker("second", isolate, 2)
	counts := map[string]int{}
	for range 4 {
		counts[r.nextRun().worker]++
	}
	if counts["first"] != 2 {
		r.Errorf("the workers run %v", counts)
	}
}

func refusingWhenFull(r *rig) {
	r.coordinator("c", func(s *coordinator.Settings) { s.QueueLimit = 8 })
	r.worker("w", isolate, 1)
	for range 20 { // Jobs that have ended take no room.
		must(r.operator.Exec(r.ctx, api.ExecRequest{Command: "quick"}))
	}
	r.awaitEmptyQueue()
	keyed := detached(isolate, "first")
	keyed.ID = "key"
	first := r.submit(r.operator, keyed)
	running := r.nextRun()
	for range 3 {
		r.submit(r.operator, detached(isolate, "quick"))
	}
	full := refusal(errorOf(r.operator.Exec(r.ctx, detached(isolate, "quick"))))
	if full.Code != api.CodeBusy || full.RetryAfterMS < 1000 || !strings.Contains(full.Message, "4 jobs: try again in") {
		r.Errorf("past its share, a tenant got %+v", full)
	}
	if again := r.submit(r.operator, keyed); again != first {
		r.Errorf("its key gave %s, and before %s", again, first)
	}
	r.submit(client.New(r.tenant("acme")), detached(isolate, "quick"))

	web := gateway.New(gateway.Config{Log: r.shared.Log, Key: "key", Connect: func(gateway.Credential) (*nats.Conn, error) {
		return r.connect(&line{rig: r}, tenancy.OperatorAccount, "operator"), nil
	}})
	defer web.Close()
	request, reply := httptest.NewRequest(http.MethodPost, "http://localhost/v1/exec", strings.NewReader(`{"command": "quick"}`)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer token")
	web.ServeHTTP(reply, request)
	var body gateway.Refusal
	check(json.Unmarshal(reply.Body.Bytes(), &body))
	if after := reply.Header().Get("Retry-After"); reply.Code != http.StatusTooManyRequests || after != fmt.Sprint(body.Error.RetryAfterMS/1000) {
		r.Errorf("HTTP gave %d, Retry-After %q and %s", reply.Code, after, reply.Body)
	}

	running.end()
	r.awaitEmptyQueue()
	r.submit(r.operator, detached(isolate, "quick"))
}

func failingAtOnce(r *rig) {
	r.coordinator("c")
	r.worker("w", isolate, 1)
	r.worker("gone", container, 1).terminate()
	r.await("the coordinator has heard that the worker left", func() bool {
		return !strings.Contains(string(must(r.operator.Explain(r.ctx, api.ExecRequest{Command: "true"})).Input), container)
	})
	for _, backend := range []string{container, api.BackendVM} {
		if result := must(r.operator.Exec(r.ctx, detached(backend, "true"))); result.Status != api.StatusFailed || result.Reason != "no worker offers the "+backend+" backend" {
			r.Errorf("got %+v", result)
		}
	}
}

func leasing(r *rig) {
	r.coordinator("c")
	holder := r.worker("holder", container, 2)
	on := func(workspace string) (string, *run) {
		request := detached(container, workspace)
		request.Workspace = workspace
		return r.submit(r.operator, request), r.nextRun()
	}
	_, idle := on("idle")
	idle.end()
	long, busy := on("default")
	r.worker("other", container, 2)
	for range 5 {
		if _, next := on("idle"); next.worker != "holder" {
			r.Fatal("a job left its machine for", next.worker)
		} else {
			next.end()
		}
	}

	var draining sync.WaitGroup
	draining.Go(holder.terminate)
	r.await("the holder drains", func() bool { return must(r.operator.Status(r.ctx)).Workers[0].Draining })
	waiting := r.submit(r.operator, detached(container, "waiting"))
	if _, moved := on("idle"); moved.worker != "other" || moved.Command != "idle" {
		r.Fatalf("during the drain, %s ran %s", moved.worker, moved.Command)
	}
	r.noRun()
	busy.end("file")
	draining.Wait()
	r.expect(long, api.StatusExited, "")
	r.nextRun().end("file")
	r.expect(waiting, api.StatusExited, "")
	r.expectFile("file", "other")
}

func waitingForAMachine(r *rig) {
	r.coordinator("c")
	r.workerOf(api.Worker{ID: "small", Backend: container, Slots: 4, Machines: 1})
	r.submit(r.operator, detached(container, "first"))
	r.nextRun()
	elsewhere := detached(container, "elsewhere")
	elsewhere.Workspace = "another"
	r.submit(r.operator, elsewhere)
	r.submit(r.operator, detached(container, "beside"))
	if next := r.nextRun(); next.Command != "beside" {
		r.Fatalf("with its one machine at work, the worker began %q", next.Command)
	}
	r.worker("idle", container, 1)
	if next := r.nextRun(); next.worker != "idle" {
		r.Errorf("%s ran %s", next.worker, next.Command)
	}
}

func releasingAnEmptyLease(r *rig) {
	r.coordinator("c")
	r.worker("w", container, 1)
	must(r.operator.Exec(r.ctx, api.ExecRequest{Backend: container, Command: "unbootable"}))
	workspace := must(r.shared.Store.Stat(r.ctx, jetstreamfs.Key{Tenant: tenancy.Default, Name: "default"}))
	r.await("the lease has ended", func() bool {
		return must(r.shared.Leases.Holder(r.ctx, fleet.Machine{Tenant: tenancy.Default, Workspace: workspace.ID, Backend: container})) == ""
	})
}

// killingAReturnedJob has a job that no coordinator made known, and that the only worker cannot run.
func killingAReturnedJob(r *rig) {
	r.coordinator("c")
	r.worker("old", isolate, 1)
	newer := r.decided(isolate, "newer")
	newer.Protocol, newer.Submitted = fleet.Protocol+1, time.Now().Add(-time.Minute)
	check(r.shared.Queue.Add(r.ctx, fleet.SharedLane(isolate), newer, ""))
	r.await("the worker has given it back", func() bool { return must(r.shared.Ledger.State(r.ctx, newer.Ref())).GivenBack() })
	for listed, err := range r.operator.Jobs(r.ctx, api.ListJobsRequest{}) {
		if must(listed, err).Status != api.StatusQueued {
			r.Errorf("it is listed as %+v", listed)
		}
	}
	check(r.operator.Kill(r.ctx, newer.ID))
	r.expect(newer.ID, api.StatusKilled, fleet.KilledWaiting)
}

func drainingACoordinator(r *rig) {
	old := r.coordinator("old")
	r.worker("w", isolate, 1)
	var result api.Result
	var upload api.Commit
	var waiting, draining sync.WaitGroup
	waiting.Go(func() { check(r.operator.Call(r.ctx, api.SubjectExec, api.ExecRequest{Command: "long"}, &result)) })
	running := r.nextRun()
	check(r.operator.Call(r.ctx, api.SubjectChange, api.ChangeRequest{More: true, Ops: []api.Op{{Do: api.DoWrite, Path: "upload", Data: "whole"}}}, &upload))

	draining.Go(old.terminate)
	r.await("it takes no more requests", func() bool { return errorOf(r.operator.Status(r.ctx)) != nil })
	running.end("file")
	waiting.Wait()
	check(r.operator.Call(r.ctx, upload.Continue, api.ChangeRequest{Part: 1}, &upload))
	draining.Wait()
	r.coordinator("new")
	r.expectFile("upload", "whole")
	if left := must(r.operator.Status(r.ctx)).Coordinators; result.Status != api.StatusExited || len(left) != 1 {
		r.Errorf("the job gave %+v, and the coordinators are %v", result, left)
	}
}

// decided returns a job as a coordinator would queue it.
func (r *rig) decided(backend, command string) *fleet.Job {
	j := &fleet.Job{Protocol: fleet.Protocol, Command: []byte(command), PolicyRevision: must(r.operator.Status(r.ctx)).PolicyRevision}
	j.Ticket = fleet.Ticket{ID: fleet.NewJobID(), Workspace: "default", Submitted: time.Now(), Timeout: time.Hour, Backend: backend}
	j.Caller.Tenant, j.Caller.Name, j.Limits.OutputBytes = tenancy.Default, tenancy.Operator, 1<<20
	return j
}

func upgrading(r *rig) {
	r.coordinator("c")
	r.worker("old", container, 1)
	js, known := must(jetstream.New(r.shared.Conn)), string(must(json.Marshal(r.decided(container, "newer"))))
	newer := []string{strings.Replace(known, `"protocol":1`, `"protocol":2`, 1), strings.Replace(known, `"limits":{`, `"limits":{"files":1,`, 1)}
	for _, data := range newer {
		must(js.Publish(r.ctx, "berth.internal.queue.own.gone.default.default", []byte(data))) // So a coordinator has to move them.
		if reply := must(r.shared.Conn.Request(fleet.SubjectEscalate, []byte(data), patience)); !strings.Contains(string(reply.Data), "this process knows") {
			r.Errorf("an old coordinator answered %q", reply.Data)
		}
	}
	shared := must(r.shared.Queue.Consumer(r.ctx, fleet.Line{Lane: fleet.SharedLane(container), Tenant: tenancy.Default}))
	r.await("the old worker has given both back", func() bool { return must(shared.Info(r.ctx)).NumRedelivered == 2 })
	r.expect(r.submit(r.operator, detached(container, "quick")), api.StatusExited, "")
	r.noRun()
	r.await("a newer worker has had both, unchanged", func() bool {
		message, err := shared.Next(jetstream.FetchMaxWait(2 * time.Second))
		if err == nil {
			check(message.Ack())
			newer = slices.DeleteFunc(newer, func(data string) bool { return data == string(message.Data()) })
		}
		return len(newer) == 0
	})

	check(r.shared.Roster.Renew(r.ctx, fleet.Member{Worker: api.Worker{ID: "ancient", Backend: isolate, Slots: 1, Protocol: fleet.Protocol - 1}}, true))
	must(r.operator.Status(r.ctx))
	if result := must(r.operator.Exec(r.ctx, detached(isolate, "true"))); result.Status != api.StatusFailed {
		r.Errorf("with only a worker that is too old, a job gave %+v", result)
	}
}

func boundingRequests(r *rig) {
	const limit = 3 * time.Second
	r.coordinator("c", func(s *coordinator.Settings) { s.RequestTimeout = limit })
	r.worker("w", isolate, 1)
	var result api.Result
	var waiting sync.WaitGroup
	waiting.Go(func() { check(r.operator.Call(r.ctx, api.SubjectExec, api.ExecRequest{Command: "long"}, &result)) })
	running := r.nextRun()
	r.await("the job is known", func() bool {
		return must(r.shared.Ledger.Ticket(r.ctx, fleet.JobRef{Tenant: tenancy.Default, ID: running.Job})) != nil
	})
	err := r.operator.Call(r.ctx, api.SubjectJobRead, api.ReadJobRequest{Job: running.Job}, &api.JobEvents{}) // That would wait for ten seconds.
	if late, ok := errors.AsType[*api.Error](err); !ok || !strings.Contains(late.Message, "limit of 3s") {
		r.Errorf("a slow request gave %v", err)
	}
	running.end()
	if waiting.Wait(); result.Status != api.StatusExited {
		r.Errorf("a job that outlasts a request's limit gave %+v", result)
	}
}
