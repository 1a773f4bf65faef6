package view

import (
	"strings"
	"syscall"
	"unsafe"
)

// A Listing is a directory of the workspace as it was when a walk began. Going down from one takes
// a single lookup, where ReadDir resolves a whole path again.
type Listing struct {
	// Infos is what ReadDir would have given.
	Infos []Info

	view *View
	dir  place
}

// List begins a walk at a directory of the workspace.
func (fs *FS) List(path string) (Listing, error) {
	v := fs.view
	defer v.lock()()
	dir, err := fs.existing(path, followAlways)
	if err != nil {
		return Listing{}, err
	} else if edit, _ := v.locate(dir.path); edit != v.workspace {
		return Listing{}, v.outside(path)
	}
	return v.listing(dir)
}

// Enter lists the subdirectory that Infos has at an index. Errors: ENOTDIR, for a symlink too.
func (l Listing) Enter(index int) (Listing, error) {
	v := l.view
	defer v.lock()()
	entry, err := v.workspace.Tree().Child(v.ctx, l.dir.entry, l.Infos[index].Name)
	if err != nil {
		return Listing{}, v.errno(err)
	}
	return v.listing(place{path: l.Infos[index].Path, entry: entry})
}

func (v *View) listing(dir place) (Listing, error) {
	if !dir.isDir() {
		return Listing{}, syscall.ENOTDIR
	}
	// Counting first costs far less than growing the list, and lets all its paths share one allocation.
	count, pathBytes, entries := 0, 0, v.workspace.Tree().Entries(v.ctx, dir.entry, "")
	for entry, err := range entries {
		if err != nil {
			return Listing{}, v.errno(err)
		}
		count, pathBytes = count+1, pathBytes+len(dir.path)+1+len(entry.Name)
	}
	// The caller charges for what it keeps. This only stops a directory that could never fit.
	size := int64(count*int(unsafe.Sizeof(Info{})) + pathBytes)
	if err := v.charge(size); err != nil {
		return Listing{}, err
	}
	defer v.opts.Budget.Release(size)
	l := Listing{view: v, dir: dir, Infos: make([]Info, 0, count)}
	var paths strings.Builder
	paths.Grow(pathBytes)
	for entry, err := range entries {
		if err != nil {
			return Listing{}, v.errno(err)
		}
		start := paths.Len()
		paths.WriteString(dir.path)
		paths.WriteByte('/')
		paths.WriteString(entry.Name)
		l.Infos = append(l.Infos, v.info(place{path: paths.String()[start:], entry: entry}))
	}
	return l, nil
}
