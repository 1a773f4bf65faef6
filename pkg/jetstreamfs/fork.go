package jetstreamfs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
)

// A base records a state of a relative that a workspace has taken in, by being forked from it or
// by merging it. Its entry is named by the relative's ID and one of the suffixes.
type base struct {
	// Revision is the relative's, and Time is when that was made.
	Revision uint64    `json:"revision"`
	Time     time.Time `json:"time"`
	// TakenAt is the workspace's own first revision that can have it.
	TakenAt uint64 `json:"taken_at"`

	entry *Entry
}

// The base of a fork is kept apart from that of the latest merge, for forks of the revisions between them.
const (
	forkSuffix  = ".fork"
	mergeSuffix = ".merge"
)

func relativeOf(entry *Entry) string {
	id, _, _ := strings.Cut(entry.Name, ".")
	return id
}

// ForkOptions say how a fork differs from its source.
type ForkOptions struct {
	// Snapshot, if set, names the snapshot whose saved machines the fork gets.
	Snapshot string
	// Labels are set over those that it inherits, from the start.
	Labels map[string]string
}

// Fork makes a new workspace from one of this one's revisions, in constant time, and opens it.
// It shares the content, and starts with the history, snapshots, notes, settings and saved machines.
// An Edit of that revision can be committed to the fork. Errors: ErrWorkspaceExists, ErrNoRevision.
func (w *Workspace) Fork(ctx context.Context, name string, number uint64, opts ForkOptions) (*Workspace, error) {
	key, err := Key{w.key.tenant, name, w.state.Image}.head()
	if err != nil {
		return nil, err
	}
	h, err := w.forkedHead(ctx, name, number, opts.Snapshot)
	if err == nil && len(opts.Labels) > 0 {
		h.Settings.Labels = map[string]string{}
		maps.Copy(h.Settings.Labels, w.state.Settings.Labels)
		maps.Copy(h.Settings.Labels, opts.Labels)
		err = h.Settings.Check()
	}
	if err != nil {
		return nil, err
	}
	forked, err := w.store.swap(ctx, key, func(current *state) (head, error) {
		if current.ID == h.ID {
			return head{}, errKeep
		} else if current.Stage == live {
			return head{}, fmt.Errorf("%w: %q", ErrWorkspaceExists, name)
		}
		return h, w.store.bury(ctx, key, current)
	})
	if err != nil {
		return nil, err
	}
	// No swap can be made conditional on a key in another bucket, so the source's fence is checked afterwards.
	source, err := w.store.read(ctx, w.key)
	if err == nil && source.ID != w.state.ID {
		err = missing(w.state.Name)
	} else if err == nil && source.Fence > w.epoch {
		err = ErrExpired
	}
	if err != nil {
		return nil, errors.Join(err, w.store.delete(context.WithoutCancel(ctx), key, func(found header) bool { return found.ID == h.ID }))
	}
	fork, err := w.store.handle(ctx, key, forked)
	if err == nil {
		fork.epoch = w.epoch
	}
	return fork, err
}

func (w *Workspace) forkedHead(ctx context.Context, name string, number uint64, snapshot string) (head, error) {
	top, h, now := w.state.tree(w.src), w.state.head, time.Now().UTC()
	from, err := top.revisionPath(ctx, h.header, number)
	if err != nil {
		return head{}, err
	}
	revision, tree, err := w.recorded(ctx, from, "")
	if err != nil {
		return head{}, err
	}
	var u update
	if snapshot != "" {
		if err := u.copyIfPresent(ctx, top, snapshotMachinesPath(snapshot), machinesDir); err != nil {
			return head{}, err
		}
		machines, err := top.get(ctx, snapshotMachinesPath(snapshot))
		if h.MachineBytes = machines.value().Usage().Bytes; err != nil {
			return head{}, err
		}
	}
	if number != h.Revision {
		u.keep(from, filesDir, nil)
		u.keep(from, logPath(number), revision)
		for _, dir := range []string{snapshotsDir, marksDir, basesDir} {
			if err := top.eachRecord(ctx, dir, "", func(entry *Entry) error {
				var made struct {
					Number  uint64 `json:"number"`
					TakenAt uint64 `json:"taken_at"`
				}
				err := entry.decode(&made)
				if made.TakenAt > number && strings.HasSuffix(entry.Name, forkSuffix) { // The revision is that relative's too.
					u.keep(filesDir, dir+"/"+entry.Name, base{Revision: number, Time: revision.Time, TakenAt: number})
				} else if made.Number > number && dir == snapshotsDir {
					return u.dropSnapshot(ctx, top, entry.Name)
				} else if max(made.Number, made.TakenAt) > number {
					u.remove(dir + "/" + entry.Name)
				}
				return err
			}); err != nil {
				return head{}, err
			}
		}
	}
	u.keep(filesDir, basesDir+"/"+h.ID+forkSuffix, base{Revision: number, Time: revision.Time, TakenAt: number})
	h.Name, h.ID, h.Stage, h.Revision, h.Usage = name, newID(), live, number, tree.root.Usage()
	h.Created, h.Updated, h.Serial = now, now, 0
	return h.with(&u), nil
}

// bases returns the latest state that the workspace has taken in of each relative, itself included.
func (w *Workspace) bases(ctx context.Context) (map[string]base, error) {
	revision, _, err := w.At(ctx, w.state.Revision)
	if err != nil {
		return nil, err
	}
	latest := map[string]base{w.state.ID: {Revision: revision.Number, Time: revision.Time, entry: w.files.root}}
	err = w.state.tree(w.src).eachRecord(ctx, basesDir, "", func(entry *Entry) error {
		found := base{entry: entry}
		err := entry.decode(&found)
		if known, ok := latest[relativeOf(entry)]; !ok || found.Revision > known.Revision {
			latest[relativeOf(entry)] = found
		}
		return err
	})
	return latest, err
}
