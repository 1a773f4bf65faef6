package jetstreamfs

import (
	"context"
	"iter"
	"strings"
)

// A Change is a path whose entry differs between two trees. A side that lacks the path has the zero Entry.
type Change struct {
	Path     string
	Old, New Entry
}

// Diff yields every path at which two trees of one family differ, in depth-first byte order, in time
// that follows the size of the difference. A file written again with the same bytes differs. A directory
// differs in its mode or time, or by having been replaced; what is in one that comes or goes is listed too.
func Diff(ctx context.Context, from, to Tree, scope Scope) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		a, b := from.root, to.root
		var err error
		if scope.Below != "" {
			if a, err = from.get(ctx, scope.Below); err == nil {
				b, err = to.get(ctx, scope.Below)
			}
		}
		if err == nil {
			d := differ{from: from.src, to: to.src, after: scope.After}
			err = d.walk(ctx, scope.Below, a, b, func(c Change) error { return proceed(yield(c, nil)) })
		}
		finish(yield, err)
	}
}

// A Scope is the part of a tree that a Diff covers. The zero Scope is all of it.
type Scope struct {
	// Below keeps to one path and all below it.
	Below string
	// After leaves out the paths up to this one, so that a long Diff can be taken in pages.
	After string
}

// comparePaths orders paths as a depth-first walk meets them.
func comparePaths(a, b string) int {
	return strings.Compare(strings.ReplaceAll(a, "/", "\x00"), strings.ReplaceAll(b, "/", "\x00"))
}

// A differ compares entries that come from two sources.
type differ struct {
	from, to *source
	after    string
}

func (s *source) differ() differ { return differ{from: s, to: s} }

func (d differ) walk(ctx context.Context, path string, a, b *Entry, visit func(Change) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if d.after != "" && comparePaths(path, d.after) <= 0 {
		if path != "" && !strings.HasPrefix(d.after+"/", path+"/") {
			return nil
		}
	} else if d.after = ""; !sameItself(a, b) {
		if err := visit(Change{path, a.value(), b.value()}); err != nil {
			return err
		}
	}
	return d.pairs(ctx, a.below(), b.below(), func(name string, a, b *Entry) error {
		return d.walk(ctx, join(path, name), a, b, visit)
	})
}

// sameItself is identical, with a directory's children left aside.
func sameItself(a, b *Entry) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.stamp == b.stamp && a.ModTime == b.ModTime && a.Equal(*b)
}

// pairs visits, in order, the names whose entries may differ between two directories.
// It skips the nodes that they share.
func (d differ) pairs(ctx context.Context, from, to *link, visit func(name string, a, b *Entry) error) error {
	if from.same(to) {
		return nil
	}
	left, right := cursor{src: d.from}, cursor{src: d.to}
	if err := left.push(ctx, from); err != nil {
		return err
	}
	if err := right.push(ctx, to); err != nil {
		return err
	}
	for {
		a, aLevel := left.peek()
		b, bLevel := right.peek()
		var err error
		switch {
		case a == nil && b == nil:
			return nil
		case b == nil || (a != nil && a.Name < b.Name):
			if err = left.advance(ctx); err == nil && aLevel == 0 {
				err = visit(a.Name, a, nil)
			}
		case a == nil || b.Name < a.Name:
			if err = right.advance(ctx); err == nil && bLevel == 0 {
				err = visit(b.Name, nil, b)
			}
		case aLevel == bLevel && identical(a, b):
			left.skip()
			right.skip()
		case aLevel == 0 && bLevel == 0:
			left.skip()
			right.skip()
			err = visit(a.Name, a, b)
		case aLevel >= bLevel:
			err = left.advance(ctx)
		default:
			err = right.advance(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// A cursor walks a directory, and lets its user choose between entering a node and skipping it.
type cursor struct {
	src   *source
	stack []node
}

func (c *cursor) push(ctx context.Context, l *link) error {
	if l == nil {
		return nil
	}
	n, err := c.src.load(ctx, l)
	if err == nil {
		c.stack = append(c.stack, *n)
	}
	return err
}

func (c *cursor) peek() (entry *Entry, level int) {
	for len(c.stack) > 0 {
		if top := c.stack[len(c.stack)-1]; len(top.entries) > 0 {
			return top.entries[0], top.level
		}
		c.stack = c.stack[:len(c.stack)-1]
	}
	return nil, 0
}

func (c *cursor) skip() {
	top := &c.stack[len(c.stack)-1]
	top.entries = top.entries[1:]
}

// advance passes an entry, or enters a node.
func (c *cursor) advance(ctx context.Context) error {
	entry, level := c.peek()
	if c.skip(); level == 0 {
		return nil
	}
	return c.push(ctx, entry.children)
}
