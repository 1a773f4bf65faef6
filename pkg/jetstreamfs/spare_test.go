package jetstreamfs

import (
	"errors"
	"fmt"
	"testing"
)

func TestASpareNoteMakesRoom(t *testing.T) {
	r := newRig(t)
	set := func(spare string, names ...string) error {
		w, opts := r.open("w"), CommitOptions{SpareNotes: spare, Notes: map[string][]byte{}}
		for _, name := range names {
			opts.Notes[name] = []byte("x")
		}
		_, err := w.Commit(r.ctx, w.Edit(), opts)
		return err
	}
	names := []string{"kept"}
	for len(names) < maxNotes {
		names = append(names, fmt.Sprintf("spare-%04d", len(names)))
	}
	check(set("", names...))
	for _, spare := range []string{"", "other-"} {
		if err := set(spare, "new"); !errors.Is(err, ErrQuota) {
			t.Errorf("with %q to spare, one note too many gets %v", spare, err)
		}
	}
	check(set("spare-", "new"))
	for name, want := range map[string]string{"kept": "x", "new": "x", "spare-0001": "", "spare-0002": "x"} {
		if got := must(r.open("w").Note(r.ctx, name)); string(got) != want {
			t.Errorf("the note %s is %q, want %q", name, got, want)
		}
	}
}
