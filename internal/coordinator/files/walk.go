package files

import (
	"context"
	"errors"
	"path"
	"strconv"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/pathfilter"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A page ends after this many entries have been looked at, so that no request takes long.
const maxVisited = 200_000

// A cursor is where the next page starts: at a path below the walk's start, and some way into that file.
type cursor struct {
	path   string
	within int64
}

func (c cursor) text() api.Text { return api.Text(strconv.FormatInt(c.within, 10) + ":" + c.path) }

func parseCursor(text api.Text) (cursor, error) {
	if text == "" {
		return cursor{}, nil
	}
	number, path, _ := strings.Cut(string(text), ":")
	within, err := strconv.ParseInt(number, 10, 64)
	if err != nil || within < 0 {
		return cursor{}, refuse(api.CodeInvalidRequest, "the cursor is not one that a page gave")
	}
	return cursor{path, within}, nil
}

// pageFull is how a visit ends a page. It holds how far into the entry the next page starts.
type pageFull int64

func (pageFull) Error() string { return "the page is full" }

// A walk visits what is below a place, depth first and in byte order.
type walk struct {
	Place
	filter *pathfilter.Filter
	depth  int
	// visit gets each entry's literal path, and how far into it to start.
	visit func(path string, entry jetstreamfs.Entry, within int64) error

	from    cursor
	next    cursor
	visited int
}

// page walks on from a cursor, and returns that of the next page, if there is one.
func (w *walk) page(ctx context.Context, patterns api.Filter, from api.Text) (next api.Text, err error) {
	if w.filter, err = pathfilter.New(patterns); err != nil {
		return "", err
	}
	if w.from, err = parseCursor(from); err != nil {
		return "", err
	}
	if w.Entry.Kind == jetstreamfs.Dir {
		err = w.directory(ctx, "", w.Entry, w.from.path, 1)
	} else {
		err = w.visit(w.Path, w.Entry, w.from.within)
	}
	if within, full := errors.AsType[pageFull](err); full {
		w.next.within = int64(within)
		return w.next.text(), nil
	}
	return "", err
}

// directory walks one directory. Resume, unless it is empty, is the rest of the cursor's path.
func (w *walk) directory(ctx context.Context, dir string, entry jetstreamfs.Entry, resume string, depth int) error {
	first, rest, deeper := strings.Cut(resume, "/")
	if first != "" {
		child, err := w.Tree.Child(ctx, entry, first)
		switch {
		case errors.Is(err, syscall.ENOENT):
		case err != nil:
			return err
		case deeper && child.Kind == jetstreamfs.Dir:
			err = w.directory(ctx, path.Join(dir, first), child, rest, depth+1)
		case !deeper:
			err = w.entry(ctx, dir, child, w.from.within, depth)
		}
		if err != nil && !errors.Is(err, syscall.ENOENT) {
			return err
		}
	}
	for child, err := range w.Tree.Entries(ctx, entry, first) {
		if err == nil {
			err = w.entry(ctx, dir, child, 0, depth)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (w *walk) entry(ctx context.Context, dir string, entry jetstreamfs.Entry, within int64, depth int) error {
	relative, isDir := path.Join(dir, entry.Name), entry.Kind == jetstreamfs.Dir
	w.next.path = relative
	if w.visited++; w.visited > maxVisited {
		return pageFull(0)
	}
	if w.filter.Excludes(relative, isDir) {
		return nil
	}
	if w.filter.Includes(relative, isDir) {
		if err := w.visit(path.Join(w.Path, relative), entry, within); err != nil {
			return err
		}
	}
	if !isDir || depth == w.depth {
		return nil
	}
	return w.directory(ctx, relative, entry, "", depth+1)
}
