package machine

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"unicode"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/api"
)

// defaultLimits stand in for those that an attempt leaves at zero.
var defaultLimits = job.Limits{MemoryBytes: 4 << 30, OutputBytes: 1 << 30, CPUs: 2, Processes: 4096, ScratchBytes: 16 << 30}

const (
	// maxStartBytes leaves room in a message for a view's updates.
	maxStartBytes = 2 << 20
	maxVariables  = 16 << 10
	maxTextBytes  = 2048
)

func withDefaults(l job.Limits) job.Limits {
	return job.Limits{
		MemoryBytes:  positiveOr(l.MemoryBytes, defaultLimits.MemoryBytes),
		OutputBytes:  positiveOr(l.OutputBytes, defaultLimits.OutputBytes),
		CPUs:         positiveOr(l.CPUs, defaultLimits.CPUs),
		Processes:    positiveOr(l.Processes, defaultLimits.Processes),
		ScratchBytes: positiveOr(l.ScratchBytes, defaultLimits.ScratchBytes),
	}
}

func positiveOr[T int | int64](value, otherwise T) T {
	if value > 0 {
		return value
	}
	return otherwise
}

// startOrder describes an attempt, unless that would be more than the guest takes.
func startOrder(a *job.Attempt, limits job.Limits) (*guestproto.Start, error) {
	if len(a.Env) > maxVariables {
		return nil, &abandon.LimitError{Name: "environment", Value: fmt.Sprintf("%d variables", maxVariables)}
	}
	if len(a.Command)+len(a.Cwd)+len(a.GitConfig)+totalLength(a.Env) > maxStartBytes {
		return nil, abandon.BytesLimit("command and environment", maxStartBytes)
	}
	start := &guestproto.Start{
		Command: a.Command, Cwd: a.Cwd, Env: a.Env, GitConfig: a.GitConfig, KeepShell: a.KeepShell, HasStdin: a.Stdin != nil, MayStay: a.MayServe,
		Limits: guestproto.Limits{MemoryBytes: limits.MemoryBytes, CPUs: limits.CPUs, Processes: limits.Processes, ScratchBytes: limits.ScratchBytes},
	}
	if a.Net != nil {
		start.Proxy, start.Roots = true, a.Net.Roots
	}
	if a.Mounts != nil {
		start.Mounts = new(wireMounted(a.Mounts.Root()))
	}
	if a.Terminal != nil {
		start.Terminal = wireTerminal(*a.Terminal)
	}
	return start, nil
}

func wireTerminal(t api.Terminal) *guestproto.Terminal {
	return &guestproto.Terminal{Rows: cmp.Or(t.Rows, 24), Columns: cmp.Or(t.Columns, 80), Name: cmp.Or(t.Type, "xterm")}
}

func totalLength(texts []string) (n int) {
	for _, text := range texts {
		n += len(text)
	}
	return n
}

func checkExit(exit *guestproto.Exit) error {
	if exit.Code < 0 || exit.Code > 255 || exit.Usage.CPU < 0 || exit.Usage.PeakBytes < 0 || len(exit.GitConfig) > guestproto.MaxState {
		return violation("a malformed exit")
	}
	if exit.Shell == nil {
		return nil
	}
	shell := exit.Shell
	valid := path.IsAbs(shell.Cwd) && !strings.ContainsRune(shell.Cwd, 0) && len(shell.Cwd)+totalLength(shell.Env) <= guestproto.MaxState
	for _, pair := range shell.Env {
		valid = valid && strings.IndexByte(pair, '=') > 0 && !strings.ContainsRune(pair, 0)
	}
	if !valid {
		return violation("a malformed shell state")
	}
	return nil
}

// limitError words a limit that the guest named. The value is the worker's own.
func limitError(limit guestproto.Limit, limits job.Limits) (*abandon.LimitError, error) {
	switch limit {
	case "":
		return nil, nil
	case guestproto.LimitMemory:
		return abandon.BytesLimit(string(limit), limits.MemoryBytes), nil
	case guestproto.LimitScratch:
		return abandon.BytesLimit(string(limit), limits.ScratchBytes), nil
	case guestproto.LimitProcesses:
		return &abandon.LimitError{Name: string(limit), Value: fmt.Sprintf("%d processes and threads", limits.Processes)}, nil
	case guestproto.LimitChanges:
		return &abandon.LimitError{Name: string(limit), Value: fmt.Sprintf("%d paths", guestproto.MaxChanges)}, nil
	}
	return nil, violation("an unknown limit")
}

// printable makes a guest's text fit for a log or a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text[:min(len(text), maxTextBytes)])
}
