package jetstreamfs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func (r *rig) merge(into, from string, prefer Preference) []string {
	w, other := r.open(into), r.open(from)
	defer w.Close()
	defer other.Close()
	edit, err := w.Merge(r.ctx, other, MergeOptions{Prefer: prefer, Regenerated: func(path string) bool { return strings.HasPrefix(path, "cache") }})
	if err == nil {
		_, err = w.Commit(r.ctx, edit, CommitOptions{})
	}
	return conflictPaths(err)
}

func TestMerge(t *testing.T) {
	r := newRig(t)
	for name, c := range map[string]struct{ ours, theirs, conflicts, preferOurs, preferTheirs string }{
		"apart":        {"f=2", "d/x=2 n=1", "", "f=2 d/x=2 n=1", "f=2 d/x=2 n=1"},
		"agreed":       {"f=2", "f=2", "", "f=2 d/x=1", "f=2 d/x=1"},
		"both":         {"f=2", "f=3 n=1", "f", "f=2 d/x=1 n=1", "f=3 d/x=1 n=1"},
		"removed-dir":  {"d/e/y=1", "-d", "d/e/y", "f=1 d/e/y=1", "f=1"},
		"into-removed": {"-d", "d/y=2", "d/y", "f=1", "f=1 d/y=2"},
		"emptied":      {"-d", "-d/x", "", "f=1", "f=1"},
		"repacked":     {"cache/new=1", "-cache", "", "f=1 d/x=1 cache/new=1", "f=1 d/x=1 cache/new=1"},
		"new-dir":      {"n/a=1", "n/b=1", "", "f=1 d/x=1 n/a=1 n/b=1", "f=1 d/x=1 n/a=1 n/b=1"},
		"type":         {"f=2", "-f f/in=1", "f", "f=2 d/x=1", "f/in=1 d/x=1"},
	} {
		for prefer, want := range map[Preference]string{Ours: c.preferOurs, Theirs: c.preferTheirs} {
			main := name + string(rune('0'+prefer))
			r.commit(main, "f=1", "d/x=1", map[bool]string{true: "cache/old=1", false: "f=1"}[name == "repacked"])
			r.fork(main, main+"-fork")
			r.commit(main, strings.Fields(c.ours)...)
			r.commit(main+"-fork", strings.Fields(c.theirs)...)
			if got := strings.Join(r.merge(main, main+"-fork", Refuse), " "); got != c.conflicts || (got != "" && r.open(main).Info().Revision != 2) {
				t.Errorf("%s: conflicts at %q, want %q and no change", name, got, c.conflicts)
			}
			r.merge(main, main+"-fork", prefer)
			r.expect(main, strings.Fields(want)...)
		}
	}
}

func TestMergeRemembersWhatItTookIn(t *testing.T) {
	r := newRig(t)
	r.commit("main", "f=1", "g=1")
	r.fork("main", "a")
	r.fork("main", "b")
	r.commit("a", "f=2")
	r.merge("main", "a", Refuse)
	r.commit("main", "f=main")
	r.commit("a", "g=2")
	r.fork("a", "a2")
	r.commit("a2", "h=1")
	r.commit("b", "i=1")
	r.collect()
	for _, pair := range [][2]string{{"main", "a"}, {"main", "a2"}, {"b", "a"}, {"main", "b"}, {"a", "main"}} {
		if conflicts := r.merge(pair[0], pair[1], Refuse); conflicts != nil {
			t.Errorf("merging %s into %s conflicts at %q", pair[1], pair[0], conflicts)
		}
	}
	r.expect("a", "f=main", "g=2", "h=1", "i=1")
	if _, err := r.open("main").Merge(r.ctx, r.open("stranger"), MergeOptions{}); !errors.Is(err, ErrInvalid) {
		t.Errorf("merging a stranger gave %v", err)
	}
}

