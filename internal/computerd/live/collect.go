//go:build linux

package live

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/chunker"
	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/computerd/harvest"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/pkg/chunks"
)

// A smaller file is sent whole.
const worthHashes = 64 << 10

// Collect sends the changes that lead from the last agreed state to the present one, which then is that.
// Mapped holds the files that may have been written with no change of their times. It returns warnings
// about what a workspace cannot hold. After an error the Mount is of no more use.
func (m *Mount) Collect(mapped map[string]bool, send func([]guestproto.Change) error) ([]string, error) {
	return (&pass{Mount: m, mapped: mapped, batch: harvest.NewBatch(func(changes []guestproto.Change) error {
		if len(changes) == 0 {
			return nil
		}
		return send(changes)
	})}).run()
}

// A pass brings the nodes up to date: all of them, with a batch for the changes, or only some.
type pass struct {
	*Mount
	batch    *harvest.Batch
	mapped   map[string]bool
	only     map[string]bool
	paths    int
	bytes    int64
	warnings []string
}

// A place is an entry of the upper layer.
type place struct {
	dir        int
	name, path string
	// below is the path of the lower layer that the entry covers.
	below origin
	// settled says that no directory above has been replaced in this pass, so the worker has what the place last showed.
	settled bool
}

func (p *pass) run() (_ []string, err error) {
	p.root, err = p.entry(place{dir: unix.AT_FDCWD, name: p.layer.Dir, below: origin{exists: true}, settled: true}, p.root)
	if err == nil && p.batch != nil {
		err = p.batch.Flush()
	}
	return p.warnings, err
}

func (p *pass) add(change guestproto.Change) error {
	if p.batch == nil {
		return nil
	}
	return p.batch.Add(change)
}

func (p *pass) warn(path, why string) {
	if len(p.warnings) < guestproto.MaxWarnings {
		p.warnings = append(p.warnings, fmt.Sprintf("%.200q was left out: %s", path, why))
	}
}

// entry returns the node of a place, given its last one or nil.
func (p *pass) entry(at place, last *node) (*node, error) {
	stat, err := dirfd.Stat(at.dir, at.name)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", at.path, err)
	} else if p.paths++; p.paths > guestproto.MaxChanges {
		return nil, harvest.ErrTooMany
	}
	now := &node{version: versionOf(&stat)}
	p.newest = max(p.newest, now.changed)
	same, tooLong := last != nil && last.version == now.version, len(at.path) > guestproto.MaxPath
	change := guestproto.Change{Path: at.path, Perm: now.mode &^ unix.S_IFMT, ModTime: now.written}
	switch {
	case now.is(unix.S_IFDIR) && !tooLong:
		return now, p.directory(at, last, now, change)
	case same && !p.mapped[at.path]:
		return last, nil
	case p.batch == nil:
		return now, nil
	case tooLong:
		p.warn(at.path, "its path is too long")
		return now, nil
	case now.is(unix.S_IFREG):
		return now, p.file(at, last, now, change)
	case now.is(unix.S_IFLNK):
		var target [unix.PathMax]byte
		n, err := unix.Readlinkat(at.dir, at.name, target[:])
		if err != nil {
			return nil, fmt.Errorf("%q: %w", at.path, err)
		}
		change.Op, change.Target = guestproto.OpSymlink, string(target[:n])
		return now, p.add(change)
	case last.is(now.mode & unix.S_IFMT):
		return now, nil
	case !now.is(unix.S_IFCHR): // That is a whiteout, since no job can make a device.
		p.warn(at.path, "a workspace cannot hold a socket or a named pipe")
	}
	return now, p.add(guestproto.Change{Op: guestproto.OpRemove, Path: at.path})
}

// covered returns the lower layer's entry at an origin, if it is of that kind.
func (p *pass) covered(at origin, kind guestproto.Kind) (*guestproto.Entry, error) {
	if !at.exists {
		return nil, nil
	}
	entry, err := p.layer.Base.Lookup(at.path)
	if entry == nil || entry.Kind != kind {
		return nil, err
	}
	return entry, nil
}

func (p *pass) lowerDirectory(at origin) (origin, error) {
	if entry, err := p.covered(at, guestproto.Dir); entry == nil {
		return origin{}, err
	}
	return at, nil
}

