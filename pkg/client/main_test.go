package client_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/computerd"
	"github.com/berth/berth/internal/standalone"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

// The tests share one all-in-one server, in this process so that the race detector sees it.
var (
	berth *client.Client
	conn  *nats.Conn
)

const rules = `package berth

deny contains "CI files are protected" if {
	input.action == "commit"
	some change in input.changes
	startswith(change.path, ".github/")
}

deny contains "sealed" if {
	input.action == "read"
	input.path == "sealed/file"
}

deny contains "closed" if {
	input.operation == "audit"
	input.workspace.labels.audit == "closed"
}

deny contains "nothing expires" if input.settings.expire_after_ms > 0

deny contains "no curl" if "curl" in input.exec.programs

require_vm if input.workspace.labels.origin == "pull-request"

hidden contains pattern if {
	input.caller.name == "guest"
	input.workspace.name == "guarded"
	some pattern in ["*.key", "/vault"]
}

read_only contains pattern if {
	input.caller.name == "guest"
	some pattern in ["deploy/prod", "ci/jobs"]
}

limits["output_bytes"] := 12582912

limits["memory_bytes"] := 134217728
`

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "computerd" {
		os.Exit(computerd.Main(os.Args[2:]))
	}
	dir := must(os.MkdirTemp("", "berth-test-"))
	settings := must(standalone.ReadSettings())
	settings.Policy = filepath.Join(dir, "rules.rego")
	check(os.WriteFile(settings.Policy, []byte(rules), 0o600))
	server := must(standalone.Start(context.Background(), dir, settings, standalone.Address{Token: "test"}, slog.Default()))
	conn = must(nats.Connect(server.Address.NATSURL(), nats.Token("test")))
	berth = client.New(conn)
	status := m.Run()
	conn.Close()
	if err := errors.Join(server.Close(), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

func errorOf[T any](_ T, err error) error { return err }

func collect[T any](values iter.Seq2[T, error]) (all []T) {
	for value, err := range values {
		all = append(all, must(value, err))
	}
	return all
}

func code(err error) string {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal.Code
	}
	return fmt.Sprint(err)
}

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	must(rand.NewChaCha8([32]byte{seed}).Read(data))
	return data
}

// A space is a fresh workspace.
type space struct {
	client.Workspace
	t      *testing.T
	ctx    context.Context
	name   string
	client *client.Client
}

var spaces atomic.Int64

// newSpace writes files, given as path and content in turn.
func newSpace(t *testing.T, files ...string) space {
	s := named(t, fmt.Sprint("w", spaces.Add(1)))
	var ops []api.Op
	for i := 0; i < len(files); i += 2 {
		ops = append(ops, api.Op{Do: api.DoWrite, Path: api.Text(files[i]), Data: api.Text(files[i+1])})
	}
	if ops != nil {
		must(s.Change(s.ctx, ops...))
	}
	return s
}

func named(t *testing.T, name string) space {
	return space{berth.Workspace(name), t, t.Context(), name, berth}
}

func (s space) exec(request api.ExecRequest) *api.Result {
	request.Workspace = s.name
	return must(s.client.Exec(s.ctx, request))
}

// run runs a command that must exit with 0.
func (s space) run(backend, command string) *api.Result {
	s.t.Helper()
	result := s.exec(api.ExecRequest{Backend: backend, Command: api.Text(command)})
	if result.Status != api.StatusExited || *result.ExitCode != 0 {
		s.t.Errorf("%q on %s: %s, %s, %q", command, result.Backend, result.Status, result.Reason, result.Stderr)
	}
	return result
}

// text returns a file's content, or the code of the error.
func (s space) text(path string) string {
	data, err := s.ReadFile(s.ctx, path)
	if err != nil {
		return code(err)
	}
	return string(data)
}

func (s space) expect(pathsAndTexts ...string) {
	s.t.Helper()
	for i := 0; i < len(pathsAndTexts); i += 2 {
		if got := s.text(pathsAndTexts[i]); got != pathsAndTexts[i+1] {
			s.t.Errorf("%q holds %.80q, want %.80q", pathsAndTexts[i], got, pathsAndTexts[i+1])
		}
	}
}

func needLinux(t *testing.T) {
	for _, worker := range must(berth.Status(t.Context())).Workers {
		if worker.Problem != "" {
			testenv.Missing(t, "%s", worker.Problem)
		}
	}
}

func onEveryBackend(t *testing.T, test func(t *testing.T, backend string)) {
	t.Run(api.BackendIsolate, func(t *testing.T) { test(t, api.BackendIsolate) })
	t.Run(api.BackendContainer, func(t *testing.T) {
		needLinux(t)
		test(t, api.BackendContainer)
	})
}
