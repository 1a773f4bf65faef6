package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/berth/berth/internal/testenv"
)

// TestScripts runs the scenarios of testdata/script, each with an all-in-one server of its own.
func TestScripts(t *testing.T) {
	t.Parallel()
	probe, _ := newHome(t)
	probe.berth("up")
	problem := probe.linuxProblem()
	probe.berth("down")
	if _, err := os.Stat("/usr/bin/python3"); err != nil && problem == "" {
		problem = "/usr/bin/python3 is not installed"
	}
	t.Run("Linux", func(t *testing.T) {
		if problem != "" {
			testenv.Missing(t, "%s", problem)
		}
	})
	engine := jsEngine(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			u := user{t, environment("BERTH_HOME="+filepath.Join(env.WorkDir, ".home"), "BERTH_JS_ENGINE="+engine)}
			env.Vars = append(env.Vars, u.env...)
			env.Defer(func() { u.berth("down") })
			return nil
		},
		Condition: func(string) (bool, error) { return problem == "", nil }, // [containers]
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits STATUS PROGRAM ARGS...
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				status := 0
				if exit, ok := ts.Exec(args[1], args[2:]...).(interface{ ExitCode() int }); ok { //nolint:errorlint // It is bare.
					status = exit.ExitCode()
				}
				if strconv.Itoa(status) != args[0] {
					ts.Fatalf("%s exited with %d", strings.Join(args[1:], " "), status)
				}
			},
			// complete WORDS... asks again if the server was too slow for the completion, which then gives up by design.
			"complete": func(ts *testscript.TestScript, _ bool, args []string) {
				for range 10 {
					began := time.Now()
					if ts.Check(ts.Exec("berth", append([]string{"__complete"}, args...)...)); time.Since(began) < time.Second {
						break
					}
				}
			},
			// capture VARIABLE PATTERN sets the variable to the pattern's group in the last output.
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
				if match == nil {
					ts.Fatalf("no match for %s", args[1])
				}
				ts.Setenv(args[0], match[1])
			},
		},
	})
}
