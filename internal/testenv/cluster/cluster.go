// Package cluster runs a fleet on loopback for tests and benchmarks: nats-server as berth nats-config sets it up,
// MinIO, and Berth's programs. Each is a process that can be killed, paused, and cut off from the others.
package cluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/testenv/servers"
	"github.com/berth/berth/pkg/chunks/s3"
)

// The programs.
const (
	NATS          = "nats-server"
	MinIO         = "minio"
	Coordinator   = "coordinator"
	IsolateWorker = "isolate-worker"
	VMWorker      = "vm-worker"
)

// Patience is how long anything may take that is sure to happen, however busy the machine is.
const Patience = 3 * time.Minute

// Build puts nats-server and the fleet's programs in a folder, with any further packages.
func Build(dir string, more ...string) error {
	const commands = "github.com/berth/berth/cmd/"
	args := []string{"build", "-ldflags=-s -w", "-o", dir, commands + Coordinator, commands + IsolateWorker, commands + VMWorker, "github.com/nats-io/nats-server/v2"}
	if output, err := exec.Command("go", append(args, more...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, output)
	}
	return nil
}

// T is what a cluster needs of a test.
type T interface {
	Helper()
	Fatal(...any)
	TempDir() string
	Cleanup(func())
}

// Options describe a cluster.
type Options struct {
	// Programs is the folder that Build filled. MinIO comes from the PATH.
	Programs string
	// Servers counts the NATS servers: one, which is the default, or three. Streams have as many replicas.
	Servers int
	// Proxied leads every connection between two processes through a proxy of its own, so that it can be cut.
	Proxied bool
	Tenants []string
	// Env is for Berth's programs, which inherit nothing but the PATH.
	Env []string
	// LogDir gets a file for each process. The default is a temporary folder.
	LogDir string
}

// A Cluster starts with NATS and MinIO. Its processes end with the test.
type Cluster struct {
	// ConfigDir is what berth nats-config would have written.
	ConfigDir string
	// S3 reaches MinIO past every proxy.
	S3 s3.Config

	t       T
	options Options
	host    string

	mu        sync.Mutex
	port      int
	processes []*Process
	links     []*link
}

// New starts the servers, and returns once they answer.
func New(t T, options Options) *Cluster {
	t.Helper()
	if options.LogDir == "" {
		options.LogDir = t.TempDir()
	}
	// An address of its own keeps the port of a process that was killed from going to another test.
	c := &Cluster{t: t, options: options, ConfigDir: t.TempDir(), port: 10_000 + rand.N(20_000)}
	if c.host = fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254)); !free(c.host + ":0") {
		c.host = "127.0.0.1" // macOS has no other.
	}
	c.startMinIO()
	c.startNATS()
	c.Await("MinIO is ready", func() bool { return servers.MinIOReady(c.S3) })
	return c
}

func (c *Cluster) check(err error) {
	if err != nil {
		c.t.Helper()
		c.t.Fatal(err)
	}
}

func free(address string) bool {
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}

// Address returns one that nothing listens on, and that it has not returned before.
func (c *Cluster) Address() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range 1000 {
		c.port++
		if address := net.JoinHostPort(c.host, strconv.Itoa(c.port)); free(address) {
			return address
		}
	}
	c.t.Fatal("no port is free on ", c.host)
	return ""
}

// Await waits for a condition.
func (c *Cluster) Await(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatal("gave up waiting until ", what)
		}
	}
}

func (c *Cluster) startMinIO() {
	p := c.add("minio", MinIO, c.Address())
	var command *exec.Cmd
	command, c.S3 = servers.MinIOCommand(MinIO, p.Address, c.t.TempDir())
	p.launch(c.t, command.Args, command.Env)
}

// Start starts one of Berth's programs. Its Address serves /metrics.
func (c *Cluster) Start(name, program string, args ...string) *Process {
	c.t.Helper()
	p, role := c.add(name, program, c.Address()), "worker"
	if program == Coordinator {
		role = Coordinator
	}
	var urls []string
	for _, server := range c.Processes(NATS) {
		urls = append(urls, "tls://"+c.reach(p, server, server.Address))
	}
	cache, err := os.UserCacheDir()
	c.check(err)
	minio := c.Processes(MinIO)[0]
	env := slices.Concat(c.Variables(role), []string{
		"NATS_URL=" + strings.Join(urls, ","), "AWS_ENDPOINT_URL=http://" + c.reach(p, minio, minio.Address),
		"AWS_ACCESS_KEY_ID=" + c.S3.AccessKey, "AWS_SECRET_ACCESS_KEY=" + c.S3.SecretKey,
		"PATH=" + os.Getenv("PATH"), "BERTH_CODE_CACHE=" + filepath.Join(cache, "berth", "wazero"), "TZ=UTC",
	}, c.options.Env)
	own := []string{filepath.Join(c.options.Programs, program), "--id", name, "--state-dir", c.t.TempDir(), "--monitor", p.Address, "--drain", "1s"}
	p.launch(c.t, append(own, args...), env)
	return p
}

// Processes returns those of some programs, or all, in the order in which they were first started.
func (c *Cluster) Processes(programs ...string) []*Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.processes), func(p *Process) bool { return len(programs) > 0 && !slices.Contains(programs, p.Program) })
}

// Process returns the one with a name, or nil. The servers are nats-1, nats-2, nats-3 and minio.
func (c *Cluster) Process(name string) *Process {
	for _, p := range c.Processes() {
		if p.Name == name {
			return p
		}
	}
	return nil
}
