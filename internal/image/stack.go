package image

import (
	"context"
	"errors"
	"math"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	whiteoutPrefix = ".wh."
	opaqueName     = ".wh..wh..opq"
	maxSymlinks    = 40
	maxDepth       = 128
	maxSteps       = 50 * maxEntries
)

// A stack lays an image's layers over each other, as a container's runtime would.
type stack struct {
	ctx  context.Context
	edit *jetstreamfs.Edit
	// fresh holds the paths that the present layer has put, and their parents. Its whiteouts spare
	// those. They are hashed, since a path can be long.
	fresh map[[16]byte]bool
	// entries and steps are what is left of the limits.
	entries, steps int
}

func newStack(ctx context.Context, edit *jetstreamfs.Edit) stack {
	return stack{ctx, edit, map[[16]byte]bool{}, maxEntries, maxSteps}
}

func (s *stack) beginLayer() { clear(s.fresh) }

func freshKey(at string) [16]byte {
	hash := chunks.Sum([]byte(at))
	return [16]byte(hash[:])
}

// spend counts steps through the tree, of which a short entry can ask for very many.
func (s *stack) spend(steps int) error {
	if s.steps -= steps; s.steps < 0 {
		return refuse(api.CodeTooLarge, "the image's links and whiteouts take too long to follow")
	}
	return s.ctx.Err()
}

// count counts an entry, whether or not a layer lists it.
func (s *stack) count() error {
	if s.entries--; s.entries < 0 {
		return refuse(api.CodeTooLarge, "an image's layers are limited to %d entries", maxEntries)
	}
	return nil
}

func depth(at string) int { return strings.Count(at, "/") + 1 }

// resolve follows symlinks as a process whose root is the image would, which the workspace's own
// view cannot. It returns the literal path, and the entry there, which is zero if there is none yet.
func (s *stack) resolve(name string, followLast bool) (at string, entry jetstreamfs.Entry, err error) {
	tree := s.edit.Tree()
	names, entries := []string{}, []jetstreamfs.Entry{tree.Root()}
	for rest, links := name, 0; rest != ""; {
		var next string
		next, rest, _ = strings.Cut(rest, "/")
		if err := s.spend(1); err != nil {
			return "", entry, err
		} else if next == ".." && len(names) > 0 {
			names, entries = names[:len(names)-1], entries[:len(names)]
		}
		if next == "" || next == "." || next == ".." {
			continue
		}
		var child jetstreamfs.Entry
		if dir := entries[len(names)]; dir.Kind != 0 {
			if child, err = tree.Child(s.ctx, dir, next); unlessAbsent(err) != nil {
				return "", entry, err
			}
		}
		if child.Kind != jetstreamfs.Symlink || (rest == "" && !followLast) {
			if names, entries = append(names, next), append(entries, child); len(names) > maxDepth {
				return "", entry, syscall.ENAMETOOLONG
			}
		} else if links++; links > maxSymlinks {
			return "", entry, syscall.ELOOP
		} else if rest = child.Target + "/" + rest; path.IsAbs(rest) {
			names, entries = names[:0], entries[:1]
		}
	}
	return strings.Join(names, "/"), entries[len(names)], nil
}

func unlessAbsent(err error) error {
	if errors.Is(err, syscall.ENOENT) && !errors.Is(err, jetstreamfs.ErrStorage) {
		return nil
	}
	return err
}

func (s *stack) lookup(at string) (jetstreamfs.Entry, error) {
	if err := s.spend(depth(at)); err != nil {
		return jetstreamfs.Entry{}, err
	}
	entry, err := s.edit.Tree().Lookup(s.ctx, at)
	return entry, unlessAbsent(err)
}

