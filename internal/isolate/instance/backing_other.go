//go:build !linux

package instance

import (
	"errors"
	"os"
)

// snapshotFile returns a temporary file that has no name.
func snapshotFile() (*os.File, error) {
	file, err := os.CreateTemp("", "berth-isolate")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// revert drops what has been written to a private mapping of a file.
func revert(region []byte, file *os.File, offset int) error { return mapPrivate(region, file, offset) }

// writtenPages returns a test for whether a page of a private mapping may differ from its file.
func writtenPages([]byte) func(page int) bool { return func(int) bool { return true } }
