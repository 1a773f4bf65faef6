//go:build linux

package container

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/bash"
	"github.com/berth/berth/internal/job"
)

// usrAliases are links into /usr on most hosts, and directories that belong with it on the rest.
var usrAliases = []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

// hostEtc is what /usr needs of the host's /etc, where the host has it.
var hostEtc = []string{
	"/etc/alternatives", "/etc/ld.so.cache",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/ca-certificates/extracted",
}

// ownEtc is what the host's software needs and an image brings itself.
var ownEtc = map[string]string{
	"passwd":        "root:x:0:0:root:/root:/bin/bash\nnobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n",
	"group":         "root:x:0:\nnogroup:x:65534:\n",
	"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}

var devices = []string{"null", "zero", "full", "random", "urandom", "tty"}

var deviceLinks = map[string]string{
	"fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
	"ptmx": "pts/ptmx",
}

// planRoot plans the read-only tree from which the jobs' root is made, and lists its mounts in the layout.
func (b *builder) planRoot(hostDirs []string, layout *Layout) {
	b.mount("tmpfs", rootDir, unix.MS_NODEV, "mode=0755")
	b.mkdir(rootDir + job.Root)
	if !layout.VM {
		layout.HostMounts = b.planHostSoftware()
	}
	for name, content := range ownEtc {
		b.file(filepath.Join(rootDir, "etc", name), content)
	}
	b.symlink("/proc/self/mounts", rootDir+"/etc/mtab")
	b.planDev()
	b.planProc()
	for _, dir := range hostDirs {
		b.borrow(dir, rootDir+dir, readOnly)
	}
	layout.Mounts = append([]string{"/dev", "/proc"}, hostDirs...)
	b.seal(rootDir)
}

func (b *builder) planHostSoftware() (mounts []string) {
	for _, path := range slices.Concat([]string{"/usr"}, usrAliases, hostEtc) {
		if target, err := os.Readlink(path); err == nil && slices.Contains(usrAliases, path) {
			b.symlink(target, rootDir+path)
		} else if _, err := os.Stat(path); err == nil {
			b.borrow(path, rootDir+path, readOnly)
			mounts = append(mounts, path)
		}
	}
	return mounts
}

func (b *builder) planDev() {
	const dev = rootDir + "/dev/"
	for _, name := range devices {
		// A device can be written to on a read-only mount, but its mode and times cannot be set.
		b.borrow("/dev/"+name, dev+name, readOnly&^unix.MOUNT_ATTR_NODEV)
	}
	for name, target := range deviceLinks {
		b.symlink(target, dev+name)
	}
	b.mount("devpts", dev+"pts", unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620,max=256")
	b.mount("tmpfs", dev+"shm", unix.MS_NODEV, "mode=1777,size=256m,nr_inodes=64k")
	b.mkdir(rootDir + bash.StateDir)
}

func (b *builder) planProc() {
	const proc = rootDir + "/proc"
	b.mkdir(proc)
	b.plan(proc, func() error {
		if err := unix.Mount("proc", proc, "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
			return fmt.Errorf("%w; in Docker, add --security-opt systempaths=unconfined or --privileged", err)
		}
		// Shared memory then ends with its last user, not with the machine. Not every kernel
		// lets a container say so.
		_ = os.WriteFile(proc+"/sys/kernel/shm_rmid_forced", []byte("1"), 0)
		return nil
	})
	// In a virtual machine, a job is the root that may write to these.
	for _, name := range []string{"sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "mtrr", "scsi", "dynamic_debug"} {
		if _, err := os.Stat("/proc/" + name); err == nil {
			path := proc + "/" + name
			b.plan(path, func() error { return unix.Mount(path, path, "", unix.MS_BIND, "") })
			b.seal(path)
		}
	}
}