func TestRevertUndoesOneRevisionAlone(t *testing.T) {
	r := newRig(t)
	r.commit("w", "f=1", "g=1")
	job := r.commit("w", "f=2", "-g", "d/mine=1")
	r.commit("w", "d/later=1", "h=1")
	blocked := r.commit("w", "h=2")
	w := r.open("w")
	if _, err := w.Revert(r.ctx, blocked-1, RevertOptions{}); !slices.Equal(conflictPaths(err), []string{"h"}) {
		t.Errorf("a blocked undo gave %v", err)
	}
	must(w.Commit(r.ctx, must(w.Revert(r.ctx, job, RevertOptions{})), CommitOptions{}))
	r.expect("w", "f=1", "g=1", "d/later=1", "h=2")
}

func TestRestoreConflictsWithAJobThatSawTheSameBytes(t *testing.T) {
	r := newRig(t)
	first := r.commit("w", "d/f=1", "keep=1")
	job := r.open("w")
	r.commit("w", "d/f=2", "new=1")
	w := r.open("w")
	_, old, err := w.At(r.ctx, first)
	must(w.Commit(r.ctx, must(w.Restore(r.ctx, must(old, err))), CommitOptions{}))
	r.expect("w", "d/f=1", "keep=1")
	if _, err := job.Commit(r.ctx, r.apply(job.Edit(), "d/f=3", "keep=2"), CommitOptions{}); !slices.Equal(conflictPaths(err), []string{"d/f"}) {
		t.Errorf("got %v", err)
	}
}

func TestLogAndForkOfAnOldRevision(t *testing.T) {
	r := newRig(t)
	for _, step := range []string{"d/a=1", "b=1", "d/a=2", "b=2"} {
		r.commit("w", step)
	}
	w := r.open("w")
	check(errors.Join(w.SetSnapshot(r.ctx, "early", 1), w.SetSnapshot(r.ctx, "late", 4)))
	if err := w.SetSnapshot(r.ctx, "early", 2); !errors.Is(err, ErrSnapshotExists) {
		t.Errorf("moving a snapshot gave %v", err)
	}
	must(r.open("w").Fork(r.ctx, "old", 2, ForkOptions{})).Close()
	if _, _, err := r.open("old").At(r.ctx, 3); !errors.Is(err, ErrNoRevision) {
		t.Errorf("the fork shows its source's future: %v", err)
	}
	r.commit("old", "c=1")
	r.expect("old", "d/a=1", "b=1", "c=1")
	if snapshots := must(r.open("old").Snapshots(r.ctx)); len(snapshots) != 1 || snapshots[0].Name != "early" {
		t.Errorf("the fork has the snapshots %v", snapshots)
	}
	for query, want := range map[[2]string][]uint64{{"w", ""}: {4, 3, 2, 1, 0}, {"w", "d"}: {3, 1}, {"w", "b"}: {4, 2}, {"old", "d/a"}: {1}, {"old", "c"}: {3}} {
		var got []uint64
		for revision, err := range r.open(query[0]).Log(r.ctx, 99, query[1]) {
			got = append(got, must(revision, err).Number)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the log of %q is %v, want %v", query, got, want)
		}
	}
	must(r.open("old").Fork(r.ctx, "older", 1, ForkOptions{})).Close()
	r.commit("older", "e=1")
	r.merge("w", "older", Refuse)
	r.expect("w", "d/a=2", "b=2", "e=1")
	if _, err := w.Fork(r.ctx, "old", 1, ForkOptions{}); !errors.Is(err, ErrWorkspaceExists) {
		t.Errorf("forking onto a workspace gave %v", err)
	}
}

func TestOnlyTheLatestMarksAreKept(t *testing.T) {
	r := newRig(t)
	for i := range maxMarks + 2 {
		w := r.open("w")
		must(w.Commit(r.ctx, w.Edit(), CommitOptions{Marks: map[string]Tree{fmt.Sprint("m", i): r.apply(w.Edit(), fmt.Sprint("f=", i)).Tree()}}))
	}
	r.collect()
	cold := r.another()
	if _, _, err := cold.open("w").Mark(r.ctx, "m1"); !errors.Is(err, ErrNoRevision) {
		t.Errorf("an old mark gave %v", err)
	}
	if _, tree, err := cold.open("w").Mark(r.ctx, "m2"); err != nil || must(cold.read(tree))["f"] != "2" {
		t.Errorf("a recent mark gave %v", err)
	}
}
