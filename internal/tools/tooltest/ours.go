package tooltest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/budget"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

const defaultMemory = 256 << 20

// Ours runs a case with our utility.
func (h *Harness) Ours(t testing.TB, c Case) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	edit, memory := h.base.Tree().Edit(), budget.New(cmp.Or(c.Memory, defaultMemory))
	files := view.New(ctx, edit, view.Options{Budget: memory})

	var stdout, stderr strings.Builder
	p := &proc.Proc{
		Ctx: ctx, Args: c.Args, Env: c.environment(), FS: files.FS(c.cwd()), Budget: memory,
		Stdin: struct{ io.Reader }{strings.NewReader(c.Stdin)}, Stdout: &stdout, Stderr: &stderr,
	}
	if c.Merged {
		p.Stderr = &stdout
	}
	if h.Internet != nil {
		p.Transport = h.Internet.Transport
	}
	status, err := h.start(p)
	if ctx.Err() != nil {
		t.Fatalf("our %q did not end", c.Args)
	}
	result := Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: status}
	// What the view gave up on comes first: the utility went on with errors that mean nothing.
	if result.Abandoned = cmp.Or(files.Err(), err, files.Flush(ctx)); result.Abandoned == nil {
		result.Tree = map[string]string{}
		after := view.New(ctx, edit, view.Options{Budget: budget.New(defaultMemory)})
		describeView(t, after.FS(job.Root), ".", result.Tree)
	}
	return result
}

func (h *Harness) start(p *proc.Proc) (int, error) {
	utility := h.tools[p.Args[0]]
	if utility == nil {
		return 0, abandon.Decline(abandon.Program, "%s", p.Args[0])
	}
	own, streams := *p.FS, []any{proc.Unwrap(p.Stdin), proc.Unwrap(p.Stdout), proc.Unwrap(p.Stderr)}
	own.Descriptor = func(n int) any {
		if n < len(streams) {
			return streams[n]
		}
		return nil
	}
	p.FS = &own
	p.Spawn = func(child proc.Child) int {
		if child.Env == nil {
			child.Env = p.Env
		}
		status, err := h.start(&proc.Proc{
			Ctx: p.Ctx, Args: child.Args, Env: child.Env, FS: cmp.Or(child.FS, p.FS), Budget: p.Budget,
			Stdin: cmp.Or(child.Stdin, p.Stdin), Stdout: cmp.Or(child.Stdout, p.Stdout), Stderr: cmp.Or(child.Stderr, p.Stderr),
		})
		if err != nil {
			p.Abandon(err)
		}
		return status
	}
	return proc.Run(utility, p)
}

// judgeEnding returns what is wrong with the way in which our utility ended, if anything.
func judgeEnding(expect Expectation, abandoned error) string {
	var declined *abandon.Declined
	var limit *abandon.LimitError
	isDecline := errors.As(abandoned, &declined)
	switch {
	case isDecline && declined.Cause == abandon.Fault:
		return fmt.Sprintf("%v\n%s", declined, declined.Stack)
	case expect == Limited && !errors.As(abandoned, &limit):
		return fmt.Sprintf("wanted a limit, got %v", abandoned)
	case expect == Declined && !isDecline:
		return fmt.Sprintf("wanted a decline, got %v", abandoned)
	case expect == Served && abandoned != nil, expect == ServedOrDecline && abandoned != nil && !isDecline:
		return fmt.Sprintf("abandoned: %v", abandoned)
	}
	return ""
}
