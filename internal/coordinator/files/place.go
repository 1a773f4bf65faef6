package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"path"
	"syscall"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A Place is a path of a tree or of its workspace's mounts, resolved.
type Place struct {
	Tree jetstreamfs.Tree
	// Path is literal, and absolute only if it is mounted.
	Path string
	// Entry has no Kind if nothing is there.
	Entry jetstreamfs.Entry
	// Mounted, if set, has the content or the children in Entry's stead.
	Mounted *mount.Entry
}

// ErrMounted says that a path leads to the workspace's mounts.
var ErrMounted = errors.New("the path is mounted")

// Resolve finds what a user's path names. An empty one is the workspace itself. If that has mounts, it may give ErrMounted.
func Resolve(ctx context.Context, tree jetstreamfs.Tree, path api.Text, follow, hasMounts bool) (Place, error) {
	r := newResolver(ctx, tree.Edit(), view.Options{RefuseMounts: hasMounts})
	literal, entry, err := r.Locate(string(cmp.Or(path, ".")), follow)
	if errors.Is(err, syscall.EROFS) {
		return Place{}, ErrMounted
	} else if err == nil && entry.Kind == 0 {
		_, err = tree.Lookup(ctx, literal)
	}
	return Place{Tree: tree, Path: literal, Entry: entry}, r.explain(path, err)
}

// ResolveMounted is Resolve for a path that leads through mounts.
func ResolveMounted(ctx context.Context, tree jetstreamfs.Tree, mounts *mount.Tree, path api.Text, follow bool) (Place, error) {
	r := newResolver(ctx, tree.Edit(), view.Options{Mounts: mounts})
	absolute, object, err := r.LocateMounted(string(path), follow)
	if err != nil {
		return Place{Path: absolute}, r.explain(path, err)
	} else if object != nil {
		return mountedPlace(absolute, object), nil
	}
	literal, _, err := r.Locate(string(path), follow) // It has come out again.
	if err != nil {
		return Place{}, r.explain(path, err)
	}
	return Resolve(ctx, tree, api.Text(job.Root+"/"+literal), false, false)
}

func mountedPlace(path string, object *mount.Entry) Place {
	return Place{Path: path, Entry: view.MountedEntry(object), Mounted: object}
}

// Describe gives the place's entry as the API does.
func (p Place) Describe() api.Entry {
	described := Describe(p.Path, p.Entry)
	if p.Mounted != nil && !p.Mounted.IsDir() {
		described.Size, described.Version = p.Mounted.Size, p.Mounted.Version()
	}
	return described
}

func (p Place) size() int64 {
	if p.Mounted != nil {
		return p.Mounted.Size
	}
	return p.Entry.Content.Size()
}

func (p Place) open(ctx context.Context) *io.SectionReader {
	if p.Mounted != nil {
		return p.Mounted.Open(ctx)
	}
	return p.Tree.Open(ctx, p.Entry.Content)
}

// child returns a directory's entry of that name. Errors: ENOENT.
func (p Place) child(ctx context.Context, name string) (Place, error) {
	if p.Mounted == nil {
		entry, err := p.Tree.Child(ctx, p.Entry, name)
		return Place{Tree: p.Tree, Path: path.Join(p.Path, name), Entry: entry}, err
	}
	object, err := p.Mounted.Child(ctx, name)
	if object == nil {
		return Place{}, cmp.Or(err, error(syscall.ENOENT))
	}
	return mountedPlace(path.Join(p.Path, name), object), nil
}

// children yields a directory's entries in byte order, from the first whose name sorts after the given one.
func (p Place) children(ctx context.Context, after string) iter.Seq2[Place, error] {
	return func(yield func(Place, error) bool) {
		if p.Mounted == nil {
			for entry, err := range p.Tree.Entries(ctx, p.Entry, after) {
				if !yield(Place{Tree: p.Tree, Path: path.Join(p.Path, entry.Name), Entry: entry}, err) {
					return
				}
			}
			return
		}
		objects, err := p.Mounted.Entries(ctx, after)
		if err != nil {
			yield(Place{}, err)
		}
		for _, object := range objects {
			if !yield(mountedPlace(path.Join(p.Path, object.Name), object), nil) {
				return
			}
		}
	}
}