// put adds one entry of the present layer.
func (s *stack) put(op api.Op, content jetstreamfs.Content) error {
	name := string(op.Path)
	if name == "." {
		return nil
	} else if len(name) > jetstreamfs.MaxPathBytes {
		return syscall.ENAMETOOLONG
	} else if name != path.Clean(name) || path.IsAbs(name) || strings.HasPrefix(name+"/", "../") {
		return syscall.EINVAL
	}
	dir, parent, err := s.resolve(path.Dir(name), true)
	if err != nil {
		return err
	}
	base := path.Base(name)
	if hidden, isWhiteout := strings.CutPrefix(base, whiteoutPrefix); base == opaqueName {
		return s.hideBelow(dir, parent)
	} else if isWhiteout {
		if hidden == "" || hidden == "." || hidden == ".." {
			return syscall.EINVAL
		}
		return s.hide(path.Join(dir, hidden))
	}
	if err := s.makeDir(dir, parent); err != nil {
		return err
	}
	at := path.Join(dir, base)
	entry, err := s.entry(at, op, content)
	if err != nil {
		return err
	}
	for marked := at; marked != "." && !s.fresh[freshKey(marked)]; marked = path.Dir(marked) {
		s.fresh[freshKey(marked)] = true
	}
	return s.edit.Put(s.ctx, at, entry)
}

func (s *stack) entry(at string, op api.Op, content jetstreamfs.Content) (entry jetstreamfs.Entry, err error) {
	switch {
	case op.Type == api.TypeDir:
		if entry, err = s.lookup(at); entry.Kind != jetstreamfs.Dir { // One that exists keeps its entries.
			entry = jetstreamfs.Entry{Kind: jetstreamfs.Dir}
		}
	case op.Type == api.TypeSymlink:
		entry = jetstreamfs.Entry{Kind: jetstreamfs.Symlink, Target: string(op.Target)}
	case op.Type != api.TypeFile:
		return entry, syscall.EINVAL
	case op.Target == "":
		entry = jetstreamfs.Entry{Kind: jetstreamfs.File, Content: content}
	default: // A hard link has all of its file's attributes.
		if _, entry, err = s.resolve(string(op.Target), false); err == nil && (entry.Kind == 0 || entry.Kind == jetstreamfs.Dir) {
			err = syscall.ENOENT
		}
		return entry, err
	}
	entry.Perm, entry.ModTime = 0o755, nanoseconds(op.ModTime)
	if op.Mode != nil {
		entry.Perm = uint32(*op.Mode)
	}
	entry.Owner = jetstreamfs.Owner{User: storedID(op.User), Group: storedID(op.Group)}
	return entry, err
}

// storedID gives root what belongs to an id that a machine lacks.
func storedID(id int) uint16 {
	if id < 0 || id >= math.MaxUint16 {
		return 0
	}
	return uint16(id)
}

func nanoseconds(t time.Time) int64 {
	if !time.Unix(0, t.UnixNano()).Equal(t) {
		return 0
	}
	return t.UnixNano()
}

// makeDir makes a directory that a layer has not listed.
func (s *stack) makeDir(at string, entry jetstreamfs.Entry) error {
	if entry.Kind != 0 {
		return nil
	}
	if err := s.count(); err != nil {
		return err
	}
	above := strings.TrimPrefix(path.Dir("/"+at), "/")
	parent, err := s.lookup(above)
	if err == nil {
		err = s.makeDir(above, parent)
	}
	if err != nil {
		return err
	}
	return s.edit.Put(s.ctx, at, jetstreamfs.Entry{Kind: jetstreamfs.Dir, Perm: 0o755})
}

// hide removes what lower layers have at a path.
func (s *stack) hide(at string) error {
	entry, err := s.lookup(at)
	if entry.Kind == 0 {
		return err
	} else if s.fresh[freshKey(at)] {
		return s.hideBelow(at, entry)
	}
	return s.edit.Remove(s.ctx, at)
}

func (s *stack) hideBelow(at string, dir jetstreamfs.Entry) error {
	for entry, err := range s.edit.Tree().Entries(s.ctx, dir, "") {
		if err == nil {
			err = s.hide(path.Join(at, entry.Name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
