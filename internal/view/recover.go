package view

import (
	"errors"
	"maps"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// This file is for programs that cannot move to Linux, to which a decline is one more error.

// Resume takes back a decline, which it returns, so that the view answers again. A storage fault stays.
func (v *View) Resume() *abandon.Declined {
	defer v.lock()()
	declined, ok := errors.AsType[*abandon.Declined](v.err)
	if ok {
		v.err = nil
	}
	return declined
}

// Redirect calls another function in place of Options.Abandon, until restore is called.
func (v *View) Redirect(to func(error)) (restore func()) {
	defer v.lock()()
	from := v.opts.Abandon
	v.opts.Abandon = to
	return func() {
		defer v.lock()()
		v.opts.Abandon = from
	}
}

// Checkpoint returns a function that undoes all later changes, and any decline. The files that were
// opened since must be closed by then.
func (v *View) Checkpoint() (rollBack func(), err error) {
	defer v.lock()()
	open := map[*inode]inode{}
	for _, node := range v.inodes {
		if node.dirty {
			if err := v.store(node); err != nil {
				return nil, v.errno(err)
			}
		}
		if v.release(node); node.opens > 0 {
			open[node] = *node
		}
	}
	tmp, _ := v.locate(tmpRoot)
	trees := map[*jetstreamfs.Edit]jetstreamfs.Tree{v.workspace: v.workspace.Tree(), tmp: tmp.Tree()}
	tmpNames, vacated := maps.Clone(v.tmpNames), maps.Clone(v.vacated)
	return func() {
		_ = v.Resume()
		defer v.lock()()
		for edit, tree := range trees {
			edit.Rewind(tree)
		}
		v.tmpNames, v.vacated = tmpNames, vacated
		for _, node := range v.inodes {
			v.opts.Budget.Release(int64(cap(node.data)))
			node.data = nil
		}
		clear(v.inodes)
		for node, saved := range open {
			v.opts.Budget.Release(int64(cap(node.data)))
			*node, v.inodes[saved.path] = saved, node
		}
	}, nil
}

// Reach is how far the view knows a path.
type Reach int

// The reaches.
const (
	// Inside is a path that the view can answer for, be it with an error.
	Inside Reach = iota
	// NewInTmp is a name directly in /tmp that the job has not made.
	NewInTmp
	// Outside is any other.
	Outside
)

// Reach says whether using a path would decline the job, without declining it.
func (fs *FS) Reach(path string, followLast bool) Reach {
	v := fs.view
	defer v.lock()()
	if v.err != nil {
		return Inside
	}
	notify := v.opts.Abandon
	v.opts.Abandon = nil
	found, err := fs.resolve(path, lastLink(followLast))
	v.opts.Abandon = notify
	switch fault := v.err; {
	case errors.As(fault, new(*abandon.Declined)):
		v.err = nil
		return Outside
	case fault != nil:
		v.err = nil
		_ = v.abandon(fault)
	case err == nil && found.unknown:
		return NewInTmp
	}
	return Inside
}
