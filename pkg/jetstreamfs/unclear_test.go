package jetstreamfs

import (
	"context"
	"errors"
	"sync"
	"testing"
)

// Its caller would take a conflict, with its own write, as leave to append again.
func TestACommitWhoseRevisionWasPrunedBeforeItHeard(t *testing.T) {
	for step, want := range map[string]error{"hear of swap": ErrUnconfirmed, "swap head": nil} {
		r := newRig(t)
		must(r.open("w").Configure(r.ctx, func(s *Settings) { s.RetainRevisions = 1 }))
		other, w := r.another(), r.open("w")
		w.Close() // Its pin would only defer the sweep.
		var once sync.Once
		r.onStep(func(label string) (err error) {
			if label == step {
				once.Do(func() {
					other.commit("w", "other=1")
					other.commit("w", "other=2")
					c := &collector{Store: other.Store, tenant: tenant}
					for _, f := range must(c.choose(r.ctx)) {
						check(c.open(r.ctx, f))
					}
					err = want
				})
			}
			return err
		})
		if _, err := w.Commit(r.ctx, r.apply(w.Edit(), "mine=1"), CommitOptions{}); !errors.Is(err, want) {
			t.Errorf("overtaken at %q, the commit gave %v", step, err)
		}
		if r.expect("w", "mine=1", "other=2"); r.open("w").Info().Revision != 3 {
			t.Errorf("overtaken at %q, three commits made %d revisions", step, r.open("w").Info().Revision)
		}
	}
}

func TestALateBackupIsNotTakenForALostHead(t *testing.T) {
	for _, heard := range []bool{true, false} {
		r := newRig(t)
		r.commit("w", "a=1")
		check(r.backUpQueued(r.ctx))
		r.fork("w", "fork")
		other := r.another()
		var once sync.Once
		r.onStep(func(label string) (err error) {
			if label == "put heads" {
				once.Do(func() {
					key := must(Key{Tenant: tenant, Name: "fork"}.head())
					late := must(other.Store.read(r.ctx, key)).head
					check(other.Delete(r.ctx, Key{Tenant: tenant, Name: "fork"}))
					if other.collect(); !heard {
						err = errors.Join(other.chunks.Put(r.ctx, backup{tenant, late.Family, late.ID, late.Serial}.name(), must(late.encode())), context.DeadlineExceeded)
					}
				})
			}
			return err
		})
		if err := r.backUpQueued(r.ctx); err != nil {
			check(r.backUpQueued(r.ctx))
		}
		r.expectSound()
		r.collect()
	}
}
