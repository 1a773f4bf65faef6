package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/packfile"
	"github.com/berth/berth/internal/testenv"
)

var writeFixture = flag.Bool("write-fixture", false, "add the stored home of the present format version, unless there is one")

// Each archive in testdata/homes is a BERTH_HOME that a release wrote. Every later release must open them all, whole.
func TestHomesOfEveryFormatOpen(t *testing.T) {
	tar, current := testenv.Need(t, "tar"), fmt.Sprintf("testdata/homes/format-%d.tar.gz", packfile.FormatVersion)
	if _, err := os.Stat(current); err != nil && *writeFixture {
		check(exec.Command(tar, "-czf", current, "--numeric-owner", "-C", writeHome(t), "jetstream", "chunks").Run())
	} else if err != nil {
		t.Fatal("the present format has no fixture: run this test with -write-fixture")
	}
	for _, archive := range must(filepath.Glob("testdata/homes/*.tar.gz")) {
		for _, lose := range []string{"nothing", "jetstream"} {
			t.Run(filepath.Base(archive)+"/losing "+lose, func(t *testing.T) {
				u, home := newHome(t)
				check(exec.Command(tar, "-xzf", archive, "--no-same-owner", "-C", home, "--exclude", lose).Run())
				u.berth("recover")
				readHome(u)
			})
		}
	}
}

// The home has each thing that the format can hold: pending updates and folded ones, an indexed file,
// a sharded directory, a fork, a snapshot, a mark, a receipt, a note and settings.
func writeHome(t *testing.T) string {
	u, home := newHome(t)
	repo := t.TempDir()
	check(os.WriteFile(repo+"/big", []byte(strings.Repeat("0123456789", 200_000)), 0o644))
	u.berth("import", "-w", "main", repo)
	u.berth("snapshot", "-w", "main", "imported")
	u.berth("exec", "-w", "main", `mkdir wide empty; for i in {1..200}; do printf %0200d $i > wide/$i; done; ln -s big link; echo odd > $'\xff\n'; chmod 750 $'\xff\n'`)
	u.berth("exec", "-w", "main", "--shell", "kept", "cd wide; export KEPT=yes; touch -d @981173106.123456789 ../big")
	u.berth("workspace", "label", "main", "team=blue")
	u.berth("gc")
	u.berth("fork", "main", "fork")
	u.berth("exec", "-w", "fork", "--id", "last", "echo inline > small")
	u.berth("down")
	return home
}

func readHome(u user) {
	u.berth("fsck")
	u.expect(strings.Repeat("0123456789", 200_000), "read", "-w", "fork", "--rev", "imported", "big")
	u.expect(fmt.Sprintf("odd\ninline\n%0200d", 137), "read", "-w", "fork", "\xff\n", "small", "wide/137")
	u.expect("/workspace/wide yes 200\n750\n2001-02-03 04:05:06.123456789 +0000\nbig\n", "exec", "-w", "main", "--shell", "kept", "--dry-run",
		`echo $PWD $KEPT $(ls | wc -l); rmdir ../empty; stat -c %a ../$'\xff\n'; stat -c %y ../big; readlink ../link`)
	log := u.berth("log", "-w", "fork")
	if listed := u.berth("workspace", "ls"); strings.Count(listed, "team=blue") != 2 || strings.Count(log, "\n") != 4 {
		u.t.Fatalf("the workspaces are\n%sand the fork's log is\n%s", listed, log)
	}
	u.expect("add    small\n", "merge", "-w", "main", "fork")
	u.expect("delete small\n", "undo", "-w", "fork", strings.Fields(log)[3])
	checkout := u.t.TempDir()
	u.berth("export", "-w", "main", "--rev", "imported", checkout)
	if applied := u.berth("apply", "-w", "main", "--exclude", "wide", checkout); !strings.Contains(applied, "add    link\n") {
		u.t.Errorf("since the import: %s", applied)
	}
	u.berth("gc")
	u.berth("fsck")
}
