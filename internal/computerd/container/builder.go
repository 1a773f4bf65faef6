//go:build linux

package container

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
)

const readOnly = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV

// A builder plans the container's tree while the host's is in reach, and builds it afterwards.
// What it needs of the host, it holds as detached mounts.
type builder struct {
	steps []step
	err   error // the first error of planning
}

// A step makes one path of the container.
type step struct {
	path string
	make func() error
}

func (b *builder) plan(path string, do func() error) {
	b.steps = append(b.steps, step{path, func() error {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return do()
	}})
}

func (b *builder) mkdir(path string) {
	b.plan(path, func() error { return os.MkdirAll(path, 0o755) })
}

func (b *builder) symlink(target, path string) {
	b.plan(path, func() error { return os.Symlink(target, path) })
}

func (b *builder) file(path, content string) {
	b.plan(path, func() error { return os.WriteFile(path, []byte(content), 0o644) })
}

func (b *builder) mount(kind, path string, flags uintptr, options string) {
	b.mkdir(path)
	b.plan(path, func() error { return unix.Mount(kind, path, kind, unix.MS_NOSUID|flags, options) })
}

// bind shows one of the container's own directories at a second path.
func (b *builder) bind(source, path string) {
	b.mkdir(path)
	b.plan(path, func() error { return unix.Mount(source, path, "", unix.MS_BIND, "") })
}

// seal makes one mount read-only, and not those below it.
func (b *builder) seal(path string) {
	b.plan(path, func() error {
		return unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	})
}

// borrow shows a file or directory of the host at path, with attributes set on all its mounts.
func (b *builder) borrow(source, path string, attributes uint64) {
	tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err == nil {
		err = unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
	}
	var stat unix.Stat_t
	if err == nil {
		err = unix.Fstat(tree, &stat)
	}
	if errors.Is(err, unix.ENOSYS) {
		err = fmt.Errorf("%w: containers need Linux 5.12 or later", err)
	}
	if err != nil {
		b.err = cmp.Or(b.err, fmt.Errorf("show %s in the container: %w", source, err))
		return
	}
	if dirfd.IsDir(&stat) {
		b.mkdir(path)
	} else {
		b.file(path, "")
	}
	b.plan(path, func() error {
		defer dirfd.Close(tree)
		return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
	})
}

// borrowScratch makes the working directory the scratch space. Where an overlay cannot have
// its upper layer, as on a Docker container's own root, memory takes its place.
func (b *builder) borrowScratch() {
	var fs unix.Statfs_t
	if err := unix.Statfs(".", &fs); err != nil {
		b.err = cmp.Or(b.err, fmt.Errorf("examine the scratch directory: %w", err))
	}
	switch fs.Type {
	case unix.OVERLAYFS_SUPER_MAGIC, unix.NFS_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC, unix.ECRYPTFS_SUPER_MAGIC:
		b.mount("tmpfs", scratchDir, unix.MS_NODEV, "mode=0700")
	default:
		b.borrow(".", scratchDir, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
	}
}

// build makes an empty root, runs the steps in it, and then detaches the host's tree. That has
// to stay until then, since the kernel mounts a new /proc only beside a visible one.
func (b *builder) build() error {
	const newRoot, oldRoot = "root", "host"
	for _, do := range []func() error{
		func() error { return unix.Mkdir(newRoot, 0o700) },
		func() error { return unix.Mount("tmpfs", newRoot, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0700") },
		func() error { return unix.Chdir(newRoot) },
		func() error { return unix.Mkdir(oldRoot, 0o700) },
		func() error { return unix.PivotRoot(".", oldRoot) },
	} {
		if err := do(); err != nil {
			return fmt.Errorf("make the container's root: %w", err)
		}
	}
	for _, step := range b.steps {
		if err := step.make(); err != nil {
			return fmt.Errorf("make the container's %s: %w", step.path, err)
		}
	}
	if err := unix.Unmount(oldRoot, unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detach the host's mounts: %w", err)
	}
	return nil
}
