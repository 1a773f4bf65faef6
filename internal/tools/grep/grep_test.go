package grep

import (
	"strings"
	"testing"

	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/tools/textutil/texttest"
	"github.com/berth/berth/internal/tools/tooltest"
)

var tools = tooltest.Tools{"grep": textutil.Main(Main), "egrep": With("-E"), "fgrep": With("-F")}

func TestCommonUses(t *testing.T) {
	h := texttest.New(t, tools, map[string]string{"words": "fox\nend\n1\n2\n3\n4\n5\nfoo\nfoo_bar\nfo\n"})
	h.Each(t, tooltest.Case{Merged: true}, `
		grep
		grep -n 'fox\|dog' poem missing dir
		grep -c foo dir nul latin1
		grep foo nul latin1 poem
		grep -ow -f words poem ten
		grep -Fxf words poem ten
		grep -f empty poem
		grep -vf empty poem
		grep -f missing poem
		grep -A x a poem
		grep -EF a poem
		grep 'a\(' poem
		grep '[:space:]' poem
		grep -E '*foo' poem
		grep -E '^{|foo_bar\(' poem
		grep -i 'пРивет\|S$' utf8
		grep -oP '(?<=\()\d+(?=\))|foo-\K\w+' poem
		grep -Pzo '(?s)quick.*?over' poem
		grep -nP '[^\x00-\x7F]' utf8 poem
		grep '\(o\)\1' poem
		egrep 'a|b' missing poem
		fgrep '[1,' poem`)
	h.Declines(t, "grep --version", `grep -P 'a++' poem`, `grep $'\xe9' latin1`, "grep -C1 foo latin1")
}

func TestSharedDescriptors(t *testing.T) {
	texttest.New(t, tools, nil).Same(t, `
		bash -c 'exec <ten; grep -m1 2; grep -m1 -A1 4; grep -c .; grep .'
		bash -c 'exec >dir/out; grep -r import dir'
		bash -c 'exec >/dev/null; grep foo nul missing'
		bash -c 'exec >/dev/null; grep -L foo ten'`)
}

func TestRecursion(t *testing.T) {
	h := tooltest.New(t, tools, tooltest.Fixture{
		Files: map[string]string{"d/a.go": "foo\n", "d/.b.py": "foo\n", "d/s/c.go": "foo\n", "d/s/bin": "foo\x00", "e.txt": "bar\n"},
		Setup: "ln -s ../e.txt d/link; ln -s missing d/broken; ln -s .. d/s/up; ln -s d/s top",
	})
	h.Each(t, tooltest.Case{Unordered: true}, `
		grep -r foo
		grep -rn foo . e.txt
		grep -r foo d//
		grep -r foo top
		grep -r foo d/a.go
		grep -Rc o d
		grep -rL foo /workspace
		grep -rhI foo
		grep -r --include '*.go' foo .
		grep -r --include 'd/*.go' foo . d/a.go
		grep -r --exclude '*.go' --include 'a*' foo
		grep -r --include '*.go' --exclude 'a*' foo
		grep -r --exclude-dir s/ foo d d/s
		grep -r --exclude-dir '.*' foo .
		grep -r --exclude-dir '.*' foo
		grep -r --exclude-dir ./d foo .
		grep -R --include '*.go' foo d
		grep -d skip foo d d/a.go`)
}

func TestLongInputs(t *testing.T) {
	long := texttest.Long(40000)
	h := texttest.New(t, tools, map[string]string{"long": long, "late": long + "\x00 needle\n"})
	h.Each(t, tooltest.Case{Stdin: long, Memory: 4 << 20}, `
		grep -nb -B40 -A3 '77 é' long -
		grep -vn -C1 'xy' long -
		grep -c '[0-4]\>' long -
		grep -m 20000 -A2 -n line long -
		grep needle late
		grep -c line late`)
	h.Declines(t, "grep line late")
	h.Each(t, tooltest.Case{Stdin: "a\nb\x00", Expect: tooltest.Declined}, "grep -m1 a")
	h.Each(t, tooltest.Case{Memory: 4 << 20, Expect: tooltest.Declined}, "grep x /dev/zero")
}

func TestGeneratedOptions(t *testing.T) {
	const options = "-i -v -w -x -c -l -L -o -q -s -n -b -H -h -Z -z -a -I -A1 -B2 -C1 -A0 -1 -m0 -m1 -m2 " +
		"--color=always --label=in --no-group-separator -efoo -e^$"
	texttest.Generate(t, texttest.New(t, tools, nil), 150, 10, func(r texttest.Rand) tooltest.Case {
		pattern := []string{"-e", r.Pick("foo o ∅ ^$ [0-9] . e.*d o* foo.bar ^b \\w\\+")}
		c := texttest.Command(r.Lines(9, 3, "foo o ␣ 1"), "grep", r.Some(4, options), pattern, r.Some(3, texttest.Files))
		c.Env, c.Merged = r.Some(1, "LC_ALL=C LC_ALL=C.UTF-8"), true
		return c
	})
}

func TestGeneratedWords(t *testing.T) {
	texttest.Generate(t, texttest.New(t, tools, nil), 40, 55, func(r texttest.Rand) tooltest.Case {
		pattern := r.Pattern(1, `a b a b . [ab] \w \W ␣ - $ \b`, "* + ? {1,2}")
		return texttest.Command(r.Lines(9, 9, "a a b ␣ ␣ -"), "grep", []string{r.Pick("-owE -wE -owF"), "-nbe", pattern, "-e", r.Pick("a a␣b ab a-")})
	})
}

func TestGeneratedPatterns(t *testing.T) {
	h := texttest.New(t, tools, nil)
	const text = "a a b b A ␣ é É _ - 1 * { } ( ) ^ $ | + ] \\ , \xe9"
	run := func(r texttest.Rand, syntax, pattern string) tooltest.Case {
		return texttest.Command(r.Lines(40, 7, text), "grep", r.Some(2, "-o -o -o -i -i -w -x -z"), []string{syntax, "-anbe", pattern})
	}
	texttest.Generate(t, h, 150, 25, func(r texttest.Rand) tooltest.Case {
		const pieces = `a b a . * + ? { } {1} {,2} 1 , ( ) | ^ $ [ ] [^ - [:alpha:] [.-.] \( \) \| \{ \} \{1\} \+ \? \1 \ \< \b \w é`
		return run(r, r.Pick("-G -E"), r.Text(6, pieces))
	})
	texttest.Generate(t, h, 100, 30, func(r texttest.Rand) tooltest.Case {
		return run(r, "-E", r.Pattern(2, `a b a b é . [ab] [^a] [[:upper:]] [a-z] \w \W \s ^ $ \b \B \< \>`, "* + ? {2} {1,2} {,2}"))
	})
	texttest.Generate(t, h, 100, 55, func(r texttest.Rand) tooltest.Case {
		const atoms = `a b a b é . [ab] [^a] [\w-] [^\W_] \d \w \W \S ^ $ \b \K (?i)a (?=a) (?!b) (?<=a|bb) (?<!\w) (?:a|ab) \x61 { \Qa*\E`
		return run(r, "-P", strings.ReplaceAll(r.Pattern(2, atoms, "* + ? *? +? ?? {2} {1,2} {0,2}?"), ")(?i)", ")"))
	})
}
