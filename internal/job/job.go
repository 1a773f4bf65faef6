// Package job holds what the coordinator, the worker loop and the backends agree on:
// what a job is, and the ways in which an attempt at it can end.
package job

import (
	"context"
	"errors"
	"io"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// ErrLost says that the machine died under a running command.
var ErrLost = errors.New("the machine was lost")

// ErrNoCwd says that nothing ran, since the working directory cannot be entered.
var ErrNoCwd = errors.New("cannot enter the working directory")

// A Runner is a backend. It runs one attempt and leaves its changes in the attempt's Edit.
// Committing them is the worker loop's business.
type Runner interface {
	// Run returns once nothing of the attempt uses its Edit or its output streams.
	//
	// When ctx ends, Run stops the command, still collects its changes, and returns an
	// Outcome with Stopped set. An error means that the Edit must be discarded: it is an
	// *abandon.Declined, an *abandon.LimitError, ErrLost, or a fault of the backend.
	Run(ctx context.Context, a *Attempt) (Outcome, error)
}

// An Attempt is one run of a job on one backend.
type Attempt struct {
	Job    string
	Tenant string
	// Workspace identifies the workspace for good: a name that is deleted and used again gets another.
	Workspace string
	// Image is empty for the worker's default.
	Image string
	// Domain differs between jobs from which policy hides different paths. They share no machine, nor what one saved.
	Domain string
	// Command is run as bash -c would run it, or, if Language is "js", as a module that gets the JSON in Input.
	Command  string
	Language string
	Input    []byte
	Args     []string
	// Cwd is absolute.
	Cwd string
	// Env is the whole environment, as K=V.
	Env []string
	// GitConfig is the workspace's global git configuration, ~/.gitconfig.
	GitConfig []byte
	// KeepShell asks for Outcome.Shell.
	KeepShell bool
	Limits    Limits
	System    System

	// Net is the job's way out. Without it there is none.
	Net *Network
	// BeforeEffect must succeed before the isolate has any effect outside the workspace. The job is then never run again.
	BeforeEffect func() error

	// Edit starts as the revision that the job sees.
	Edit *jetstreamfs.Edit
	// Mounts is nil if the job has none.
	Mounts *mount.Tree
	// Stdin is nil if the job has none, and then it reads /dev/null. Stdout and Stderr may block, and are safe for concurrent use.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal, on Linux, takes the place of the three streams. All that it shows goes to Stdout.
	Terminal *api.Terminal
	// OnStart, if set, is called by a Linux backend once the command is on its way.
	OnStart func(Process)
	// MayServe lets processes outlive the command: see Outcome.Service.
	MayServe bool
	// CanEscalate says that Linux would take the job if the isolate declined it.
	CanEscalate bool
	// Stay, if set, says that Linux could not do the job, which is then not moved there for being slow or writing much.
	Stay func()
}

// An Outcome is how an attempt's command ended.
type Outcome struct {
	ExitCode int
	// Exited, beside an error, says that ExitCode is the command's all the same.
	Exited bool
	// Stopped says that the context ended first, so ExitCode means nothing.
	Stopped bool
	// Limit names the limit for which the machine killed one of the job's processes.
	Limit *abandon.LimitError
	// NewMachine says that the job is the first on its Linux machine.
	NewMachine bool
	// Warnings name what the job made that a workspace cannot hold, such as a socket.
	Warnings []string
	// Shell is the shell's last state, if it was asked for and the shell lived to tell it.
	Shell *ShellState
	// GitConfig is non-nil if the job changed ~/.gitconfig.
	GitConfig []byte
	// Value is the JSON that a module returned.
	Value []byte
	Usage api.Usage
	// Service holds the processes that the command left running, if they may stay. It must be closed.
	Service Service
}

// ShellState is what a named shell carries from job to job.
type ShellState struct {
	Cwd string `json:"cwd"`
	// Env holds the exported variables as K=V, without PWD, SHLVL and _, which bash sets itself.
	Env []string `json:"env"`
}

// Limits bound one attempt. Policy sets them.
type Limits struct {
	MemoryBytes int64 `json:"memory_bytes"`
	OutputBytes int64 `json:"output_bytes"`
	// The rest apply to Linux backends.
	CPUs         int   `json:"cpus"`
	Processes    int   `json:"processes"`
	ScratchBytes int64 `json:"scratch_bytes"`
}
