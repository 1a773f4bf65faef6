//go:build linux

// Package written keeps files that jobs wrote as one more lower layer, so that later jobs read them from the disk.
//
// The layer lies above one view, and changes nothing in what that shows: it has only directories and plain files that
// the view's revision has too, with the same bytes, modes and times. Any part may therefore be dropped while no job
// uses it, and on any fault all of it is.
package written

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/guestproto"
)

// A Layer is a machine's only one. It is safe for concurrent use.
type Layer struct {
	home  string
	names atomic.Uint64

	mu      sync.Mutex
	tree    *tree // nil while the layer is empty
	view    uint64
	users   int
	offered *offer
}

// An offer is a job's upper layer, which waits to hear whether it was committed.
type offer struct {
	*tree
	job      uint64
	maxBytes int64
	// pruned gives nil once the tree has only what may be in the layer.
	pruned chan error
}

// New makes a directory for the layer, which must be on the filesystem of the jobs' upper layers.
func New(home string) (*Layer, error) {
	if err := os.Mkdir(home, 0o700); err != nil {
		return nil, fmt.Errorf("make the directory for written files: %w", err)
	}
	return &Layer{home: home}, nil
}

func (l *Layer) newPath() string {
	return filepath.Join(l.home, strconv.FormatUint(l.names.Add(1), 10))
}

// Offer takes what is in an upper layer, all of which the worker has been sent, and to which nothing can write any more.
func (l *Layer) Offer(job uint64, upper string, maxBytes int64) {
	dir, names, err := dirfd.List(unix.AT_FDCWD, upper)
	if err != nil {
		return
	}
	if dirfd.Close(dir); len(names) == 0 {
		return
	}
	o := &offer{tree: &tree{layer: l, dir: l.newPath()}, job: job, maxBytes: maxBytes, pruned: make(chan error, 1)}
	if unix.Rename(upper, o.dir) != nil {
		return
	}
	go func() {
		err := o.prune(o.dir, maxBytes)
		if err != nil {
			o.discard()
		}
		o.pruned <- err
	}()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.decline()
	l.offered = o
}

func (l *Layer) decline() {
	if o := l.offered; o != nil {
		l.offered = nil
		go func() {
			if <-o.pruned == nil {
				o.discard()
			}
		}()
	}
}

// Show follows a view to a job's revision. It returns the layer's directory, which the job must Release, or "" if the view has none.
func (l *Layer) Show(view guestproto.View) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tree != nil && (slices.Contains(view.Drop, l.view) || l.view == view.ID && l.tree.update(view.Updates) != nil) {
		l.empty()
	}
	if o := l.offered; o != nil && view.Reuse != nil && view.Reuse.Job == o.job && l.users == 0 {
		if l.offered = nil; <-o.pruned == nil {
			l.adopt(o, view)
		}
	}
	l.decline()
	if l.tree == nil || l.view != view.ID {
		return ""
	}
	l.users++
	return l.tree.dir
}

// Release says that a job no longer uses the layer.
func (l *Layer) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users--
}

func (l *Layer) adopt(o *offer, view guestproto.View) {
	defer o.discard()
	if o.update(view.Reuse.Updates) != nil {
		return
	}
	if l.tree != nil && (l.view != view.ID || l.tree.bytes.Load()+o.bytes.Load() > o.maxBytes) {
		l.empty()
	}
	var err error
	if l.tree == nil { // The offer's own directory will not do: the kernel may still hold it as an upper layer.
		l.tree, l.view = &tree{layer: l, dir: l.newPath()}, view.ID
		err = os.Mkdir(l.tree.dir, 0o755)
	}
	if errors.Join(err, l.tree.absorb(o.tree)) != nil {
		l.empty()
	}
}

func (l *Layer) empty() {
	l.tree.discard()
	l.tree = nil
}
