package jetstreamfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/packfile"
	"github.com/berth/berth/pkg/chunks"
)

// Garbage collection takes one family of forks at a time through a cycle.
//
//  1. Open. One swap per head prunes its history, moves it off sparse packs, and raises its epoch. Nothing
//     else ever takes content out of a head's reach: a deleted workspace keeps its tree until this step.
//  2. Wait until no Workspace of an older epoch is open: for a grace, and for the pins.
//  3. Fence. One swap per head refuses, from then on, commits begun in an older epoch.
//  4. Mark what the fenced heads reach, back them up, and delete the unmarked packs of older epochs.
//
// A commit of the new epoch refers only to its own packs, which carry that epoch, and to what a head of
// that epoch reached, which it still did when it was marked. So safety rests on the swaps alone. Clocks and pins
// only spare slow commits from being refused, and collectors need no lock: a cycle that one leaves, another finishes.

// GCOptions configure GC.
type GCOptions struct {
	// Thorough visits idle workspaces too, and rewrites packs that are a tenth garbage rather than half.
	Thorough bool
	// Grace is the wait before the fence. It is at least three seconds.
	Grace time.Duration
}

// A GCReport says what GC did.
type GCReport struct {
	// Expired names the workspaces that it deleted for their ExpireAfter.
	Expired         []string
	PrunedRevisions int64
	// DeletedBytes counts whole packs. RewrittenBytes of that lives on in new ones.
	DeletedPacks, DeletedBytes, RewrittenBytes int64
	// Deferred names the workspaces whose garbage waits for a later run, since a job or a transfer still uses them.
	Deferred []string
}

const (
	minGrace = 3 * pinAfter
	// Retention runs out on idle workspaces too, so each is visited this often.
	revisitIdle = 24 * time.Hour
	// Nothing that began a workspace runs for this long.
	unbornLifetime = 48 * time.Hour
	// Nearly all of a cycle is waiting for one request after another.
	parallelFamilies, parallelDeletes = 4, 8
)

// A family is one cycle's view of a workspace and its forks.
type family struct {
	id      string
	members []member
	// epoch is the one that the cycle opens.
	epoch uint32
	// marked holds the fenced heads, by key and ID.
	marked map[member]*state
	live   map[packfile.ID]int64
	// err takes the family out of this run.
	err    error
	report GCReport
}

// advance takes the families that are still in the run through a step.
func advance(families iter.Seq[*family], step func(*family) error) {
	var steps errgroup.Group
	steps.SetLimit(parallelFamilies)
	for f := range families {
		if f.err == nil {
			steps.Go(func() error {
				f.err = step(f)
				return nil
			})
		}
	}
	_ = steps.Wait()
}

type member struct {
	key      headKey
	id, name string
}

var errDeferred = errors.New("in use")

type collector struct {
	*Store
	tenant string
	opts   GCOptions
	report GCReport
}

// GC deletes expired workspaces, prunes histories, compacts sparse packs and deletes what nothing
// refers to. It is safe beside any other use of the store, and beside itself. It goes on past a family
// that it cannot collect, and reports it in the error.
func (s *Store) GC(ctx context.Context, tenant string, opts GCOptions) (GCReport, error) {
	c := &collector{Store: s, tenant: tenant, opts: opts}
	families, err := c.choose(ctx)
	if err != nil || len(families) == 0 {
		return c.report, err
	}
	advance(maps.Values(families), func(f *family) error { return c.open(ctx, f) })
	if err := s.fault("grace"); err == nil {
		select {
		case <-time.After(max(opts.Grace, minGrace)):
		case <-ctx.Done():
		}
	}
	if err = ctx.Err(); err == nil {
		err = c.fenceAll(ctx, families)
	}
	if err == nil {
		err = c.sweepAll(ctx, families)
	}
	faults := []error{err}
	for _, f := range families {
		c.report.PrunedRevisions, c.report.RewrittenBytes = c.report.PrunedRevisions+f.report.PrunedRevisions, c.report.RewrittenBytes+f.report.RewrittenBytes
		c.report.DeletedPacks, c.report.DeletedBytes = c.report.DeletedPacks+f.report.DeletedPacks, c.report.DeletedBytes+f.report.DeletedBytes
		if errors.Is(f.err, errDeferred) {
			c.report.Deferred = append(c.report.Deferred, f.members[0].name)
		} else if f.err != nil {
			faults = append(faults, fmt.Errorf("workspace %q and its forks: %w", f.members[0].name, f.err))
		}
	}
	return c.report, errors.Join(faults...)
}

