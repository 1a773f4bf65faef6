package jetstreamfs

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// A job cannot be delivered again after this long, so its receipt can go.
const receiptLifetime = 7 * 24 * time.Hour

// open starts a family's cycle, for the members that are not yet in it.
func (c *collector) open(ctx context.Context, f *family) error {
	o := opening{collector: c, family: f, src: c.source(c.tenant, header{Family: f.id, Epoch: f.epoch - 1})}
	packs := c.packs(c.tenant, f.id)
	states, marks := map[member]*state{}, newMarker(packs, nil)
	o.kin = map[string]int{}
	for _, m := range f.members {
		current, err := c.read(ctx, m.key)
		if err != nil {
			return err
		} else if current.damage != nil {
			return current.damage
		}
		if current.ID == m.id && current.Stage != deleted {
			states[m] = current
			if err := o.countKin(ctx, current); err != nil {
				return err
			}
		}
	}
	roots := map[member]pruned{}
	for m, current := range states {
		root, err := o.prune(ctx, current)
		if roots[m] = root; err != nil {
			return err
		}
	}
	if err := c.flush(ctx, o.src); err != nil {
		return err
	}
	for _, root := range roots {
		if err := marks.head(ctx, root.head); err != nil {
			return err
		}
	}
	sparse, err := marks.sparse(ctx, c.opts.Thorough)
	if err != nil {
		return err
	}
	// A new writer, or it would answer with the copies that it has already made of the nodes.
	o.src = c.source(c.tenant, header{Family: f.id, Epoch: f.epoch - 1})
	o.mover = newMover(packs, o.src.writer, sparse)
	for _, m := range f.members {
		if err := o.raise(ctx, m, states[m], roots[m]); err != nil {
			return err
		}
	}
	f.report.RewrittenBytes += o.mover.bytes
	return nil
}

type opening struct {
	*collector
	family *family
	src    *source
	mover  *mover
	// kin counts the members that are, or have a base of, each workspace. A base that only one knows serves no merge.
	kin map[string]int
}

type pruned struct {
	head
	revisions int64
}

func (o *opening) countKin(ctx context.Context, current *state) error {
	o.kin[current.ID]++
	last := ""
	return current.tree(o.src).eachRecord(ctx, basesDir, "", func(entry *Entry) error {
		if id := relativeOf(entry); id != last {
			o.kin[id]++
			last = id
		}
		return nil
	})
}

// raise swaps a member's pruned and moved tree into its head, along with the new epoch.
func (o *opening) raise(ctx context.Context, m member, from *state, to pruned) error {
	// A busy workspace may be folded under us. After a few tries it joins the cycle as it is.
	const tries = 3
	for try := 1; ; try++ {
		if to.root != nil {
			moved := *to.root
			var err error
			if moved.ref, err = o.mover.move(ctx, moved.ref); err == nil {
				err = o.flush(ctx, o.src)
			}
			if to.root = &moved; err != nil {
				return err
			}
		}
		var overtaken *state
		var revisions int64
		_, err := o.swap(ctx, m.key, func(current *state) (head, error) {
			h := current.head
			if overtaken = current; h.ID != m.id || h.Epoch >= o.family.epoch {
				return head{}, errKeep
			}
			if revisions = 0; h.Stage == deleted {
				h.root, h.pending, h.Settings = nil, nil, Settings{}
			} else if try <= tries && from != nil && len(to.pending) == 0 {
				var ok bool
				if h, ok = h.rebased(from, to.root); !ok {
					return head{}, errStaleUpdate
				}
				revisions = to.revisions
			}
			h.Epoch, h.Collected = o.family.epoch, time.Now().UTC()
			return h, nil
		})
		if !errors.Is(err, errStaleUpdate) || try > tries {
			o.family.report.PrunedRevisions += revisions
			return err
		}
		if from = overtaken; from.damage != nil {
			return from.damage
		}
		if to, err = o.prune(ctx, from); err == nil {
			err = o.flush(ctx, o.src)
		}
		if err != nil {
			return err
		}
	}
}

// prune returns a state as a head with nothing pending, and without the records that have had their time.
func (o *opening) prune(ctx context.Context, current *state) (result pruned, err error) {
	top := current.tree(o.src)
	kept := top
	drop := func(dir string, entry *Entry) (err error) {
		kept, err = kept.put(ctx, dir+"/"+entry.Name, nil)
		return err
	}
	oldest, err := oldestRetained(ctx, top, current.header)
	if err != nil {
		return pruned{}, err
	}
	err = errors.Join(
		top.eachRecord(ctx, logDir, "", func(entry *Entry) error {
			if path := logDir + "/" + entry.Name; path < logPath(oldest) {
				result.revisions++
			} else if path <= logPath(current.Revision) {
				return nil
			}
			return drop(logDir, entry)
		}),
		top.eachRecord(ctx, receiptsDir, "", func(entry *Entry) error {
			if time.Since(time.Unix(0, entry.ModTime)) < receiptLifetime {
				return nil
			}
			var receipt Receipt
			if err := entry.decode(&receipt); err != nil || (receipt.Changed && receipt.Revision >= oldest) {
				return err
			}
			return drop(receiptsDir, entry)
		}),
		top.eachRecord(ctx, basesDir, "", func(entry *Entry) error {
			if o.kin[relativeOf(entry)] != 1 {
				return nil
			}
			return drop(basesDir, entry)
		}))
	if err != nil {
		return pruned{}, err
	}
	// A head that has lost nothing and is still small stays as it is: an idle workspace needs no pack.
	if result.head = current.head; kept.root != top.root || current.root != nil || current.Usage.Bytes > maxInlineBytes {
		result.pending = nil
		result.root, err = o.src.newSaver().link(ctx, kept.root.children)
	}
	return result, err
}

// oldestRetained returns the first revision that the settings keep.
func oldestRetained(ctx context.Context, top Tree, h header) (oldest uint64, err error) {
	horizon := time.Now().Add(-cmp.Or(h.Settings.RetainFor, DefaultRetention))
	// The revision that was current at the horizon is the last one made before it.
	err = top.eachRecord(ctx, logDir, "", func(entry *Entry) error {
		var revision Revision
		if err := entry.decode(&revision); err != nil {
			return err
		} else if revision.Number > h.Revision || revision.Time.After(horizon) {
			return errStop
		}
		oldest = revision.Number
		return nil
	})
	if err != nil && !errors.Is(err, errStop) {
		return 0, err
	}
	if limit := h.Settings.RetainRevisions; limit > 0 && h.Revision >= limit {
		oldest = max(oldest, h.Revision-limit+1)
	}
	return oldest, nil
}
