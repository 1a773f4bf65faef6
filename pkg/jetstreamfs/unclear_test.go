package jetstreamfs

import (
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
