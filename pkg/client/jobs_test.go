package client_test

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

func (s space) attach(request api.ExecRequest, stdin io.Reader) (*api.Result, string, error) {
	var stdout bytes.Buffer
	request.Workspace = s.name
	result, err := berth.Attach(s.ctx, request, client.Streams{Stdin: stdin, Stdout: &stdout})
	return result, stdout.String(), err
}

func (s space) jobs(ended bool) []api.Job {
	return collect(berth.Jobs(s.ctx, api.ListJobsRequest{Workspace: s.name, Ended: ended}))
}

func (s space) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("waited in vain until", what)
		}
	}
}

func (s space) logs(job string, offset int64) string {
	var text []byte
	for _, log := range collect(berth.Logs(s.ctx, job, client.LogsOptions{Offset: offset})) {
		if log.Offset != offset+int64(len(text)) {
			s.t.Errorf("the log from %d has a piece at %d after %d bytes", offset, log.Offset, len(text))
		}
		text = append(text, log.Data...)
	}
	return string(text)
}

func (s space) awaitLog(job, text string) {
	s.t.Helper()
	s.eventually("the job prints "+text, func() bool { return strings.Contains(s.logs(job, 0), text) })
}

// late is an input that has nothing until its job has been submitted.
func (s space) late(data []byte) io.Reader {
	reader, writer := io.Pipe()
	go func() {
		for s.ctx.Err() == nil {
			for _, err := range berth.Jobs(s.ctx, api.ListJobsRequest{Workspace: s.name}) {
				_, _ = writer.Write(data)
				_ = writer.CloseWithError(err)
				return
			}
			time.Sleep(time.Millisecond)
		}
	}()
	return reader
}

func TestInputOfAnyLength(t *testing.T) {
	data := noise(1, 20<<20)
	onEveryBackend(t, func(t *testing.T, backend string) {
		s := newSpace(t)
		for _, size := range []int{0, 1, 256 << 10, api.MaxStdinBytes, api.MaxStdinBytes + 1, len(data)} {
			result, stdout, err := s.attach(api.ExecRequest{Backend: backend, Command: "sha256sum"}, bytes.NewReader(data[:size]))
			if want := fmt.Sprintf("%x  -\n", sha256.Sum256(data[:size])); err != nil || stdout != want {
				t.Errorf("%d bytes gave %q, %+v, %v", size, stdout, result, err)
			}
		}
		if _, stdout, err := s.attach(api.ExecRequest{Backend: backend, Command: "head -c 3"}, iotest.OneByteReader(strings.NewReader(strings.Repeat("y", 1<<20)))); stdout != "yyy" || err != nil {
			t.Errorf("a job that leaves its input unread gave %q and %v", stdout, err)
		}
		broken := errors.New("broken")
		result, stdout, err := s.attach(api.ExecRequest{Backend: backend, Command: "cat >/dev/null; echo whole"}, io.MultiReader(bytes.NewReader(data[:1<<20]), iotest.ErrReader(broken)))
		if !errors.Is(err, broken) || result.Status != api.StatusKilled || stdout != "" {
			t.Errorf("a broken input gave %q, %+v, %v", stdout, result, err)
		}
	})
}

