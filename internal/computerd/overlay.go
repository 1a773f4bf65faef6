//go:build linux

package computerd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/computerd/harvest"
	"github.com/berth/berth/internal/computerd/thread"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
)

// An overlayMode is how this machine may mount overlays.
type overlayMode struct {
	options string
	prefix  string
	// movesDirs says that the kernel can rename a directory of the lower layer.
	movesDirs bool
}

var (
	privilegedOverlays   = overlayMode{"redirect_dir=on,metacopy=off", harvest.TrustedPrefix, true}
	unprivilegedOverlays = overlayMode{"userxattr", harvest.UserPrefix, false}
)

// mount mounts an overlay, whose first lower layer may be empty. It is volatile, which makes fsync free:
// it is a commit or a save that makes writes durable.
func (m overlayMode) mount(target string, l layers, lowers ...string) error {
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,volatile,xino=on,index=off,%s",
		strings.TrimPrefix(strings.Join(lowers, ":"), ":"), l.upper(), l.work(), m.options)
	if err := unix.Mount("overlay", target, "overlay", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOATIME, options); err != nil {
		return fmt.Errorf("mount an overlay: %w", err)
	}
	return nil
}

// A layers is the directory of one overlay's upper layer and work directory.
type layers string

func (l layers) upper() string { return filepath.Join(string(l), "upper") }
func (l layers) work() string  { return filepath.Join(string(l), "work") }
func (l layers) remove() error { return dirfd.RemoveAll(unix.AT_FDCWD, string(l)) }

// create makes the directories. An overlay's root shows the upper one's mode and time.
func (l layers) create(root guestproto.Entry) error {
	modTime := unix.NsecToTimespec(root.ModTime)
	err := errors.Join(
		os.Mkdir(string(l), 0o700), os.Mkdir(l.work(), 0o700), os.Mkdir(l.upper(), 0o700),
		unix.Chmod(l.upper(), root.Perm), unix.UtimesNano(l.upper(), []unix.Timespec{modTime, modTime}),
	)
	if err != nil {
		return fmt.Errorf("make the job's scratch directory: %w", err)
	}
	return nil
}

// mountOverlay gives the calling thread its own descriptors and mounts, with an overlay of a view, and of the layer
// above that if there is one, as the workspace. The kernel unmounts it when the thread and its children have ended.
func (d *daemon) mountOverlay(root string, view uint64, above string, l layers, keep ...int) error {
	if err := thread.KeepOnly(append(keep, d.runtimeFiles...)); err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_FS | unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("make a mount namespace: %w", err)
	}
	return d.revisions.WithDir(view, func(dir string) error {
		return d.overlays.mount(root+job.Root, l, above, dir)
	})
}

// probeOverlays picks the machine's mode and tries it, so that a machine that cannot run jobs
// says so as it starts.
func (d *daemon) probeOverlays() error {
	const emptyView = 0
	root := guestproto.Entry{Kind: guestproto.Dir, Perm: 0o755}
	probe := layers(filepath.Join(d.layout.Scratch, "probe"))
	if err := errors.Join(probe.create(root), d.revisions.Show(guestproto.View{ID: emptyView, Root: root})); err != nil {
		return err
	}
	// Without these attributes an overlay would mount, and then fail to remove directories.
	mark := func(mode overlayMode) error {
		return unix.Setxattr(string(probe), mode.prefix+"opaque", []byte("y"), 0)
	}
	if d.overlays = privilegedOverlays; mark(d.overlays) != nil {
		d.overlays = unprivilegedOverlays
		if err := mark(d.overlays); err != nil {
			return fmt.Errorf("the state directory's filesystem has no extended attributes (%w): put it on ext4, XFS or btrfs", err)
		}
	}
	mounted := make(chan error)
	thread.Go(func() { mounted <- d.mountOverlay(d.layout.Root, emptyView, "", probe) })
	if err := <-mounted; err != nil {
		return fmt.Errorf("%w: run modprobe overlay, and keep the state directory on ext4, XFS or btrfs", err)
	}
	return probe.remove()
}
