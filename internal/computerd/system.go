//go:build linux

package computerd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/container"
	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/computerd/harvest"
	"github.com/berth/berth/internal/computerd/thread"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
)

// A system is what a machine's jobs see outside /workspace: an overlay of
//
//	what they have written, on scratch space
//	what earlier machines saved, a view
//	our own files in /etc
//	the image, a view; or else the layout's root, with the host's software mounted in it
//
// It changes only before the first job.
type system struct {
	daemon *daemon
	// root is the jobs' root directory. A job may have put a symlink anywhere in it but at a mount point.
	root     string
	overlays []harvest.Overlay
	// dir holds the upper layers.
	dir string
	// chores are run inside the root.
	chores chan func()

	// digest is that of the upper layers when they were last saved, or were mounted.
	digest [32]byte
}

// localDir is the part of the host's /usr that jobs can install into.
const localDir = "usr/local"

// localPlaces are where packages go in localDir. The host's directories belong to a user whom
// the container lacks, and an overlay lets nothing be made in those, so a layer of our own has them too.
var localPlaces = []string{
	"bin", "etc", "include", "lib", "libexec", "sbin", "share", "src",
	"lib/*", "lib/python*/*-packages", "share/*", "share/man/*",
}

// newSystem mounts the root that a machine has until it is told of another, so that a warm one is ready.
func newSystem(d *daemon) (*system, error) {
	s := &system{daemon: d}
	if err := writeDefaults(s.defaults()); err != nil {
		return nil, fmt.Errorf("write the machine's own files: %w", err)
	}
	return s, s.mount(guestproto.Mount{})
}

func (s *system) defaults() string { return filepath.Join(s.daemon.layout.Scratch, "defaults") }

func writeDefaults(dir string) error {
	files := map[string]string{
		"/etc/hostname":  container.Hostname + "\n",
		"/etc/hosts":     "127.0.0.1\tlocalhost " + container.Hostname + "\n::1\tlocalhost\n",
		"/etc/gitconfig": job.SystemGitConfig,
	}
	for name, content := range job.GitTemplate {
		files[filepath.Join(job.GitTemplateDir, name)] = content
	}
	for path, content := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(dir+path), 0o755), os.WriteFile(dir+path, []byte(content), 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// mount makes the root, in place of the one before.
func (s *system) mount(order guestproto.Mount) error {
	d := s.daemon
	for view, top := range map[uint64]*guestproto.Entry{guestproto.ImageView: order.Image, guestproto.SavedView: order.Saved} {
		if top != nil {
			if err := d.revisions.Show(guestproto.View{ID: view, Root: *top}); err != nil {
				return err
			}
		}
	}
	if s.root != "" {
		// Unmounting waits for the kernel, so it is left to the background.
		go discardRoot(s.root, s.dir, s.chores)
	}
	var err error
	if s.root, err = os.MkdirTemp(d.layout.Scratch, "root-"); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp(d.layout.Shared, "root-"); err != nil {
		return err
	}
	s.overlays, s.chores = nil, make(chan func())
	mounted := make(chan error)
	thread.Go(func() {
		chores := s.chores
		err := thread.KeepOnly(d.runtimeFiles)
		if err == nil {
			err = s.build(order)
		}
		if err == nil {
			s.digest = s.harvester(1).Survey().Digest
			err = errors.Join(unix.Unshare(unix.CLONE_FS), unix.Chroot(s.root), unix.Chdir("/"))
		}
		if mounted <- err; err == nil {
			for chore := range chores {
				chore()
			}
		}
	})
	if err := <-mounted; err != nil {
		return fmt.Errorf("mount the machine's root: %w", err)
	}
	return nil
}

// discardRoot removes a root that no job has used. What it leaves goes with the machine.
func discardRoot(root, dir string, chores chan func()) {
	close(chores)
	if unix.Unmount(root, unix.MNT_DETACH) == nil {
		_ = dirfd.RemoveAll(unix.AT_FDCWD, dir)
	}
}

// inside runs fn with the jobs' root as its own, so that no symlink leads it elsewhere. It must make no os.File.
func (s *system) inside(fn func()) {
	done := make(chan struct{})
	s.chores <- func() {
		defer close(done)
		fn()
	}
	<-done
}

// build runs on a thread with descriptors of its own.
func (s *system) build(order guestproto.Mount) error {
	layout, views := s.daemon.layout, s.daemon.revisions
	base, hostMounts := layout.Root, layout.HostMounts
	if order.Image != nil {
		base, hostMounts = views.Dir(guestproto.ImageView), nil
	}
	var saved string
	if order.Saved != nil {
		saved = views.Dir(guestproto.SavedView)
	}
	// These are in the upper layer, so that no image or save can put a symlink in their way.
	fixed := map[string]uint32{job.Root: 0o755, "/root": 0o700, "/tmp": 0o1777}
	for _, path := range layout.Mounts {
		fixed[path] = 0o755
	}
	if order.Image == nil {
		fixed["/var/tmp"] = 0o1777
	}
	if err := s.overlay("", saved, []string{s.defaults(), base}, fixed); err != nil {
		return err
	}
	for _, path := range hostMounts {
		// Only a machine whose host differs from the last can have saved something else here.
		if err := s.bind(path); err != nil && !errors.Is(err, unix.ELOOP) && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) {
			return err
		}
	}
	if slices.Contains(hostMounts, "/usr") {
		s.overlayLocalDir(saved)
	}
	for _, path := range layout.Mounts {
		if err := s.bind(path); err != nil {
			return err
		}
	}
	return nil
}

