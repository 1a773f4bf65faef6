//go:build !linux || !amd64

package qemu

import (
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/vm"
)

// New returns a driver that says what it needs.
func New(Options) machine.Driver { return vm.Unsupported{} }
