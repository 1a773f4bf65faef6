package jetstreamfs

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/berth/berth/pkg/chunks"
)

func TestConflictRule(t *testing.T) {
	r := newRig(t)
	base := []string{"f=1", "a/x=1", "b/y=1", "a/cache/c=1"}
	for name, c := range map[string]struct{ theirs, ours, conflicts, want string }{
		"different paths":             {"f=2", "a/x=2", "", "f=2 a/x=2 b/y=1 a/cache/c=1"},
		"one directory":               {"a/n=1", "-a/x", "", "f=1 a/n=1 b/y=1 a/cache/c=1"},
		"same path":                   {"f=2", "f=3", "f", ""},
		"same bytes":                  {"f=2", "f=2", "f", ""},
		"rewritten unchanged":         {"f=1", "f=2", "f", ""},
		"both create":                 {"n=1", "n=1", "n", ""},
		"both remove":                 {"-f", "-f", "f", ""},
		"write of a removed file":     {"-f", "f=2", "f", ""},
		"removal over a write inside": {"b/new=1", "-b", "b", ""},
		"write in a removed dir":      {"-b", "b/y=2", "b", ""},
		"rename over a write inside":  {"b/y=2", "b>c", "b", ""},
		"write in a renamed dir":      {"b>c", "b/z=1", "b", ""},
		"write in a replaced dir":     {"-b b/y=1", "b/z=1", "b", ""},
		"crossing renames":            {"a>b/a", "b>a/b", "a b", ""},
		"both fill a new dir":         {"n/p=1", "n/q=1", "", "f=1 a/x=1 b/y=1 a/cache/c=1 n/p=1 n/q=1"},
		"both take a lock dir":        {"lock/", "lock/", "lock", ""},
		"chmod beside a write":        {"b:700", "b/y=2", "", "f=1 a/x=1 b/y=2 a/cache/c=1"},
		"both chmod":                  {"b:700", "b:700", "b", ""},
		"regenerated":                 {"a/cache/c=2", "a/cache/c=3", "", "f=1 a/x=1 b/y=1 a/cache/c=3"},
		"removal over regenerated":    {"a/cache/c=2", "-a", "", "f=1 b/y=1"},
		"repack beside a new object":  {"a/cache/new=1", "-a/cache", "", "f=1 a/x=1 b/y=1 a/cache/new=1"},
		"new object beside a repack":  {"-a/cache", "a/cache/new=1", "", "f=1 a/x=1 b/y=1 a/cache/new=1"},
		"regenerated dir made anew":   {"a/cache/p=1", "-a/cache a/cache/q=1", "", "f=1 a/x=1 b/y=1 a/cache/p=1 a/cache/q=1"},
		"write over a removal":        {"a/cache/c=2", "-a/cache/c", "", "f=1 a/x=1 b/y=1 a/cache/c=2"},
		"two renames to one name":     {"a>n", "b>n", "n", ""},
		"regenerated in removed":      {"-a", "a/cache/c=2 f=2", "", "f=2 b/y=1"},
	} {
		// The rule must not depend on whether the trees are in the head or in packs.
		for _, folded := range []bool{false, true} {
			workspace := fmt.Sprint(strings.ReplaceAll(name, " ", "-"), folded)
			r.commit(workspace, base...)
			w := r.open(workspace)
			edit := r.apply(w.Edit(), strings.Fields(c.ours)...)
			r.commit(workspace, strings.Fields(c.theirs)...)
			if latest := r.open(workspace); folded {
				check(r.fold(r.ctx, latest.key, latest.state))
			}
			before := r.files(workspace)
			_, err := w.Commit(r.ctx, edit, CommitOptions{Regenerated: func(path string) bool { return strings.Contains(path, "cache") }})
			if got := strings.Join(conflictPaths(err), " "); got != c.conflicts {
				t.Errorf("%s: conflicts at %q, want %q", workspace, got, c.conflicts)
			} else if err == nil {
				r.expect(workspace, strings.Fields(c.want)...)
			} else if !maps.Equal(r.files(workspace), before) {
				t.Errorf("%s: a conflict changed the workspace", workspace)
			}
		}
	}
}

func TestRacingProcessesLoseNoIncrement(t *testing.T) {
	r := newRig(t)
	r.commit("w", "count=0")
	var writers sync.WaitGroup
	const each = 40
	for process, r := range []*rig{r, r.another(), r.another()} {
		writers.Go(func() {
			for done := 0; done < each; {
				w := r.open("w")
				count := must(strconv.Atoi(string(must(w.Tree().Bytes(r.ctx, must(w.Tree().Lookup(r.ctx, "count")).Content)))))
				edit := r.apply(w.Edit(), fmt.Sprint("count=", count+1), fmt.Sprintf("own/%d/%d=%s", process, done, noise(1, 900)))
				if _, err := w.Commit(r.ctx, edit, CommitOptions{}); conflictPaths(err) == nil {
					done++
				}
			}
		})
	}
	writers.Wait()
	if files := r.another().files("w"); files["count"] != strconv.Itoa(3*each) || len(files) != 3*each+1 {
		t.Errorf("the counter is %s among %d files", files["count"], len(files))
	}
	r.expectSound()
}

