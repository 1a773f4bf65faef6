package inspect_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/shell/inspect"
)

func has(program string) bool { return slices.Contains([]string{"cat", "grep", "find", "rm"}, program) }

func TestCommand(t *testing.T) {
	for _, c := range []struct{ script, programs, lacks string }{
		{`cat f | grep x && echo "$(cat g)"`, "cat grep echo", ""},
		{`A=1 python3 x.py > "$(mktemp)"`, "python3 mktemp", "python3 mktemp"},
		{`bash -euo pipefail -c 'sh -lc "go test $x"'`, "bash sh go", "go"},
		{`env -u A B=1 timeout -k 1 5 nice -n 2 make`, "env timeout nice make", "nice make"},
		{`xargs -0 -I {} -n1 curl {}; xargs -I{} {}`, "xargs curl", "curl"},
		{`find . -exec rm {} + -o -exec node {} \; -exec {} \;`, "find rm node", "node"},
		{`sudo -u root command exec /usr/bin/cat; command -v python`, "sudo command exec cat", "sudo"},
		{"build() { cc a.c; }; build; cat <(npm ls) <<E\n`id`\nE", "cc cat npm id", "cc npm id"},
		{`eval "pip list"; trap 'docker stop a' EXIT; echo ${x:-$(uname)}`, "eval pip trap docker echo uname", "pip docker uname"},
		{`"py"'thon' a; $tool b; ./run.sh; /opt/x`, "python run.sh x", "python /opt/x"},
		{`. ./lib.sh; helper`, ". helper", ""},
		{`PATH=bin:$PATH; tool`, "tool", ""},
		{`kill 1; time cat`, "kill cat", "time kill"},
		{"cat f\nif", "cat", ""},
		{`coproc cat`, "", "coproc"},
	} {
		report := inspect.Command(c.script, has)
		if programs, lacks := strings.Join(report.Programs, " "), strings.Join(report.Lacks, " "); programs != c.programs || lacks != c.lacks {
			t.Errorf("%s: names %q and lacks %q", c.script, programs, lacks)
		}
	}
}

var hostile = []string{
	"(", "( ", "{ ", "$(", "$((", "${x:-", `"$(`, "if ", "! ", "[[ ( ", "<(", "a=(", "$[", "f() ", "case a in a) ", "eval ", "env ",
	"a[", "${x#'", "$(( $(", "`", "a && ", "a | ", "${%} ", "a #\\\n", "<<E ", "((", "[", "$(#\n", "x=1 ", "$((a[",
}

// Each of these would overflow the stack or take minutes, were the parser not bounded.
func TestHostileInputIsBounded(t *testing.T) {
	for _, unit := range hostile {
		for _, closer := range []string{"", ")"} {
			n := 128 << 10 / len(unit+closer)
			report := inspect.Command(strings.Repeat(unit, n)+"a"+strings.Repeat(closer, n), has)
			if len(report.Programs) > 256 || len(report.Lacks) > 512 {
				t.Errorf("%q: an unbounded report", unit)
			}
		}
	}
	deep := strings.Repeat("( ", 20000) + "cat" + strings.Repeat(" )", 20000)
	if report := inspect.Command(deep, has); len(report.Lacks) != 1 || !strings.Contains(report.Lacks[0], "nested") {
		t.Errorf("deep nesting gave %q", report.Lacks)
	}
}

func FuzzCommand(f *testing.F) {
	for _, seed := range hostile {
		f.Add("echo " + seed + seed + " a ) ) }")
	}
	f.Add("f() { for ((i=0;;)); do a[1]=${b/c/d} e <<-'F' 2>&1 |& g; done; }\n\tF\n[[ a =~ (b) ]]; time; declare x=(1 [2]=3) # \\\n")
	f.Fuzz(func(t *testing.T, script string) {
		if report := inspect.Command(script, has); slices.Contains(report.Programs, "") {
			t.Errorf("an empty name in %q", report.Programs)
		}
	})
}
