package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/pkg/api"
)

func TestProcesses(t *testing.T) {
	t.Parallel()
	rules := regoFile(t, `deny contains "no services here" if {
	input.exec.service
	input.workspace.name == "quiet"
}`)
	u, _ := newHome(t, "BERTH_POLICY="+rules, "TERM=vt220")
	u.berth("up")
	u.needLinux()
	for _, part := range []struct {
		name string
		run  func(user)
	}{{"terminal", user.typeAtATerminal}, {"forward", user.forwardAPort}, {"policy", user.holdServicesToPolicy}, {"server's end", user.endTheServerUnderAService}} {
		t.Run(part.name, func(t *testing.T) { part.run(user{t, u.env}) })
	}
}

// A screen is the user's side of a real terminal.
type screen struct {
	t *testing.T
	*os.File
}

func openTerminal(t *testing.T) (screen, *os.File) {
	master := must(unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0))
	check(unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0))
	terminal := must(os.OpenFile(fmt.Sprint("/dev/pts/", must(unix.IoctlGetUint32(master, unix.TIOCGPTN))), os.O_RDWR|unix.O_NOCTTY, 0))
	s := screen{t, os.NewFile(uintptr(master), "screen")}
	t.Cleanup(func() { _, _ = s.Close(), terminal.Close() })
	return s, terminal
}

// answer types keys, and reads up to a text.
func (s screen) answer(keys, text string) {
	s.t.Helper()
	must(s.WriteString(keys))
	check(s.SetReadDeadline(time.Now().Add(time.Minute)))
	for shown, next := "", make([]byte, 1); !strings.HasSuffix(shown, text); shown += string(next) {
		if _, err := s.Read(next); err != nil {
			s.t.Fatalf("after %q, the terminal showed %q and not %q: %v", keys, shown, text, err)
		}
	}
}

func (u user) typeAtATerminal() {
	s, terminal := openTerminal(u.t)
	fd := int(terminal.Fd())
	check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 31, Col: 101}))
	modes := *must(unix.IoctlGetTermios(fd, unix.TCGETS))
	command := u.command("exec", "-it", "PS1='prompt>' bash --norc")
	command.Stdin, command.Stdout, command.Stderr = terminal, terminal, terminal
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(command.Start())
	defer command.Process.Kill() //nolint:errcheck // It has ended, unless the test has failed.

	s.answer("", "prompt>")
	s.answer("echo $TERM $(stty size) | tee seen\r", "vt220 31 101\r\n")
	s.answer("until [ \"$(stty size)\" = '50 132' ]; do sleep 0.05; done; echo re''sized\r", "done;")
	check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 50, Col: 132}))
	s.answer("", "resized")
	// The keys for signals reach the job, and not berth.
	s.answer("cat -A\r", "cat -A")
	s.answer("x\r", "x$")
	s.answer("\x1a", "Stopped")
	s.answer("", "prompt>")
	s.answer("fg\r", "cat -A")
	s.answer("y\r", "y$")
	s.answer("\x03", "prompt>")
	s.answer("exit $?\r", "exit")
	if _ = command.Wait(); command.ProcessState.ExitCode() != 130 || *must(unix.IoctlGetTermios(fd, unix.TCGETS)) != modes {
		u.t.Errorf("berth ended as %v, or left the terminal in other modes", command.ProcessState)
	}
	u.expect("vt220 31 101\n", "read", "seen")
}

func (u user) forwardAPort() {
	service := u.result("exec", "echo first >page; (until [ -e start ]; do sleep 0.02; done; exec python3 -um http.server 8000) &").Service
	u.berth("write", "start") // What it printed sooner might be its job's output.
	eventually(u.t, "the server listens", func() bool { return strings.Contains(u.berth("logs", service), "Serving") })
	if listed := u.berth("jobs"); !strings.HasPrefix(listed, service) || !strings.Contains(listed, "service  running") {
		u.t.Errorf("berth jobs printed %q", listed)
	}
	forward := u.command("forward", "--json", "0:8000")
	announced := bufio.NewReader(must(forward.StdoutPipe()))
	check(forward.Start())
	defer forward.Process.Kill() //nolint:errcheck // It has ended, unless the test has failed.
	var local struct{ Address string }
	check(json.Unmarshal(must(announced.ReadBytes('\n')), &local))
	web := &http.Client{Transport: &http.Transport{}, Timeout: time.Minute}
	page := func() string {
		response := must(web.Get("http://" + local.Address + "/page"))
		defer response.Body.Close()
		return string(must(io.ReadAll(response.Body)))
	}
	if got := page(); got != "first\n" {
		u.t.Errorf("the page is %q", got)
	}
	u.try("second", "write", "page")
	eventually(u.t, "the server has the edit, with no job to bring it", func() bool { return page() == "second" })

	u.berth("kill", "-s", "TERM", service)
	if _, stderr, status := u.try("", "wait", service); status != 143 || !strings.Contains(stderr, "GET /page") {
		u.t.Errorf("waiting for the service gave %d and %q", status, stderr)
	}
	if stdout, _, _ := u.try("", "logs", "-f", "--offset", "8", service); !strings.HasPrefix(stdout, "HTTP on") {
		u.t.Errorf("its log from an offset is %q", stdout)
	}
	if _, err := web.Get("http://" + local.Address); err == nil {
		u.t.Error("a port on which nothing listens answered")
	}
	if check(forward.Process.Signal(os.Interrupt)); forward.Wait() != nil {
		u.t.Errorf("berth forward ended as %v", forward.ProcessState)
	}
	u.expect("", "jobs")
}

func (u user) holdServicesToPolicy() {
	if r := u.result("exec", "-w", "quiet", "--backend", "container", "sleep 1000 &"); r.Service != "" || !strings.Contains(fmt.Sprint(r.Warnings), "no services here") {
		u.t.Errorf("a service that policy denies gave %+v", r)
	}
	u.berth("exec", "-w", "hiding", "mkdir d; echo x >d/secret; touch d/open")
	u.berth("workspace", "label", "hiding", "hidden=secret")
	service := u.result("exec", "-w", "hiding", "--backend", "container", "(until [ -e go ]; do sleep 0.02; done; ls . d; echo mine >secret) &").Service
	u.berth("workspace", "label", "hiding", "hidden=")
	u.berth("exec", "-w", "hiding", "echo y >secret; touch go")
	if r := u.result("wait", service); r.Stdout != ".:\nd\ngo\n\nd:\nopen\n" || r.Status != api.StatusDenied {
		u.t.Errorf("a service from which paths are hidden gave %+v", r)
	}
}

func (u user) endTheServerUnderAService() {
	const command = "(trap 'echo bye >last; exit' TERM; touch /tmp/$$; sleep 1000 & wait) & until [ -e /tmp/$$ ]; do sleep 0.01; done"
	service := u.result("exec", "--backend", "container", command).Service
	u.berth("down")
	if r := u.result("wait", service); r.Status != api.StatusKilled {
		u.t.Errorf("the service of a server that stopped gave %+v", r)
	}
	u.expect("bye\n", "read", "last")

	service = u.result("exec", "--backend", "container", command).Service
	check(syscall.Kill(u.status().PID, syscall.SIGKILL))
	eventually(u.t, "the service is no longer listed", func() bool {
		stdout, _, status := u.try("", "jobs")
		return status == 0 && stdout == ""
	})
	if r := u.result("wait", service); r.Status != api.StatusLost || r.ExitCode != nil {
		u.t.Errorf("the service of a server that was killed gave %+v", r)
	}
}
