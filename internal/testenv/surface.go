package testenv

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var extendSurface = flag.Bool("extend-surface", false, "record the public names that are new")

// KeepSurface checks public names against the file that lists those of every release. A name may be added, and never removed.
func KeepSurface(t testing.TB, file string, names []string) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil && !*extendSurface {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	for _, name := range promised {
		if !slices.Contains(names, name) {
			t.Errorf("programs may rely on this, which is gone or changed: %s", name)
		}
	}
	for _, name := range names {
		if !slices.Contains(promised, name) && !*extendSurface {
			t.Errorf("this is new; if it is to stay for good, run the test with -extend-surface: %s", name)
		}
	}
	if *extendSurface {
		all := slices.Compact(slices.Sorted(slices.Values(append(promised, names...))))
		if err := os.WriteFile(file, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
