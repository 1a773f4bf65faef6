//go:build linux && amd64

package vm

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// CheckKVM says how to get /dev/kvm, unless it opens.
func CheckKVM() error {
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	switch {
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%w: add this user to the group kvm", err)
	case err != nil:
		return fmt.Errorf("KVM is missing (%w): load kvm_intel or kvm_amd; in Docker, add --device /dev/kvm", err)
	}
	return device.Close()
}

// Namespaces returns the flags that take the host's network and processes from a monitor, or
// none if this process may not make namespaces.
func Namespaces() uintptr {
	var sets [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) != nil || sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) == 0 {
		return 0
	}
	return unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
}
