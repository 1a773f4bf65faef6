package gitignore_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/berth/berth/internal/tools/git/gittest"
	"github.com/berth/berth/internal/tools/gitignore"
)

// decide applies a list as a walker does: an ignored directory hides all that is in it.
func decide(l *gitignore.List, path string) *gitignore.Pattern {
	for i := len(l.Dir); i < len(path); i++ {
		if path[i] == '/' {
			if p := (gitignore.Stack{l}).Match(path[:i], true, func() {}); p != nil && !p.Negated {
				return p
			}
		}
	}
	return gitignore.Stack{l}.Match(path, false, func() {})
}

func TestRandomRulesMatchAsInGit(t *testing.T) {
	r, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	pieces := []string{
		"a", "a", "b", "B", "/", "/", "*", "*", "**", "**/", "/**", "?", "[ab]", "[!a]", "[a-c]", "[]a]", "[a-]", "[c-a]",
		"[[:upper:]]", "[[:a]", "[[:no:]]", `[\]]`, "[", `\`, `\*`, " ", `\ `, "!", "#", "-", "\r", `\/`,
	}
	names := []string{"a", "a", "b", "ab", "ba", "aab", "B", "c", "*", "a ", "]", "-", "!a", "#", "["}
	draw := func(from []string, most int, between string) string {
		parts := make([]string, 1+r.IntN(most))
		for i := range parts {
			parts[i] = from[r.IntN(len(from))]
		}
		return strings.Join(parts, between)
	}
	var paths, got []string
	for i := range 1500 {
		sub := fmt.Sprint("d", i)
		rules := draw(pieces, 5, "") + "\n" + draw(pieces, 3, "") + "\n!" + draw(pieces, 4, "")
		gittest.Write(t, dir, sub+"/.gitignore", rules)
		list := gitignore.Parse([]byte(rules), sub, sub+"/.gitignore", 0)
		for range 30 {
			path, verdict := sub+"/"+draw(names, 4, "/"), "||"
			if p := decide(list, path); p != nil {
				verdict = fmt.Sprintf("%s|%d|%s", p.Source, p.Line, p.Text)
			}
			paths, got = append(paths, path), append(got, verdict)
		}
	}
	gittest.Write(t, dir, "paths", strings.Join(paths, "\x00"))
	fields := strings.Split(gittest.Output(t, dir, "git init -q && git check-ignore -vnz --stdin <paths"), "\x00")
	for i, path := range paths {
		if want := strings.Join(fields[4*i:4*i+3], "|"); got[i] != want {
			t.Errorf("%q: got %q, want %q", path, got[i], want)
		}
	}
}

func TestFlags(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		flags         gitignore.Flags
		want          bool
	}{
		{"a*c", "ab/c", 0, true},
		{"a*c", "ab/c", gitignore.Pathname, false},
		{"a?c", "a/c", 0, true},
		{"a[!b]c", "a/c", gitignore.Pathname, false},
		{"[a-c]X", "Bx", gitignore.FoldCase, true},
		{"[!a-c]", "B", gitignore.FoldCase, false},
		{strings.Repeat("**/*a", 60) + "b", strings.Repeat("aaaa/", 800), gitignore.Pathname, false},
		{strings.Repeat("*a", 200) + "b", strings.Repeat("a", 4000), 0, false},
	} {
		if got := gitignore.Compile(c.pattern, c.flags).Match(c.text); got != c.want {
			t.Errorf("%.20q on %.20q with flags %d: got %v", c.pattern, c.text, c.flags, got)
		}
	}
}
