package job

import (
	"context"

	"github.com/berth/berth/pkg/jetstreamfs"
)

// A System says what a Linux machine has outside /workspace. The zero System is the host's
// software, of which nothing is saved. Its functions outlast the attempt.
type System struct {
	// Image tells images apart, and Version the contents that one has had.
	Image, Version string
	// OpenImage, if there is an image, returns its files, which can be read until release.
	OpenImage func(context.Context) (files jetstreamfs.Tree, release func(), err error)
	// Latest, if set, returns the System with the image's present version, which a new machine takes.
	Latest func(context.Context) (System, error)
	// OpenWorkspace, if the machine is to be saved, opens the workspace as it stands.
	OpenWorkspace func(context.Context) (*jetstreamfs.Workspace, error)
	// SavedAs is the name under which the workspace keeps it.
	SavedAs string
	// MayGrow, if set, can refuse a save that has so many more bytes than the last.
	MayGrow func(ctx context.Context, bytes int64) error
}
