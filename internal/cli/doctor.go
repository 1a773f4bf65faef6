package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/role/vmworker"
	"github.com/berth/berth/internal/standalone"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/policy"
)

// The verdicts of a finding. Berth works with a warning, though not all of it.
const (
	fine    = "ok"
	warning = "warning"
	broken  = "error"
)

type finding struct {
	Check   string `json:"check"`
	Verdict string `json:"verdict"`
	Message string `json:"message"`
}

// find words a check's outcome.
func find(check, ifBad string, err error, good string) finding {
	if err != nil {
		return finding{check, ifBad, err.Error()}
	}
	return finding{check, fine, good}
}

func (a *app) doctorCommand() *cobra.Command {
	return a.command("doctor", "Check what this machine or fleet can do, and say how to fix the rest", cobra.NoArgs, func([]string) error {
		var findings []finding
		s, err := a.look()
		if !a.remote() {
			findings = a.examineHost(s)
		}
		if s.Running {
			findings = append(findings, finding{"server", fine, "running, at " + s.NATSURL})
			findings = append(findings, examineWorkers(s.Workers)...)
		} else {
			findings = append(findings, find("server", broken, err, "not running; any command starts it"))
		}
		_, err = showAll(a, each(findings), func(f finding) string { return fmt.Sprintf("%-8s %-10s %s", f.Verdict, f.Check, f.Message) })
		if err == nil && slices.ContainsFunc(findings, func(f finding) bool { return f.Verdict == broken }) {
			return exitStatus(exitFailure)
		}
		return err
	})
}

const withoutLinux = "the isolate works, but commands that need Linux do not: "

func (a *app) examineHost(s status) []finding {
	settings, err := standalone.ReadSettings()
	if err != nil {
		return []finding{{"settings", broken, err.Error()}}
	}
	err = checkWritable(s.Home)
	free, _ := freeSpace(s.Home)
	findings := []finding{find("home", broken, err, fmt.Sprintf("%s, with %s free", s.Home, size(free)))}
	if err == nil && free < 1<<30 {
		findings[0].Verdict = warning
	}
	engine, err := policy.Load(a.ctx, filepath.SplitList(settings.Policy))
	if err == nil && s.Running && settings.Policy != "" && engine.Revision() != s.PolicyRevision {
		findings = append(findings, finding{"policy", warning, "the files have changed since the server loaded them: run berth down"})
	} else {
		findings = append(findings, find("policy", broken, err, cmp.Or(settings.Policy, "the built-in one")))
	}
	if s.Running { // Its workers have looked for themselves.
		return findings
	}
	backends, err := settings.Linux.Examine(a.ctx, s.Home)
	if err != nil {
		return append(findings, finding{"settings", broken, err.Error()})
	}
	someWork := slices.ContainsFunc(backends, func(b vmworker.Finding) bool { return b.Problem == nil })
	for _, b := range backends {
		if b.Problem != nil && !someWork {
			b.Problem = fmt.Errorf("%s%w", withoutLinux, b.Problem)
		}
		findings = append(findings, find(b.Backend, warning, b.Problem, b.Works))
	}
	return findings
}

func freeSpace(dir string) (int64, error) {
	var space syscall.Statfs_t
	err := syscall.Statfs(dir, &space)
	return int64(space.Bavail) * int64(space.Bsize), err //nolint:unconvert // The types differ between systems.
}

func checkWritable(dir string) error {
	err := os.MkdirAll(dir, 0o700)
	var probe *os.File
	if err == nil {
		probe, err = os.CreateTemp(dir, ".doctor")
	}
	if err != nil {
		return fmt.Errorf("%w: set BERTH_HOME to a folder that you can write", err)
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func examineWorkers(workers []api.Worker) (findings []finding) {
	hasLinux := slices.ContainsFunc(workers, func(w api.Worker) bool { return w.Backend != api.BackendIsolate && w.Problem == "" })
	for _, backend := range []string{api.BackendIsolate, api.BackendContainer, api.BackendVM} {
		count, problem := 0, ""
		for _, worker := range workers {
			if worker.Backend == backend && worker.Problem == "" {
				count++
			} else if worker.Backend == backend && hasLinux {
				problem = worker.Problem
			} else if worker.Backend == backend {
				problem = withoutLinux + worker.Problem
			}
		}
		switch {
		case count > 0:
			findings = append(findings, finding{backend, fine, fmt.Sprintf("workers that offer it: %d", count)})
		case problem == "" && backend == api.BackendVM:
			findings = append(findings, finding{backend, fine, "not set up; untrusted workspaces need it (BERTH_DRIVER=namespaces,qemu)"})
		default:
			findings = append(findings, finding{backend, warning, cmp.Or(problem, "no worker offers it")})
		}
	}
	return findings
}