func TestInputMovesWithItsJob(t *testing.T) {
	needLinux(t)
	data := noise(2, 2<<20)
	for _, c := range []struct {
		command, cause string
		size           int
	}{
		{"sha256sum", "", 1000},
		{"sha256sum; cat /etc/passwd >/dev/null", "path", 1000},
		{"sha256sum", "size", len(data)},
		{"cat >/dev/null; cat /etc/passwd >/dev/null; test -p /dev/stdin && sha256sum", "path", 0},
	} {
		s := newSpace(t)
		result, stdout, err := s.attach(api.ExecRequest{Command: api.Text(c.command)}, s.late(data[:c.size]))
		if check(err); stdout != fmt.Sprintf("%x  -\n", sha256.Sum256(data[:c.size])) {
			t.Errorf("%s of %d bytes gave %q, %+v", c.command, c.size, stdout, result)
		}
		if moved := result.Escalation; (moved == nil && c.cause != "") || (moved != nil && moved.Cause != c.cause && moved.Cause != "slow") {
			t.Errorf("%s of %d bytes escalated as %+v", c.command, c.size, moved)
		}
	}
	s := newSpace(t)
	s.exec(api.ExecRequest{Backend: api.BackendContainer, Shell: "s", Command: "mkdir /tmp/gone; cd /tmp/gone"})
	s.run(api.BackendContainer, "rmdir /tmp/gone")
	if _, stdout, _ := s.attach(api.ExecRequest{Backend: api.BackendContainer, Shell: "s", Command: "wc -c"}, bytes.NewReader(data)); stdout != fmt.Sprintln(len(data)) {
		t.Errorf("a job that had to be started twice counted %q bytes", stdout)
	}
}

func TestDetachedJob(t *testing.T) {
	needLinux(t)
	s, other := newSpace(t), newSpace(t, "f", "")
	const command = "seq 200000; (trap '' USR1; echo ready >&2; sleep 1000) & trap 'echo heard' USR1; echo set; while :; do wait; done"
	job := s.exec(api.ExecRequest{Command: command, Detach: true, TimeoutMS: (24 * time.Hour).Milliseconds()}).Job
	s.awaitLog(job, "ready\n")
	s.awaitLog(job, "set\n")
	if jobs := s.jobs(false); len(jobs) != 1 || jobs[0].Job != job || jobs[0].Status != api.StatusRunning || len(other.jobs(false))+len(s.jobs(true)) > 0 {
		t.Errorf("the jobs are %+v", jobs)
	}
	check(berth.Signal(s.ctx, job, "sigusr1"))
	s.awaitLog(job, "heard\n")
	if err := berth.Signal(s.ctx, job, "LOUD"); code(err) != api.CodeInvalidRequest {
		t.Errorf("an unknown signal gave %v", err)
	}
	whole := s.logs(job, 0)
	for _, offset := range []int{1, 300_000, 700_001, len(whole) - 1, len(whole), len(whole) + 1} {
		if got := s.logs(job, int64(offset)); got != whole[min(offset, len(whole)):] {
			t.Errorf("the log from %d of %d has %d bytes", offset, len(whole), len(got))
		}
	}
	check(berth.Kill(s.ctx, job))
	logs := collect(berth.Logs(s.ctx, job, client.LogsOptions{Offset: int64(len(whole)), Follow: true}))
	if result := logs[len(logs)-1].Result; result.Status != api.StatusKilled || result.Usage.CPUMS <= 0 || result.Usage.PeakMemoryBytes <= 0 {
		t.Errorf("the job ended as %+v", result)
	}
	if jobs := s.jobs(true); len(jobs) != 1 || jobs[0].Status != api.StatusKilled || len(s.jobs(false)) > 0 {
		t.Errorf("the jobs that have ended are %+v", jobs)
	}
	s.run(api.BackendContainer, "! grep -qx sleep /proc/[0-9]*/comm")

	quick := s.run(api.BackendIsolate, "echo out; echo err >&2").Job
	if got := s.logs(quick, 2); got != "t\nerr\n" {
		t.Errorf("a short log from an offset is %q", got)
	}
}

