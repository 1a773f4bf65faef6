//go:build linux && amd64

package vm

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/machine/kernel"
	"github.com/berth/berth/internal/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "computerd" { // As the sweeper, it has nothing to do.
		return
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAProgramThatIsNotStaticRunsFromTheInitramfs(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Missing(t, "chroot needs root")
	}
	root, archive := t.TempDir(), filepath.Join(t.TempDir(), "initramfs")
	size, err := WriteInitramfs(archive, Program{Path: testenv.Need(t, "bash")}, []kernel.Module{{Name: "z", Data: []byte("first\n")}, {Name: "a", Data: []byte("2\n")}})
	must(t, err)
	if info, err := os.Stat(archive); err != nil || info.Size() != size {
		t.Errorf("the archive is said to have %d bytes (%v)", size, err)
	}
	must(t, exec.Command(testenv.Need(t, "cpio"), "--extract", "--file", archive, "--directory", root).Run())
	cmd := exec.Command("/init", "-c", "for module in /berth-modules/*; do echo $(<$module); done")
	cmd.Dir = "/"
	cmd.Env, cmd.SysProcAttr = []string{"LD_LIBRARY_PATH=" + librariesDir}, &syscall.SysProcAttr{Chroot: root}
	if output, err := cmd.CombinedOutput(); string(output) != "first\n2\n" {
		t.Errorf("got %q and %v", output, err)
	}
}

func TestOnlyAComputerdOfTheSameSourceIsTaken(t *testing.T) {
	built := func(command, version string) *debug.BuildInfo {
		return &debug.BuildInfo{Path: "berth/cmd/" + command, Main: debug.Module{Path: "berth", Version: version}}
	}
	for _, c := range []struct {
		command, theirs, ours string
		want                  bool
	}{
		{"computerd", "v1.2.3", "v1.2.3", true},
		{"computerd", "v1.2.2", "v1.2.3", false},
		{"coordinator", "v1.2.3", "v1.2.3", false},
		{"computerd", "v1.2.3+dirty", "v1.2.3+dirty", false},
		{"computerd", "(devel)", "(devel)", false},
	} {
		if got := isComputerdOf(built(c.command, c.theirs), built("berth", c.ours)); got != c.want {
			t.Errorf("%+v gave %v", c, got)
		}
	}
}

func TestANewKernelIsTakenUp(t *testing.T) {
	var folder string
	var failure error
	state := t.TempDir()
	base := NewBase(Options{StateDir: state, Computerd: testenv.Need(t, "bash"), Kernel: func(context.Context) (string, error) { return folder, failure }}, nil)
	defer base.Close()
	boot := func() string {
		boot, err := base.Boot(t.Context())
		must(t, err)
		content, err := os.ReadFile(boot.Kernel)
		must(t, err)
		return string(content)
	}
	failure = errors.New("storage is down")
	if _, err := base.Boot(t.Context()); !errors.Is(err, failure) {
		t.Errorf("with no kernel yet, got %v", err)
	}
	for _, version := range []string{"one", "two", "three"} {
		folder, failure = t.TempDir(), nil
		must(t, os.WriteFile(filepath.Join(folder, kernel.Image), []byte(version), 0o600))
		fresh := boot()
		failure = errors.New("storage is down")
		if kept := boot(); fresh != version || kept != version {
			t.Errorf("%s gave %q, and while storage was down %q", version, fresh, kept)
		}
	}
	if copies, _ := filepath.Glob(filepath.Join(state, "*", "*", kernel.Image)); len(copies) != 2 {
		t.Errorf("the copies are %q", copies)
	}
}
