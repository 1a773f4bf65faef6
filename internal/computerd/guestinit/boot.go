//go:build linux

package guestinit

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const cgroupDir = "/sys/fs/cgroup"

// Boot mounts the kernel's filesystems, loads the modules and waits for the disk.
func Boot() error {
	// No container could leave the initramfs by pivot_root, so a second mount of it becomes the root.
	for _, do := range []func() error{
		func() error { return unix.Mkdir("/again", 0o700) },
		func() error { return unix.Mount("/", "/again", "", unix.MS_BIND, "") },
		func() error { return SwitchRoot("/again") },
	} {
		if err := do(); err != nil {
			return fmt.Errorf("mount the root: %w", err)
		}
	}
	modules, err := os.ReadDir(ModulesDir)
	if err != nil {
		return err
	}
	for _, module := range modules {
		if err := loadModule(filepath.Join(ModulesDir, module.Name())); err != nil {
			return fmt.Errorf("load the module %s: %w", module.Name(), err)
		}
	}
	return await("the disk", func() bool { return unix.Access(Disk, unix.F_OK) == nil })
}

// SwitchRoot makes a mount the root, with the kernel's filesystems on it.
func SwitchRoot(dir string) error {
	if err := errors.Join(unix.Chdir(dir), unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."), unix.Chdir("/")); err != nil {
		return err
	}
	for _, mount := range [][2]string{{"devtmpfs", "/dev"}, {"proc", "/proc"}, {"sysfs", "/sys"}, {"cgroup2", cgroupDir}} {
		kind, path := mount[0], mount[1]
		if err := errors.Join(os.MkdirAll(path, 0o755), unix.Mount(kind, path, kind, unix.MS_NOSUID|unix.MS_NOEXEC, "")); err != nil {
			return fmt.Errorf("mount %s: %w", path, err)
		}
	}
	return nil
}

// loadModule also removes the file, which would hold memory for good.
func loadModule(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(unix.FinitModule(int(file.Fd()), "", 0), file.Close(), os.Remove(path))
}

// await waits for a device, which the kernel finds in its own time.
func await(what string, ready func() bool) error {
	for deadline := time.Now().Add(time.Minute); !ready(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("%s did not appear", what)
		}
	}
	return nil
}

// tune does what a distribution would, where the kernel's defaults are too small or too trusting.
func tune() error {
	for name, value := range map[string]string{
		"kernel/modules_disabled": "1", "kernel/pid_max": "4194304",
		"fs/inotify/max_user_watches": "524288", "fs/inotify/max_user_instances": "1024", "vm/max_map_count": "1048576",
	} {
		if err := os.WriteFile("/proc/sys/"+name, []byte(value), 0); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1024, Max: 1 << 20})
}

// seedRandomness has the kernel's generator start from the host's. A seed on the disk needs no
// further device, and unlike one on the kernel's command line, no job can read it.
func seedRandomness() error {
	pool := make([]byte, 8+SeedBytes) // struct rand_pool_info
	binary.NativeEndian.PutUint32(pool, 8*SeedBytes)
	binary.NativeEndian.PutUint32(pool[4:], SeedBytes)
	disk, err := os.Open(Disk)
	if err != nil {
		return err
	}
	defer disk.Close()
	if _, err := io.ReadFull(disk, pool[8:]); err != nil {
		return fmt.Errorf("read the seed: %w", err)
	}
	random, err := os.OpenFile("/dev/urandom", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer random.Close()
	for _, request := range []uintptr{unix.RNDADDENTROPY, unix.RNDRESEEDCRNG} {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, random.Fd(), request, uintptr(unsafe.Pointer(&pool[0]))); errno != 0 {
			return fmt.Errorf("seed the random generator: %w", errno)
		}
	}
	return nil
}
