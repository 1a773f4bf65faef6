package client_test

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/pkg/api"
)

// serve runs a command that must leave a service, which is killed with the test.
func (s space) serve(command string) string {
	s.t.Helper()
	result := s.run(api.BackendContainer, command)
	if result.Service == "" {
		s.t.Fatalf("%q left no service: %+v", command, result)
	}
	s.t.Cleanup(func() { _ = berth.Kill(context.Background(), result.Service) })
	return result.Service
}

func (s space) wait(job string) *api.Result {
	return must(berth.Follow(s.ctx, job, io.Discard, io.Discard))
}

func (s space) revision() uint64 { return must(s.Info(s.ctx)).Revision }

func TestService(t *testing.T) {
	t.Parallel()
	needLinux(t)
	s := newSpace(t, "page", "0")
	service := s.serve(`(until [ -e start ]; do sleep 0.02; done; exec python3 -um http.server 8000) & (until [ -e go ]; do sleep 0.02; done; echo own >written) &`)
	if jobs := s.jobs(false); len(jobs) != 1 || jobs[0].Job != service || jobs[0].ServiceOf == "" || jobs[0].Status != api.StatusRunning {
		t.Errorf("the jobs are %+v", jobs)
	}
	var decision struct {
		Input struct {
			Exec struct {
				Job     string
				Service bool
			}
		}
		Custom struct{ Follows string }
	}
	events := collect(berth.Audit(s.ctx, api.AuditRequest{Workspace: s.name}))
	if check(json.Unmarshal(events[len(events)-1], &decision)); decision.Input.Exec.Job != service || !decision.Input.Exec.Service || decision.Custom.Follows == "" {
		t.Errorf("the last decision is %s", events[len(events)-1])
	}
	check(s.write("start", "")) // What it printed sooner might be its job's output.
	s.awaitLog(service, "Serving")
	before := s.revision()
	for _, backend := range []string{api.BackendIsolate, api.BackendContainer, api.BackendIsolate} {
		s.run(backend, "echo $(($(cat page) + 1)) >page")
		s.run(api.BackendContainer, `python3 -c 'import urllib.request as r; assert r.urlopen("http://localhost:8000/page").read() == open("page", "rb").read()'`)
	}
	s.run(api.BackendIsolate, "touch go")
	s.eventually("the service's write is committed", func() bool { return s.text("written") == "own\n" })
	check(berth.Kill(s.ctx, service))
	if result := s.wait(service); result.Status != api.StatusKilled || result.Usage.CPUMS <= 0 {
		t.Errorf("the service ended as %+v", result)
	}
	if made := s.revision() - before; made != 5 && made != 6 { // Its file may have been caught empty.
		t.Errorf("four edits and the service's write made %d revisions", made)
	}
}

func TestServiceLosesNoWriteSilently(t *testing.T) {
	t.Parallel()
	needLinux(t)
	s := newSpace(t, "f", "base")
	// A service that writes without rest is sure to have something uncommitted.
	service := s.serve(`while :; do echo service >>f; done &`)
	s.eventually("the service meets a conflict", func() bool {
		_, _ = s.Change(s.ctx, api.Op{Do: api.DoWrite, Path: "f", Data: "other\n"})
		return len(s.jobs(false)) == 0
	})
	result := s.wait(service)
	if s.expect("f", "other\n"); result.Status != api.StatusConflict || !strings.HasSuffix(named(t, result.KeptIn).text("f"), "service\n") {
		t.Errorf("the service ended as %+v", result)
	}
	if next := s.run(api.BackendContainer, "true"); len(next.Warnings) != 1 || !strings.Contains(next.Warnings[0], result.KeptIn) {
		t.Errorf("the next job was told %q", next.Warnings)
	}

	service = s.serve(`(until [ -e go ]; do sleep 0.02; done; mkdir .github; echo x >.github/ci; sleep 1000) &`)
	s.run(api.BackendIsolate, "touch go")
	if result := s.wait(service); result.Status != api.StatusDenied || !strings.Contains(result.Reason, "CI files") || len(result.Changes) != 1 {
		t.Errorf("a service that wrote a protected path ended as %+v", result)
	}
	s.expect(".github/ci", "ENOENT")
}

func TestOnlyAJobThatCommitsLeavesAService(t *testing.T) {
	t.Parallel()
	needLinux(t)
	s := newSpace(t)
	for _, request := range []api.ExecRequest{
		{Command: "sleep 1000 & false", Atomic: true},
		{Command: "sleep 1000 &", DryRun: true},
		{Command: "sleep 1000 & mkdir .github; touch .github/ci"},
		{Command: "sleep 1000 & wait", TimeoutMS: 200},
	} {
		request.Backend = api.BackendContainer
		if result := s.exec(request); result.Service != "" || len(s.jobs(false)) > 0 {
			t.Errorf("%+v left the service %q", request, result.Service)
		}
		s.run(api.BackendContainer, "! grep -qx sleep /proc/[0-9]*/comm")
	}
	service := s.serve("sleep 1000 &")
	check(s.Delete(s.ctx))
	if result := s.wait(service); !strings.Contains(result.Reason, "deleted") {
		t.Errorf("the service of a deleted workspace ended as %+v", result)
	}
}

func TestServiceLetsGarbageGo(t *testing.T) {
	needLinux(t)
	kept := string(noise(4, 200<<10))
	s := newSpace(t, "kept", kept)
	must(s.Configure(s.ctx, api.ConfigureWorkspaceRequest{RetainRevisions: new(uint64(1))}))
	service := s.serve(`(until [ -e go ]; do sleep 0.02; done; cp kept copy) &`)
	must(s.Change(s.ctx, api.Op{Do: api.DoWrite, Path: "garbage", Data: api.Text(noise(5, 200<<10))}))
	s.run(api.BackendContainer, "rm garbage")
	s.eventually("collection is not held back", func() bool {
		s.run(api.BackendContainer, "date +%N >tick")
		time.Sleep(100 * time.Millisecond)
		return !slices.Contains(must(berth.GC(s.ctx)).Deferred, s.name)
	})
	s.run(api.BackendIsolate, "touch go")
	if result := s.wait(service); result.Status != api.StatusExited || *result.ExitCode != 0 {
		t.Errorf("the service ended as %+v", result)
	}
	s.expect("copy", kept)
}
