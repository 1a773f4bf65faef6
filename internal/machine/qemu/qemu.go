// Package qemu is the driver of the vm backend that needs no KVM. Its machines are QEMU's
// microvm, with a disk, a virtio port for the channel, and no network device.
package qemu

import (
	"log/slog"

	"github.com/berth/berth/internal/machine/vm"
)

// The ways to run a guest's code.
const (
	// Auto is KVM if a guest is seen to boot on it, and else emulation.
	Auto     = "auto"
	KVM      = "kvm"
	Emulated = "tcg"
)

// DefaultProgram is QEMU's name in PATH.
const DefaultProgram = "qemu-system-x86_64"

// Options configure the driver.
type Options struct {
	vm.Options
	// Program is QEMU's name or path.
	Program string
	// Accelerator is Auto, which is the default, KVM or Emulated.
	Accelerator string
	Logger      *slog.Logger
}
