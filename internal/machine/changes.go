package machine

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// minChunk is below the size of any honest chunk but a file's last.
const minChunk = 32 << 10

// An applier checks a guest's changes and puts them in an Edit.
type applier struct {
	ctx  context.Context
	edit *jetstreamfs.Edit
	// paths and bytes are what the job may still change.
	paths int
	bytes int64
	file  *incomingFile
	// from, if set, is where a moved directory comes from, in place of the Edit's base.
	from *jetstreamfs.Tree
	// owners says that owners are kept, which they are not in a workspace.
	owners bool
	// earlier, if set, is where a file's stored chunks are looked for, in place of the base.
	earlier *jetstreamfs.Tree
}

// An incomingFile is one whose chunks are still arriving.
type incomingFile struct {
	guestproto.Change
	writer *jetstreamfs.FileWriter
	// claimed holds the hashes that the guest gave, by the chunk's number. Comparing them with
	// those that the writer computes spares hashing every byte twice.
	claimed map[int]guestproto.Hash
	chunks  int
	// chunksLeft and dataLeft are what its size leaves room for.
	chunksLeft, dataLeft int64
}

// apply makes one change. Its error is a violation unless storage is at fault.
func (a *applier) apply(change guestproto.Change) error {
	err := a.dispatch(change)
	isRefusal := errors.Is(err, jetstreamfs.ErrInvalid) || errors.As(err, new(syscall.Errno))
	switch {
	case err == nil:
		return nil
	case errors.Is(err, jetstreamfs.ErrStorage) || errors.Is(err, syscall.ENAMETOOLONG) || !isRefusal:
		// An honest rename can make the paths below a directory too long.
		return fmt.Errorf("keep the change to %.200q: %w", change.Path, err)
	}
	return violationf("an impossible change to %.200q: %v", change.Path, err)
}

func (a *applier) dispatch(change guestproto.Change) error {
	if (change.Op == guestproto.OpAppend) != (a.file != nil) {
		return violation("a file's chunks out of order")
	}
	if change.Op == guestproto.OpAppend {
		return a.appendChunks(change)
	}
	if a.paths--; a.paths < 0 {
		return violation("too many changes")
	}
	if len(change.Path) > guestproto.MaxPath || len(change.Target) > guestproto.MaxPath || change.Perm > 0o7777 ||
		change.Path == "" && change.Op != guestproto.OpKeepDir || change.From == "" && change.Op == guestproto.OpMoveDir {
		return syscall.EINVAL
	}
	entry := jetstreamfs.Entry{Kind: jetstreamfs.Dir, Perm: change.Perm, ModTime: change.ModTime, Owner: a.owner(change)}
	if change.Op == guestproto.OpFile {
		return a.beginFile(change)
	}
	old, err := a.present().lookup(change.Path)
	if err != nil {
		return err
	}
	switch change.Op {
	case guestproto.OpRemove:
		if old.Kind == 0 {
			return nil
		}
		return a.edit.Remove(a.ctx, change.Path)
	case guestproto.OpKeepDir:
		if old.Kind == jetstreamfs.Dir && old.Owner == entry.Owner {
			return a.setAttr(change, old)
		} else if old.Kind == jetstreamfs.Dir {
			old.Perm, old.ModTime, old.Owner = entry.Perm, entry.ModTime, entry.Owner
			entry = old
		}
	case guestproto.OpNewDir:
	case guestproto.OpMoveDir:
		source := a.base()
		if a.from != nil {
			source.tree = *a.from
		}
		if entry, err = source.expect(change.From, jetstreamfs.Dir); err != nil {
			return err
		}
		entry.Perm, entry.ModTime = change.Perm, change.ModTime
	case guestproto.OpSymlink:
		entry.Kind, entry.Target, entry.Perm = jetstreamfs.Symlink, change.Target, 0o777
		return a.putIfChanged(change.Path, old, entry)
	default:
		return violation("an unknown change")
	}
	return a.edit.Put(a.ctx, change.Path, entry)
}

