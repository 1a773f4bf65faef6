package worker

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/errno"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// The notes that are kept with a workspace. A shell's is its directory and then its variables, with NULs between.
const (
	gitConfigNote   = "gitconfig"
	shellNotePrefix = "shell."
)

// prepare fills in what the command starts with.
func (a *attempt) prepare() (err error) {
	limits := a.job.Limits
	a.Attempt = job.Attempt{
		Job: a.job.ID, Workspace: a.base.Info().ID, Command: string(a.job.Command), Cwd: job.Root, Env: a.job.Root.BaseEnv(),
		Tenant: a.job.Caller.Tenant, Image: a.job.Image, Domain: a.domain(), Language: a.job.Exec.Language, Input: a.job.Input,
		KeepShell: a.job.Shell != "", Terminal: a.job.Terminal, OnStart: a.started, CanEscalate: a.job.CanEscalate, MayServe: !a.job.Exec.DryRun, BeforeEffect: sync.OnceValue(a.markEffect),
		Limits: job.Limits{MemoryBytes: limits.MemoryBytes, OutputBytes: limits.OutputBytes, CPUs: limits.CPUs, Processes: limits.Processes, ScratchBytes: limits.ScratchBytes},
	}
	for _, arg := range a.job.Args {
		a.Args = append(a.Args, string(arg))
	}
	a.System = a.system()
	if a.Edit, err = a.mask(a.base); err != nil {
		return err
	} else if a.Mounts, err = a.mounts(); err != nil {
		return err
	}
	if a.GitConfig, err = a.base.Note(a.running, gitConfigNote); err != nil {
		return err
	}
	if a.KeepShell {
		if a.shell, err = a.base.Note(a.running, shellNotePrefix+a.job.Shell); err != nil {
			return err
		} else if a.shell != nil {
			fields := strings.Split(string(a.shell), "\x00")
			a.Cwd, a.Env = fields[0], fields[1:]
		}
	}
	for _, variable := range a.job.Env {
		name := string(variable[:bytes.IndexByte(variable, '=')+1])
		a.Env = append(slices.DeleteFunc(a.Env, func(v string) bool { return strings.HasPrefix(v, name) }), string(variable))
	}
	a.Cwd = cmp.Or(string(a.job.Cwd), a.Cwd)
	return a.checkCwd()
}

// checkCwd refuses a directory that the workspace lacks. One beyond the workspace is the backend's to find.
func (a *attempt) checkCwd() error {
	if a.Cwd == job.Root {
		return nil
	}
	v := view.New(a.running, a.Edit, view.Options{WorkspaceOnly: true, Mounts: a.Mounts})
	_, err := v.FS(job.Root).Chdir(a.Cwd)
	if _, outside := errors.AsType[*abandon.Declined](v.Err()); err == nil || outside {
		return nil
	} else if v.Err() != nil {
		return v.Err()
	} else if a.job.Cwd != "" {
		return fmt.Errorf("%w %q: %s", job.ErrNoCwd, a.Cwd, errno.Text(err))
	}
	a.leaveLostDirectory()
	return nil
}

// leaveLostDirectory keeps a named shell usable once its directory is gone.
func (a *attempt) leaveLostDirectory() {
	a.ending.Warnings = append(a.ending.Warnings, fmt.Sprintf("the shell's directory %q is gone, so the job started in %s", a.Cwd, job.Root))
	a.Cwd = job.Root
}

// notes returns the notes that the command changed.
func (a *attempt) notes() map[string][]byte {
	notes := map[string][]byte{}
	if config := a.outcome.GitConfig; config != nil && !bytes.Equal(config, a.GitConfig) {
		notes[gitConfigNote] = config
	}
	if state := a.outcome.Shell; state != nil && a.KeepShell {
		note := []byte(strings.Join(append([]string{state.Cwd}, slices.Sorted(slices.Values(state.Env))...), "\x00"))
		if !bytes.Equal(note, a.shell) {
			notes[shellNotePrefix+a.job.Shell] = note
		}
	}
	for name, note := range notes {
		if len(note) > jetstreamfs.MaxNoteBytes {
			a.ending.Warnings = append(a.ending.Warnings, fmt.Sprintf("%s was not kept: it is over the limit of %d bytes", name, jetstreamfs.MaxNoteBytes))
			delete(notes, name)
		}
	}
	return notes
}