// census visits every head. One that cannot be read stops everything, since it could be of any family.
func (c *collector) census(ctx context.Context, visit func(member, header) error) error {
	return c.scan(ctx, c.tenant, func(key headKey, h head, damage error) error {
		if damage != nil {
			return fmt.Errorf("workspace %q: %w", h.Name, damage)
		}
		return visit(member{key, h.ID, h.title()}, h.header)
	})
}

func (h header) expired() bool {
	idle := time.Since(h.Updated)
	return (h.Stage == unborn && idle > unbornLifetime) || (h.Stage == live && h.Settings.ExpireAfter > 0 && idle > h.Settings.ExpireAfter)
}

// choose returns the families that are due, each with the epoch of its cycle.
func (c *collector) choose(ctx context.Context) (map[string]*family, error) {
	families, heads, due := map[string]*family{}, map[member]header{}, map[string]bool{}
	if err := c.census(ctx, func(m member, h header) error {
		h.Settings.Labels = nil
		heads[m] = h
		return nil
	}); err != nil {
		return nil, err
	}
	lowestFence := map[string]uint32{}
	for m, h := range heads {
		if h.expired() {
			if err := c.delete(ctx, m.key, func(now header) bool { return now.ID == m.id && now.expired() }); err != nil {
				return nil, err
			}
			if _, err := c.Stat(ctx, Key{c.tenant, h.Name, h.Image}); h.Stage == live && errors.Is(err, ErrNoWorkspace) {
				c.report.Expired = append(c.report.Expired, m.name)
			}
		}
		f := families[h.Family]
		if f == nil {
			f = &family{id: h.Family, marked: map[member]*state{}}
			families[h.Family], lowestFence[h.Family] = f, h.Fence
		}
		f.members, f.epoch, lowestFence[f.id] = append(f.members, m), max(f.epoch, h.Epoch), min(lowestFence[f.id], h.Fence)
		due[f.id] = due[f.id] || c.opts.Thorough || h.expired() || h.Stage == deleted || h.Fence < h.Epoch ||
			h.Updated.After(h.Collected) || time.Since(h.Collected) > revisitIdle
	}
	for id, f := range families {
		if !due[id] {
			delete(families, id)
		} else if lowestFence[id] == f.epoch { // Otherwise a cycle is still open, and this run finishes it.
			f.epoch++
		}
	}
	return families, nil
}

// fenceAll fences and marks every member, until a census shows none that is new: a fork may appear at any time.
func (c *collector) fenceAll(ctx context.Context, families map[string]*family) error {
	pins, err := c.oldestPins(ctx, c.tenant)
	if err != nil {
		return err
	}
	for id, oldest := range pins {
		if f := families[id]; f != nil && f.err == nil && oldest < f.epoch {
			f.err = errDeferred
		}
	}
	const maxRounds = 10
	for round := 1; ; round++ {
		unmarked := map[*family][]member{}
		if err := c.census(ctx, func(m member, h header) error {
			f := families[h.Family]
			if f == nil || f.err != nil || f.marked[m] != nil {
				return nil
			}
			if unmarked[f] = append(unmarked[f], m); h.Epoch != f.epoch || round == maxRounds {
				f.err = errDeferred
			}
			return nil
		}); err != nil || len(unmarked) == 0 {
			return err
		}
		advance(maps.Keys(unmarked), func(f *family) error { return c.fence(ctx, f, unmarked[f]) })
	}
}

