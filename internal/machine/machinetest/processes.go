package machinetest

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/api"
)

// handle returns the option that gets a job's process, and the function that waits for it.
func handle() (Option, func() job.Process) {
	started := make(chan job.Process, 1)
	return func(a *job.Attempt) { a.OnStart = func(p job.Process) { started <- p } }, func() job.Process { return <-started }
}

func network(roots []byte, serve func(net.Conn)) Option {
	return func(a *job.Attempt) { a.Net = &job.Network{Roots: roots, Serve: serve} }
}

// greeting is a way out that answers each connection with a word.
func greeting(word string) Option {
	return network([]byte("root"), func(conn net.Conn) { fmt.Fprintln(conn, word) })
}

const askProxy = `cat </dev/tcp/127.0.0.1/${http_proxy##*:}`

// tlsBehindProxy is a way out whose every tunnel leads to a server with a certificate of its own, for example.com.
func tlsBehindProxy(t *testing.T) Option {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "0123456789012345678901234567890123456789\trefs/heads/trusted")
	}))
	t.Cleanup(server.Close)
	return network(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), func(conn net.Conn) {
		for request := make([]byte, 0, 4096); !bytes.HasSuffix(request, []byte("\r\n\r\n")); {
			n, err := conn.Read(request[len(request):cap(request)])
			if request = request[:len(request)+n]; err != nil || n == 0 {
				return
			}
		}
		if upstream, err := net.Dial("tcp", server.Listener.Addr().String()); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(upstream, conn); _ = upstream.Close() }()
			_, _ = io.Copy(conn, upstream)
		}
	})
}

const echoServer = `exec python3 -c '
import socket
listener = socket.create_server(("localhost", 8000))
print("listening", flush=True)
while True:
    with listener.accept()[0] as conn:
        data = conn.makefile("rb").read()
        conn.sendall(data)'`

