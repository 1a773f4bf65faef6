package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/testenv/servers"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type rig struct {
	*testing.T
	ctx   context.Context
	store *jetstreamfs.Store
}

func newRig(t *testing.T) rig {
	js, _ := servers.JetStream(t, t.TempDir())
	store := must(jetstreamfs.Open(t.Context(), js, testenv.ChunkStore(t), jetstreamfs.Options{CacheBytes: 1}))
	t.Cleanup(func() { _ = store.Close() })
	return rig{t, t.Context(), store}
}

// opsOf reads "d/" as a directory, "a->b" as a symlink, "a=>b" as a hard link, "a=text" as a file and "|" as the next layer.
func opsOf(entries string) (ops []api.Op) {
	for entry := range strings.FieldsSeq(entries) {
		op := api.Op{Do: api.DoPut, Type: api.TypeFile}
		name, text, _ := strings.Cut(entry, "=")
		if link, target, ok := strings.Cut(entry, "->"); ok {
			name, op.Type, op.Target = link, api.TypeSymlink, api.Text(target)
		} else if target, ok := strings.CutPrefix(text, ">"); ok {
			op.Target = api.Text(target)
		} else if dir, ok := strings.CutSuffix(name, "/"); ok {
			name, op.Type = dir, api.TypeDir
		} else {
			op.Data = api.Text(text)
		}
		if op.Path = api.Text(name); entry == "|" {
			op = api.Op{Do: api.DoLayer}
		}
		ops = append(ops, op)
	}
	return ops
}

func (r rig) put(tenant, name string, settings api.ImageSettings, ops []api.Op) error {
	const room = 1 << 20
	upload, err := NewUpload(r.ctx, r.store, tenant, name, settings, room)
	if err != nil {
		return err
	}
	defer upload.Head.Close()
	if err = upload.Add(ops, nil); err == nil {
		_, err = upload.Commit(r.ctx, "test")
	}
	return err
}

func (r rig) mustPut(tenant, name, entries string) *Ref {
	must(0, r.put(tenant, name, api.ImageSettings{}, opsOf(entries)))
	return must(Find(r.ctx, r.store, tenant, name))
}

func (r rig) describe(tree jetstreamfs.Tree) string {
	var entries []string
	for change, err := range jetstreamfs.Diff(r.ctx, tree.Empty(0o755, tree.Root().ModTime), tree, jetstreamfs.Scope{}) {
		switch entry := must(change, err).New; {
		case entry.Kind == jetstreamfs.File && !strings.HasSuffix(change.Path, "bash"):
			entries = append(entries, change.Path+"="+string(must(tree.Bytes(r.ctx, entry.Content))))
		case entry.Kind == jetstreamfs.Symlink:
			entries = append(entries, change.Path+"->"+entry.Target)
		case entry.Kind == jetstreamfs.Dir && entry.Usage().Entries == 0:
			entries = append(entries, change.Path+"/")
		}
	}
	return strings.Join(entries, " ")
}

func (r rig) open(ref *Ref) jetstreamfs.Tree {
	tree, release, err := ref.Open(r.ctx, r.store)
	r.Cleanup(must(release, err))
	return tree
}

func TestLayersStackAsInAContainer(t *testing.T) {
	r := newRig(t)
	for layers, want := range map[string]string{
		"a/b/f=1 | a/ a/g=2":                               "a/b/f=1 a/g=2",
		"a/b/f=1 c=2 | .wh.a":                              "c=2",
		"a/f=1 | a/.wh.absent absent/.wh.f":                "a/f=1",
		"a/old=1 a/d/old=1 | a/.wh..wh..opq a/new=2":       "a/new=2",
		"a/old=1 a/d/old=1 | a/d/new=2 a/.wh..wh..opq":     "a/d/new=2",
		"f=1 | f=2 .wh.f":                                  "f=2",
		"a/f=1 | a=file":                                   "a=file",
		"a=file | a/":                                      "a/",
		"f=1 g=>f | .wh.f":                                 "g=1",
		"f=1 | g=>/f f=2":                                  "f=2 g=1",
		"usr/lib/ lib->usr/lib | lib/f=1":                  "lib->usr/lib usr/lib/f=1",
		"a/up->../../../.. a/top->/ | a/up/f=1 a/top/g=2":  "a/top->/ a/up->../../../.. f=1 g=2",
		"l->/etc/secret | l=replaced":                      "l=replaced",
		"usr/lib/f=1 lib->usr/lib | lib/.wh.f":             "lib->usr/lib usr/lib/",
		"dangling->no/where | dangling/f=1":                "dangling->no/where no/where/f=1",
		"a/b/ x/f=1 l->a/b | l/up->../../x | a/b/up/.wh.f": "a/b/up->../../x l->a/b x/",
	} {
		if got := r.describe(r.open(r.mustPut("t", "i", "bin/bash=x "+layers))); got != want {
			t.Errorf("%s\n got %s\nwant %s", layers, got, want)
		}
	}
}