func TestDial(t *testing.T) {
	needLinux(t)
	data := noise(3, 3<<20)
	s, other := newSpace(t, "data", string(data)), newSpace(t, "f", "")
	job := s.exec(api.ExecRequest{Command: "python3 -um http.server -b localhost 8000", Detach: true}).Job
	defer func() { check(berth.Kill(s.ctx, job)) }()
	s.awaitLog(job, "Serving")
	conn := must(berth.Dial(s.ctx, s.name, 8000))
	defer conn.Close()
	if _, err := berth.Dial(s.ctx, s.name, 8001); code(err) != api.CodeNoListener {
		t.Errorf("a closed port gave %v", err)
	}
	if _, err := berth.Dial(s.ctx, other.name, 8000); code(err) != api.CodeNoListener {
		t.Errorf("another workspace's port gave %v", err)
	}
	stolen := fmt.Sprintf(`{"workspace": %q, "connection": %q}`, other.name, conn.LocalAddr())
	if reply := must(natsRequest(api.SubjectPortClose, stolen)); !strings.Contains(reply, api.CodeNoConnection) {
		t.Errorf("closing it through another workspace gave %s", reply)
	}
	check(conn.SetReadDeadline(time.Now()))
	if _, err := conn.Read(make([]byte, 1)); !errors.As(err, new(net.Error)) {
		t.Errorf("a read past its deadline gave %v", err)
	}
	check(conn.SetReadDeadline(time.Time{}))
	// The server reads until the end of the headers, or of its input.
	must(io.WriteString(conn, "GET /data HTTP/1.0\r\n"))
	check(conn.CloseWrite())
	if got := must(io.ReadAll(must(http.ReadResponse(bufio.NewReader(conn), nil)).Body)); !bytes.Equal(got, data) {
		t.Errorf("%d bytes came of %d", len(got), len(data))
	}
}

func natsRequest(subject, body string) (string, error) {
	reply, err := conn.Request(subject, []byte(body), time.Minute)
	if err != nil {
		return "", err
	}
	return string(reply.Data), nil
}

func TestOthersReachNoJobByItsID(t *testing.T) {
	needLinux(t)
	s := newSpace(t)
	job := s.exec(api.ExecRequest{Command: "python3 -um http.server 8000", Detach: true, StdinOpen: true}).Job
	defer func() { check(berth.Kill(s.ctx, job)) }()
	s.awaitLog(job, "Serving")
	open := must(berth.Dial(s.ctx, s.name, 8000))
	defer open.Close()
	onJob, onPort := fmt.Sprintf(`{"job": %q`, job), fmt.Sprintf(`{"workspace": %q`, s.name)
	requests := [][2]string{
		{api.SubjectJobInput, onJob + `, "end": true}`}, {api.SubjectJobResize, onJob + `}`},
		{api.SubjectPortClose, fmt.Sprintf(`%s, "connection": %q}`, onPort, open.LocalAddr())},
		{api.SubjectJobSignal, onJob + `, "signal": "KILL"}`}, {api.SubjectPortDial, onPort + `, "port": 8000}`},
		{api.SubjectJobRead, onJob + `}`},
	}
	must(berth.ConfigureTenant(s.ctx, api.ConfigureTenantRequest{Name: "neighbour"}))
	for _, c := range []struct {
		token   api.CreateTokenRequest
		refused int
	}{
		{api.CreateTokenRequest{Name: "operator-next-door", Tenant: "neighbour"}, 6},
		{api.CreateTokenRequest{Name: "elsewhere", Workspaces: []string{"other"}}, 6},
		{api.CreateTokenRequest{Name: "reader", ReadOnly: true}, 5},
		{api.CreateTokenRequest{Name: "colleague"}, 3},
	} {
		theirs := must(nats.Connect(conn.ConnectedUrl(), nats.Token(must(berth.CreateToken(s.ctx, c.token)).Token), client.TokenInbox("")))
		defer theirs.Close()
		for _, request := range requests[:c.refused] {
			reply := string(must(theirs.Request(request[0], []byte(request[1]), time.Minute)).Data)
			if !regexp.MustCompile(`^{"error":{"code":"(denied|no_job|no_workspace|no_connection)"`).MatchString(reply) {
				t.Errorf("%s got %s from %s", c.token.Name, reply, request[0])
			}
		}
		listed := collect(client.New(theirs).Jobs(s.ctx, api.ListJobsRequest{}))
		if sees := slices.ContainsFunc(listed, func(j api.Job) bool { return j.Job == job }); sees != (c.refused < len(requests)) {
			t.Errorf("%s lists %+v", c.token.Name, listed)
		}
	}
}