var processes = []scenario{
	{"each job has a proxy of its own", func(t *testing.T, w *Workspace) {
		input, open := gate(t)
		first := w.Start("echo started; read; "+askProxy, greeting("first"), input)
		first.Await("started")
		r := w.Expect(`[ "$http_proxy $http_proxy $http_proxy" = "$HTTP_PROXY $https_proxy $HTTPS_PROXY" ] && export MINE=1 && `+askProxy, "second\n", greeting("second"), keepShell)
		open()
		equal(t, "the first job's output", first.Wait().Stdout, "started\nfirst\n")
		carried := slices.DeleteFunc(r.Shell.Env, func(pair string) bool { return slices.Contains(job.BaseEnv(), pair) })
		equal(t, "what the shell carries", strings.Join(carried, " "), "MINE=1")
		w.Expect(`echo $no_proxy/$NO_PROXY`, "mine/\n", greeting(""), env("no_proxy=mine"))
		w.Expect(`rm $SSL_CERT_FILE; echo junk >$NODE_EXTRA_CA_CERTS`, "", greeting(""))
		w.Expect(`tail -qn1 $SSL_CERT_FILE $NODE_EXTRA_CA_CERTS`, "rootroot", greeting(""))
	}},
	{"programs trust the proxy's certificate", func(t *testing.T, w *Workspace) {
		w.need("curl", "git", "python3")
		w.Expect(`set -o pipefail
			{
				curl -sS https://example.com/
				git ls-remote https://example.com/repository
				python3 -c 'import urllib.request; print(urllib.request.urlopen("https://example.com/").read().decode())'
			} | grep -c trusted
			own=/etc/ssl/certs/ca-certificates.crt; [ ! -e $own ] || cmp -n $(wc -c <$own) $own $SSL_CERT_FILE`, "3\n", tlsBehindProxy(t))
	}},
	{"a port is reached from outside", func(t *testing.T, w *Workspace) {
		w.need("python3")
		option, started := handle()
		server := w.Start("echo ${http_proxy##*:}; "+echoServer, option, greeting("out"))
		server.Await("listening")
		var proxy uint16
		_, _ = fmt.Sscan(server.stdout.String(), &proxy)
		process := started()
		for _, port := range []uint16{8001, proxy} {
			if _, err := process.Dial(t.Context(), port); !errors.Is(err, job.ErrNoListener) || port == 0 {
				t.Errorf("port %d, which is closed or the job's proxy, gave %v", port, err)
			}
		}
		conn, err := process.Dial(t.Context(), 8000)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		data := randomBytes(3 << 20)
		_, err = conn.Write(data)
		equal(t, "sending", errors.Join(err, conn.CloseWrite()), nil)
		got, err := io.ReadAll(conn)
		equal(t, "receiving", err, nil)
		equal(t, "the echo is whole", bytes.Equal(got, data), true)
		server.Stop()
		server.Wait()
	}},
	{"a signal reaches every process", func(t *testing.T, w *Workspace) {
		option, started := handle()
		j := w.Start(`trap 'echo shell; wait; exit 3' USR1; setsid bash -c 'trap "echo child; exit" USR1; echo ready; while :; do sleep 0.05; done' 2>/dev/null & wait`, option)
		j.Await("ready")
		started().Signal(job.Signals["USR1"])
		r := j.Wait()
		equal(t, "exit code", r.ExitCode, 3)
		equal(t, "who heard", strings.Join(slices.Sorted(strings.FieldsSeq(r.Stdout)), " "), "child ready shell")
	}},
	{"a terminal", func(t *testing.T, w *Workspace) {
		terminal := func(a *job.Attempt) { a.Terminal = &api.Terminal{Rows: 30, Columns: 100, Type: "vt100"} }
		w.Expect(`echo $TERM $(stty size) >/dev/tty; test $(tty) -ef /dev/stdin && echo named >&2`, "vt100 30 100\r\nnamed\r\n", terminal)
		w.Expect(`cat >/tmp/typed`, "a\r\nb", terminal, stdin(strings.NewReader("a\rb")))
		w.Expect(`cat /tmp/typed`, "a\nb")
		equal(t, "exit code of a shell whose input ended before its prompt", w.Start(`bash --norc`, terminal, stdin(strings.NewReader("(exit 3)\n"))).Wait().ExitCode, 3)

		keys, keyboard := io.Pipe()
		defer keyboard.Close()
		option, started := handle()
		// The trap does next to nothing, since the timeout of read would cut it short.
		j := w.Start(`trap told=1 WINCH; echo ready; until [ $told ]; do sleep 0.05; done; echo $(stty size); while :; do read -t 0.05; done`, terminal, option, stdin(keys))
		j.Await("ready")
		started().Resize(api.Terminal{Rows: 50, Columns: 132})
		j.Await("50 132") // By now stty has ended. Bash would take a Control-C before that as handled.
		_, _ = keyboard.Write([]byte{3})
		equal(t, "exit code after Control-C", j.Wait().ExitCode, 130)
	}},
	{"a job's use of processor and memory is reported", func(t *testing.T, w *Workspace) {
		idle := w.Run("true").Usage
		r := w.Run(`(dd if=/dev/zero of=/dev/null bs=100M count=1 status=none; for ((i = 0; i < 20000; i++)); do :; done); times`)
		var minutes, user, system float64
		if _, err := fmt.Sscanf(strings.Split(r.Stdout, "\n")[1], "%fm%fs %fm%fs", &minutes, &user, &minutes, &system); err != nil {
			t.Fatal(r.Stdout, err)
		}
		if want := 1000 * (user + system); r.Usage.CPUMS < want*0.8 || r.Usage.CPUMS > 2*want+5*idle.CPUMS {
			t.Errorf("the job took %v ms by its own count, and %v ms were reported", want, r.Usage.CPUMS)
		}
		if peak := r.Usage.PeakMemoryBytes; peak < 100<<20 || peak > 200<<20 || idle.PeakMemoryBytes >= 100<<20 {
			t.Errorf("a job that held 100 MiB had a peak of %d bytes, and an idle one of %d", peak, idle.PeakMemoryBytes)
		}
	}},
}