// overlay mounts one at a path of the root. Saved may be empty.
func (s *system) overlay(path, saved string, bases []string, dirs map[string]uint32) error {
	d := s.daemon
	l := layers(filepath.Join(s.dir, strconv.Itoa(len(s.overlays))))
	if err := l.create(guestproto.Entry{Perm: 0o755}); err != nil {
		return err
	}
	for dir, mode := range dirs {
		if err := errors.Join(os.MkdirAll(l.upper()+dir, 0o755), unix.Chmod(l.upper()+dir, mode)); err != nil {
			return err
		}
	}
	merged := filepath.Join(s.root, path)
	if err := d.overlays.mount(merged, l, append([]string{saved}, bases...)...); err != nil {
		return err
	}
	s.overlays = append(s.overlays, harvest.Overlay{Path: path, Merged: merged, Upper: l.upper(), Bases: bases})
	return nil
}

// overlayLocalDir makes /usr/local writable, if the host allows: it may lack one, or have mounts in it.
func (s *system) overlayLocalDir(saved string) {
	host, places := filepath.Join(s.daemon.layout.Root, localDir), filepath.Join(s.daemon.layout.Scratch, "places")
	if !hasDir(s.daemon.layout.Root, localDir) {
		return
	}
	if os.Mkdir(places, 0o755) == nil {
		for _, pattern := range localPlaces {
			copyDirs(host, places, strings.Split(pattern, "/"))
		}
	}
	if saved != "" && hasDir(saved, localDir) {
		saved = filepath.Join(saved, localDir)
	} else {
		saved = ""
	}
	_ = s.overlay(localDir, saved, []string{places, host}, nil)
}

// copyDirs makes in to the directories of from that match a pattern's names, as far as it can.
func copyDirs(from, to string, pattern []string) {
	const maxMatches = 64
	if len(pattern) == 0 {
		return
	}
	matches := 0
	for _, name := range list(from) {
		if matched, _ := filepath.Match(pattern[0], name); matched && matches < maxMatches && hasDir(from, name) {
			_ = os.Mkdir(filepath.Join(to, name), 0o755)
			copyDirs(filepath.Join(from, name), filepath.Join(to, name), pattern[1:])
			matches++
		}
	}
}

func hasDir(dir, path string) bool {
	fd, err := openPlain(filepath.Join(dir, path), unix.O_DIRECTORY)
	if err == nil {
		dirfd.Close(fd)
	}
	return err == nil
}

// openPlain opens a path that has no symlink in it.
func openPlain(path string, flags uint64) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC | flags, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// bind shows a mount of the layout's root, and those below it, in the jobs' root.
func (s *system) bind(path string) error {
	target, err := openPlain(s.root+path, 0)
	if err == nil {
		defer dirfd.Close(target)
		err = unix.Mount(s.daemon.layout.Root+path, "/proc/thread-self/fd/"+strconv.Itoa(target), "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err != nil {
		return fmt.Errorf("mount %s: %w", path, err)
	}
	return nil
}
