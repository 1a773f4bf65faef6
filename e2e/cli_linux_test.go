package e2e

import (
	"io"
	"net"
	"slices"
	"strings"
	"testing"
)

// onTerminal returns what a command shows on a terminal.
func (u user) onTerminal(variable string, args ...string) string {
	s, terminal := openTerminal(u.t)
	command := u.command(args...)
	command.Env, command.Stdout, command.Stderr = append(slices.Clone(u.env), variable), terminal, terminal
	check(command.Start())
	check(terminal.Close())
	shown, _ := io.ReadAll(s) // It ends with an error, once the command has.
	_ = command.Wait()
	return string(shown)
}

func TestColourIsForTerminalsThatWantIt(t *testing.T) {
	t.Parallel()
	u, _ := newHome(t)
	u.try("\x1b]0;title\a\n", "write", "f")
	for coloured, args := range map[string][]string{"\x1b[1mJobs:": {"--help"}, "\x1b[31mberth:": {"read", "none"}, "\x1b[32m+\ufffd]0;title": {"diff"}} {
		if shown := u.onTerminal("NO_COLOR=", args...); !strings.Contains(shown, coloured) {
			t.Errorf("berth %s shows %q, without %q", args, shown, coloured)
		}
		for _, variable := range []string{"NO_COLOR=1", "TERM=dumb"} {
			if shown := u.onTerminal(variable, args...); shown == "" || strings.Contains(shown, "\x1b") {
				t.Errorf("with %s, berth %s shows %q", variable, args, shown)
			}
		}
	}
	if patch := u.berth("diff"); !strings.HasSuffix(patch, "\n+\x1b]0;title\a\n") {
		t.Errorf("a pipe gets %q", patch)
	}
}

func TestCompletionGivesUpOnASilentServer(t *testing.T) {
	t.Parallel()
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	// It greets, so that the client connects, and then answers no request.
	go func() {
		if conn, err := silent.Accept(); err == nil {
			_, _ = io.WriteString(conn, "INFO {\"max_payload\":1048576,\"headers\":true}\r\nPONG\r\n")
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	u := user{t, environment("NATS_URL=nats://" + silent.Addr().String())}
	for range 2 { // The second time it is not even greeted.
		u.expect(":36\n", "__complete", "read", "")
	}
}
