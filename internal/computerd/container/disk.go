//go:build linux

package container

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// MountDisk mounts a scratch disk. It never outlives its machine, so nothing is done for the sake of a crash.
// Space that is freed goes back to the host, where the device allows.
func MountDisk(device, dir string) error {
	const options = "discard,data=writeback,nobarrier,commit=3600,noauto_da_alloc,noinit_itable,no_prefetch_block_bitmaps,errors=remount-ro"
	if err := unix.Mount(device, dir, "ext4", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOATIME, options); err != nil {
		return fmt.Errorf("mount the scratch disk: %w", err)
	}
	return nil
}