func TestBadUploadChangesNothing(t *testing.T) {
	r := newRig(t)
	before := r.mustPut("t", "i", "usr/bin/bash=x bin->usr/bin f=kept")
	for entries, want := range map[string]string{
		"../f=1": "Invalid argument", "/f=1": "Invalid argument", "a/../f=1": "Invalid argument", "a/.wh...": "Invalid argument",
		"a->a | a/f=1": "Too many levels", "a=1 | a/f=1": "Not a directory", "g=>absent": "No such file", "d/ g=>d": "No such file",
		strings.Repeat("n", 256) + "=1": "too long", strings.Repeat("d/", maxDepth+1) + "f=1": "too long", "l->": "Invalid argument",
		"| .wh.bin": "no /bin/bash", "big=" + strings.Repeat("x", 2<<20): "room",
	} {
		err := r.put("t", "i", api.ImageSettings{}, opsOf("bin/bash=x "+entries))
		if _, refused := errors.AsType[*api.Error](err); !refused || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gave %.200v, want %s", entries, err, want)
		}
	}
	for _, env := range []string{"NAME", "=x", "A=\x00", "A=" + strings.Repeat("x", maxEnvBytes)} {
		if r.put("t", "i", api.ImageSettings{Env: []string{env}}, opsOf("bin/bash=x")) == nil {
			t.Errorf("the variable %.20q was taken", env)
		}
	}
	_ = r.put("t", "never", api.ImageSettings{}, opsOf("f=1"))
	if after := must(Find(r.ctx, r.store, "t", "i")); after.Version() != before.Version() || len(must(List(r.ctx, r.store, "t"))) != 1 {
		t.Errorf("the image went from %v to %v", before, after)
	}
}

func TestShortLayersCannotAskForEndlessWork(t *testing.T) {
	r := newRig(t)
	for entries, want := range map[string]string{
		strings.Repeat("d/", 60) + "f=1":                                   "entries",
		"x/ l->" + strings.Repeat("x/../", 800) + " l/a=1 l/b=1 l/c=1":     "too long to follow",
		"d/a=1 d/b=1 d/c=1 " + strings.Repeat("d/.wh..wh..opq ", 40) + "|": "too long to follow",
	} {
		s := newStack(r.ctx, jetstreamfs.NewScratch(testenv.ChunkStore(t)))
		if s.entries, s.steps = 50, 200; want == "entries" {
			s.steps = maxSteps
		}
		var err error
		for _, op := range opsOf(entries) {
			err = cmp.Or(err, s.put(op, jetstreamfs.Content{}))
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gave %v", entries, err)
		}
	}
}

func TestOwnersAndVariables(t *testing.T) {
	r := newRig(t)
	for _, user := range []int{5, 6} {
		ops := opsOf("bin/bash=x d/ d/f=1 far=1")
		ops[1].User, ops[2].Group, ops[3].User = user, 7, 1<<16+1
		must(0, r.put("t", "i", api.ImageSettings{Env: []string{"PATH=/opt/bin", "TZ=CET", "A=1", "A=2"}}, ops))
		ref := must(Find(r.ctx, r.store, "t", "i"))
		owner := func(path string) jetstreamfs.Owner { return must(r.open(ref).Lookup(r.ctx, path)).Owner }
		if got, want := fmt.Sprint(owner("d"), owner("d/f"), owner("far")), fmt.Sprintf("{%d 0} {0 7} {0 0}", user); got != want {
			t.Errorf("the owners are %s, want %s", got, want)
		}
		if got := strings.Join(ref.BaseEnv(), " "); got != "GIT_OPTIONAL_LOCKS=0 HOME=/root LANG=C.UTF-8 TZ=UTC PATH=/opt/bin A=2" {
			t.Errorf("the environment is %s", got)
		}
	}
}

