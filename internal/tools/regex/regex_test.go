package regex

import (
	"bytes"
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/testenv"
)

// The dialects of grep, sed and rg are compared with those programs in their own packages.

func output(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Need(t, args[0]), args[1:]...)
	cmd.Env, cmd.Stdin = []string{"LANG=C.UTF-8"}, strings.NewReader(stdin)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v", args, err)
	}
	return string(out)
}

func TestClassesAreGlibcs(t *testing.T) {
	var all []rune
	for r := rune(1); r < 0x33000; r++ {
		if r != '\n' && utf8.ValidRune(r) && (!unicode.Is(unicode.Han, r) || r%16 == 9) {
			all = append(all, r)
		}
	}
	text := strings.Join(strings.Split(string(all), ""), "\n") + "\n"
	for name, class := range posixClasses {
		members := map[rune]bool{}
		for _, r := range output(t, text, "grep", "-a", "[[:"+name+":]]") {
			members[r] = true
		}
		if i := slices.IndexFunc(all, func(r rune) bool { return class(r) != members[r] }); i >= 0 {
			t.Errorf("%s is wrong about %U", name, all[i])
		}
	}
}

func TestExtendedIsBashs(t *testing.T) {
	const script = `[[ $2 =~ $1 ]]; printf '%s,' $? "${BASH_REMATCH[@]}"`
	for _, c := range [][2]string{
		{`(a|ab)(c|bcd)(d*)`, "abcd"}, {`^([0-9]+)\.([0-9]+)(\.([0-9]+))?$`, "1.22"}, {`(é+)\b(.)`, "éé é"}, {`a)`, "a)"},
		{`(x*)(a$|a)`, "xa"}, {`*a`, "a"}, {`a{1`, "a"}, {`[[:foo:]]`, "a"}, {`[:space:]`, "s"}, {`^.$`, "\xff"},
		{`^b`, "a\nb"}, {`(.)\1`, "abb"}, {`(|a)(a?)`, "a"}, {``, "a"}, {`[]\]+`, `]\`},
	} {
		got := "2,"
		if re, err := Compile(c[0], Options{Syntax: Extended}); err == nil {
			groups := re.Submatch([]byte(c[1]), 0)
			if got = "1,"; groups != nil {
				got = "0,"
			}
			for span := range slices.Chunk(groups, 2) {
				got += c[1][max(span[0], 0):max(span[1], 0)] + ","
			}
		}
		if want := output(t, "", "bash", "-c", script, "bash", c[0], c[1]); got != want {
			t.Errorf("%q on %q: got %q, want %q", c[0], c[1], got, want)
		}
	}
}

func TestAwkIsMawks(t *testing.T) {
	const subject = "é a{2} aa\tb\\]/."
	for _, pattern := range []string{`.`, `a{2}`, `[\t\]]+.`, `\141+\x09`, `(a|aa)[^ -~]`, `\/\.$`, `[[:alpha:]]+`, `\w|\\`} {
		re, err := Compile(pattern, Options{Syntax: Awk})
		if err != nil {
			t.Fatalf("%q: %v", pattern, err)
		}
		start, end, _ := re.Find([]byte(subject), 0)
		want := output(t, subject, "mawk", "match($0, /"+pattern+"/) { printf \"%s\", substr($0, RSTART, RLENGTH) }")
		if got := subject[start:end]; got != want {
			t.Errorf("%q: got %q, want %q", pattern, got, want)
		}
	}
}

func TestEmacsIsFinds(t *testing.T) {
	dir := t.TempDir()
	for _, pattern := range []string{`.*/[0-9]+`, `.*\(x\|[0-9]\)`, `.*/0?\w*`, `.*(x|1)`, `.*1\+`, `[0-9]+`, `*.*`} {
		re, err := Compile(pattern, Options{Syntax: Emacs, Whole: true})
		if err != nil {
			t.Fatalf("%q: %v", pattern, err)
		}
		if want := output(t, "", "find", dir, "-regex", pattern) != ""; re.Match([]byte(dir)) != want {
			t.Errorf("%q on %s: wanted %v", pattern, dir, want)
		}
	}
}

func TestHostilePatternsDecline(t *testing.T) {
	for _, pattern := range []string{
		strings.Repeat("(", 100000), "a" + strings.Repeat("*", 100000), "((a{999}){999}){999}", "(((){9999}){9999}){9999}",
		strings.Repeat("a", 2<<20),
	} {
		for _, syntax := range []Syntax{Extended, Awk, Perl, Rust} {
			if _, err := Compile(pattern, Options{Syntax: syntax}); syntax != Awk || !strings.Contains(pattern, "{") {
				if _, ok := errors.AsType[*abandon.Declined](err); !ok {
					t.Errorf("%.30q in syntax %d: %v", pattern, syntax, err)
				}
			}
		}
	}
}

func TestStateCacheIsBounded(t *testing.T) {
	var text []byte
	for n := uint32(1); len(text) < 200000; n = n*1664525 + 1013904223 {
		text = append(text, "ab"[n>>31])
	}
	charged := 0
	re, err := Compile("a[ab]{20}$", Options{Syntax: Extended, Charge: func(n int) { charged += n }})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []bool{true, false} {
		if text[len(text)-21] = 'b'; want {
			text[len(text)-21] = 'a'
		}
		if re.Match(text) != want {
			t.Errorf("wanted %v", want)
		}
	}
	if charged < maxCacheBytes || charged > 2*maxCacheBytes {
		t.Errorf("charged %d bytes", charged)
	}
}

// FuzzMatch checks that no pattern faults, that the ways of searching agree, and that Go's
// engine agrees where the dialects do.
func FuzzMatch(f *testing.F) {
	for _, seed := range []string{`(a|ab)(c|bcd)*$`, `\(a\)\1\{2,\}`, `[^[:alpha:]-]\<é`, `(?i)(?<=a|bc)\w+?\K`, `a{,2}|^*`, `[\d\]]\x41`} {
		for syntax := range Rust + 1 {
			f.Add(seed, "abcd aaa é1A", uint8(syntax))
		}
	}
	f.Fuzz(func(t *testing.T, pattern, subject string, mode uint8) {
		defer func() {
			if cause := recover(); cause != nil {
				if _, ok := cause.(*abandon.Declined); !ok {
					panic(cause)
				}
			}
		}()
		opts := Options{Syntax: Syntax(mode&15) % (Rust + 1), IgnoreCase: mode&16 != 0, Bytes: mode&32 != 0, Words: mode&64 != 0}
		re, err := Compile(pattern, opts)
		if err != nil {
			return
		}
		text := bytes.ReplaceAll([]byte(subject+"."), []byte("\n"), nil)
		_, _, inLine := re.FirstLine(text, '\n')
		start, end, found := re.Find(text, 0)
		groups := re.Submatch(text, 0)
		if re.Match(text) != found || inLine != found || found && (len(groups) == 0 || groups[0] != start || groups[1] != end) {
			t.Fatalf("Find gives %v at %d-%d, FirstLine %v, Submatch %v", found, start, end, inLine, groups)
		}
		if re.required, re.literal = nil, false; re.Match(text) != found {
			t.Fatalf("without its needles, the pattern gives %v", !found)
		}
		plain := !strings.ContainsAny(pattern, `\{[`) && !strings.Contains(pattern, "(?") && utf8.Valid(text)
		if theirs, err := regexp.Compile(pattern); err == nil && plain && mode == uint8(Rust) {
			if want := theirs.FindSubmatchIndex(text); !slices.Equal(groups, want) {
				t.Fatalf("got %v, Go gives %v", groups, want)
			}
		}
	})
}
