package tooltest

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/berth/berth/internal/tools/proc"
)

// recorder collects the errors that a Harness reports.
type recorder struct {
	testing.TB
	errors string
}

func (r *recorder) Errorf(format string, args ...any) { r.errors += fmt.Sprintf(format, args...) }

func TestHarnessSeesEveryKindOfDifference(t *testing.T) {
	tools := Tools{}
	h := New(t, tools, Fixture{Files: map[string]string{"d/f": "old"}, Setup: "ln -s d/f link"})
	tee := func(p *proc.Proc) int {
		data, _ := io.ReadAll(io.TeeReader(p.Stdin, p.Stdout))
		must(t, p.FS.WriteFile(p.Args[1], data, 0o666))
		return 0
	}
	for want, after := range map[string]func(*proc.Proc){
		"":             func(*proc.Proc) {},
		"status":       func(p *proc.Proc) { p.Exit(3) },
		"stdout":       func(p *proc.Proc) { fmt.Fprint(p.Stdout, "more") },
		"stderr":       func(p *proc.Proc) { p.Errorf("oops") },
		`file "./d/f"`: func(p *proc.Proc) { must(t, p.FS.Chmod("d/f", 0o600)) },
		`file "./d"`:   func(p *proc.Proc) { must(t, p.FS.Chtimes("d", 1)) },
		"needs Linux":  func(p *proc.Proc) { p.Decline("-x") },
		"/etc":         func(p *proc.Proc) { _, _ = p.FS.Stat("/etc") },
		"fault":        func(*proc.Proc) { panic("bug") },
	} {
		tools["tee"] = func(p *proc.Proc) int {
			defer after(p)
			return tee(p)
		}
		r := &recorder{TB: t}
		h.Each(r, Case{Stdin: "new\n"}, "tee link")
		if !strings.Contains(r.errors, want) || want == "" && r.errors != "" {
			t.Errorf("wanted a report of %q, got %q", want, r.errors)
		}
	}
	tools["tee"] = tee
	r := &recorder{TB: t}
	if h.Declines(r, "tee link"); r.errors == "" {
		t.Error("a case that was served passed for a decline")
	}
}
