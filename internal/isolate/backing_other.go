//go:build !linux

package isolate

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
