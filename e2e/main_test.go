// Package e2e tests the built programs, as separate processes.
package e2e

import (
	"flag"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	_ "github.com/berth/berth/internal/cli" // So that a change to the programs voids the cached result of these tests.
	"github.com/berth/berth/internal/testenv/cluster"
)

// bin holds the programs.
var bin string

// builtVariable gives bin to a test that is run again in namespaces.
const builtVariable = "BERTH_TEST_BIN"

func TestMain(m *testing.M) {
	// The tests mostly wait, for a claim to lapse or a process to start. The command line still has the last word.
	check(flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 4))))
	if bin = os.Getenv(builtVariable); bin != "" {
		os.Exit(m.Run())
	}
	bin = must(os.MkdirTemp("", "berth-e2e-"))
	if err := cluster.Build(bin, "../cmd/berth"); err != nil {
		log.Fatal(err)
	}
	compileGuest()
	status := m.Run()
	check(os.RemoveAll(bin))
	os.Exit(status)
}

// compileGuest fills the code cache, which each of the first tests would otherwise do for itself.
func compileGuest() {
	home := must(os.MkdirTemp("", "berth-e2e-home-"))
	defer os.RemoveAll(home)
	u := user{env: environment("BERTH_HOME="+home, "BERTH_DRIVER=none")}
	u.try("", "exec", "true") // What fails here fails in the tests too.
	u.try("", "down")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

// environment is all that the programs inherit, so that none can find a fleet or an account of the developer's.
func environment(more ...string) []string {
	cache := filepath.Join(must(os.UserCacheDir()), "berth", "wazero")
	return append([]string{"PATH=" + bin + ":" + os.Getenv("PATH"), "BERTH_CODE_CACHE=" + cache, "TZ=UTC"}, more...)
}

// eventually asks less often the longer it waits, since most conditions start a process, and would slow what they wait for.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(min(25*time.Millisecond+time.Since(began)/8, 500*time.Millisecond)) {
		if time.Since(began) > cluster.Patience {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func variablesOf(env []string) map[string]string {
	set := map[string]string{}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		set[name] = value
	}
	return set
}

// regoFile returns the path of a policy with these rules.
func regoFile(t *testing.T, rules string) string {
	path := filepath.Join(t.TempDir(), "rules.rego")
	check(os.WriteFile(path, []byte("package berth\n"+rules), 0o600))
	return path
}
