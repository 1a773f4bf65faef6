package view

import (
	"errors"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/devpath"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// maxSymlinks is Linux's limit for one lookup.
const maxSymlinks = 40

// A place is where a path leads. Nothing need be there, but its parent exists.
type place struct {
	// path is absolute, and free of symlinks but for its last name.
	path string
	// entry has no Kind if nothing is there.
	entry jetstreamfs.Entry
	// mustBeDir says that the path ended in a slash.
	mustBeDir bool
	// dots is the path's last name if that was "." or "..".
	dots string
	// unknown marks a name in /tmp that the machine may have.
	unknown bool
	// readOnly marks the mounts and their directory. What is there is then object, which has its content.
	readOnly bool
	object   *mount.Entry
}

func (p place) exists() bool { return p.entry.Kind != 0 }
func (p place) isDir() bool  { return p.entry.Kind == KindDir }

func (p place) parent() string { return p.path[:strings.LastIndexByte(p.path, '/')] }

// How a lookup treats a symlink in the last position.
type following int

const (
	followAlways following = iota
	// followIfSlashed is lstat's way: "link/" means what the link points to.
	followIfSlashed
	// followUnlessSlashed is the way of an open that creates, to which a final slash is an error at once.
	followUnlessSlashed
	// followNever is the way of calls that add, remove or move the name itself.
	followNever
)

// lastLink returns stat's way, or lstat's.
func lastLink(follow bool) following {
	if follow {
		return followAlways
	}
	return followIfSlashed
}

func (f following) follows(slashed bool) bool {
	return f == followAlways || (f == followIfSlashed && slashed) || (f == followUnlessSlashed && !slashed)
}

var fixedDir = jetstreamfs.Entry{Kind: KindDir, Perm: 0o755}

// resolve walks a path as the kernel does. It needs the lock.
func (fs *FS) resolve(path string, follow following) (place, error) {
	v := fs.view
	switch {
	case v.err != nil:
		return place{}, syscall.EIO
	case path == "":
		return place{}, syscall.ENOENT
	case len(path) > jetstreamfs.MaxPathBytes:
		return place{}, syscall.ENAMETOOLONG
	case strings.IndexByte(path, 0) >= 0:
		return place{}, syscall.EINVAL
	}
	var room [16]place
	trail := append(room[:0], place{entry: fixedDir})
	if path[0] != '/' {
		var err error
		if trail, err = fs.enterCwd(trail); err != nil {
			return place{}, err
		}
	}
	links, slashed, dots := 0, false, ""
	for path = strings.TrimLeft(path, "/"); path != ""; {
		name, rest, hadSlash := strings.Cut(path, "/")
		path = strings.TrimLeft(rest, "/")
		last := path == ""
		slashed, dots = slashed || (last && hadSlash), ""
		here := trail[len(trail)-1]
		if err := v.enterable(here); err != nil {
			return place{}, err
		}
		if name == "." || name == ".." {
			if dots = name; name == ".." && len(trail) > 1 {
				trail = trail[:len(trail)-1]
			}
			continue
		}
		next, err := v.child(here, name)
		if err != nil {
			return place{}, err
		}
		if next.entry.Kind != KindSymlink || (last && !follow.follows(slashed)) {
			trail = append(trail, next)
			continue
		}
		if links++; links > maxSymlinks {
			return place{}, syscall.ELOOP
		}
		target := next.entry.Target
		if target[0] == '/' {
			trail = trail[:1]
		}
		if !last {
			target += "/" + path
		}
		path = strings.TrimLeft(target, "/")
	}
	found := trail[len(trail)-1]
	found.mustBeDir, found.dots = slashed, dots
	return found, nil
}

// existing is resolve for calls that need something to be there.
func (fs *FS) existing(path string, follow following) (place, error) {
	return fs.view.found(fs.resolve(path, follow))
}

func (v *View) found(at place, err error) (place, error) {
	switch {
	case err != nil:
		return place{}, err
	case !at.exists():
		return place{}, v.absent(at)
	case at.mustBeDir && !at.isDir():
		return place{}, syscall.ENOTDIR
	}
	return at, nil
}

// enterCwd walks to the working directory. A process holds that by inode and we hold it by path,
// so once it has been moved or removed, we no longer know what Linux would do.
func (fs *FS) enterCwd(trail []place) ([]place, error) {
	if fs.cwd == "/" {
		return trail, nil
	}
	for name := range strings.SplitSeq(fs.cwd[1:], "/") {
		next, err := fs.view.child(trail[len(trail)-1], name)
		if err != nil {
			return nil, err
		}
		if !next.isDir() || fs.view.vacated[next.path] > fs.entered {
			return nil, fs.view.outside(fs.cwd + " (a working directory that is gone)")
		}
		trail = append(trail, next)
	}
	return trail, nil
}

func (v *View) enterable(p place) error {
	if !p.exists() {
		return v.absent(p)
	} else if !p.isDir() {
		return syscall.ENOTDIR
	}
	return nil
}

func (v *View) absent(p place) error {
	if p.unknown {
		return v.outside(p.path)
	}
	return syscall.ENOENT
}

// recentDirs holds the directory of the workspace that was last looked up at each depth, since a walk
// goes through the same ones for every file.
type recentDirs struct {
	tree    jetstreamfs.Tree
	byDepth [12]place
}

// slot returns the place for the children of a directory. Any change to the tree empties them all.
func (r *recentDirs) slot(tree jetstreamfs.Tree, dir string) *place {
	if r.tree != tree {
		*r = recentDirs{tree: tree}
	}
	return &r.byDepth[strings.Count(dir, "/")%len(r.byDepth)]
}

func (v *View) child(dir place, name string) (place, error) {
	if len(name) > jetstreamfs.MaxNameBytes {
		return place{}, syscall.ENAMETOOLONG
	}
	if dir.path == "" && name == job.Root[1:] {
		return place{path: job.Root, entry: v.workspace.Tree().Root()}, nil
	} else if dir.readOnly {
		object, err := dir.object.Child(v.ctx, name)
		return mountedPlace(dir.path+"/"+name, object), v.errno(err)
	}
	edit, _ := v.locate(dir.path)
	var recent *place
	if edit == v.workspace {
		if recent = v.recent.slot(edit.Tree(), dir.path); recent.isDir() && recent.entry.Name == name && recent.parent() == dir.path {
			return *recent, nil
		}
	}
	next := place{path: dir.path + "/" + name}
	if edit != nil {
		var err error
		if next.entry, err = edit.Tree().Child(v.ctx, dir.entry, name); err != nil && !errors.Is(err, syscall.ENOENT) {
			return place{}, v.errno(err)
		}
		if next.unknown = dir.path == tmpRoot && !v.tmpNames[name]; recent != nil && next.isDir() {
			*recent = next
		}
		return next, nil
	}
	_, isDescriptor := devpath.Descriptor(next.path)
	switch {
	case next.path == mount.Root && v.opts.RefuseMounts:
		return place{}, syscall.EROFS
	case next.path == mount.Root && v.opts.Mounts != nil:
		return mountedPlace(mount.Root, v.opts.Mounts.Root()), nil
	case v.opts.WorkspaceOnly:
		return place{}, v.outside(next.path)
	case next.path == tmpRoot:
		tmp, _ := v.locate(tmpRoot)
		next.entry = tmp.Tree().Root()
	case next.path == "/dev" || next.path == "/dev/fd":
		next.entry = fixedDir
	case isDescriptor:
		next.entry = jetstreamfs.Entry{Kind: KindPipe, Perm: 0o600}
	case devices[next.path] != nil:
		next.entry = jetstreamfs.Entry{Kind: KindDevice, Perm: 0o666}
	default:
		return place{}, v.outside(next.path)
	}
	next.entry.Name = name
	return next, nil
}
