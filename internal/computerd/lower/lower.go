//go:build linux

// Package lower serves a workspace's revisions as a read-only FUSE filesystem, the lower layer
// of every job's overlay, and the layers of the machine's root too. Each view is a directory of the mount, and loads as it is read.
//
// The kernel may cache everything for good, absent names too, and makes no open calls. That is
// sound because a view changes only in Show, while no job uses it, and Show tells the kernel
// which names to forget.
package lower

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/guestproto"
)

// Ask puts a query to the worker.
type Ask func(guestproto.Query) (guestproto.Answer, error)

// FS is the mounted filesystem.
type FS struct {
	dir    string
	ask    Ask
	server *fuse.Server
	blocks *blockCache
	// hasUsers says that the machine has more users than root. If not, all files must be root's.
	hasUsers bool

	// rootBusy keeps notifications about the root apart from lookups in it. A notification
	// would wait in the kernel for the lookup, and neither could then be killed.
	rootBusy sync.RWMutex

	// mu guards the nodes. It is never held across a query or a notification.
	mu     sync.RWMutex
	nodes  map[uint64]*node
	lastID uint64
	root   *node
}

// Mount mounts an empty filesystem on dir and serves it from device, an open /dev/fuse, for as
// long as the process lives.
func Mount(dir string, device int, ask Ask) (*FS, error) {
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other,default_permissions", device)
	if err := unix.Mount("berth", dir, "fuse", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOATIME, options); err != nil {
		return nil, fmt.Errorf("mount FUSE: %w", err)
	}
	fs := &FS{dir: dir, ask: ask, blocks: newBlockCache(), hasUsers: hasUsers(), nodes: map[uint64]*node{}}
	fs.root = fs.add(nil, guestproto.Entry{Kind: guestproto.Dir, Perm: 0o755})
	fs.root.dir.complete = true

	handler := &handler{RawFileSystem: fuse.NewDefaultRawFileSystem(), fs: fs}
	server, err := fuse.NewServer(handler, "/dev/fd/"+strconv.Itoa(device), &fuse.MountOptions{
		MaxBackground:            guestproto.MaxQueries,
		EnableSymlinkCaching:     true,
		ExplicitDataCacheControl: true,
		DisableSplice:            true,
		ExtraCapabilities:        fuse.CAP_NO_OPENDIR_SUPPORT,
		// Passthrough would count as a layer of stacking.
		DisabledCapabilities: fuse.CAP_PASSTHROUGH,
	})
	if err != nil {
		return nil, fmt.Errorf("serve FUSE: %w", err)
	}
	fs.server = server
	go server.Serve()
	return fs, nil
}

func hasUsers() bool {
	idMap, _ := os.ReadFile("/proc/self/uid_map") // A kernel without the file has every user.
	fields := strings.Fields(string(idMap))
	return len(fields) != 3 || fields[2] != "1"
}

// WithDir calls mount with the directory of a view.
func (fs *FS) WithDir(view uint64, mount func(dir string) error) error {
	fs.rootBusy.RLock()
	defer fs.rootBusy.RUnlock()
	return mount(fs.Dir(view))
}

// Dir returns the directory of a view that is never dropped.
func (fs *FS) Dir(view uint64) string { return filepath.Join(fs.dir, viewName(view)) }

func viewName(view uint64) string { return strconv.FormatUint(view, 10) }

// A staleName is an entry that the kernel must forget.
type staleName struct {
	dir  uint64
	name string
}

// Show creates a view or brings it up to date, and drops the views that are over.
func (fs *FS) Show(view guestproto.View) error {
	for _, id := range view.Drop {
		if err := fs.Drop(id); err != nil {
			return err
		}
	}
	names, dirs := fs.update(view)
	for _, stale := range names {
		if err := notified(fs.server.EntryNotify(stale.dir, stale.name)); err != nil {
			return err
		}
	}
	for dir := range dirs {
		if err := notified(fs.server.InodeNotify(dir, 0, 0)); err != nil {
			return err
		}
	}
	return nil
}

// update changes a view's nodes, and returns the names, and the directories' attributes and
// listings, that the kernel may now have wrong.
func (fs *FS) update(view guestproto.View) (names []staleName, dirs map[uint64]bool) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	view.Root.Name = viewName(view.ID)
	top := fs.root.dir.children[view.Root.Name]
	if top == nil {
		top = fs.add(fs.root, view.Root)
		top.view = &viewState{id: view.ID, top: top}
		return nil, nil
	}
	top.view.listings, top.view.credit = 0, 0
	dirs = map[uint64]bool{}
	if top.entry != view.Root {
		top.entry, dirs[top.id] = view.Root, true
	}
	for _, update := range view.Updates {
		parent, name := top.knownParent(update.Path)
		if parent == nil {
			continue
		}
		old := parent.dir.children[name]
		if old != nil && old.dir != nil && update.Entry != nil && update.Entry.Kind == guestproto.Dir {
			old.entry, dirs[old.id] = *update.Entry, true
			continue
		}
		if old != nil {
			fs.remove(old)
		}
		if update.Entry != nil {
			fs.add(parent, *update.Entry)
		}
		names, dirs[parent.id] = append(names, staleName{parent.id, name}), true
	}
	return names, dirs
}

// Drop forgets a view.
func (fs *FS) Drop(view uint64) error {
	fs.mu.Lock()
	if top := fs.root.dir.children[viewName(view)]; top != nil {
		fs.remove(top)
	}
	fs.mu.Unlock()
	fs.rootBusy.Lock()
	defer fs.rootBusy.Unlock()
	return notified(fs.server.EntryNotify(fuse.FUSE_ROOT_ID, viewName(view)))
}

// notified turns a notification's status into an error. ENOENT means that nothing was cached.
func notified(status fuse.Status) error {
	if status.Ok() || status == fuse.ENOENT {
		return nil
	}
	return fmt.Errorf("invalidate the kernel's cache: %w", unix.Errno(status))
}

// A Revision reads a view without going through the kernel.
type Revision struct {
	fs   *FS
	view uint64
}

// Revision returns the revision that a view shows.
func (fs *FS) Revision(view uint64) Revision { return Revision{fs, view} }

// Lookup returns the entry at path, or nil.
func (r Revision) Lookup(path string) (*guestproto.Entry, error) {
	n, err := r.fs.child(r.fs.root, viewName(r.view))
	for name := range strings.SplitSeq(path, "/") {
		if n != nil && name != "" {
			n, err = r.fs.child(n, name)
		}
	}
	if n == nil {
		return nil, err
	}
	entry := r.fs.entry(n)
	return &entry, nil
}

// Hashes returns the set of the chunks of the file at path.
func (r Revision) Hashes(path string) (map[guestproto.Hash]bool, error) {
	set := map[guestproto.Hash]bool{}
	query := guestproto.Query{View: r.view, Ask: guestproto.AskHashes, Path: path}
	for {
		answer, err := r.fs.ask(query)
		if err != nil {
			return nil, err
		}
		for _, hash := range answer.Hashes {
			set[hash] = true
		}
		if !answer.More {
			return set, nil
		}
		query.Skip += len(answer.Hashes)
	}
}
