package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/errno"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// The limits of an image count all its layers.
const (
	maxBytes       = 64 << 30
	maxEntries     = 2_000_000
	maxEnvBytes    = 16 << 10
	maxSourceBytes = 512
	// All of a tenant's must fit one reply.
	maxImages = 256

	shellPath = "bin/bash"
)

func refuse(code, format string, args ...any) error {
	return &api.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// An Upload makes or replaces an image. Nobody sees anything of it before Commit.
type Upload struct {
	// Head must be closed once the upload is over.
	Head     *jetstreamfs.Workspace
	ctx      context.Context
	settings api.ImageSettings
	stack    stack

	bytes, room int64
	// open is the put whose content may go on, and file is where that goes.
	open      api.Op
	file      *jetstreamfs.FileWriter
	openBytes int64
}

// NewUpload starts an upload, which lasts no longer than ctx. Room, if positive, bounds its bytes.
func NewUpload(ctx context.Context, store *jetstreamfs.Store, tenant, name string, settings api.ImageSettings, room int64) (*Upload, error) {
	if err := check(name, settings); err != nil {
		return nil, err
	}
	others := 0
	for info, err := range store.List(ctx, jetstreamfs.Key{Tenant: tenant, Image: true}) {
		if err != nil {
			return nil, err
		} else if info.Name != name {
			others++
		}
	}
	if others >= maxImages {
		return nil, refuse(api.CodeQuota, "a tenant has at most %d images", maxImages)
	}
	head, err := store.Workspace(ctx, key(tenant, name), jetstreamfs.CreateOnCommit)
	if err != nil {
		return nil, err
	}
	if room <= 0 || room > maxBytes {
		room = maxBytes
	}
	empty := head.Tree().Empty(0o755, head.Tree().Root().ModTime)
	return &Upload{Head: head, ctx: ctx, settings: settings, stack: newStack(ctx, empty.Edit()), room: room}, nil
}

func check(name string, settings api.ImageSettings) error {
	if err := jetstreamfs.CheckName("image", name); err != nil {
		return err
	} else if name == api.ImageHost {
		return refuse(api.CodeInvalidName, "the image name %q stands for the host's own software", name)
	} else if len(settings.Source) > maxSourceBytes {
		return refuse(api.CodeTooLarge, "an image's source is limited to %d bytes", maxSourceBytes)
	}
	size := 0
	for _, variable := range settings.Env {
		if size += len(variable) + 1; size > maxEnvBytes {
			return refuse(api.CodeTooLarge, "an image's variables are limited to %d KiB", maxEnvBytes>>10)
		} else if strings.IndexByte(variable, '=') < 1 || strings.ContainsRune(variable, 0) {
			return refuse(api.CodeInvalidRequest, "the image's variable %.80q is not K=V", variable)
		}
	}
	return nil
}

// Add carries out operations, which take their content from the attached bytes in order.
func (u *Upload) Add(ops []api.Op, attached []byte) error {
	for _, op := range ops {
		if op.Attached < 0 || op.Attached > len(attached) {
			return refuse(api.CodeInvalidRequest, "the operations claim more bytes than are attached")
		}
		if op.Do != api.DoData {
			if err := errors.Join(u.closeFile(), u.begin(op)); err != nil {
				return err
			}
		}
		for _, data := range [][]byte{[]byte(op.Data), attached[:op.Attached]} {
			if err := u.write(data); err != nil {
				return err
			}
		}
		attached = attached[op.Attached:]
	}
	return nil
}

func (u *Upload) begin(op api.Op) error {
	if err := u.stack.count(); err != nil {
		return err
	}
	switch {
	case op.Do == api.DoLayer:
		u.stack.beginLayer()
		return nil
	case op.Do != api.DoPut:
		return refuse(api.CodeInvalidRequest, "an image takes no operation %.40q", op.Do)
	case op.Type != api.TypeFile || op.Target != "":
		return explain(op, u.stack.put(op, jetstreamfs.Content{}))
	}
	// The chunks that the last version has at this path are not stored again.
	previous, _ := u.Head.Tree().Lookup(u.ctx, string(op.Path))
	u.open, u.file = op, u.stack.edit.NewFile(u.ctx, previous.Content)
	return nil
}

func (u *Upload) write(data []byte) error {
	if len(data) == 0 {
		return nil
	} else if u.file == nil {
		return refuse(api.CodeInvalidRequest, "content goes only with the put of a file, or the data that follows one")
	} else if u.bytes += int64(len(data)); u.bytes > u.room {
		return refuse(api.CodeQuota, "the image's layers have more than the %d bytes that there is room for", u.room)
	}
	u.openBytes += int64(len(data))
	_, err := u.file.Write(data)
	return err
}

func (u *Upload) closeFile() error {
	if u.file == nil {
		return nil
	}
	content, err := u.file.Finish()
	if u.file, u.openBytes = nil, 0; err != nil {
		return err
	}
	return explain(u.open, u.stack.put(u.open, content))
}

func explain(op api.Op, err error) error {
	if errors.As(err, new(syscall.Errno)) && !errors.Is(err, jetstreamfs.ErrStorage) {
		return refuse(api.CodeInvalidRequest, "the image cannot have the entry %.4200q: %s", op.Path, errno.Text(err))
	}
	return err
}

// Growth returns how many more bytes the image will have than it has now.
func (u *Upload) Growth() int64 {
	return u.stack.edit.Tree().Root().Usage().Bytes + u.openBytes - u.Head.Info().Usage.Bytes
}

// Commit puts the image in place, and returns its revision.
func (u *Upload) Commit(ctx context.Context, caller string) (uint64, error) {
	if err := u.closeFile(); err != nil {
		return 0, err
	}
	if _, shell, err := u.stack.resolve(shellPath, true); errors.Is(err, jetstreamfs.ErrStorage) || u.stack.steps < 0 {
		return 0, err
	} else if shell.Kind != jetstreamfs.File && u.Head.Info().Name != api.ImageKernel {
		return 0, refuse(api.CodeInvalidRequest, "the image has no /%s, which runs every job", shellPath)
	}
	note, err := json.Marshal(u.settings)
	if err != nil {
		return 0, err
	}
	head, err := u.Head.Latest(ctx)
	if err != nil {
		return 0, err
	}
	edit, err := head.Restore(ctx, u.stack.edit.Tree())
	if err != nil {
		return 0, err
	}
	receipt, err := head.Commit(ctx, edit, jetstreamfs.CommitOptions{Caller: caller, Notes: map[string][]byte{settingsNote: note}})
	if err == nil && head.Info().Settings.RetainRevisions == 0 {
		// A machine that runs an older version holds that itself.
		_, err = head.Configure(ctx, func(settings *jetstreamfs.Settings) { settings.RetainRevisions = 1 })
	}
	return receipt.Revision, err
}
