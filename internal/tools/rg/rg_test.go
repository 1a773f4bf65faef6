package rg

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/tools/textutil/texttest"
	"github.com/berth/berth/internal/tools/tooltest"
)

var tools = tooltest.Tools{"rg": textutil.Main(Main)}

func repository(t *testing.T) *tooltest.Harness {
	t.Helper()
	testenv.Need(t, "rg")
	files := map[string]string{
		".git/info/exclude": "secret\n", ".gitignore": "# notes\n*.log\n!keep.log\n/build/\nsrc/gen\n**/cache/**\n*.{tmp,bak} \r\n!.env\n",
		".ignore": "!b.log\nskip*\n", "src/.gitignore": "!c.log\n/local\n", "src/.rgignore": "!skip.go\n",
		"nested/.git/HEAD": "", "src/bin": "foo bar\nx\x00foo\n", "src/bom.txt": "\ufefffoo\n",
		"src/wide.txt": "\xff\xfef\x00o\x00o\x00\x3d\xd8\x00\xde\n\x00", "module/.git": "gitdir: ../.git/modules/module\n",
	}
	for name := range strings.FieldsSeq(`a.go A.PY a.log b.log keep.log secret .env .hidden/h.go x.tmp skip.txt build/o.go
		src/m.go src/t.tsx src/c.log src/d.log src/local src/skip.go src/gen/g.go src/build/p.go src/deep/local src/cache/x/y nested/n.log module/m.log`) {
		files[name] = "foo\n"
	}
	return tooltest.New(t, texttest.WithShell(t, tools), tooltest.Fixture{Files: files, Setup: "ln -s a.go link"})
}

func TestCommonUses(t *testing.T) {
	h := repository(t)
	h.Each(t, tooltest.Case{Unordered: true, Stdin: "foo in\n"}, `
		rg --files
		rg foo
		rg -n foo .
		rg -n '^foo' src a.log link missing
		rg -c foo src/
		rg --files-without-match foo src
		rg --sort path foo missing
		rg -rn foo src
		bash -c 'exec </dev/null; rg -n foo; rg -g none foo'
		bash -c 'exec <a.go >out; rg foo; rg foo a.go; rg foo . -g out'`)
	h.Each(t, tooltest.Case{Stdin: "x\x00foo\n"}, "rg foo", "rg bar", "rg -l foo")
	h.Each(t, tooltest.Case{Stdin: "a\xe9\na-\n"}, "rg -w a")
	h.Each(t, tooltest.Case{Stdin: "o e\n", Expect: tooltest.Declined}, `rg -o '\b.'`)
	h.Declines(t, "rg -P a .", "rg 'a(' .", "rg -t cobol a .", "rg -U a .", "rg '$^' .", "rg --json a .")
}

func TestTypesAreRipgreps(t *testing.T) {
	listed := repository(t).Real(t, tooltest.Case{Args: []string{"rg", "--type-list"}}).Stdout
	for _, name := range slices.Sorted(maps.Keys(fileTypes)) {
		if line := "\n" + name + ": " + strings.ReplaceAll(fileTypes[name], " ", ", ") + "\n"; !strings.Contains(listed, line) {
			t.Errorf("rg --type-list lacks %q", line)
		}
	}
}

func TestGeneratedFilters(t *testing.T) {
	const options = "--hidden -u -uu --no-ignore-vcs --no-ignore-parent --max-depth=1 -tgo -tts -Tgo -Ttxt -g*.go -g!*.go -g*.{log,tsx} " +
		"-g!src -gsrc/** -g!**/deep/** -g/a.go -g!build/ -g**/gen/* -gsrc/*.go -g[ab].* -g* --iglob=*.py"
	texttest.Generate(t, repository(t), 120, 5, func(r texttest.Rand) tooltest.Case {
		c := texttest.Command("", "rg", []string{"--files"}, r.Some(3, options), r.Some(1, ". ./ src src/ ./src gen /workspace /workspace/src ../src"))
		if c.Dir, c.Unordered = r.Pick("∅ src"), true; c.Dir == "" {
			c.Args = slices.DeleteFunc(c.Args, func(arg string) bool { return arg == "../src" })
		}
		return c
	})
}

func TestGeneratedSearches(t *testing.T) {
	testenv.Need(t, "rg")
	const (
		options = "-n -N -i -S -w -x -F -v -o -c -l -q -H -I -0 -a -A1 -B2 -C1 -m2 -M9 --heading --column --vimgrep --count-matches " +
			"--files-without-match -r<$1|${0}x$$>"
		atoms = `o foo e F é . [a-f] [^o] [[:upper:]] [\w-] \d \w \W \s ^ $ \b (?i)f (?:o|oo) \x6f \.`
	)
	texttest.Generate(t, texttest.New(t, tools, nil), 150, 40, func(r texttest.Rand) tooltest.Case {
		return texttest.Command(r.Lines(20, 5, "foo o É é ␣ 1 e"), "rg", r.Some(3, options),
			[]string{"--sort=path", "-e", r.Pattern(1, atoms, "* + + ? +? {2} {1,2}")}, r.Some(2, "poem cut empty crlf utf8 latin1 dir"))
	})
}
