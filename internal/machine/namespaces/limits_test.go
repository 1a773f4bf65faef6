//go:build linux

package namespaces

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine/host"
	"github.com/berth/berth/internal/machine/machinetest"
	"github.com/berth/berth/internal/testenv"
)

func limit(limits job.Limits) machinetest.Option {
	return func(a *job.Attempt) { a.Limits = limits }
}

// On a busy host, no measure of time could show this.
func TestJobsHaveACPUQuota(t *testing.T) {
	state := t.TempDir()
	j := machinetest.NewPool(t, New(Options{StateDir: state})).Workspace(t).Start("echo ready; sleep 1001", limit(job.Limits{CPUs: 1}))
	j.Await("ready")
	defer j.Wait()
	defer j.Stop()
	group := machinetest.Traces(t, state)[0].Cgroup
	if group == nil || group.CPU == "" {
		testenv.Missing(t, "the host gives no cgroup with the CPU controller")
	}
	file, want := "cpu.cfs_quota_us", "100000\n"
	if group.Unified {
		file, want = "cpu.max", "100000 100000\n"
	}
	quota, err := os.ReadFile(filepath.Join(group.CPU, "job-1", file))
	members, _ := os.ReadFile(filepath.Join(group.CPU, "job-1", "cgroup.procs"))
	if string(quota) != want || len(members) == 0 {
		t.Errorf("%s is %q (%v), for the processes %q", file, quota, err, members)
	}
}

func TestScratchSpaceIsADiskOfItsOwn(t *testing.T) {
	if !host.CanMountDisks() {
		testenv.Missing(t, "this user cannot use loop devices, or mke2fs is missing")
	}
	w := machinetest.NewPool(t, New(Options{StateDir: t.TempDir()})).Workspace(t)
	small := limit(job.Limits{ScratchBytes: 8 << 20})
	w.Expect(`for dir in /workspace /tmp; do echo $(($(stat -fc '%b * %S' $dir) < 300 << 20)); done`, "1\n1\n", small)
	// Space that is only reserved escapes both the bound on a file's size and, for a moment, the measuring.
	r := w.Try("touch /tmp/f; fallocate --keep-size -l 1G /tmp/f", small)
	if r.Limit == nil || r.Limit.Name != "scratch" || r.ExitCode == 0 {
		t.Errorf("reserving too much gave the limit %v, the exit code %d and %q", r.Limit, r.ExitCode, r.Stdout)
	}
}

func TestFreedScratchSpaceGoesBackToTheHost(t *testing.T) {
	if !host.CanMountDisks() {
		testenv.Missing(t, "this user cannot use loop devices, or mke2fs is missing")
	}
	state := t.TempDir()
	w := machinetest.NewPool(t, New(Options{StateDir: state})).Workspace(t)
	takesOver16MiB := func() bool {
		var disk unix.Stat_t
		must(t, unix.Stat(filepath.Join(machinetest.Traces(t, state)[0].Dir, "disk"), &disk))
		return disk.Blocks*512 > 16<<20
	}
	w.Run("head -c 32M /dev/urandom >/tmp/f; dd if=/tmp/f iflag=nocache count=0 status=none")
	machinetest.Eventually(t, "the file is written out", takesOver16MiB)
	w.Run("rm /tmp/f")
	machinetest.Eventually(t, "its space is free", func() bool { return !takesOver16MiB() })
}

func TestAFullHostDiskLosesNoWriteSilently(t *testing.T) {
	if !host.CanMountDisks() {
		testenv.Missing(t, "this user cannot use loop devices, or mke2fs is missing")
	}
	state := smallDisk(t, "32m")
	w := machinetest.NewPool(t, New(Options{StateDir: state})).Workspace(t)
	// Dropping a file from the cache writes it out, though fsync here does not.
	r := w.Try("head -c 64M /dev/urandom >f; for i in {1..10}; do dd if=f iflag=nocache count=0 status=none; sleep 0.1; done")
	if r.Err == nil || !strings.Contains(r.Err.Error(), "scratch disk has failed") {
		t.Errorf("got %v", r.Err)
	}
	machinetest.Eventually(t, "the next job runs", func() bool { return w.Try("true").Err == nil })
}

func smallDisk(t *testing.T, size string) string {
	dir := t.TempDir()
	must(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size="+size))
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}