// originOf reads the attributes by which an overlay hides or redirects a directory's lower part.
func (p *pass) originOf(dir int, at place) (origin, error) {
	var value [unix.PathMax]byte
	if n, err := unix.Fgetxattr(dir, p.layer.Prefix+"opaque", value[:]); err == nil && string(value[:n]) == "y" {
		return origin{}, nil
	}
	n, err := unix.Fgetxattr(dir, p.layer.Prefix+"redirect", value[:])
	if errors.Is(err, unix.ENODATA) {
		return p.lowerDirectory(at.below)
	} else if err != nil {
		return origin{}, fmt.Errorf("read the overlay's attributes: %w", err)
	}
	// A redirect is a path from the root, or an earlier name in the same directory.
	if from, absolute := strings.CutPrefix(string(value[:n]), "/"); absolute {
		return p.lowerDirectory(origin{true, from})
	}
	return p.lowerDirectory(origin{at.below.exists, path.Join(path.Dir(at.below.path), string(value[:n]))})
}

func (p *pass) directory(at place, last, now *node, change guestproto.Change) error {
	dir, names, err := dirfd.List(at.dir, at.name)
	if err != nil {
		return fmt.Errorf("%q: %w", at.path, err)
	}
	defer dirfd.Close(dir)
	// What the place last showed had this origin.
	var shown origin
	if last != nil {
		shown, now.children = last.origin, last.children
	} else if shown, err = p.lowerDirectory(at.below); err != nil {
		return err
	}
	if now.origin = shown; last == nil || last.version != now.version {
		if now.origin, err = p.originOf(dir, at); err != nil {
			return err
		}
	}
	switch {
	case now.origin != shown && now.origin.exists:
		change.Op, change.From, now.children, at.settled = guestproto.OpMoveDir, now.origin.path, nil, false
	case now.origin != shown:
		change.Op, now.children, at.settled = guestproto.OpNewDir, nil, false
	case last == nil || last.mode != now.mode || last.written != now.written:
		change.Op = guestproto.OpKeepDir
	}
	if change.Op != 0 {
		if err := p.add(change); err != nil {
			return err
		}
	}
	return p.entries(dir, names, at, now)
}

func (p *pass) entries(dir int, names []string, at place, parent *node) error {
	if parent.children == nil {
		parent.children = make(map[string]*node, len(names))
	}
	for name := range parent.children {
		// If the lower layer had the name, a whiteout would have taken its place.
		if _, remains := slices.BinarySearch(names, name); !remains {
			delete(parent.children, name)
			if gone := path.Join(at.path, name); len(gone) <= guestproto.MaxPath {
				if err := p.add(guestproto.Change{Op: guestproto.OpRemove, Path: gone}); err != nil {
					return err
				}
			}
		}
	}
	for _, name := range names {
		child := place{dir: dir, name: name, path: path.Join(at.path, name), settled: at.settled}
		if parent.origin.exists {
			child.below = origin{true, path.Join(parent.origin.path, name)}
		}
		if last := parent.children[name]; p.only == nil || p.only[child.path] || last == nil {
			now, err := p.entry(child, last)
			if err != nil {
				return err
			}
			parent.children[name] = now
		}
	}
	return nil
}

// storedChunks reports whether the worker has a file at the place, and which chunks that is known to hold.
func (p *pass) storedChunks(at place, last *node) (stored bool, hashes map[guestproto.Hash]bool, err error) {
	if !at.settled {
		return false, nil, nil
	} else if last != nil {
		return last.is(unix.S_IFREG), last.hashes, nil
	}
	lower, err := p.covered(at.below, guestproto.File)
	if lower != nil && lower.Size >= worthHashes {
		hashes, err = p.layer.Base.Hashes(at.below.path)
	}
	return lower != nil, hashes, err
}

func (p *pass) file(at place, last, now *node, change guestproto.Change) error {
	if now.size >= p.layer.MaxBytes-p.bytes {
		return harvest.ErrTooLarge
	}
	p.bytes += now.size
	stored, known, err := p.storedChunks(at, last)
	if err != nil {
		return err
	}
	if change.Op, change.Size = guestproto.OpFile, now.size; stored {
		change.From = at.path
	}
	if err := p.add(change); err != nil || now.size == 0 {
		return err
	}
	fd, err := dirfd.OpenFile(at.dir, at.name)
	if err != nil {
		return fmt.Errorf("%q: %w", at.path, err)
	}
	defer dirfd.Close(fd)
	if now.size >= worthHashes {
		now.hashes = map[guestproto.Hash]bool{}
	}
	content := &io.LimitedReader{R: dirfd.Reader(fd), N: now.size}
	err = chunker.Split(content, func(data []byte) error {
		chunk := guestproto.Chunk{Hash: chunks.Sum(data)}
		if now.hashes != nil {
			now.hashes[chunk.Hash] = true
		}
		if !known[chunk.Hash] {
			chunk.Data = data
		}
		return p.batch.AddChunk(chunk)
	})
	if err == nil && content.N > 0 {
		err = fmt.Errorf("%q shrank while it was read", at.path)
	}
	return err
}
