package jetstreamfs

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/testenv/servers"
)

func TestADeletedWorkspacesBytesLeave(t *testing.T) {
	r := newRig(t)
	shared := noise(1, 1<<20)
	r.commit("w", "shared="+shared)
	r.fork("w", "fork")
	r.commit("w", "own="+noise(2, 3<<20))
	check(r.Delete(r.ctx, Key{Tenant: tenant, Name: "w"}))
	r.commit("w", "reborn=1") // The old head must still be collected once its name is taken.
	r.collect()
	if _, size := r.stored("packs"); size > 1<<20+50<<10 {
		t.Errorf("%d bytes remain, where the fork needs 1 MiB", size)
	}
	r.another().expect("fork", "shared="+shared)
	check(errors.Join(r.Delete(r.ctx, Key{Tenant: tenant, Name: "fork"}), r.Delete(r.ctx, Key{Tenant: tenant, Name: "w"})))
	r.collect()
	check(r.backUpQueued(r.ctx))
	if paths, _ := r.stored(""); len(paths) > 0 {
		t.Errorf("with no workspace left, the store holds %q", paths)
	}
	check(r.scan(r.ctx, tenant, func(key headKey, _ head, _ error) error { return fmt.Errorf("the head %s is left", key.key) }))
}

func TestRetentionPrunesAndSparsePacksAreCompacted(t *testing.T) {
	r := newRig(t)
	kept, named := noise(1, 300<<10), noise(2, 300<<10)
	r.commit("w", "kept="+kept, "named="+named, "dropped="+noise(3, 4<<20))
	check(r.open("w").SetSnapshot(r.ctx, "v1", r.commit("w", "-dropped")))
	r.commit("w", "-named")
	r.commit("w", "last=1")
	if report := r.collect(); report.PrunedRevisions != 0 {
		t.Errorf("the default retention pruned %d new revisions", report.PrunedRevisions)
	}
	must(r.open("w").Configure(r.ctx, func(s *Settings) { s.RetainRevisions = 1 }))
	report := r.collect()
	if _, size := r.stored("packs"); size > 700<<10 || report.PrunedRevisions != 4 {
		t.Errorf("%d bytes remain after %+v", size, report)
	}
	cold := r.another()
	cold.expect("w", "kept="+kept, "last=1")
	if _, tree, err := cold.open("w").At(r.ctx, 2); err != nil || must(cold.read(tree))["named"] != named {
		t.Errorf("the snapshot did not survive: %v", err)
	}
	if _, _, err := cold.open("w").At(r.ctx, 3); !errors.Is(err, ErrNoRevision) {
		t.Errorf("a pruned revision gave %v", err)
	}
	r.expectSound()
}

func TestIdleWorkspacesExpire(t *testing.T) {
	r := newRig(t)
	for name, after := range map[string]time.Duration{"short": time.Nanosecond, "long": time.Hour, "never": 0} {
		must(r.open(name).Configure(r.ctx, func(s *Settings) { s.ExpireAfter = after }))
	}
	if expired := must(r.GC(r.ctx, tenant, GCOptions{})).Expired; !slices.Equal(expired, []string{"short"}) {
		t.Errorf("%q expired", expired)
	}
	if _, err := r.Stat(r.ctx, Key{Tenant: tenant, Name: "short"}); !errors.Is(err, ErrNoWorkspace) {
		t.Errorf("the expired workspace gave %v", err)
	}
}

// slowJob starts an edit that refers to content which only its base reaches, and then has that base pruned.
func (r *rig) slowJob() (w *Workspace, edit *Edit, want []string) {
	old, fresh := noise(1, 1<<20), noise(2, 1<<20)
	r.commit("w", "old="+old)
	w = r.open("w")
	edit = r.apply(w.Edit(), "new="+fresh)
	check(errors.Join(edit.Put(r.ctx, "copy", must(w.Tree().Lookup(r.ctx, "old"))), w.src.writer.Flush(r.ctx)))
	r.commit("w", "-old")
	must(w.Configure(r.ctx, func(s *Settings) { s.RetainRevisions = 1 }))
	return w, edit, []string{"copy=" + old, "new=" + fresh}
}

func TestAPinnedJobSurvivesCollection(t *testing.T) {
	r := newRig(t)
	w, edit, want := r.slowJob()
	for len(must(r.oldestPins(r.ctx, tenant))) == 0 {
		time.Sleep(50 * time.Millisecond)
	}
	if report := r.collect(); !slices.Equal(report.Deferred, []string{"w"}) || report.DeletedPacks > 0 {
		t.Errorf("collecting beside a pin gave %+v", report)
	}
	must(w.Commit(r.ctx, edit, CommitOptions{}))
	for w.Close(); len(r.collect().Deferred) > 0; {
		time.Sleep(50 * time.Millisecond)
	}
	r.another().expect("w", want...)
}

func TestAJobThatLostItsPinIsFenced(t *testing.T) {
	r := newRig(t)
	w, edit, _ := r.slowJob()
	w.Close()
	for len(r.collect().Deferred) > 0 {
		time.Sleep(50 * time.Millisecond)
	}
	if _, err := w.Commit(r.ctx, edit, CommitOptions{}); !errors.Is(err, ErrExpired) {
		t.Errorf("the commit gave %v", err)
	}
	if _, err := w.Fork(r.ctx, "late", w.Info().Revision, ForkOptions{}); !errors.Is(err, ErrExpired) {
		t.Errorf("the fork gave %v", err)
	}
	r.collect()
	r.expectSound()
}

