package files

import (
	"context"
	"errors"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/pathfilter"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A page ends after this many entries have been looked at, so that no request takes long.
const maxVisited = 200_000

// A page of a mount ends after this long too, since each of its directories takes a request to S3.
const mountedPageTime = 5 * time.Second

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
	// visit gets each entry, and how far into it to start.
	visit func(at Place, within int64) error

	from    cursor
	next    cursor
	visited int
	began   time.Time
}

// page walks on from a cursor, and returns that of the next page, if there is one.
func (w *walk) page(ctx context.Context, patterns api.Filter, from api.Text) (next api.Text, err error) {
	if w.filter, err = pathfilter.New(patterns); err != nil {
		return "", err
	}
	if w.from, err = parseCursor(from); err != nil {
		return "", err
	}
	if w.began = time.Now(); w.Entry.Kind == jetstreamfs.Dir {
		err = w.directory(ctx, "", w.Place, w.from.path, 1)
	} else {
		err = w.visit(w.Place, w.from.within)
	}
	if within, full := errors.AsType[pageFull](err); full {
		w.next.within = int64(within)
		return w.next.text(), nil
	}
	return "", err
}

// directory walks one directory. Resume, unless it is empty, is the rest of the cursor's path.
func (w *walk) directory(ctx context.Context, dir string, at Place, resume string, depth int) error {
	first, rest, deeper := strings.Cut(resume, "/")
	if first != "" {
		child, err := at.child(ctx, first)
		switch {
		case errors.Is(err, syscall.ENOENT):
		case err != nil:
			return err
		case deeper && child.Entry.Kind == jetstreamfs.Dir:
			err = w.directory(ctx, path.Join(dir, first), child, rest, depth+1)
		case !deeper:
			err = w.entry(ctx, dir, child, w.from.within, depth)
		}
		if err != nil && !errors.Is(err, syscall.ENOENT) {
			return err
		}
	}
	for child, err := range at.children(ctx, first) {
		if err == nil {
			err = w.entry(ctx, dir, child, 0, depth)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (w *walk) entry(ctx context.Context, dir string, at Place, within int64, depth int) error {
	relative, isDir := path.Join(dir, at.Entry.Name), at.Entry.Kind == jetstreamfs.Dir
	w.next.path = relative
	if w.visited++; w.visited > maxVisited || (at.Mounted != nil && w.visited > 2 && time.Since(w.began) > mountedPageTime) {
		return pageFull(0)
	}
	if w.filter.Excludes(relative, isDir) {
		return nil
	}
	if w.filter.Includes(relative, isDir) {
		if err := w.visit(at, within); err != nil {
			return err
		}
	}
	if !isDir || depth == w.depth {
		return nil
	}
	return w.directory(ctx, relative, at, "", depth+1)
}
