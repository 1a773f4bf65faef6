package e2e

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/packfile"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/tools/web/webtest"
	"github.com/berth/berth/pkg/api"
)

var writeFixture = flag.Bool("write-fixture", false, "add the stored home of the present format version, unless there is one")

// Each archive in testdata/homes is a BERTH_HOME that a release wrote. Every later release must open them all, whole.
func TestHomesOfEveryFormatOpen(t *testing.T) {
	t.Parallel()
	tar, current := testenv.Need(t, "tar"), fmt.Sprintf("testdata/homes/format-%d.tar.gz", packfile.FormatVersion)
	if _, err := os.Stat(current); err != nil && *writeFixture {
		check(exec.Command(tar, "-czf", current, "--numeric-owner", "-C", writeHome(t), "jetstream", "chunks", "secret.key", "token").Run())
	} else if err != nil {
		t.Fatal("the present format has no fixture: run this test with -write-fixture")
	}
	for _, archive := range must(filepath.Glob("testdata/homes/*.tar.gz")) {
		for _, lose := range []string{"nothing", "jetstream"} {
			t.Run(filepath.Base(archive)+"/losing "+lose, func(t *testing.T) {
				upstream := webtest.New(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("X-Key") == "hush") }))
				_, proxy, _ := strings.Cut(upstream.Env[0], "=")
				u, home := newHome(t, "BERTH_UPSTREAM_PROXY="+proxy)
				check(exec.Command(tar, "-xzf", archive, "--no-same-owner", "-C", home, "--exclude", lose).Run())
				u.berth("recover")
				readHome(u)
				if lose == "nothing" {
					readSettings(u, home)
				}
				u.needLinux()
				u.expect("saved\n", "exec", "-w", "machine", "cat ~/kept")
			})
		}
	}
}

// The home has each thing that the format can hold: pending updates and folded ones, an indexed file,
// a sharded directory, a fork, a snapshot, a mark, a receipt, a note, settings, an image and a saved machine.
// Job records and the decision log expire by the clock, and so cannot be read from a fixture.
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
	u.berth("exec", "-w", "machine", "--backend", "container", "echo saved > ~/kept")
	root := t.TempDir()
	check(errors.Join(os.Mkdir(root+"/bin", 0o755), os.WriteFile(root+"/bin/bash", []byte("#!"), 0o755)))
	u.berth("image", "import", "tiny", root, "-e", "FROM=image")
	writeSettings(u, home)
	u.berth("down")
	return home
}

// This address is for documentation, and only the test's upstream proxy is dialled.
const secretHost = "192.0.2.1:8080"

// writeSettings stores what only JetStream holds.
func writeSettings(u user, home string) {
	u.berth("policy", "push", regoFile(u.t, `private_networks contains "192.0.2.1/32"`))
	u.try("hush", "secret", "set", "key", "--host", secretHost, "--header", "X-Key")
	u.berth("tenant", "set", "acme", "--jobs", "77")
	check(os.WriteFile(home+"/token", []byte(u.berth("token", "create", "alice", "--tenant", "acme", "--workspaces", "own")), 0o600))
}

func readSettings(u user, home string) {
	u.expect("true", "exec", "--backend", "isolate", "--net", secretHost, "curl -sS http://"+secretHost)
	if listed := u.berth("tenant", "ls"); !strings.Contains(listed, "77") {
		u.t.Errorf("the tenants are\n%s", listed)
	}
	token := strings.TrimSpace(string(must(os.ReadFile(home + "/token"))))
	alice := user{u.t, environment("NATS_URL="+u.variables()["NATS_URL"], "NATS_TOKEN="+token)}
	alice.berth("exec", "-w", "own", "true")
	alice.refused(api.CodeDenied, "ls", "-w", "other")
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
	u.expect("image\n", "exec", "-w", "fork", "--image", "tiny", "echo $FROM")
	checkout := u.t.TempDir()
	u.berth("export", "-w", "main", "--rev", "imported", checkout)
	if applied := u.berth("apply", "-w", "main", "--exclude", "wide", checkout); !strings.Contains(applied, "add    link\n") {
		u.t.Errorf("since the import: %s", applied)
	}
	u.berth("gc")
	u.berth("fsck")
}
