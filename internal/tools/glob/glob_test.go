package glob

import (
	"errors"
	"strings"
	"testing"
)

// The answers are glibc 2.36's. The tests of find compare random patterns with the real thing.
func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		flags         Flags
		want          bool
	}{
		{"*.go", "a/b.go", 0, true},
		{"*.go", "a/b.go", Pathname, false},
		{"*/*.go", "a/b.go", Pathname, true},
		{"a[/]b", "a/b", Pathname, false},
		{"*", ".hidden", 0, true},
		{"*", ".hidden", Period, false},
		{".*", ".hidden", Period, true},
		{"a*", "ab/c/d", Pathname | LeadingDir, true},
		{"a", "ab/c", LeadingDir, false},
		{"a*b*c", "abbcbc", 0, true},
		{"?", "é", 0, true},
		{"??", "é", 0, true},
		{"???", "é", 0, false},
		{"?", "\xff", 0, true},
		{"É", "é", CaseFold, true},
		{"[A-Z]", "a", CaseFold, true},
		{"[[:upper:]]", "a", CaseFold, false},
		{"[[:alpha:]]", "ж", 0, true},
		{"[à-ü]", "é", 0, true},
		{"[!a-z]", "ж", 0, true},
		{"[]a]", "]", 0, true},
		{"[^]a]", "]", 0, false},
		{"[a-]", "-", 0, true},
		{`[\]]`, "]", 0, true},
		{"[a", "[a", 0, true},
		{`\*`, "a", 0, false},
		{`\*`, `\a`, NoEscape, true},
		{`a\`, `a\`, 0, false},
		{"", "", 0, true},
		{strings.Repeat("*a", 200) + "[b]", strings.Repeat("a", 100_000), 0, false},
	} {
		p, err := Compile(c.pattern, c.flags)
		if err != nil {
			t.Fatalf("Compile(%q): %v", c.pattern, err)
		}
		if got := p.Match(c.name); got != c.want {
			t.Errorf("%.40q with flags %b on %.40q = %v", c.pattern, c.flags, c.name, got)
		}
	}
}

func TestUnsupported(t *testing.T) {
	for _, pattern := range []string{"[[=a=]]", "[[.a.]]", "[[:nope:]]", "[а-я]", "[a-", `[a\`, "[[["} {
		if _, err := Compile(pattern, 0); !errors.Is(err, ErrUnsupported) {
			t.Errorf("Compile(%q): %v", pattern, err)
		}
	}
}

func TestHasWildcards(t *testing.T) {
	for pattern, want := range map[string]bool{"a.go": false, `a\*`: false, `a\\*`: true, "[a": true, "a?": true} {
		if got := HasWildcards(pattern); got != want {
			t.Errorf("HasWildcards(%q) = %v", pattern, got)
		}
	}
}
