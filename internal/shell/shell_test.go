package shell_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/shell/catalog"
	"github.com/berth/berth/internal/shell/shelltest"
	"github.com/berth/berth/internal/testenv"
)

// compare runs a script here and in bash, and reports whether it was served.
func compare(t *testing.T, script string) (declined *abandon.Declined) {
	t.Helper()
	got, err := shelltest.Run(t.Context(), shelltest.Native{}, testenv.Edit(t), script)
	if errors.As(err, &declined) && declined.Cause != abandon.Fault {
		return declined
	} else if err != nil {
		t.Fatalf("%s\n%v", script, err)
	}
	// Bash itself has races, as in wait -n and early ends of pipes, and any answer that it gives is right.
	var want shelltest.Result
	for range 3 {
		if want, err = shelltest.Bash(t.Context(), script); err != nil {
			t.Fatal(err)
		} else if got == want {
			return nil
		}
	}
	t.Errorf("%s\nhere: %#v\nbash: %#v", script, got, want)
	return nil
}

func TestCasesAgreeWithBash(t *testing.T) {
	testenv.Need(t, "bwrap")
	files, _ := filepath.Glob("testdata/*.sh")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range shelltest.Split(string(text)) {
			t.Run(fmt.Sprint(filepath.Base(file), ":", c.Line), func(t *testing.T) {
				t.Parallel()
				if declined := compare(t, c.Script); (declined != nil) != c.Declines {
					t.Errorf("%s\ndeclined: %v", c.Script, declined)
				}
			})
		}
	}
}

func TestCatalogIsTrue(t *testing.T) {
	testenv.Need(t, "bwrap")
	listed, err := shelltest.Bash(t.Context(), "compgen -b")
	all := slices.Sorted(slices.Values(slices.Concat(catalog.Builtins, catalog.LackedBuiltins)))
	if err != nil || !slices.Equal(all, strings.Fields(listed.Stdout)) {
		t.Errorf("bash has the builtins %q, %v", listed.Stdout, err)
	}
	for prefix, names := range map[string][]string{"": slices.Concat(catalog.Builtins, catalog.LackedBuiltins), "/bin/": catalog.Programs} {
		for _, name := range names {
			_, err := shelltest.Run(t.Context(), shelltest.Native{}, testenv.Edit(t), prefix+name)
			declined, _ := errors.AsType[*abandon.Declined](err)
			if lacked := declined != nil && declined.Cause == abandon.Program; lacked != slices.Contains(catalog.LackedBuiltins, name) {
				t.Errorf("%s%s: %v", prefix, name, err)
			}
		}
	}
}