func TestCommitsAndForksDuringTheGraceAreKept(t *testing.T) {
	r := newRig(t)
	w, edit, want := r.slowJob()
	r.onStep(func(label string) error {
		if label == "grace" {
			r.faults.Store(nil)
			must(w.Commit(r.ctx, edit, CommitOptions{}))
			must(w.Fork(r.ctx, "fork", w.Info().Revision, ForkOptions{})).Close()
		}
		return nil
	})
	r.collect()
	w.Close()
	r.collect()
	r.another().expect("w", want...)
	r.expectSound()
}

// With no grace at all, and two collectors, a commit may be refused, but none that was acknowledged may be damaged.
func TestCollectionBesideCommitsForksAndDeletes(t *testing.T) {
	r := newRig(t)
	root := r.open("root")
	must(root.Configure(r.ctx, func(s *Settings) { s.RetainRevisions = 2 }))
	root.Close() // Or its pin would hold back every sweep.
	var writers, collectors sync.WaitGroup
	done, acknowledged := make(chan struct{}), sync.Map{}
	var freed atomic.Int64
	for _, collector := range []*rig{r.another(), r.another()} {
		collectors.Go(func() {
			for {
				// One collector may find a pack gone that the other has just deleted.
				report, _ := collector.GC(r.ctx, tenant, GCOptions{Thorough: true})
				freed.Add(report.DeletedBytes)
				select {
				case <-done:
					return
				case <-time.After(10 * time.Millisecond):
				}
			}
		})
	}
	for id, writer := range []*rig{r, r.another()} {
		writers.Go(func() {
			random, name, model := rand.New(rand.NewPCG(uint64(id), 3)), "root", map[string]string{}
			for step := 0; step < 150 || (freed.Load() == 0 && step < 3000); step++ {
				w := must(writer.Workspace(r.ctx, Key{Tenant: tenant, Name: name}, Existing))
				if name == "root" || random.IntN(8) == 0 {
					next := fmt.Sprint("w", id, "-", step)
					if fork, err := w.Fork(r.ctx, next, w.Info().Revision, ForkOptions{}); err == nil {
						if fork.Close(); name != "root" {
							check(writer.Delete(r.ctx, Key{Tenant: tenant, Name: name}))
						}
						name = next
					}
				} else {
					file, text := fmt.Sprint(random.IntN(5)), noise(byte(random.IntN(9)), 1<<random.IntN(18))
					writer.tryCommit(w, file, text, func() { model[file] = text })
				}
				w.Close()
				time.Sleep(5 * time.Millisecond)
			}
			acknowledged.Store(name, model)
		})
	}
	writers.Wait()
	close(done)
	collectors.Wait()
	cold := r.another()
	for name, model := range acknowledged.Range {
		if got := cold.files(name.(string)); len(got) == 0 || !maps.Equal(got, model.(map[string]string)) {
			t.Errorf("%s differs from what was acknowledged", name)
		}
	}
	if freed.Load() == 0 {
		t.Error("nothing was collected, so nothing was tested")
	}
	r.collect()
	r.expectSound()
}

func (r *rig) tryCommit(w *Workspace, file, text string, landed func()) {
	edit := w.Edit()
	old, _ := w.Tree().Lookup(r.ctx, file)
	content, err := edit.WriteContent(r.ctx, strings.NewReader(text), old.Content)
	if err == nil {
		err = edit.Put(r.ctx, file, Entry{Kind: File, Content: content})
	}
	if err == nil {
		_, err = w.Commit(r.ctx, edit, CommitOptions{})
	}
	if err == nil {
		landed()
	} else if !errors.Is(err, ErrExpired) && !errors.Is(err, ErrStorage) {
		r.Error(err)
	}
}

func TestALostJetStreamIsRebuiltFromBackups(t *testing.T) {
	r := newRig(t)
	big := noise(1, 2<<20)
	r.commit("w", "big="+big, "small=1")
	r.fork("w", "fork")
	r.commit("taken", "old=1")
	r.commit("gone", "x=1")
	check(r.backUpQueued(r.ctx))
	check(r.Delete(r.ctx, Key{Tenant: tenant, Name: "gone"}))
	r.commit("w", "small=2")
	updated := r.open("w").Info().Updated
	check(r.Close())

	js, _ := servers.JetStream(t, t.TempDir())
	empty := openRig(t, js, r.dir)
	empty.commit("taken", "new=1")
	empty.collect()
	if problems := must(empty.Check(r.ctx, tenant, CheckOptions{})).Problems; len(problems) != 3 {
		t.Errorf("Check found %v, want the three lost heads", problems)
	}
	recovered := must(empty.Recover(r.ctx, tenant))
	if len(recovered) != 3 || recovered[2].Name != "w" || !recovered[2].Updated.Equal(updated) {
		t.Fatalf("recovered %+v", recovered)
	}
	empty.expect("w", "big="+big, "small=2")
	empty.expect("fork", "big="+big, "small=1")
	empty.expect("taken", "new=1")
	empty.expect(recovered[1].Name, "old=1")
	empty.expectSound()
}

func TestAMissingHeadIsNotADeletion(t *testing.T) {
	r := newRig(t)
	r.commit("w", "a=1")
	r.fork("w", "fork")
	big := noise(1, 1<<20)
	r.commit("fork", "big="+big)
	check(r.backUpQueued(r.ctx))
	key := r.open("fork").key
	check(r.heads[key.shard].Remove(r.ctx, key.key, 0))
	cold := r.another()
	if _, err := cold.GC(r.ctx, tenant, GCOptions{Thorough: true}); err == nil {
		t.Error("collection did not report the missing head")
	}
	must(cold.Recover(r.ctx, tenant))
	cold.collect()
	cold.collect()
	r.another().expect("fork", "a=1", "big="+big)
}
