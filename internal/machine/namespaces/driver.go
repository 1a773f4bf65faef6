//go:build linux

package namespaces

import (
	"cmp"
	"context"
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

	"github.com/berth/berth/internal/computerd/bash"
	"github.com/berth/berth/internal/computerd/cgroup"
	"github.com/berth/berth/internal/computerd/container"
	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
)

const workerPrefix = "worker-"

// findCgroup looks once, since looking may move the process.
var findCgroup = sync.OnceValue(cgroup.Find)

type driver struct {
	options Options

	mu sync.Mutex
	// dir is this driver's own directory, locked for as long as it lives.
	dir *os.File
	// sweeper outlives a worker that is killed, to remove its cgroups and files.
	sweeper *exec.Cmd
	// oldSweeps clear away what earlier workers left.
	oldSweeps sync.WaitGroup
}

// Check starts a container that only sets itself up.
func (d *driver) Check(ctx context.Context) error {
	d.mu.Lock()
	unused := d.dir == nil
	d.mu.Unlock()
	if unused { // A driver that is only checked needs no Close.
		d = &driver{options: d.options}
		defer d.Close()
	}
	p, err := d.start(nil, "--check")
	if err != nil {
		return err
	}
	select {
	case <-p.ended:
		if p.err != nil {
			err = errors.New(cmp.Or(p.Kill(), p.err.Error()))
		}
	case <-ctx.Done():
		err = ctx.Err()
	}
	return errors.Join(err, p.Destroy())
}

func (d *driver) Start(context.Context, machine.Size) (machine.Machine, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("make the machine's channel: %w", err)
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "channel"), os.NewFile(uintptr(ends[1]), "channel")
	defer theirs.Close()
	p, err := d.start(theirs, "--channel", "fd:3")
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return &connected{p, ours}, nil
}

func (d *driver) start(channel *os.File, args ...string) (*process, error) {
	hostDirs, err := cleanHostDirs(d.options.HostDirs)
	if err := cmp.Or(err, checkHost()); err != nil {
		return nil, err
	}
	ids, err := chooseIDs()
	if err != nil {
		return nil, err
	}
	var cgroups *cgroup.Group
	if !d.options.NoCgroups {
		cgroups = findCgroup() // Before the sweeper starts, the worker may be alone in its group.
	}
	workerDir, err := d.open()
	if err != nil {
		return nil, fmt.Errorf("prepare the state directory: %w", err)
	}
	name := strings.ToLower(rand.Text()[:12])
	spec := container.Spec{HostDirs: hostDirs}
	if cgroups != nil {
		spec.Cgroup = cgroups.Child(container.CgroupPrefix + name)
	}
	cmd := d.computerd(append([]string{"--container"}, args...)...)
	if channel != nil {
		cmd.ExtraFiles = []*os.File{channel}
	}
	return startProcess(cmd, filepath.Join(workerDir, name), spec, ids)
}

// computerd returns a command that has nothing of the worker's environment or session.
func (d *driver) computerd(args ...string) *exec.Cmd {
	cmd := exec.Command(d.options.Computerd[0], slices.Concat(d.options.Computerd[1:], args)...)
	if path, err := filepath.Abs(cmd.Path); err == nil {
		cmd.Path = path
	}
	cmd.Args[0], cmd.Env, cmd.SysProcAttr = "berth", []string{}, &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// open returns the driver's directory, which it makes the first time.
func (d *driver) open() (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.dir != nil {
		return d.dir.Name(), nil
	}
	if d.options.StateDir == "" {
		return "", errors.New("none is set")
	}
	state, err := filepath.Abs(d.options.StateDir)
	if err := cmp.Or(err, os.MkdirAll(state, 0o700)); err != nil {
		return "", err
	}
	// Under this lock, no other worker has a directory that it has yet to lock.
	stateLock, err := container.Lock(state, true)
	if err != nil {
		return "", err
	}
	defer stateLock.Close()
	others, err := stateLock.Readdirnames(-1)
	if err != nil {
		return "", err
	}
	path, err := os.MkdirTemp(state, workerPrefix)
	if err != nil {
		return "", err
	}
	dir, err := container.Lock(path, true)
	if err != nil {
		return "", err
	}
	sweeper := d.computerd("--sweep", path)
	sweeper.Dir = "/"
	if err := sweeper.Start(); err != nil {
		return "", errors.Join(fmt.Errorf("start computerd: %w", err), dir.Close(), os.Remove(path))
	}
	d.dir, d.sweeper = dir, sweeper
	for _, name := range others {
		if strings.HasPrefix(name, workerPrefix) {
			// What cannot be removed now is tried again at the next start.
			d.oldSweeps.Go(func() { _ = container.Sweep(filepath.Join(state, name), false) })
		}
	}
	return path, nil
}

func (d *driver) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.dir == nil {
		return nil
	}
	d.oldSweeps.Wait()
	// The sweeper is only for a worker that cannot do this itself.
	_ = d.sweeper.Process.Kill()
	_ = d.sweeper.Wait()
	dir := d.dir
	d.dir = nil
	return errors.Join(dir.Close(), container.Sweep(dir.Name(), true))
}

// checkHost finds the lacks that can be seen without starting anything.
func checkHost() error {
	fuse, err := container.OpenFuse()
	if err != nil {
		return err
	}
	dirfd.Close(fuse)
	if _, err := os.Stat(bash.Path); err != nil {
		return fmt.Errorf("containers run the host's bash: install it (%w)", err)
	}
	return nil
}

func cleanHostDirs(dirs []string) ([]string, error) {
	var clean []string
	for _, dir := range dirs {
		dir = filepath.Clean(dir)
		if !filepath.IsAbs(dir) {
			return nil, fmt.Errorf("the host directory %q must be an absolute path", dir)
		}
		top := "/" + strings.Split(dir, "/")[1]
		if slices.Contains([]string{"/", "/etc", "/root", "/tmp", "/var", "/var/tmp"}, dir) || slices.Contains([]string{job.Root, "/dev", "/proc"}, top) {
			return nil, fmt.Errorf("the host directory %s would hide the container's own: name others", dir)
		}
		clean = append(clean, dir)
	}
	slices.Sort(clean) // A directory is mounted before those inside it.
	return slices.Compact(clean), nil
}
