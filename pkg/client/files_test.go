package client_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/berth/berth/pkg/api"
)

func paths(entries []api.Entry) string {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = string(entry.Path)
	}
	return strings.Join(names, " ")
}

func TestWorkspaceIsAnFS(t *testing.T) {
	s := newSpace(t, "a.txt", "hello", "empty", "", "d/e/f g", "x", "d/é", string(noise(1, 70<<10)))
	must(s.Change(s.ctx, api.Op{Do: api.DoMkdir, Path: "none"}, api.Op{Do: api.DoSymlink, Path: "link", Target: "a.txt"}))
	pinned := must(s.FS(s.ctx))
	must(s.Change(s.ctx, api.Op{Do: api.DoRemove, Path: "d", Recursive: true}))
	if err := fstest.TestFS(pinned, "a.txt", "empty", "d/e/f g", "d/é", "none", "link"); err != nil {
		t.Error(err)
	}
	if _, err := pinned.Open("missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestFailedOperationsGiveErrnosAndChangeNothing(t *testing.T) {
	s := newSpace(t, "f", "one two two aaa", "d/x", "1")
	must(s.Change(s.ctx, api.Op{Do: api.DoSymlink, Path: "loop", Target: "loop"}, api.Op{Do: api.DoSymlink, Path: "out", Target: "/etc"}))
	edit := func(olds ...api.Text) api.Op {
		op := api.Op{Do: api.DoEdit, Path: "f"}
		for _, old := range olds {
			op.Replacements = append(op.Replacements, api.Replacement{Old: old})
		}
		return op
	}
	for _, c := range []struct {
		op   api.Op
		want string
	}{
		{api.Op{Do: api.DoWrite, Path: "d"}, "EISDIR"}, {api.Op{Do: api.DoWrite, Path: "f/x"}, "ENOTDIR"}, {api.Op{Do: api.DoWrite, Path: "loop"}, "ELOOP"},
		{api.Op{Do: api.DoWrite, Path: "f", Exclusive: true}, "EEXIST"}, {api.Op{Do: api.DoWrite, Path: "f", IfVersion: "old"}, "changed"},
		{api.Op{Do: api.DoWrite, Path: api.Text(strings.Repeat("n", 256))}, "ENAMETOOLONG"}, {api.Op{Do: api.DoWrite, Path: "a\x00"}, "EINVAL"},
		{api.Op{Do: api.DoWrite, Path: "../x"}, "outside_workspace"}, {api.Op{Do: api.DoWrite, Path: "/tmp/x"}, "outside_workspace"},
		{api.Op{Do: api.DoWrite, Path: "out/passwd"}, "outside_workspace"}, {api.Op{Do: api.DoPut, Path: "d/../../x", Type: "dir"}, "outside_workspace"},
		{api.Op{Do: api.DoMkdir, Path: "d"}, "EEXIST"}, {api.Op{Do: api.DoMkdir, Path: "p/q"}, "ENOENT"},
		{api.Op{Do: api.DoRemove, Path: "d"}, "ENOTEMPTY"}, {api.Op{Do: api.DoRemove, Path: "missing"}, "ENOENT"}, {api.Op{Do: api.DoRemove, Path: "/workspace", Recursive: true}, "EBUSY"},
		{api.Op{Do: api.DoMove, Path: "d", To: "d/in"}, "EINVAL"}, {api.Op{Do: api.DoMove, Path: "f", To: "d"}, "EISDIR"}, {api.Op{Do: api.DoMove, Path: "f", To: ".."}, "outside_workspace"},
		{api.Op{Do: api.DoCopy, Path: "d", To: "f"}, "EEXIST"}, {api.Op{Do: api.DoChmod, Path: "f"}, "invalid_request"}, {api.Op{Do: "frob", Path: "f"}, "invalid_request"},
		{api.Op{Do: api.DoMkdir, Path: "n", Data: "x"}, "invalid_request"}, {api.Op{Do: api.DoPut, Path: "f"}, "invalid_request"},
		{edit("one", "three"), "no_match"}, {edit("two"), "ambiguous"}, {edit("aa"), "ambiguous"}, {edit("one t", "e two t"), "ambiguous"}, {edit(""), "invalid_request"},
	} {
		if _, err := s.Change(s.ctx, api.Op{Do: api.DoWrite, Path: "before"}, c.op); code(err) != c.want {
			t.Errorf("%+v gave %v (%s), want %s", c.op, err, code(err), c.want)
		}
	}
	if revision := must(s.Info(s.ctx)).Revision; revision != 2 {
		t.Errorf("the workspace moved to revision %d", revision)
	}
	if _, err := s.ReadFile(s.ctx, "f/x"); !errors.Is(err, syscall.ENOTDIR) {
		t.Errorf("got %v", err)
	}
	fresh := newSpace(t)
	if _, _ = fresh.WriteFile(s.ctx, "../x", nil); code(errorOf(fresh.Info(s.ctx))) != api.CodeNoWorkspace {
		t.Error("a failed write created its workspace")
	}
}

func TestABatchIsOneCommit(t *testing.T) {
	s := newSpace(t, "text", "\ufeffa\r\nb\xff\r\na b", "d/x", "1")
	commit := must(s.Change(s.ctx,
		api.Op{Do: api.DoChmod, Path: "text", Mode: new(api.Mode(0o755))},
		api.Op{Do: api.DoEdit, Path: "/workspace/text", IfVersion: must(s.Stat(s.ctx, "text")).Version,
			Replacements: []api.Replacement{{Old: "a", New: "b", All: true}, {Old: "b\xff", New: "a"}}},
		api.Op{Do: api.DoCopy, Path: "d", To: "copy"}, api.Op{Do: api.DoMove, Path: "d", To: "moved"},
		api.Op{Do: api.DoSymlink, Path: "link", Target: "copy/x"}, api.Op{Do: api.DoWrite, Path: "link", Append: true, Data: "2"},
		api.Op{Do: api.DoRemove, Path: "missing/x", MissingOK: true},
	))
	if got := fmt.Sprint(commit.Revision, commit.Changes); got != "2 [{copy/x add} {d/x delete} {link add} {moved/x add} {text modify}]" {
		t.Errorf("got %s", got)
	}
	s.expect("text", "\ufeffb\r\na\r\nb b", "copy/x", "12", "moved/x", "1")
	if old := must(s.At("1").ReadFile(s.ctx, "d/x")); string(old) != "1" || must(s.Stat(s.ctx, "text")).Mode != 0o755 {
		t.Errorf("revision 1 has %q, or the edit lost the mode", old)
	}
}

func TestLargeFilesStream(t *testing.T) {
	s, data := newSpace(t), noise(2, 5<<20)
	must(s.Write(s.ctx, api.Op{Path: "big"}, iotest.HalfReader(bytes.NewReader(data[:3<<20]))))
	must(s.Write(s.ctx, api.Op{Path: "big", Append: true}, bytes.NewReader(data[3<<20:])))
	cut := io.MultiReader(bytes.NewReader(noise(3, 3<<20)), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := s.Write(s.ctx, api.Op{Path: "big"}, cut); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a cut upload gave %v", err)
	}
	file := must(s.Open(s.ctx, "big"))
	must(s.WriteFile(s.ctx, "big", []byte("replaced while open")))
	part := make([]byte, 1<<20)
	if must(file.ReadAt(part, 1234567)); !bytes.Equal(part, data[1234567:][:len(part)]) || !bytes.Equal(must(io.ReadAll(file)), data) {
		t.Error("the file read back changed")
	}
}

// hooked runs something once its reader has given some of its bytes.
type hooked func()

func (h hooked) Read([]byte) (int, error) { h(); return 0, io.EOF }

func TestAnUploadIsCarriedOutAgainAfterAConflict(t *testing.T) {
	s, data := newSpace(t, "log", "0"), noise(4, 3<<20)
	racing := func(op api.Op) error {
		interfere := hooked(func() { must(s.Write(s.ctx, api.Op{Path: "log", Append: true}, strings.NewReader("+"))) })
		return errorOf(s.Write(s.ctx, op, io.MultiReader(bytes.NewReader(data), interfere)))
	}
	if err := racing(api.Op{Path: "log", IfVersion: must(s.Stat(s.ctx, "log")).Version}); code(err) != api.CodeChanged {
		t.Errorf("only-if-unchanged gave %v", err)
	}
	check(racing(api.Op{Path: "log", Append: true}))
	s.expect("log", "0++"+string(data))
}

func TestFindAndGrep(t *testing.T) {
	s := newSpace(t, "a.go", "x\nfunc A\ny\nz\nw\nFUNC b\r\n", "d/b.go", "func (", "d/c.txt", "func", "vendor/v.go", "func", "bin", "func\x00", "d-e", "")
	for want, request := range map[string]api.FindRequest{
		"a.go bin d d/b.go d/c.txt d-e vendor vendor/v.go": {},
		"a.go d/b.go":    {Filter: api.Filter{Include: []api.Text{"*.go"}, Exclude: []api.Text{"vendor"}}},
		"d/b.go d/c.txt": {Path: "/workspace/d"}, "d vendor": {Type: api.TypeDir}, "a.go bin d d-e vendor": {Depth: 1}, "a.go": {Path: "a.go"},
		"d/c.txt": {Filter: api.Filter{Include: []api.Text{"d/**/*.txt"}}},
	} {
		for request.Limit = range 3 { // Pages of one and of two must join up.
			if got := paths(collect(s.Find(s.ctx, request))); got != want {
				t.Errorf("%+v found %q, want %q", request, got, want)
			}
		}
	}
	for want, request := range map[string]api.GrepRequest{
		"a.go:2 d/b.go:1 d/c.txt:1 vendor/v.go:1": {Pattern: "^func"},
		"a.go-1 a.go:2 a.go-3 a.go-5 a.go:6":      {Pattern: "func", IgnoreCase: true, Before: 1, After: 1, Path: "a.go"},
		"d/b.go:1":                                {Pattern: "c (", Fixed: true},
		"a.go:2 d/b.go:1":                         {Pattern: "func", Filter: api.Filter{Include: []api.Text{"*.go"}, Exclude: []api.Text{"vendor/"}}},
	} {
		var got []string
		for _, line := range collect(s.Grep(s.ctx, request)) {
			got = append(got, fmt.Sprint(string(line.Path), map[bool]string{true: "-", false: ":"}[line.Context], line.Number))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v matched %q, want %q", request, got, want)
		}
	}
}

func TestLongListingsArePaged(t *testing.T) {
	const count = 12_000
	s := newSpace(t, "lines", strings.Repeat("a \x01 line that matches\n", 3*count))
	ops := make([]api.Op, count)
	for i := range ops {
		ops[i] = api.Op{Do: api.DoWrite, Path: api.Text(fmt.Sprintf("d/%d/%05d\xff", i%2, i))}
	}
	if commit := must(s.Change(s.ctx, ops...)); !commit.ChangesTruncated || commit.Revision != 2 {
		t.Errorf("revision %d lists %d changes", commit.Revision, len(commit.Changes))
	}
	lines := collect(s.Grep(s.ctx, api.GrepRequest{Pattern: "matches"}))
	differences := slices.CompactFunc(collect(s.Diff(s.ctx, api.DiffRequest{})), func(a, b api.Difference) bool { return a.Path == b.Path })
	if listed := len(collect(s.List(s.ctx, "d/1"))); listed != count/2 || len(differences) != count+3 || len(lines) != 3*count || lines[len(lines)-1].Number != 3*count {
		t.Errorf("listed %d, compared %d and matched %d", listed, len(differences), len(lines))
	}
}

func TestWatchResumesAndFollows(t *testing.T) {
	s := newSpace(t, "d/a", "1")
	must(s.WriteFile(s.ctx, "elsewhere", nil))
	must(s.WriteFile(s.ctx, "d/a", []byte("2")))
	var got []string
	var jobs sync.WaitGroup
	for event, err := range s.Watch(s.ctx, api.WatchRequest{After: 1, Path: "d"}) {
		if got = append(got, fmt.Sprint(must(event, err).Number, event.Changes)); len(got) == 2 {
			break
		}
		jobs.Go(func() { s.run(api.BackendIsolate, "rm d/a") })
	}
	jobs.Wait()
	if want := []string{"3 [{d/a modify}]", "4 [{d/a delete}]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnEndlessUploadStopsAtTheQuota(t *testing.T) {
	s := newSpace(t)
	must(s.Configure(s.ctx, api.ConfigureWorkspaceRequest{QuotaBytes: new(int64(1 << 20))}))
	if _, err := s.Write(s.ctx, api.Op{Path: "f"}, rand.Reader); code(err) != api.CodeQuota {
		t.Errorf("got %v", err)
	}
}