func TestAJobCommitsOnceOrIsLost(t *testing.T) {
	r := newRig(t)
	first, again := r.open("w"), r.another().open("w")
	receipt := must(first.Commit(r.ctx, r.apply(first.Edit(), "a=1"), CommitOptions{Job: "j1", Memo: []byte("first")}))
	for i := range 2 * foldAtUpdates { // The receipt must outlast its stay in the head.
		r.commit("w", fmt.Sprint("other=", i))
	}
	if repeated := must(again.Commit(r.ctx, r.apply(again.Edit(), "b=1"), CommitOptions{Job: "j1"})); repeated.Revision != receipt.Revision || string(repeated.Memo) != "first" {
		t.Errorf("a second commit of the job gave %+v", repeated)
	}
	if standing := must(again.Abort(r.ctx, "j1")); standing.Aborted {
		t.Error("a job that had committed was aborted")
	}
	if !must(again.Abort(r.ctx, "j2")).Aborted {
		t.Error("a job that had not committed was not aborted")
	}
	for _, job := range []string{"j2", "j2.1"} {
		if _, err := first.Commit(r.ctx, r.apply(first.Edit(), "c=1"), CommitOptions{Job: job}); !errors.Is(err, ErrAborted) {
			t.Errorf("the commit %s of a lost job gave %v", job, err)
		}
	}
	r.expect("w", "a=1", fmt.Sprint("other=", 2*foldAtUpdates-1))
}

func TestEachFailedStepLeavesTheOldTreeOrTheNew(t *testing.T) {
	r := newRig(t)
	many := make([]string, 1500)
	for i := range many {
		many[i] = fmt.Sprintf("d%d/%060d=%d", i%3, i, i)
	}
	for size, steps := range map[string][]string{"inline": {"a=2", "-b"}, "packed": {"a=" + noise(1, 2<<20), "-b"}, "many": many} {
		for _, job := range []string{"", "job"} {
			for failing := int64(1); ; failing++ {
				name := fmt.Sprint(size, job, failing)
				r.commit(name, "a=1", "b=1")
				w := r.open(name)
				old, edit := r.files(name), r.apply(w.Edit(), steps...)
				wanted := must(r.read(edit.Tree()))
				var seen atomic.Int64
				r.onStep(func(label string) error {
					if label != "put heads" && seen.Add(1) == failing {
						return errors.New("injected at " + label)
					}
					return nil
				})
				_, err := w.Commit(r.ctx, edit, CommitOptions{Job: job})
				r.faults.Store(nil)
				r.caches = newCaches(defaultCacheBytes)
				if got := r.files(name); (err == nil && !maps.Equal(got, wanted)) || (err != nil && !maps.Equal(got, old)) {
					t.Fatalf("%s: after %v, the tree is not the one that the outcome says", name, err)
				} else if err != nil && !Transient(err) {
					t.Fatalf("%s: %v is not said to be transient", name, err)
				} else if err != nil {
					must(w.Commit(r.ctx, edit, CommitOptions{Job: job}))
				}
				if got := r.open(name); got.Info().Revision != 2 || !maps.Equal(r.files(name), wanted) {
					t.Fatalf("%s: in the end it is at revision %d", name, got.Info().Revision)
				}
				if seen.Load() < failing {
					break
				}
			}
		}
	}
	r.expectSound()
}

func TestAFullDiskOrQuotaLosesNothing(t *testing.T) {
	r := newRig(t)
	r.commit("w", "a=12345")
	w := r.open("w")
	r.onStep(func(label string) error {
		return map[string]error{"put packs": &os.PathError{Op: "write", Path: "pack", Err: syscall.ENOSPC}}[label]
	})
	_, err := w.Commit(r.ctx, r.apply(w.Edit(), "b="+noise(1, 1<<20)), CommitOptions{})
	if !errors.Is(err, ErrStorage) || Transient(err) || !strings.Contains(err.Error(), "no space left") {
		t.Errorf("a full disk gave %v", err)
	}
	r.faults.Store(nil)
	must(w.Configure(r.ctx, func(s *Settings) { s.QuotaBytes = 4 }))
	if _, err := w.Commit(r.ctx, r.apply(w.Edit(), "b=1"), CommitOptions{}); !errors.Is(err, ErrQuota) {
		t.Errorf("a full quota gave %v", err)
	}
	r.expect("w", "a=12345")
	r.commit("w", "a=1234") // Shrinking is always allowed.
	r.expect("w", "a=1234")
}