func (a *applier) owner(change guestproto.Change) jetstreamfs.Owner {
	if !a.owners {
		return jetstreamfs.Owner{}
	}
	return jetstreamfs.Owner{User: change.Owner.User, Group: change.Owner.Group}
}

func (a *applier) base() reader    { return reader{a.ctx, a.edit.Base()} }
func (a *applier) present() reader { return reader{a.ctx, a.edit.Tree()} }

func (a *applier) setAttr(change guestproto.Change, old jetstreamfs.Entry) error {
	if old.Perm == change.Perm && old.ModTime == change.ModTime {
		return nil
	}
	return a.edit.SetAttr(a.ctx, change.Path, change.Perm, change.ModTime)
}

// putIfChanged drops what was only copied up. A file that was written again with the same
// bytes has a new time, and so is a change.
func (a *applier) putIfChanged(path string, old, entry jetstreamfs.Entry) error {
	if old.Equal(entry) && old.ModTime == entry.ModTime {
		return nil
	}
	return a.edit.Put(a.ctx, path, entry)
}

func (a *applier) beginFile(change guestproto.Change) error {
	if change.Size < 0 || change.Size > a.bytes {
		return violation("files larger than the job's scratch space")
	}
	a.bytes -= change.Size
	var previous jetstreamfs.Entry
	var err error
	if a.earlier != nil {
		previous, err = reader{a.ctx, *a.earlier}.lookup(change.Path)
	} else if change.From != "" {
		previous, err = a.base().expect(change.From, jetstreamfs.File)
	}
	if err != nil {
		return err
	}
	a.file = &incomingFile{
		Change: change, writer: a.edit.NewFile(a.ctx, previous.Content),
		chunksLeft: change.Size/minChunk + 1, dataLeft: change.Size,
	}
	return a.appendChunks(change)
}

func (a *applier) appendChunks(change guestproto.Change) error {
	file := a.file
	if change.Op == guestproto.OpAppend && len(change.Chunks) == 0 {
		return violation("an empty part of a file")
	}
	for _, chunk := range change.Chunks {
		file.chunksLeft, file.dataLeft = file.chunksLeft-1, file.dataLeft-int64(len(chunk.Data))
		file.claim(chunk)
		var err error
		switch {
		case file.chunksLeft < 0 || file.dataLeft < 0:
			err = violationf("more chunks than the size of %.200q allows", file.Path)
		case len(chunk.Data) == 0:
			err = file.writer.ReuseChunk(chunk.Hash)
		default:
			err = file.writer.AddChunk(chunk.Data)
		}
		if err != nil {
			return err
		}
	}
	if change.More {
		return nil
	}
	a.file = nil
	return a.finishFile(file)
}

func (f *incomingFile) claim(chunk guestproto.Chunk) {
	if len(chunk.Data) > 0 && chunk.Hash != (guestproto.Hash{}) {
		if f.claimed == nil {
			f.claimed = map[int]guestproto.Hash{}
		}
		f.claimed[f.chunks] = chunk.Hash
	}
	f.chunks++
}

func (a *applier) finishFile(file *incomingFile) error {
	content, err := file.writer.Finish()
	if err != nil {
		return err
	}
	number, matches := 0, content.Size() == file.Size
	for chunk, err := range a.edit.Tree().Chunks(a.ctx, content) {
		if err != nil {
			return err
		}
		claimed, isClaimed := file.claimed[number]
		number, matches = number+1, matches && (!isClaimed || claimed == chunk.Hash)
	}
	if !matches {
		return violationf("the bytes of %.200q do not match their hashes and size", file.Path)
	}
	old, err := a.present().lookup(file.Path)
	if err != nil {
		return err
	}
	entry := jetstreamfs.Entry{Kind: jetstreamfs.File, Perm: file.Perm, Owner: a.owner(file.Change), ModTime: file.ModTime, Content: content}
	return a.putIfChanged(file.Path, old, entry)
}
