//go:build linux

package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/container"
	"github.com/berth/berth/internal/guestproto"
)

// FindProgram looks in PATH, and then where an ordinary user's PATH does not lead.
func FindProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	for _, dir := range []string{"/usr/sbin", "/sbin"} {
		if err != nil && filepath.Base(name) == name {
			if found, failed := exec.LookPath(filepath.Join(dir, name)); failed == nil {
				path, err = found, nil
			}
		}
	}
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// FindMke2fs returns the program that formats scratch disks.
func FindMke2fs() (string, error) {
	path, err := FindProgram("mke2fs")
	if err != nil {
		return "", fmt.Errorf("scratch disks need mke2fs: install e2fsprogs (%w)", err)
	}
	return path, nil
}

// diskBytes has room for a job that reaches its limit beside one that nearly has, and for what earlier ones wrote.
func diskBytes(limit, freeBytes int64) int64 {
	const overhead, mebibyte = 256 << 20, 1 << 20
	limit = min(limit, freeBytes/2)
	return ((limit+limit/guestproto.WrittenShare)*2 + overhead) / mebibyte * mebibyte
}

// CreateDisk makes a sparse file with an empty filesystem, for jobs with a scratch limit. The
// filesystem's root belongs to the given user and group.
func CreateDisk(ctx context.Context, path string, limit int64, uid, gid int) error {
	mke2fs, err := FindMke2fs()
	if err != nil {
		return err
	}
	var host unix.Statfs_t
	err = errors.Join(unix.Statfs(filepath.Dir(path), &host), os.WriteFile(path, nil, 0o600))
	if err == nil {
		err = os.Truncate(path, diskBytes(limit, int64(host.Bavail)*host.Bsize))
	}
	if err != nil {
		return fmt.Errorf("make the scratch disk: %w", err)
	}
	// Nothing here needs a journal, but without one ext4 searches past every inode that was freed
	// in the last seconds. The features are spelled out, since the host's mke2fs may be newer than the kernel.
	cmd := exec.CommandContext(ctx, mke2fs, "-q", "-F", "-b", "4096", "-I", "256", "-i", "8192", "-m", "0", "-J", "size=64",
		"-O", "none,has_journal,extent,flex_bg,uninit_bg,sparse_super2,64bit,large_file,huge_file,dir_index,dir_nlink,extra_isize,filetype,ext_attr",
		"-E", fmt.Sprintf("lazy_itable_init=1,lazy_journal_init=1,nodiscard,num_backup_sb=0,root_owner=%d:%d", uid, gid), path)
	cmd.Env = []string{}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("format the scratch disk: %w: %s", err, output)
	}
	return nil
}

// CanMountDisks reports whether this process is likely to be allowed MountDisk.
func CanMountDisks() bool {
	_, err := FindMke2fs()
	return err == nil && os.Geteuid() == 0 && unix.Access(loopControl, unix.W_OK) == nil
}

const loopControl = "/dev/loop-control"

// MountDisk gives the calling thread mounts of its own, with a disk on a directory. The mount
// and its loop device last only as long as something uses them.
func (m *Machine) MountDisk(disk, dir string) error {
	device, err := attachLoop(disk)
	if err != nil {
		return fmt.Errorf("attach a loop device: %w", err)
	}
	defer device.Close()
	for _, do := range []func() error{
		func() error { return unix.Unshare(unix.CLONE_NEWNS) },
		func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "") },
		func() error { return container.MountDisk(device.Name(), dir) },
	} {
		if err := do(); err != nil {
			return err
		}
	}
	if root, err := os.Open(dir); err == nil {
		m.Own(discardedMount{root})
	}
	return nil
}

// A discardedMount is shut down before it is let go, so that nothing more is written to it.
type discardedMount struct{ *os.File }

func (d discardedMount) Close() error {
	const shutDown, withoutFlush = 0x8004587d, 2                     // EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH
	_ = unix.IoctlSetPointerInt(int(d.Fd()), shutDown, withoutFlush) // It only saves time.
	return d.File.Close()
}

func attachLoop(path string) (*os.File, error) {
	control, err := os.OpenFile(loopControl, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	disk, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer disk.Close()
	// Direct I/O keeps each page from being cached twice.
	config := unix.LoopConfig{Fd: uint32(disk.Fd()), Size: 4096, Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR | unix.LO_FLAGS_DIRECT_IO}}
	for range 64 { // Another process may take the free device first.
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, err
		}
		device, err := os.OpenFile("/dev/loop"+strconv.Itoa(number), os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		if err = unix.IoctlLoopConfigure(int(device.Fd()), &config); err == nil {
			return device, nil
		}
		if err = errors.Join(err, device.Close()); !errors.Is(err, unix.EBUSY) {
			return nil, err
		}
	}
	return nil, unix.EBUSY
}
