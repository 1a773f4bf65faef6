// Package firecracker is the driver of the vm backend for hosts with KVM. Each machine is a
// Firecracker in a jail of its own, under its seccomp filters, with a disk, a vsock for the
// channel, and no network device.
package firecracker

import "github.com/berth/berth/internal/machine/vm"

// The programs' names in PATH.
const (
	DefaultProgram = "firecracker"
	DefaultJailer  = "jailer"
)

// Options configure the driver.
type Options struct {
	vm.Options
	// Program and Jailer are the names or paths of Firecracker and its jailer, of one release.
	Program, Jailer string
	// KernelArguments are added to the guests'.
	KernelArguments string
}
