package jetstreamfs

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/berth/berth/internal/packfile"
	"github.com/berth/berth/pkg/chunks"
)

// An update changes a workspace's state by a list of steps, each a verb and a path.
type update struct{ encoder }

const (
	stepPut    = iota + 1 // an entry follows, whose children are stored
	stepRemove            // nothing follows
	stepAttr              // a mode and a time follow
	stepCopy              // the source's path and the copy's Target follow
)

// An update's changes to files take at most this much of the head. More go to a pack.
const maxUpdateBytes = 64 << 10

var errTooLarge = errors.New("the changes do not fit in the head")

func (u *update) step(verb uint64, path string) {
	u.uint(verb)
	u.string(path)
}

func (u *update) put(path string, entry *Entry) {
	u.step(stepPut, path)
	u.entry(entry)
}

func (u *update) remove(path string) { u.step(stepRemove, path) }

// keep copies the tree at one path to another, with a record beside it.
func (u *update) keep(from, to string, record any) {
	u.step(stepCopy, to)
	u.string(from)
	u.string(marshal(record))
}

// marshal encodes one of this package's records, none of which can fail to.
func marshal(record any) string {
	if record == nil {
		return ""
	}
	data, _ := json.Marshal(record)
	return string(data)
}

// change adds the steps that turn one entry into another.
func (u *update) change(ctx context.Context, src *source, path string, from, to *Entry) error {
	switch {
	case identical(from, to):
	case to == nil:
		u.remove(path)
	case to.children == nil || to.children.node == nil:
		u.put(path, to)
	default:
		if !from.isDir() || from.stamp != to.stamp {
			from = to.withChildren(nil)
			u.put(path, from)
		} else if !sameItself(from, to) {
			u.step(stepAttr, path)
			u.uint(uint64(to.Perm))
			u.int(to.ModTime)
		}
		return src.differ().pairs(ctx, from.children, to.children, func(name string, a, b *Entry) error {
			return u.change(ctx, src, path+"/"+name, a, b)
		})
	}
	if len(u.Body)+64*len(u.Refs) > maxUpdateBytes {
		return errTooLarge
	}
	return nil
}

// errStaleUpdate says that an update names a path that its state lacks.
var errStaleUpdate = storageError{errors.New("an update does not fit the workspace's state")}

func applyUpdate(ctx context.Context, tree Tree, data []byte) (Tree, error) {
	chunk, _, err := packfile.DecodeLinked(data)
	if err != nil {
		return Tree{}, storageError{err}
	}
	d := decoder{Linked: chunk}
	for len(d.Body) > 0 && !d.damaged {
		verb, path := d.uint(), d.string()
		var entry *Entry
		switch verb {
		case stepPut:
			entry = &Entry{}
			d.entry(entry)
		case stepRemove:
		case stepAttr:
			if entry, err = tree.copyOf(ctx, path); err == nil {
				entry.Perm, entry.ModTime = uint32(d.uint()), d.int()
			}
		case stepCopy:
			if entry, err = tree.copyOf(ctx, d.string()); err == nil {
				entry.Target = d.string()
			}
		default:
			err = storageError{chunks.ErrCorrupt}
		}
		if err == nil {
			tree, err = tree.put(ctx, path, entry)
		}
		if isPathError(err) {
			return Tree{}, errStaleUpdate
		} else if err != nil {
			return Tree{}, err
		}
	}
	if err := d.finish(); err != nil {
		return Tree{}, storageError{err}
	}
	return tree, nil
}

func (t Tree) copyOf(ctx context.Context, path string) (*Entry, error) {
	entry, err := t.Lookup(ctx, path)
	return &entry, err
}
