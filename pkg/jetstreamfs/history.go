package jetstreamfs

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
)

// A Revision is an entry of a workspace's history. A fork inherits its source's.
type Revision struct {
	Number  uint64    `json:"number"`
	Time    time.Time `json:"time"`
	Job     string    `json:"job,omitempty"`
	Caller  string    `json:"caller,omitempty"`
	Backend string    `json:"backend,omitempty"`
	Command string    `json:"command,omitempty"`
}

const maxSnapshots = 1000

// Names of equal length sort as their numbers do.
func logPath(number uint64) string { return fmt.Sprintf("%s/%016x", logDir, number) }

func snapshotPath(name string) string { return snapshotsDir + "/" + name }

// At returns a revision's record and tree. Errors: ErrNoRevision.
func (w *Workspace) At(ctx context.Context, number uint64) (Revision, Tree, error) {
	path, err := w.state.tree(w.src).revisionPath(ctx, w.state.header, number)
	if err != nil {
		return Revision{}, Tree{}, err
	}
	return w.recorded(ctx, path, "")
}

// revisionPath finds a revision in the log or, failing that, among the snapshots.
func (t Tree) revisionPath(ctx context.Context, h header, number uint64) (string, error) {
	if number > h.Revision { // A fork of an old revision may hold its source's later ones until they are overwritten.
		return "", fmt.Errorf("%w %d: the workspace %q is at revision %d", ErrNoRevision, number, h.Name, h.Revision)
	}
	path := logPath(number)
	if entry, err := t.get(ctx, path); entry != nil || err != nil {
		return path, err
	}
	err := t.eachRecord(ctx, snapshotsDir, "", func(entry *Entry) error {
		var revision Revision
		if err := entry.decode(&revision); err != nil {
			return err
		}
		path = snapshotPath(entry.Name)
		return proceed(revision.Number != number)
	})
	if errors.Is(err, errStop) {
		return path, nil
	} else if err == nil {
		err = fmt.Errorf("%w %d: it is older than the history that %q retains", ErrNoRevision, number, h.Name)
	}
	return "", err
}

func (w *Workspace) recorded(ctx context.Context, path, name string) (revision Revision, tree Tree, err error) {
	entry, err := w.state.tree(w.src).record(ctx, path, &revision)
	if err != nil {
		return Revision{}, Tree{}, err
	} else if entry == nil {
		return Revision{}, Tree{}, fmt.Errorf("%w %.120q", ErrNoRevision, name)
	}
	return revision, treeOf(w.src, entry), nil
}

// Log yields the retained history from a revision backwards. With a path, it yields only the revisions
// that changed it or anything below it.
func (w *Workspace) Log(ctx context.Context, from uint64, path string) iter.Seq2[Revision, error] {
	return func(yield func(Revision, error) bool) {
		number := min(from, w.state.Revision)
		revision, tree, err := w.recorded(ctx, logPath(number), "")
		for err == nil {
			// Before the oldest revision lies nothing, and no record: its number wraps around.
			earlier, earlierTree, earlierErr := w.recorded(ctx, logPath(revision.Number-1), "")
			if earlierErr != nil {
				earlierTree = Tree{w.src, emptyRoot(0)}
			}
			touched := path == ""
			if !touched {
				if touched, err = differsAt(ctx, earlierTree, tree, path); err != nil {
					break
				}
			}
			if touched && !yield(revision, nil) {
				return
			}
			revision, tree, err = earlier, earlierTree, earlierErr
		}
		if !errors.Is(err, ErrNoRevision) {
			yield(Revision{}, err)
		}
	}
}

func differsAt(ctx context.Context, from, to Tree, path string) (bool, error) {
	for _, err := range Diff(ctx, from, to, Scope{Below: path}) {
		return true, err
	}
	return false, ctx.Err()
}

// A Snapshot is a revision that is kept by name, whatever the retention.
type Snapshot struct {
	Name     string
	Revision Revision
}

// Snapshots lists the workspace's snapshots in order of name.
func (w *Workspace) Snapshots(ctx context.Context) (snapshots []Snapshot, err error) {
	err = w.state.tree(w.src).eachRecord(ctx, snapshotsDir, "", func(entry *Entry) error {
		snapshots = append(snapshots, Snapshot{Name: entry.Name})
		return entry.decode(&snapshots[len(snapshots)-1].Revision)
	})
	return snapshots, err
}

// AtSnapshot is At for a snapshot's name.
func (w *Workspace) AtSnapshot(ctx context.Context, name string) (Revision, Tree, error) {
	if err := CheckName("snapshot", name); err != nil {
		return Revision{}, Tree{}, err
	}
	return w.recorded(ctx, snapshotPath(name), name)
}

// SetSnapshot names a revision, and keeps the machines as they are saved now. A name that already stands for another gives ErrSnapshotExists.
func (w *Workspace) SetSnapshot(ctx context.Context, name string, number uint64) error {
	if err := CheckName("snapshot", name); err != nil {
		return err
	} else if strings.Trim(name, "0123456789") == "" {
		return fmt.Errorf("%w snapshot name %q: it would read as a revision's number", ErrInvalidName, name)
	}
	path := snapshotPath(name)
	_, err := w.amend(ctx, func(current *state) (head, error) {
		top := current.tree(w.src)
		var standing, revision Revision
		found, err := top.record(ctx, path, &standing)
		if err == nil && found != nil {
			if err = errKeep; standing.Number != number {
				err = fmt.Errorf("%w: %q names revision %d", ErrSnapshotExists, name, standing.Number)
			}
		}
		if err != nil {
			return head{}, err
		}
		if all, err := top.get(ctx, snapshotsDir); err != nil {
			return head{}, err
		} else if count, err := w.src.count(ctx, all.below()); err != nil {
			return head{}, err
		} else if count >= maxSnapshots {
			return head{}, fmt.Errorf("%w: a workspace keeps at most %d snapshots", ErrQuota, maxSnapshots)
		}
		from, err := top.revisionPath(ctx, current.header, number)
		if err == nil {
			_, err = top.record(ctx, from, &revision)
		}
		var u update
		u.keep(from, path, revision)
		if err == nil {
			err = u.keepMachines(ctx, top, name)
		}
		return current.with(&u), err
	})
	return err
}

func (s *source) count(ctx context.Context, dir *link) (n int, err error) {
	_, err = s.each(ctx, dir, "", func(*Entry) bool { n++; return true })
	return n, err
}

// DeleteSnapshot removes a snapshot's name. Errors: ErrNoRevision.
func (w *Workspace) DeleteSnapshot(ctx context.Context, name string) error {
	if _, _, err := w.AtSnapshot(ctx, name); err != nil {
		return err
	}
	_, err := w.amend(ctx, func(current *state) (head, error) {
		var u update
		err := u.dropSnapshot(ctx, current.tree(w.src), name)
		return current.with(&u), err
	})
	return err
}