func (c *collector) fence(ctx context.Context, f *family, members []member) error {
	marks := newMarker(c.packs(c.tenant, f.id), f.live)
	for _, m := range members {
		fenced, err := c.swap(ctx, m.key, func(current *state) (head, error) {
			h := current.head
			if h.ID != m.id || h.Epoch != f.epoch {
				return head{}, errDeferred
			} else if h.Fence == f.epoch {
				return head{}, errKeep
			}
			h.Fence = f.epoch
			return h, nil
		})
		if err == nil {
			err = marks.head(ctx, fenced.head)
		}
		if err == nil { // An older backup may refer to packs that are about to go.
			_, err = c.backUp(ctx, m.key, fenced.head)
		}
		if err != nil {
			return err
		}
		f.marked[m] = &state{head: head{header: fenced.header, root: fenced.root, pending: make([][]byte, len(fenced.pending))}, sequence: fenced.sequence}
	}
	f.live = marks.live
	return nil
}

func (c *collector) sweepAll(ctx context.Context, families map[string]*family) error {
	backups, err := c.listBackups(ctx, c.tenant)
	if err != nil {
		return err
	}
	// A backup whose head is neither marked nor to be found is of a workspace that JetStream lost.
	unaccounted := map[string][]backup{}
	for id, copies := range backups {
		if families[copies[0].family] != nil {
			unaccounted[id] = copies
		}
	}
	if err := c.census(ctx, func(m member, _ header) error { delete(unaccounted, m.id); return nil }); err != nil {
		return err
	}
	for _, copies := range unaccounted {
		f := families[copies[0].family]
		if h, err := c.readBackup(ctx, copies); errors.Is(err, errBackupGone) {
			f.err = errDeferred // Another collector is at work on the family.
		} else if errors.Is(err, ErrStorage) && !errors.Is(err, chunks.ErrCorrupt) {
			f.err = err
		} else if err != nil || h.Stage != deleted {
			f.err = fmt.Errorf("the head of %q is missing from JetStream but was never deleted: recover it from its backup", h.Name)
		} else if err := c.deleteBackups(ctx, copies, h.Serial+1); err != nil {
			f.err = err
		}
	}
	advance(maps.Values(families), func(f *family) error { return c.sweep(ctx, f, backups) })
	return nil
}

func (c *collector) sweep(ctx context.Context, f *family, backups map[string][]backup) error {
	for m, fenced := range f.marked {
		if err := c.deleteBackups(ctx, backups[m.id], fenced.Serial); err != nil {
			return err
		}
	}
	// Nothing can be committed to a family whose every member is gone, so even its newest packs are garbage.
	extinct := true
	for _, fenced := range f.marked {
		extinct = extinct && fenced.emptied()
	}
	if err := c.deletePacks(ctx, f, extinct); err != nil {
		return storageError{err}
	}
	for m, fenced := range f.marked {
		if !fenced.emptied() {
			continue
		}
		if err := c.heads[m.key.shard].Remove(ctx, m.key.key, fenced.sequence); err != nil {
			return storageError{err}
		}
		c.slots.Remove(m.key)
		if err := c.deleteBackups(ctx, backups[m.id], fenced.Serial+1); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) deletePacks(ctx context.Context, f *family, extinct bool) error {
	packs := c.packs(c.tenant, f.id)
	deletes, ctx := errgroup.WithContext(ctx)
	deletes.SetLimit(parallelDeletes)
	var counting sync.Mutex
	for pack, err := range packs.List(ctx) {
		if err != nil || ctx.Err() != nil {
			return cmp.Or(deletes.Wait(), err, ctx.Err())
		} else if f.live[pack.ID] != 0 || (!extinct && pack.ID.Epoch() >= f.epoch) {
			continue
		}
		deletes.Go(func() error {
			if err := packs.Delete(ctx, pack.ID); err != nil {
				return err
			}
			counting.Lock()
			defer counting.Unlock()
			f.report.DeletedPacks, f.report.DeletedBytes = f.report.DeletedPacks+1, f.report.DeletedBytes+pack.Size
			return nil
		})
	}
	return deletes.Wait()
}

// emptied reports whether a deleted workspace has been through the opening of a cycle.
func (h head) emptied() bool { return h.Stage == deleted && h.root == nil && len(h.pending) == 0 }

func (c *collector) deleteBackups(ctx context.Context, copies []backup, below uint64) error {
	for _, b := range slices.Backward(copies) { // Without the newest, an older one would pass for that of a lost head.
		if b.serial < below {
			if err := c.chunks.Delete(ctx, b.name()); err != nil {
				return storageError{err}
			}
		}
	}
	return nil
}
