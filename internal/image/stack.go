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
)

// A stack lays an image's layers over each other, as a container's runtime would.
type stack struct {
	ctx  context.Context
	edit *jetstreamfs.Edit
	// fresh holds the paths that the present layer has put, and their parents. Its whiteouts spare
	// those. They are hashed, since a path can be long.
	fresh map[[16]byte]bool
}

func newStack(ctx context.Context, edit *jetstreamfs.Edit) stack {
	return stack{ctx, edit, map[[16]byte]bool{}}
}

func (s *stack) beginLayer() { clear(s.fresh) }

func freshKey(at string) [16]byte {
	hash := chunks.Sum([]byte(at))
	return [16]byte(hash[:])
}

// resolve follows symlinks as a process whose root is the image would, which the workspace's own
// view cannot. It returns the literal path, and the entry there, which is zero if there is none yet.
func (s *stack) resolve(name string, followLast bool) (at string, entry jetstreamfs.Entry, err error) {
	for rest, links := name, 0; ; {
		var next string
		next, rest, _ = strings.Cut(rest, "/")
		parent := at
		at = strings.TrimPrefix(path.Join("/", at, next), "/")
		if len(at) > jetstreamfs.MaxPathBytes {
			return "", entry, syscall.ENAMETOOLONG
		}
		if entry, err = s.lookup(at); err != nil {
			return "", entry, err
		}
		if entry.Kind == jetstreamfs.Symlink && (rest != "" || followLast) {
			if links++; links > maxSymlinks {
				return "", entry, syscall.ELOOP
			}
			if at, rest = parent, strings.TrimSuffix(entry.Target+"/"+rest, "/"); path.IsAbs(entry.Target) {
				at = ""
			}
		} else if rest == "" {
			return at, entry, nil
		}
	}
}

func (s *stack) lookup(at string) (jetstreamfs.Entry, error) {
	entry, err := s.edit.Tree().Lookup(s.ctx, at)
	if errors.Is(err, syscall.ENOENT) && !errors.Is(err, jetstreamfs.ErrStorage) {
		err = nil
	}
	return entry, err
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
	if errors.Is(err, jetstreamfs.ErrStorage) {
		return err
	} else if entry.Kind == 0 {
		return nil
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
