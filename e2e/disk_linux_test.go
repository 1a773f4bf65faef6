package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/testenv"
)

func TestAFullDiskGivesAnErrorAndLosesNothing(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	if err := syscall.Mount("tmpfs", home, "tmpfs", 0, "size=24m"); err != nil {
		testenv.Missing(t, "cannot mount a small disk: %v", err)
	}
	u := user{t, environment("BERTH_HOME="+home, "BERTH_DRIVER=none")}
	defer func() {
		u.berth("down")
		check(syscall.Unmount(home, syscall.MNT_DETACH))
	}()
	acknowledged := map[string]string{}
	write := func(name, text string) (complaint string) {
		_, stderr, status := u.try(text, "write", name)
		if status == 0 {
			acknowledged[name] = text
			return ""
		}
		return stderr
	}
	write("first", "1")
	_ = os.WriteFile(home+"/ballast", make([]byte, 24<<20), 0o600) // It stops where the disk is full.
	if complaint := write("large", strings.Repeat("large", 100_000)); !strings.Contains(complaint, "no space left") {
		t.Errorf("a full chunk store gave %q", complaint)
	}
	complaint := ""
	for i := 0; complaint == "" && i < 100; i++ {
		complaint = write(fmt.Sprint("small", i), strings.Repeat(fmt.Sprint(i), 1000))
	}
	if !strings.Contains(complaint, "no space left") {
		t.Errorf("a full JetStream gave %q", complaint)
	}
	check(os.Remove(home + "/ballast"))
	if complaint := write("last", "1"); complaint != "" {
		t.Errorf("with room again: %s", complaint)
	}
	for name, text := range acknowledged {
		u.expect(text, "read", name)
	}
	u.berth("fsck")
}
