// Package files carries out the file API on a workspace's trees. It knows nothing of NATS or policy.
package files

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/changes"
	"github.com/berth/berth/internal/errno"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A resolver takes users' paths, which may follow symlinks and spell out /workspace, just as a job's are taken.
type resolver struct {
	view *view.View
	*view.FS
}

func newResolver(ctx context.Context, edit *jetstreamfs.Edit, opts view.Options) resolver {
	opts.WorkspaceOnly = true
	v := view.New(ctx, edit, opts)
	return resolver{v, v.FS(job.Root)}
}

// explain turns an error of the view into the API's.
func (r resolver) explain(path api.Text, err error) error {
	if err == nil {
		return nil
	}
	if _, outside := errors.AsType[*abandon.Declined](r.view.Err()); outside {
		return refuse(api.CodeOutsideWorkspace, "%.4200q is not within the workspace", path)
	} else if r.view.Err() != nil {
		return fmt.Errorf("%.4200q: %w", path, r.view.Err())
	}
	if _, worded := errors.AsType[*api.Error](err); worded || errno.Name(err) == "" {
		return err
	} else if errors.Is(err, syscall.EROFS) {
		return refuse("EROFS", "%.4200q: Read-only file system: it is mounted, and only a job can copy from there", path)
	}
	return refuse(errno.Name(err), "%.4200q: %s", path, errno.Text(err))
}

func refuse(code, format string, args ...any) error {
	return &api.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

var types = map[jetstreamfs.Kind]string{jetstreamfs.File: api.TypeFile, jetstreamfs.Dir: api.TypeDir, jetstreamfs.Symlink: api.TypeSymlink}

// Describe gives an entry as the API does.
func Describe(path string, entry jetstreamfs.Entry) api.Entry {
	described := api.Entry{
		Path: changes.Path(path), Type: types[entry.Kind], Mode: entry.Perm, ModTime: time.Unix(0, entry.ModTime).UTC(),
		Size: entry.Content.Size() + int64(len(entry.Target)), Target: api.Text(entry.Target),
	}
	if entry.Kind == jetstreamfs.File {
		described.Version = entry.Content.Hash().String()
	}
	return described
}

// PageBytes bounds a reply, before its envelope.
const PageBytes = api.MaxMessageBytes - 64<<10

// TextSize is at least what JSON takes to spell a text.
func TextSize[T ~string](text T) int {
	size := len(text)
	for i := range len(text) {
		if b := text[i]; b < ' ' || b >= 0x80 || b == '"' || b == '\\' {
			size += 5
		}
	}
	return size
}

// EntrySize is at least what JSON takes to spell an entry.
func EntrySize(entry api.Entry) int { return 240 + TextSize(entry.Path) + TextSize(entry.Target) }
