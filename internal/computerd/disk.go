//go:build linux

package computerd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// An ownDisk is a scratch filesystem in a sparse file of the host. If the host's disk fills,
// writes that a job saw succeed fail later, and its files then read as zeros.
//
// A volatile overlay notices that at no cost: its fsync writes nothing, and fails once any
// write to the filesystem of its upper layer has.
type ownDisk struct {
	witness int
	err     error // why there is no witness
}

func watchDisk(scratch string) *ownDisk {
	dir := filepath.Join(scratch, "witness")
	var errs []error
	for _, name := range []string{"lower", "upper", "work", "mount"} {
		errs = append(errs, os.MkdirAll(filepath.Join(dir, name), 0o700))
	}
	options := fmt.Sprintf("lowerdir=%[1]s/lower,upperdir=%[1]s/upper,workdir=%[1]s/work,volatile,userxattr", dir)
	errs = append(errs, unix.Mount("overlay", dir+"/mount", "overlay", 0, options))
	witness, err := unix.Open(dir+"/mount", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return &ownDisk{witness, errors.Join(append(errs, err, unix.Unmount(dir+"/mount", unix.MNT_DETACH))...)}
}

// checkDisk ends the machine if its disk has lost a write. Call it after reading changes, and
// before saying that they are whole.
func (d *daemon) checkDisk() error {
	disk := d.scratch.disk
	if disk == nil {
		return nil
	}
	err := disk.err
	if err == nil {
		err = unix.Fsync(disk.witness)
	}
	if err != nil {
		err = fmt.Errorf("the scratch disk has failed (%w): see whether the worker's state directory is full", err)
		d.end(err)
	}
	return err
}
