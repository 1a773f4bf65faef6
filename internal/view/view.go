// Package view shows an Edit as a job sees it: a POSIX file system with the workspace at
// /workspace, its mounts, a few devices and a private /tmp. It is Berth's only path and symlink resolution.
//
// Its calls give what Linux gives to root, and their errors are bare syscall.Errno values.
// Whatever it cannot answer so (a path of the machine, a storage fault, a file too large to
// buffer) abandons the attempt: Err turns non-nil for good, and the call fails with EIO.
package view

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/budget"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const tmpRoot = "/tmp"

// Options configure a View.
type Options struct {
	// Budget pays for written files, which are held in memory, and for new entries.
	Budget *budget.Budget
	// Abandon is called once, with what Err will return. It must not call the View.
	Abandon func(error)
	// WorkspaceOnly leaves out /dev and /tmp.
	WorkspaceOnly bool
	// Mounts, if set, appears at mount.Root.
	Mounts *mount.Tree
	// RefuseMounts has every path that leads there give EROFS instead. It is for callers that may not read them.
	RefuseMounts bool
}

// A View is safe for concurrent use.
type View struct {
	ctx  context.Context
	opts Options

	mu        sync.Mutex
	workspace *jetstreamfs.Edit
	tmp       *jetstreamfs.Edit
	// tmpNames holds the names in /tmp that the job has made. It can know nothing about others.
	tmpNames map[string]bool
	// inodes holds, by absolute path, the files that are open or have unflushed bytes.
	inodes map[string]*inode
	// vacated says when each directory was last moved or removed, on a clock that counts such events.
	vacated map[string]int
	clock   int
	recent  recentDirs
	err     error
}

// New returns a view of an Edit, which nothing else may change while the view is in use.
func New(ctx context.Context, edit *jetstreamfs.Edit, opts Options) *View {
	return &View{ctx: ctx, opts: opts, workspace: edit, inodes: map[string]*inode{}}
}

// Err returns why the attempt was abandoned: an *abandon.Declined, or a storage fault.
func (v *View) Err() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.err
}

// Flush ends the view's use and moves the files written through it into the Edit. It takes its
// own context, so that a job which timed out keeps its changes. It returns Err, and declines
// a job that leaves anything in /tmp, since that belongs in the workspace's machine.
func (v *View) Flush(ctx context.Context) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.ctx = ctx
	if v.tmp != nil && v.tmp.Tree().Root().Usage().Entries > 0 {
		_ = v.abandon(abandon.Decline(abandon.Path, "leaving files in /tmp"))
	}
	for _, path := range slices.Sorted(maps.Keys(v.inodes)) {
		if node := v.inodes[path]; node.dirty && v.err == nil {
			if err := v.store(node); err != nil {
				return err
			}
		}
	}
	return v.err
}

// abandon needs the lock.
func (v *View) abandon(cause error) error {
	if v.err == nil {
		v.err = cause
		if v.opts.Abandon != nil {
			v.opts.Abandon(cause)
		}
	}
	return syscall.EIO
}

// errno passes on an error about a path, and abandons the attempt for any other. It needs the lock.
func (v *View) errno(err error) error {
	if _, ok := err.(syscall.Errno); ok || err == nil { //nolint:errorlint // A wrapped errno is the store's, not the path's.
		return err
	}
	if v.ctx.Err() != nil && errors.Is(err, v.ctx.Err()) {
		return syscall.EINTR // The job is being stopped, which does not void what it did.
	}
	return v.abandon(err)
}

// outside needs the lock.
func (v *View) outside(path string) error {
	return v.abandon(abandon.Decline(abandon.Path, "the path %q", path))
}

// charge needs the lock.
func (v *View) charge(n int64) error {
	if v.opts.Budget.Charge(n) != nil {
		return v.abandon(abandon.Decline(abandon.Size, "writing or reading this much at once"))
	}
	return nil
}

// locate returns the Edit that holds a resolved path, and the path within it. It returns nil for
// the root, devices and mounts.
func (v *View) locate(path string) (*jetstreamfs.Edit, string) {
	if rest, ok := within(path, job.Root); ok {
		return v.workspace, rest
	}
	if rest, ok := within(path, tmpRoot); ok {
		if v.tmp == nil {
			base := v.workspace.Base()
			v.tmp, v.tmpNames = base.Empty(0o1777, base.Root().ModTime).Edit(), map[string]bool{}
		}
		return v.tmp, rest
	}
	return nil, ""
}

// within returns path relative to dir, if it is dir or lies below it.
func within(path, dir string) (string, bool) {
	rest, ok := strings.CutPrefix(path, dir)
	if !ok || rest == "" {
		return "", ok
	}
	return rest[1:], rest[0] == '/'
}

func now() int64 { return time.Now().UnixNano() }