func TestTenantsSeeTheirOwnAndTheSharedImages(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"shared", "hidden"} {
		must(0, r.put(Operator, name, api.ImageSettings{Shared: true}, opsOf("bin/bash=x")))
	}
	r.mustPut(Operator, "private", "bin/bash=x")
	r.mustPut("other", "theirs", "bin/bash=x")
	own := r.mustPut("t", "hidden", "bin/bash=x")
	var seen []string
	for _, image := range must(List(r.ctx, r.store, "t")) {
		seen = append(seen, image.Name+"@"+must(Find(r.ctx, r.store, "t", image.Name)).Tenant)
	}
	if !slices.Equal(seen, []string{"hidden@" + own.Tenant, "shared@" + Operator}) {
		t.Errorf("the tenant sees %q", seen)
	}
	for _, name := range []string{"private", "theirs"} {
		if _, err := Find(r.ctx, r.store, "t", name); !IsMissing(err) {
			t.Errorf("finding %s gave %v", name, err)
		}
	}
	if err := Delete(r.ctx, r.store, "t", "shared"); !IsMissing(err) {
		t.Errorf("deleting the operator's image gave %v", err)
	}
	for info, err := range r.store.List(r.ctx, jetstreamfs.Key{Tenant: "t"}) {
		t.Errorf("the image %s is listed as a workspace: %v", info.Name, err)
	}
}

func TestCollectionKeepsWhatIsInUse(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	large := func(letter string) string { return "f=" + strings.Repeat(letter, 300<<10) }
	collect := func() jetstreamfs.GCReport {
		return must(r.store.GC(r.ctx, "t", jetstreamfs.GCOptions{Thorough: true}))
	}
	old := r.mustPut("t", "i", "bin/bash=x "+large("a"))
	if again := r.mustPut("t", "i", "bin/bash=x "+large("a")); again.Version() != old.Version() {
		t.Error("the same files made a new version")
	}
	running, release, err := old.Open(r.ctx, r.store)
	must(0, err)
	latest := r.mustPut("t", "i", "bin/bash=x "+large("b"))
	if report := collect(); report.DeletedPacks != 0 || r.describe(running) != large("a") {
		t.Fatalf("under a running machine: %+v", report)
	}
	release()
	if report := collect(); report.DeletedBytes-report.RewrittenBytes < 300<<10 || r.describe(r.open(latest)) != large("b") {
		t.Errorf("after the machine: %+v", report)
	}
	if _, _, err := old.Open(r.ctx, r.store); err == nil || !strings.Contains(err.Error(), "replaced") {
		t.Errorf("opening the old version gave %v", err)
	}
	if report := must(r.store.Check(r.ctx, "t", jetstreamfs.CheckOptions{})); len(report.Problems) > 0 || report.Bytes < 300<<10 {
		t.Errorf("checking gave %+v", report)
	}
}

func TestCheckoutFollowsTheImage(t *testing.T) {
	r, cache := newRig(t), t.TempDir()
	if _, err := Checkout(r.ctx, r.store, api.ImageKernel, cache); !IsMissing(err) {
		t.Errorf("with no kernel: %v", err)
	}
	for _, text := range []string{"first", "first", "second"} {
		r.mustPut(Operator, api.ImageKernel, "modules/m="+text)
		if got := must(os.ReadFile(must(Checkout(r.ctx, r.store, api.ImageKernel, cache)) + "/modules/m")); string(got) != text {
			t.Errorf("got %s, want %s", got, text)
		}
	}
	if copies := must(os.ReadDir(cache)); len(copies) != 2 {
		t.Errorf("the cache holds %v", copies)
	}
}
