package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testenv"
)

// goEnvironment lets the go command use what the tests have compiled, and keeps it from the network.
func goEnvironment() []string {
	settings := strings.Split(string(must(exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "GOFLAGS", "CGO_ENABLED").Output())), "\n")
	return []string{"GOCACHE=" + settings[0], "GOMODCACHE=" + settings[1], "GOFLAGS=" + settings[2], "CGO_ENABLED=" + settings[3], "GOPROXY=off"}
}

// TestExamples runs the commands in the table of examples/README.md.
func TestExamples(t *testing.T) {
	t.Parallel()
	examples := map[string]struct {
		needs string
		linux bool
		env   []string
		want  string
	}{
		"go": {needs: "go", env: goEnvironment(), want: "apple\npear\nexit code 0 in the isolate\nadd sorted.txt\nundo: delete sorted.txt\n"},
		"python": {
			needs: "../examples/python/.venv/bin/python", linux: true,
			want: "$ cat answer.py  # exit code 0 in the isolate\nprint(6 * 7)\n$ python3 answer.py  # exit code 0 in the container\n42\n",
		},
		"typescript": {
			needs: "../examples/typescript/node_modules/.bin/tsx", env: []string{"npm_config_update_notifier=false"},
			want: "add numbers.txt\n{ count: 100, sum: 5050 }\n",
		},
		"nats-cli": {
			needs: "nats", env: []string{"XDG_CONFIG_HOME=" + t.TempDir()},
			want: `[{"path":"hello.txt","op":"add"}]` + "\n" + `{"status":"exited","exit_code":0,"backend":"isolate","stdout":"HELLO, BERTH\n"}` +
				"\nhello.txt:1:hello, berth\nloud.txt:1:HELLO, BERTH\n",
		},
		"agent": {
			needs: "/usr/bin/python3", linux: true,
			want: "fails:  ordered[middle - 1]\nfails:  sum(ordered) / len(ordered)\npasses: (ordered[middle] + ordered[-middle - 1]) / 2\n",
		},
	}
	rows := regexp.MustCompile("(?m)^\\| \\[.*\\]\\((.*)/.*\\) \\|.*\\| `(.*)` \\|$").FindAllStringSubmatch(string(must(os.ReadFile("../examples/README.md"))), -1)
	if len(rows) != len(examples) {
		t.Fatalf("the README lists %q", rows)
	}
	home, _ := newHome(t)
	home.berth("up")
	for _, row := range rows {
		t.Run(row[1], func(t *testing.T) {
			u, example := user{t, home.env}, examples[row[1]]
			if testenv.Need(t, example.needs); example.linux {
				u.needLinux()
			}
			var stderr strings.Builder
			shell := exec.CommandContext(t.Context(), "bash", "-ec", `eval "$(berth env)"; `+row[2])
			shell.Dir, shell.Env, shell.Stderr = "..", append(example.env, u.env...), &stderr
			if stdout, err := shell.Output(); err != nil || !strings.HasPrefix(string(stdout), example.want) {
				t.Errorf("%s: %v\n%s\n%s", row[2], err, stdout, &stderr)
			}
		})
	}
}
