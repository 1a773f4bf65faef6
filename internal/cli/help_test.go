package cli

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

func newRoot() *cobra.Command { return (&app{stdout: &bytes.Buffer{}, stderr: &bytes.Buffer{}}).root() }

// berthCalls returns the arguments of each use of berth in a script.
func berthCalls(t *testing.T, script string) (calls [][]string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "berth" {
			var args []string
			for _, word := range call.Args[1:] {
				arg, _ := expand.Literal(nil, word)
				args = append(args, arg)
			}
			calls = append(calls, args)
		}
	}
	return calls
}

func TestEveryCommandHasAnExampleThatItAccepts(t *testing.T) {
	var paths []string
	for path, command := range tree(newRoot()) {
		paths = append(paths, path)
		if command.Parent() == command.Root() && command.GroupID == "" {
			t.Errorf("%s is in no group", path)
		}
		shown := false
		for _, args := range berthCalls(t, command.Example) {
			used, rest, err := newRoot().Find(args)
			if err == nil {
				err = used.ParseFlags(rest)
			}
			for _, check := range []func() error{func() error { return used.ValidateArgs(used.Flags().Args()) }, used.ValidateFlagGroups, used.ValidateRequiredFlags} {
				if err == nil {
					err = check()
				}
			}
			if err != nil {
				t.Errorf("an example of %q, berth %q, is refused: %v", path, args, err)
			}
			shown = shown || strings.HasPrefix(used.CommandPath()+" ", command.CommandPath()+" ")
		}
		if !shown {
			t.Errorf("%s has no example of itself: add one to examples.go", command.CommandPath())
		}
	}
	for path := range examples {
		if !slices.Contains(paths, path) {
			t.Errorf("there are examples for %q, which is no command", path)
		}
	}
}

func TestHintsNameCommandsAndFlagsThatExist(t *testing.T) {
	for code, hint := range hints {
		uses := strings.Split(hint, "berth ")[1:]
		if len(uses) == 0 {
			t.Errorf("the hint for %s names no command", code)
		}
		for _, use := range uses {
			command, _, _ := newRoot().Find(regexp.MustCompile(`[a-z-]+`).FindAllString(use, 2))
			if command.HasSubCommands() {
				t.Errorf("the hint for %s names no command in %q", code, use)
			}
			for _, flag := range regexp.MustCompile(` --([a-z-]+)`).FindAllStringSubmatch(use, -1) {
				if command.Flag(flag[1]) == nil {
					t.Errorf("the hint for %s gives %s the flag%s", code, command.CommandPath(), flag[0])
				}
			}
		}
	}
}
