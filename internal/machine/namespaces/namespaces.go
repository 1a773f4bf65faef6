// Package namespaces is the driver of the container backend. Its machines are sets of Linux
// namespaces on the worker's own kernel, which see the host's /usr.
package namespaces

import (
	"log/slog"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
)

// Options configure the driver.
type Options struct {
	// StateDir holds the machines' scratch space. Workers may share one.
	StateDir string
	// Computerd is the command that runs computerd.Main, to which the driver adds arguments.
	// The default is this program with the argument "computerd".
	Computerd []string
	// HostDirs are further directories of the host that jobs see, read-only and at the same paths.
	HostDirs []string
	// NoCgroups has limits enforced by measuring, as they are where no cgroup can be made.
	NoCgroups bool
	// NoDisks keeps scratch space in a plain directory, as it is where no disk can be mounted.
	NoDisks bool
	Logger  *slog.Logger
}

// New returns a driver. It touches nothing until it is used.
func New(options Options) machine.Driver { return newDriver(options) }

// Size leaves out memory and processors, which each job's own cgroup limits.
func (*driver) Size(limits job.Limits) machine.Size {
	return machine.Size{ScratchBytes: limits.ScratchBytes}
}
