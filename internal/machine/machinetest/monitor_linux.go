package machinetest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
)

// ExpectSize checks that a workspace's first job gets a guest of a size, with some room to spare.
func ExpectSize(w *Workspace, size machine.Size) {
	w.t.Helper()
	var cpus int
	var memory, disk int64
	r := w.Run(`nproc; awk '/^MemTotal/ { print $2 }' /proc/meminfo; echo $(($(stat -fc '%b * %S' .)))`,
		limit(job.Limits{CPUs: size.CPUs, MemoryBytes: size.MemoryBytes, ScratchBytes: size.ScratchBytes}))
	_, err := fmt.Sscan(r.Stdout, &cpus, &memory, &disk)
	const spare = 512 << 20
	if memory <<= 10; err != nil || cpus != size.CPUs || memory < size.MemoryBytes || memory > size.MemoryBytes+spare || disk < size.ScratchBytes || disk > 2*size.ScratchBytes+spare {
		w.t.Errorf("for %+v, the guest has %d processors, %d bytes of memory and %d of disk (%v)", size, cpus, memory, disk, err)
	}
}

// ExpectConfined checks that a monitor is under seccomp. Under root, it must also have no
// capability, a user and a cgroup of its own, and no network.
func (trace Trace) ExpectConfined(t *testing.T) {
	t.Helper()
	expect := func(path string, want bool, texts ...string) {
		t.Helper()
		content, err := os.ReadFile(path)
		for _, text := range texts {
			if err != nil || strings.Contains(string(content), text) != want {
				t.Errorf("%s should have %q: %v (%v)\n%s", path, text, want, err, content)
			}
		}
	}
	proc := fmt.Sprint("/proc/", trace.Process)
	threads, _ := filepath.Glob(proc + "/task/*")
	for _, thread := range threads {
		if name, _ := os.ReadFile(thread + "/comm"); !strings.HasPrefix(string(name), "kvm-") { // Those are the kernel's.
			expect(thread+"/status", true, "\nSeccomp:\t2\n")
		}
	}
	if os.Geteuid() != 0 {
		return
	}
	expect(proc+"/status", false, "\nUid:\t0\t", "\nGid:\t0\t")
	expect(proc+"/status", true, "\nCapPrm:\t0000000000000000\n")
	expect(proc+"/cgroup", trace.Cgroup != nil, "/berth-"+filepath.Base(trace.Dir))
	ours, _ := os.Readlink("/proc/self/ns/net")
	if theirs, err := os.Readlink(proc + "/ns/net"); err != nil || theirs == ours {
		t.Errorf("the monitor has the host's network (%v)", err)
	}
}

// Script returns a shell script that any user can run.
func Script(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "script")
	equal(t, "opening the script's directory", os.Chmod(filepath.Dir(dir), 0o755), nil)
	equal(t, "writing a script", os.WriteFile(path, []byte("#!/bin/sh\n"+text+"\n"), 0o755), nil)
	return path
}
