//go:build linux

package lower

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/internal/guestproto"
)

// A node is a file of a view. A file that changes gets a new node, and an id is never used
// twice, so the kernel cannot take old pages for new ones.
type node struct {
	id     uint64
	view   *viewState
	parent *node
	name   string
	dir    *directory // nil unless the node is one

	entry   guestproto.Entry
	fetched bool               // its content has been asked for
	holes   *[]guestproto.Span // nil until they are asked for
}

// A directory holds the children that are known so far.
type directory struct {
	// loading is held while a page is asked for, so that it is asked for once.
	loading sync.Mutex

	children map[string]*node
	sorted   []*node // the children by name; nil after a change
	listedTo string  // every child up to this name is known
	complete bool
}

// add makes a node, unless parent has one of that name. The caller holds fs.mu.
func (fs *FS) add(parent *node, entry guestproto.Entry) *node {
	if parent != nil && parent.dir.children[entry.Name] != nil {
		return parent.dir.children[entry.Name]
	}
	fs.lastID++
	n := &node{id: fs.lastID, parent: parent, name: entry.Name, entry: entry}
	if entry.Kind == guestproto.Dir {
		n.dir = &directory{children: map[string]*node{}}
	}
	if parent != nil {
		n.view = parent.view
		parent.dir.children[n.name], parent.dir.sorted = n, nil
	}
	fs.nodes[n.id] = n
	return n
}

// remove forgets n and all below it. The caller holds fs.mu.
func (fs *FS) remove(n *node) {
	if n.dir != nil {
		for _, child := range n.dir.children {
			fs.remove(child)
		}
	}
	delete(n.parent.dir.children, n.name)
	n.parent.dir.sorted = nil
	delete(fs.nodes, n.id)
}

// knownParent returns the directory that holds path, if it was ever loaded, and the last name.
func (n *node) knownParent(path string) (*node, string) {
	for {
		name, rest, more := strings.Cut(path, "/")
		if !more {
			return n, name
		}
		if n, path = n.dir.children[name], rest; n == nil || n.dir == nil {
			return nil, ""
		}
	}
}

// path returns the node's path within its view.
func (n *node) path() string {
	if n.parent == nil || n.parent.parent == nil {
		return ""
	}
	return n.parent.childPath(n.name)
}

func (n *node) childPath(name string) string {
	if dir := n.path(); dir != "" {
		return dir + "/" + name
	}
	return name
}

func (fs *FS) node(id uint64) *node {
	fs.mu.RLock()
	defer fs.mu.RUnlock()
	return fs.nodes[id]
}

func (fs *FS) entry(n *node) guestproto.Entry {
	fs.mu.RLock()
	defer fs.mu.RUnlock()
	return n.entry
}

// child returns a child of parent, or nil. It loads the directory's first page, which is
// nearly always all of it. Past that it asks for the one name, so that a lookup in a huge
// directory is cheap too.
func (fs *FS) child(parent *node, name string) (*node, error) {
	if parent.dir == nil {
		return nil, nil
	}
	if n, known := fs.knownChild(parent, name); known {
		return n, nil
	}
	if !parent.view.isMounts() {
		if _, err := fs.loadPage(parent, true); err != nil {
			return nil, err
		}
	}
	if n, known := fs.knownChild(parent, name); known {
		return n, nil
	}
	answer, err := fs.ask(guestproto.Query{View: parent.view.id, Ask: guestproto.AskEntry, Path: parent.childPath(name)})
	if err != nil || len(answer.Entries) == 0 {
		return nil, err
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.add(parent, answer.Entries[0]), nil
}

func (fs *FS) knownChild(parent *node, name string) (n *node, known bool) {
	fs.mu.RLock()
	defer fs.mu.RUnlock()
	n = parent.dir.children[name]
	return n, n != nil || parent.dir.complete || name <= parent.dir.listedTo
}

// loadPage loads a directory's next page, and reports whether the directory is complete.
func (fs *FS) loadPage(n *node, firstOnly bool) (bool, error) {
	dir := n.dir
	dir.loading.Lock()
	defer dir.loading.Unlock()
	fs.mu.RLock()
	complete, listedTo := dir.complete, dir.listedTo
	fs.mu.RUnlock()
	if complete || firstOnly && listedTo != "" {
		return complete, nil
	}
	query := guestproto.Query{View: n.view.id, Ask: guestproto.AskList, Path: n.path(), After: listedTo}
	if !firstOnly {
		query.Ahead, query.Budget = fs.dirsAhead(n)
	}
	answer, err := fs.ask(query)
	if err != nil {
		return false, err
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.addPage(n, answer.Entries, !answer.More)
	for _, listing := range answer.Listings {
		if parent, name := n.view.top.knownParent(listing.Path); parent != nil && parent.dir.children[name] != nil {
			fs.addPage(parent.dir.children[name], listing.Entries, true)
		}
	}
	return n.dir.complete, nil
}

// addPage records a page of a directory. The caller holds fs.mu.
func (fs *FS) addPage(n *node, entries []guestproto.Entry, last bool) {
	for _, entry := range entries {
		fs.add(n, entry)
		n.dir.listedTo = max(n.dir.listedTo, entry.Name)
	}
	n.dir.complete = n.dir.complete || last
}

// list returns all of a directory's children, by name.
func (fs *FS) list(n *node) ([]*node, error) {
	for complete := false; !complete; {
		var err error
		if complete, err = fs.loadPage(n, false); err != nil {
			return nil, err
		}
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return n.dir.byName(), nil
}

// byName returns the known children in order. The caller holds fs.mu for writing.
func (d *directory) byName() []*node {
	if d.sorted == nil {
		d.sorted = slices.SortedFunc(maps.Values(d.children), compareNames)
	}
	return d.sorted
}

func compareNames(a, b *node) int { return strings.Compare(a.name, b.name) }
