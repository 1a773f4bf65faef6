// Package vm is what the drivers of virtual machines share. A guest boots from a kernel and an
// initramfs that holds computerd, and has one empty disk and one channel. Its image and its
// workspace both come over that channel.
package vm

import (
	"context"
	"errors"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
)

// Options configure either driver.
type Options struct {
	// StateDir holds the machines' disks. Workers may share one.
	StateDir string
	// Kernel returns a directory that passes kernel.Check. It is called for each machine, and
	// names another directory once there is another kernel.
	Kernel func(context.Context) (string, error)
	// Computerd is the path of the guests' computerd. The default is one of the same release
	// beside this program, or else this program, which must then be able to act as computerd.
	Computerd string
}

// A Trier is a driver that can boot a guest only to see that it does.
type Trier interface {
	// Try says how the guest ran.
	Try(ctx context.Context) (string, error)
}

// Unsupported is the driver of hosts that can run no virtual machine.
type Unsupported struct{}

var errUnsupported = errors.New("virtual machines need Linux on amd64")

// Check fails.
func (Unsupported) Check(context.Context) error { return errUnsupported }

// Size returns zero.
func (Unsupported) Size(job.Limits) machine.Size { return machine.Size{} }

// Start fails.
func (Unsupported) Start(context.Context, machine.Size) (machine.Machine, error) {
	return nil, errUnsupported
}

// Close does nothing.
func (Unsupported) Close() error { return nil }
