// Package walk visits a directory tree for a utility, in byte order, within the job's budget.
package walk

import (
	"errors"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

// maxPath is Linux's PATH_MAX. It bounds the depth of a walk, even one that follows symlinks.
const maxPath = 4095

// Following says which symlinks a walk follows. A dangling one stands for itself.
type Following int

// The choices, as the options -P, -H and -L make them.
const (
	Never Following = iota
	Roots
	Always
)

// An Entry is a file on the walk.
type Entry struct {
	view.Info
	// Shown is the root as the user wrote it, followed by the names below it.
	Shown string
	Depth int
}

// A Walker holds a walk's callbacks. Only Enter and Fail are required.
type Walker struct {
	Proc   *proc.Proc
	Follow Following
	// Enter is called for each file, and says whether to go into it if it is a directory.
	Enter func(*Entry) bool
	// Leave is called after the contents of a directory that was gone into.
	Leave func(*Entry)
	// Fail is called for a file that cannot be reached, or a directory that cannot be read.
	Fail func(shown string, err error)
	// Loop is called, in Enter's stead, for a symlink to an ancestor. Without it, that declines.
	Loop func(e, ancestor *Entry)
	// Stopped, once a callback sets it, ends the walk.
	Stopped bool

	ancestors []*Entry
}

// Walk visits root and what is below it.
func (w *Walker) Walk(root string) {
	info, err := w.Proc.FS.Lstat(root)
	if err != nil {
		w.Fail(root, err)
		return
	}
	w.visit(&Entry{Info: info, Shown: root})
}

func (w *Walker) visit(e *Entry) {
	w.Proc.Check()
	if len(e.Shown) > maxPath {
		w.Proc.Decline("on a path this long")
	}
	if !w.follow(e) || !w.Enter(e) || !e.IsDir() || w.Stopped {
		return
	}
	children, release, err := List(w.Proc, e.Path)
	if err != nil {
		w.Fail(e.Shown, err)
		return
	}
	w.ancestors = append(w.ancestors, e)
	prefix := strings.TrimSuffix(e.Shown, "/") + "/"
	var child Entry
	for i := 0; i < len(children) && !w.Stopped; i++ {
		child = Entry{Info: children[i], Shown: prefix + children[i].Name, Depth: e.Depth + 1}
		w.visit(&child)
	}
	w.ancestors = w.ancestors[:len(w.ancestors)-1]
	release()
	if w.Leave != nil && !w.Stopped {
		w.Leave(e)
	}
}

// follow replaces a symlink with its target where it should, and reports whether to visit the entry.
func (w *Walker) follow(e *Entry) bool {
	if e.Kind == view.KindSymlink && (w.Follow == Always || w.Follow == Roots && e.Depth == 0) {
		switch target, err := w.Proc.FS.Stat(e.Path); {
		case err == nil:
			target.Name = e.Name
			e.Info = target
		case !errors.Is(err, syscall.ENOENT):
			w.Proc.Decline("on the broken symlink %s", e.Shown)
		}
	}
	if w.Follow != Always || !e.IsDir() {
		return true
	}
	for _, ancestor := range w.ancestors {
		if ancestor.Path == e.Path {
			if w.Loop == nil {
				w.Proc.Decline("on a loop of symlinks")
			}
			w.Loop(e, ancestor)
			return false
		}
	}
	return true
}

// List reads a directory, and charges the job for the result until release is called.
func List(p *proc.Proc, dir string) (entries []view.Info, release func(), err error) {
	const costPerEntry = 200
	entries, err = p.FS.ReadDir(dir)
	var cost int64
	for i := range entries {
		cost += int64(costPerEntry + len(entries[i].Path))
	}
	p.Charge(cost)
	return entries, func() { p.Release(cost) }, err
}

// Base returns a path's last name, without the slashes after it, or "/" for nothing but slashes.
func Base(path string) string {
	trimmed := strings.TrimRight(path, "/")
	if trimmed == "" {
		return path[:min(1, len(path))]
	}
	return trimmed[strings.LastIndexByte(trimmed, '/')+1:]
}

// Join puts a name after a directory, with a slash unless the directory ends in one.
func Join(dir, name string) string { return strings.TrimSuffix(dir, "/") + "/" + name }

// OneSlash shortens the slashes that end a path to one, as coreutils do before a walk.
func OneSlash(path string) string {
	if trimmed := strings.TrimRight(path, "/"); trimmed != path {
		return trimmed + "/"
	}
	return path
}
