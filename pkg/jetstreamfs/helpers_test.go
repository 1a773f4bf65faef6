package jetstreamfs

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/testenv/servers"
	"github.com/berth/berth/pkg/chunks"
)

const tenant = "t"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

// A rig is a real JetStream and a chunk store on disk, with a Store on them whose steps can be made to fail.
type rig struct {
	*testing.T
	*Store
	ctx    context.Context
	js     jetstream.JetStream
	dir    string
	faults atomic.Pointer[func(label string) error]
}

func newRig(t *testing.T) *rig {
	js, _ := servers.JetStream(t, t.TempDir())
	return openRig(t, js, t.TempDir())
}

func openRig(t *testing.T, js jetstream.JetStream, dir string) *rig {
	r := &rig{T: t, ctx: t.Context(), js: js, dir: dir}
	r.Store = must(Open(r.ctx, js, faultyStore{must(chunks.NewDiskStore(dir)), r}, Options{}))
	r.fault = r.step
	t.Cleanup(func() { r.faults.Store(nil); _ = r.Close() })
	return r
}

// another returns what a second process would have: the same storage, and cold caches.
func (r *rig) another() *rig { return openRig(r.T, r.js, r.dir) }

var errSkipGrace = errors.New("skip")

func (r *rig) step(label string) (err error) {
	if fault := r.faults.Load(); fault != nil {
		err = (*fault)(label)
	}
	if label == "grace" { // Safety does not rest on it.
		return errSkipGrace
	}
	return err
}

func (r *rig) onStep(fault func(label string) error) { r.faults.Store(&fault) }

type faultyStore struct {
	chunks.Store
	rig *rig
}

func (s faultyStore) Put(ctx context.Context, name string, data []byte) error {
	if err := s.rig.step("put " + strings.Split(name, "/")[0]); err != nil {
		return err
	}
	return s.Store.Put(ctx, name, data)
}

func (r *rig) open(name string) *Workspace {
	w := must(r.Workspace(r.ctx, Key{Tenant: tenant, Name: name}, Create))
	r.Cleanup(w.Close)
	return w
}

// apply carries out steps: "a/b=text" writes, "d/" makes a directory, "-a" removes, "a>b" renames and "d:700" sets a mode.
func (r *rig) apply(edit *Edit, steps ...string) *Edit {
	for _, step := range steps {
		name, text, isWrite := strings.Cut(step, "=")
		from, to, isMove := strings.Cut(name, ">")
		target, _, isChmod := strings.Cut(name, ":")
		switch {
		case isMove:
			entry := must(edit.Tree().Lookup(r.ctx, from))
			check(errors.Join(edit.Remove(r.ctx, from), edit.Put(r.ctx, to, entry)))
		case isChmod:
			check(edit.SetAttr(r.ctx, target, 0o700, 1))
		case name[0] == '-':
			check(edit.Remove(r.ctx, name[1:]))
		default:
			for i := range name {
				if _, err := edit.Tree().Lookup(r.ctx, name[:i]); name[i] == '/' && err != nil {
					check(edit.Put(r.ctx, name[:i], Entry{Kind: Dir, Perm: 0o755}))
				}
			}
			if isWrite {
				old, _ := edit.Tree().Lookup(r.ctx, name)
				check(edit.Put(r.ctx, name, Entry{Kind: File, Perm: 0o644, Content: must(edit.WriteContent(r.ctx, strings.NewReader(text), old.Content))}))
			}
		}
	}
	return edit
}

// commit makes one revision, and returns its number.
func (r *rig) commit(name string, steps ...string) uint64 {
	w := r.open(name)
	defer w.Close()
	return must(w.Commit(r.ctx, r.apply(w.Edit(), steps...), CommitOptions{})).Revision
}

func (r *rig) fork(from, name string) {
	w := r.open(from)
	defer w.Close()
	must(w.Fork(r.ctx, name, w.Info().Revision, ForkOptions{})).Close()
}

// read returns a tree's files, and its empty directories with a slash after their names.
func (r *rig) read(tree Tree) (map[string]string, error) {
	files := map[string]string{}
	var walk func(dir string, entry Entry) error
	walk = func(dir string, entry Entry) error {
		if entry.Kind != Dir {
			data, err := tree.Bytes(r.ctx, entry.Content)
			files[dir] = string(data)
			return err
		} else if entry.Usage().Entries == 0 && dir != "" {
			files[dir+"/"] = ""
		}
		for child, err := range tree.Entries(r.ctx, entry, "") {
			if err == nil {
				err = walk(path.Join(dir, child.Name), child)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return files, walk("", tree.Root())
}

func (r *rig) files(name string) map[string]string {
	w := r.open(name)
	defer w.Close()
	return must(r.read(w.Tree()))
}

// expect checks that a workspace holds exactly what the steps would write.
func (r *rig) expect(name string, steps ...string) {
	r.Helper()
	want := map[string]string{}
	for _, step := range steps {
		name, text, _ := strings.Cut(step, "=")
		want[name] = text
	}
	if got := r.files(name); !maps.Equal(got, want) {
		r.Errorf("%s holds %.40q, want %.40q", name, got, want)
	}
}

func (r *rig) expectSound() {
	r.Helper()
	if report := must(r.Check(r.ctx, tenant, CheckOptions{})); len(report.Problems) > 0 {
		r.Errorf("Check found %v", report.Problems)
	}
}

func (r *rig) collect() GCReport { return must(r.GC(r.ctx, tenant, GCOptions{Thorough: true})) }

// stored returns the store's objects below a folder, with their total size.
func (r *rig) stored(folder string) (paths []string, size int64) {
	_ = filepath.Walk(filepath.Join(r.dir, folder), func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			paths, size = append(paths, path), size+info.Size()
		}
		return nil
	})
	return paths, size
}

func noise(seed byte, n int) string {
	data := make([]byte, n)
	must(rand.NewChaCha8([32]byte{seed}).Read(data))
	return string(data)
}

func conflictPaths(err error) []string {
	if conflict, ok := errors.AsType[*ConflictError](err); ok {
		return slices.Clone(conflict.Paths)
	}
	check(err)
	return nil
}
