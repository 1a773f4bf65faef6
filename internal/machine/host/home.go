//go:build linux

package host

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/berth/berth/internal/computerd/cgroup"
	"github.com/berth/berth/internal/computerd/container"
)

// WorkerPrefix starts the name of each driver's directory.
const WorkerPrefix = "worker-"

// findCgroup looks once, since looking may move the process.
var findCgroup = sync.OnceValue(cgroup.Find)

// A Home is one driver's part of the state directory. It touches nothing until it is used.
type Home struct {
	// StateDir may be shared between workers.
	StateDir string
	// Computerd is the command that runs computerd.Main. The default is this program with the
	// argument "computerd".
	Computerd []string
	// NoCgroups has machines go without, as they do where none can be made.
	NoCgroups bool

	mu sync.Mutex
	// dir is locked for as long as the driver lives.
	dir *os.File
	// sweeper outlives a worker that is killed, to remove its processes, cgroups and files.
	sweeper *exec.Cmd
	// oldSweeps clear away what earlier workers left.
	oldSweeps sync.WaitGroup
}

// Command returns a command that has nothing of the worker's environment or session.
func Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	if path, err := filepath.Abs(cmd.Path); err == nil {
		cmd.Path = path
	}
	cmd.Env, cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// RunComputerd is Command for computerd.
func (h *Home) RunComputerd(args ...string) *exec.Cmd {
	computerd := h.Computerd
	if len(computerd) == 0 {
		computerd = []string{"/proc/self/exe", "computerd"}
	}
	cmd := Command(computerd[0], slices.Concat(computerd[1:], args)...)
	cmd.Args[0] = "berth"
	return cmd
}

// InUse reports whether there is anything to Close.
func (h *Home) InUse() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.dir != nil
}

// Dir returns the driver's directory, which it makes the first time.
func (h *Home) Dir() (string, error) {
	if !h.NoCgroups {
		findCgroup() // Before the sweeper starts, the worker may be alone in its group.
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.dir == nil {
		if err := h.open(); err != nil {
			return "", fmt.Errorf("prepare the state directory: %w", err)
		}
	}
	return h.dir.Name(), nil
}

func (h *Home) open() error {
	if h.StateDir == "" {
		return errors.New("none is set")
	}
	state, err := filepath.Abs(h.StateDir)
	if err := cmp.Or(err, os.MkdirAll(state, 0o700)); err != nil {
		return err
	}
	// Under this lock, no other worker has a directory that it has yet to lock.
	stateLock, err := container.Lock(state, true)
	if err != nil {
		return err
	}
	defer stateLock.Close()
	others, err := stateLock.Readdirnames(-1)
	if err != nil {
		return err
	}
	path, err := os.MkdirTemp(state, WorkerPrefix)
	if err != nil {
		return err
	}
	dir, err := container.Lock(path, true)
	if err != nil {
		return err
	}
	sweeper := h.RunComputerd("--sweep", path)
	sweeper.Dir = "/"
	if err := sweeper.Start(); err != nil {
		return errors.Join(fmt.Errorf("start computerd: %w", err), dir.Close(), os.Remove(path))
	}
	h.dir, h.sweeper = dir, sweeper
	for _, name := range others {
		if strings.HasPrefix(name, WorkerPrefix) {
			// What cannot be removed now is tried again at the next start.
			h.oldSweeps.Go(func() { _ = container.Sweep(filepath.Join(state, name), false) })
		}
	}
	return nil
}

// Close removes the driver's directory, once its machines have been destroyed.
func (h *Home) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.dir == nil {
		return nil
	}
	h.oldSweeps.Wait()
	// The sweeper is only for a worker that cannot do this itself.
	_ = h.sweeper.Process.Kill()
	_ = h.sweeper.Wait()
	dir := h.dir
	h.dir = nil
	return errors.Join(dir.Close(), container.Sweep(dir.Name(), true))
}

// NewMachine makes a machine's directory and names its cgroup. The caller must Destroy it.
func (h *Home) NewMachine() (*Machine, error) {
	ids, err := ChooseIDs()
	if err != nil {
		return nil, err
	}
	dir, err := h.Dir()
	if err != nil {
		return nil, err
	}
	name := strings.ToLower(rand.Text()[:12])
	m := &Machine{Name: name, Dir: filepath.Join(dir, name), IDs: ids}
	err = os.Mkdir(m.Dir, 0o700)
	if err == nil && !h.NoCgroups && findCgroup() != nil {
		m.Cgroup = findCgroup().Child(container.CgroupPrefix + name)
		err = container.RecordCgroup(m.Dir, m.Cgroup)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("make the machine's directory: %w", err), m.Destroy())
	}
	return m, nil
}
