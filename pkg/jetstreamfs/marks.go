package jetstreamfs

import (
	"context"
	"slices"
	"time"
)

// Setting a mark beyond this many drops the one that was set longest ago.
const maxMarks = 16

func markPath(name string) string { return marksDir + "/" + name }

// Mark returns the tree that CommitOptions.Marks last kept under a name, and the revision that it was set at.
// Errors: ErrNoRevision.
func (w *Workspace) Mark(ctx context.Context, name string) (Revision, Tree, error) {
	if err := checkRecordName(name); err != nil {
		return Revision{}, Tree{}, err
	}
	return w.recorded(ctx, markPath(name), name)
}

// saveMarks stores the trees that are not the commit's own.
func (c *commit) saveMarks(ctx context.Context) error {
	c.marks = map[string]*Entry{}
	saver := c.src.newSaver()
	for name, tree := range c.opts.Marks {
		if err := checkRecordName(name); err != nil {
			return err
		}
		if c.marks[name] = nil; tree.root != nil {
			saved, err := saver.entry(ctx, *tree.root)
			if c.marks[name] = &saved; err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *commit) setMarks(ctx context.Context, current *state, u *update, now time.Time) error {
	if len(c.marks) == 0 {
		return nil
	}
	record := Revision{Number: c.receipt.Revision, Time: now}
	for name, tree := range c.marks {
		if tree == nil {
			u.keep(logPath(record.Number), markPath(name), record)
		} else {
			tree.Target = marshal(record)
			u.put(markPath(name), tree)
		}
	}
	var others []Snapshot
	err := current.tree(c.src).eachRecord(ctx, marksDir, "", func(entry *Entry) error {
		if _, set := c.marks[entry.Name]; set {
			return nil
		}
		others = append(others, Snapshot{Name: entry.Name})
		return entry.decode(&others[len(others)-1].Revision)
	})
	slices.SortFunc(others, func(a, b Snapshot) int { return b.Revision.Time.Compare(a.Revision.Time) })
	for _, oldest := range others[min(len(others), max(0, maxMarks-len(c.marks))):] {
		u.remove(markPath(oldest.Name))
	}
	return err
}
