//go:build linux

package computerd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/mount"
)

func (t *task) mountView() uint64 { return guestproto.MountViews + t.id }

// bindMounts shows the job's mounts, if it has any. It runs on the job's thread, so no other job gets them.
func (t *task) bindMounts() error {
	if t.Mounts == nil {
		return nil
	}
	d := t.daemon
	if slices.ContainsFunc(d.layout.Mounts, func(dir string) bool { return strings.HasPrefix(dir+"/", mount.Root+"/") }) {
		return fmt.Errorf("the worker shows a folder of its host in %s, where the workspace's mounts go", mount.Root)
	}
	point := d.system.root + mount.Root
	if err := unix.Mkdir(point, 0o755); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("make %s: %w", mount.Root, err)
	}
	target, err := openPlain(point, unix.O_DIRECTORY)
	if err != nil {
		return fmt.Errorf("the machine's %s is no directory, so the workspace's mounts cannot go there: run berth workspace reset-machine", mount.Root)
	}
	defer dirfd.Close(target)
	return d.revisions.WithDir(t.mountView(), func(dir string) error {
		// It is read-only as the whole of FUSE is.
		if err := unix.Mount(dir, "/proc/thread-self/fd/"+strconv.Itoa(target), "", unix.MS_BIND, ""); err != nil {
			return fmt.Errorf("mount %s: %w", mount.Root, err)
		}
		return nil
	})
}

// dropMounts frees what has been read of them.
func (t *task) dropMounts() error {
	if t.Mounts == nil {
		return nil
	}
	return t.daemon.revisions.Drop(t.mountView())
}
