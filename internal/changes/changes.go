// Package changes words the difference between two trees as results and policy list it.
package changes

import (
	"context"
	"iter"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// Between yields the paths that were written, at or below a literal path. A directory is left out where
// its entries speak for it, and where only its time changed.
func Between(ctx context.Context, from, to jetstreamfs.Tree, below string) iter.Seq2[api.Change, error] {
	return func(yield func(api.Change, error) bool) {
		for c, err := range jetstreamfs.Diff(ctx, from, to, jetstreamfs.Scope{Below: below}) {
			if err != nil {
				yield(api.Change{}, err)
				return
			}
			if op := operation(c); op != "" && !yield(api.Change{Path: Path(c.Path), Op: op}, nil) {
				return
			}
		}
	}
}

// Path spells a literal path for users, to whom the root is ".".
func Path(literal string) api.Text {
	if literal == "" {
		return "."
	}
	return api.Text(literal)
}

func operation(c jetstreamfs.Change) string {
	if c.Old.Kind == jetstreamfs.Dir && c.New.Kind == jetstreamfs.Dir {
		if c.Old.Perm == c.New.Perm {
			return ""
		}
		return api.ChangeModify
	}
	return Op(listed(c.Old), listed(c.New))
}

func listed(entry jetstreamfs.Entry) bool { return entry.Kind != 0 && entry.Usage().Entries == 0 }

// Op names what happened to a path that was there before, or is after, or both.
func Op(before, after bool) string {
	switch {
	case before && after:
		return api.ChangeModify
	case before:
		return api.ChangeDelete
	case after:
		return api.ChangeAdd
	}
	return ""
}

// The bounds of a list that goes in a reply beside other things.
const (
	maxListed      = 1000
	maxListedBytes = 48 << 10
)

// First returns as many changes as a reply holds, and whether there are more.
func First(all iter.Seq2[api.Change, error]) (first []api.Change, more bool, err error) {
	first = []api.Change{}
	size := 0
	for change, err := range all {
		if err != nil {
			return nil, false, err
		}
		if size += len(change.Path); len(first) == maxListed || size > maxListedBytes {
			return first, true, nil
		}
		first = append(first, change)
	}
	return first, false, nil
}

// Any reports whether two trees differ at all, if only in a directory's time.
func Any(ctx context.Context, from, to jetstreamfs.Tree) (bool, error) {
	for _, err := range jetstreamfs.Diff(ctx, from, to, jetstreamfs.Scope{}) {
		return err == nil, err
	}
	return false, nil
}