func TestTheHeadStaysBoundedWhenFoldingFails(t *testing.T) {
	r := newRig(t)
	r.onStep(func(label string) error { return map[string]error{"put packs": errors.New("down")}[label] })
	acknowledged := map[string]string{}
	for i := 0; ; i++ {
		w, name, text := r.open("w"), fmt.Sprint(i), noise(byte(i), 40<<10)
		if _, err := w.Commit(r.ctx, r.apply(w.Edit(), name+"="+text), CommitOptions{}); errors.Is(err, ErrStorage) {
			break
		} else if check(err); i > 10 {
			t.Fatal("the head grows without bound")
		}
		acknowledged[name] = text
	}
	r.faults.Store(nil)
	r.commit("w", "last=")
	if acknowledged["last"] = ""; !maps.Equal(r.another().files("w"), acknowledged) {
		t.Error("an acknowledged write is missing")
	}
}

func TestDamageGivesErrorsAndIsNamed(t *testing.T) {
	for name, damage := range map[string]func(path string, data []byte){
		"flipped": func(path string, data []byte) { data[len(data)/2] ^= 1; check(os.WriteFile(path, data, 0o600)) },
		"cut":     func(path string, data []byte) { check(os.WriteFile(path, data[:len(data)/2], 0o600)) },
		"missing": func(path string, _ []byte) { check(os.Remove(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.commit("w", "dir/old="+noise(1, 200<<10), "fine=1")
			r.commit("w", "-dir/old", "dir/new="+noise(2, 200<<10))
			r.fork("w", "fork")
			packs, _ := r.stored("packs")
			for _, path := range packs {
				damage(path, must(os.ReadFile(path)))
			}
			cold := r.another()
			if _, err := cold.read(cold.open("w").Tree()); !errors.Is(err, ErrStorage) || errors.Is(err, os.ErrNotExist) || Transient(err) {
				t.Errorf("reading gave %v", err)
			}
			var named []string
			for _, problem := range must(r.Check(r.ctx, tenant, CheckOptions{})).Problems {
				named = append(named, problem.Workspace+" "+problem.Where+" "+problem.Path)
			}
			if want := []string{"fork  dir/new", "fork revision 1 dir/old", "w  dir/new", "w revision 1 dir/old"}; !slices.Equal(named, want) {
				t.Errorf("Check named %q, want %q", named, want)
			}
			r.commit("w", "dir/new="+noise(2, 200<<10))
			r.another().expect("w", "dir/new="+noise(2, 200<<10), "fine=1")
		})
	}
}

func TestADamagedHeadIsRefusedAndRecovered(t *testing.T) {
	r := newRig(t)
	r.commit("w", "a=1")
	check(r.backUpQueued(r.ctx))
	key := r.open("w").key
	value := must(r.heads[key.shard].Get(r.ctx, key.key)).Value
	for at := range value {
		damaged := slices.Clone(value)
		damaged[at] ^= 4
		if _, err := decodeHead(damaged); err == nil {
			t.Fatalf("a flip at byte %d went unnoticed", at)
		}
	}
	value[len(value)/2] ^= 1
	check(r.heads[key.shard].Put(r.ctx, key.key, value))
	if _, err := r.Workspace(r.ctx, Key{Tenant: tenant, Name: "w"}, Create); !errors.Is(err, chunks.ErrCorrupt) {
		t.Errorf("opening gave %v", err)
	}
	if _, err := r.GC(r.ctx, tenant, GCOptions{Thorough: true}); err == nil {
		t.Error("garbage collection went ahead without knowing what the head refers to")
	}
	if recovered := must(r.Recover(r.ctx, tenant)); len(recovered) != 1 {
		t.Errorf("recovered %v", recovered)
	}
	r.expect("w", "a=1")
}

func TestNamesAreChecked(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"", ".git", "a b", "a/b", "a*", "a>", "a=b", "é", "a\n", strings.Repeat("a", 101)} {
		if _, err := r.Workspace(r.ctx, Key{Tenant: tenant, Name: name}, Create); !errors.Is(err, ErrInvalidName) {
			t.Errorf("%q gave %v", name, err)
		}
	}
	names := []string{"A", "a", "a.", "a..b", "a.b", "a_b"}
	for _, name := range names {
		r.commit(name, "name="+name)
	}
	must(r.Workspace(r.ctx, Key{Tenant: tenant, Name: "unborn"}, CreateOnCommit)).Close()
	must(r.Workspace(r.ctx, Key{Tenant: "other", Name: "a"}, Create)).Close()
	var listed []string
	for info, err := range r.List(r.ctx, Key{Tenant: tenant}) {
		listed = append(listed, must(info, err).Name)
		r.expect(info.Name, "name="+info.Name)
	}
	if !slices.Equal(listed, names) {
		t.Errorf("List gave %q", listed)
	}
}

func TestACommitDoesNotLandInAWorkspaceOfTheSameName(t *testing.T) {
	r := newRig(t)
	w := r.open("w")
	check(r.Delete(r.ctx, Key{Tenant: tenant, Name: "w"}))
	r.commit("w", "new=1")
	if _, err := w.Commit(r.ctx, r.apply(w.Edit(), "stale=1"), CommitOptions{}); !errors.Is(err, ErrNoWorkspace) {
		t.Errorf("got %v", err)
	}
	r.expect("w", "new=1")
}
