package view

import "syscall"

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
	// The caller charges for what it keeps. This only stops a directory that could never fit.
	const perEntry = 160
	l := Listing{view: v, dir: dir, Infos: make([]Info, 0, min(dir.entry.Usage().Entries, 16))}
	var held int64
	defer func() { v.opts.Budget.Release(held) }()
	for entry, err := range v.workspace.Tree().Entries(v.ctx, dir.entry, "") {
		if err != nil {
			return Listing{}, v.errno(err)
		}
		if len(l.Infos) == cap(l.Infos) { // It is about to grow to as much as twice the size.
			more := int64(2 * len(l.Infos) * (perEntry + len(dir.path)))
			if err := v.charge(more); err != nil {
				return Listing{}, err
			}
			held += more
		}
		l.Infos = append(l.Infos, v.info(place{path: dir.path + "/" + entry.Name, entry: entry}))
	}
	return l, nil
}
