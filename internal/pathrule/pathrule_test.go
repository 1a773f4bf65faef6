package pathrule

import (
	"strings"
	"testing"
)

func TestWhatAPatternCovers(t *testing.T) {
	for _, c := range []struct{ pattern, covered, spared string }{
		{".env", ".env a/b/.env .env/x", "a.env .envrc a"},
		{"*.pem", "k.pem a/k.pem \xff.pem .pem", "k.pem2 pem"},
		{"secrets/", "secrets a/secrets/x", "secret"},
		{"/secrets", "secrets secrets/x", "a/secrets"},
		{"./a/b", "a/b a/b/c", "a x/a/b a/bc"},
		{"/workspace/a", "a", "workspace/a"},
		{"a/*/c", "a/b/c a/b/c/d", "a/c a/b/b/c"},
		{"a/**/c", "a/c a/b/b/c", "a/b c"},
		{"a/**", "a a/b", "b/a"},
		{"**/a/**/a/**/b", "a/a/b", strings.Repeat("a/", 2000) + "c"},
	} {
		set, err := Compile([]string{c.pattern})
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range strings.Fields(c.covered) {
			if !set.Covers(path) {
				t.Errorf("%q spares %q", c.pattern, path)
			}
		}
		for _, path := range append(strings.Fields(c.spared), "") {
			if set.Covers(path) {
				t.Errorf("%q covers %.40q", c.pattern, path)
			}
		}
	}
}

func TestTheDirectoriesOnAPatternsWay(t *testing.T) {
	set, _ := Compile([]string{"**/.github/workflows", "docs/*/drafts/x", "*.pem"})
	for path, want := range map[string]bool{".github": true, "a/.github": true, "docs": true, "docs/v1/drafts": true, "docs/readme": false, "a": false, "drafts": false} {
		if (set.Through(path) != "") != want {
			t.Errorf("Through(%q) is %q", path, set.Through(path))
		}
	}
}

func TestAPatternThatCannotMatchIsRefused(t *testing.T) {
	for _, text := range []string{"", "/", "[", "a//b", "../a", "!a", "*.{pem,key}", "a ", `a\`, strings.Repeat("a/", 70)} {
		if _, err := Compile([]string{text}); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}
