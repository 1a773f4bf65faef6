package git_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/budget"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/tools/git/gittest"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/pkg/jetstreamfs"
)

func deflate(data string) string {
	var out bytes.Buffer
	w := zlib.NewWriter(&out)
	_, _ = w.Write([]byte(data))
	_ = w.Close()
	return out.String()
}

// A forgery is a repository's files, in which an object may have any id.
type forgery map[string]string

func forgedID(n byte) object.ID { return object.ID(bytes.Repeat([]byte{n}, 20)) }

func (f forgery) loose(n byte, raw string) forgery {
	name := forgedID(n).String()
	f["objects/"+name[:2]+"/"+name[2:]] = deflate(raw)
	return f
}

func (f forgery) object(n byte, kind, content string) forgery {
	return f.loose(n, fmt.Sprintf("%s %d\x00%s", kind, len(content), content))
}

func treeEntry(mode, name string, n byte) string {
	return mode + " " + name + "\x00" + strings.Repeat(string([]byte{n}), 20)
}

// commit makes object 1, which HEAD names, a commit of the tree 2.
func (f forgery) commit(parents string) forgery {
	f["refs/heads/main"] = forgedID(1).String() + "\n"
	return f.object(1, "commit", "tree "+forgedID(2).String()+"\n"+parents+"author a <a> 1 +0000\ncommitter a <a> 1 +0000\n\nm\n")
}

// pack packs entries as the objects 1, 2 and so on.
func (f forgery) pack(entries ...string) forgery {
	pack, ids, offsets := "PACK\x00\x00\x00\x02\x00\x00\x00\x00", "", []byte{}
	for i, entry := range entries {
		id := forgedID(byte(i + 1))
		ids, offsets, pack = ids+string(id[:]), binary.BigEndian.AppendUint32(offsets, uint32(len(pack))), pack+entry
	}
	fanOut := bytes.Repeat(binary.BigEndian.AppendUint32(nil, uint32(len(entries))), 256)
	f["objects/pack/p.pack"] = pack + strings.Repeat("\x00", 20)
	f["objects/pack/p.idx"] = "\xfftOc\x00\x00\x00\x02" + string(fanOut) + ids + strings.Repeat("\x00", len(offsets)) + string(offsets) + strings.Repeat("\x00", 40)
	return f
}

func (f forgery) tree(t *testing.T) *jetstreamfs.Edit {
	dir := t.TempDir()
	for name, content := range (forgery{"HEAD": "ref: refs/heads/main\n", "config": "[core]\nrepositoryformatversion=0\n", "objects/.keep": "", "refs/.keep": ""}) {
		gittest.Write(t, dir, ".git/"+name, content)
	}
	for name, content := range f {
		gittest.Write(t, dir, ".git/"+name, content)
	}
	return testenv.EditFromDir(t, dir)
}

// treeBomb has 2^60 files, or as many empty directories.
func treeBomb(leaf string) forgery {
	f := forgery{}.commit("").object(62, "tree", leaf).object(63, "blob", "x")
	for n := byte(2); n < 62; n++ {
		f.object(n, "tree", treeEntry("40000", "a", n+1)+treeEntry("40000", "b", n+1))
	}
	return f
}

func TestForgedRepositoriesDecline(t *testing.T) {
	t.Parallel()
	first, second := forgedID(1), forgedID(2)
	const refDelta, blob = "\x74", "\x31"
	for name, c := range map[string]struct {
		files   forgery
		command string
		reason  string
	}{
		"a tree in itself":      {forgery{}.commit("").object(2, "tree", treeEntry("40000", "a", 2)), "show", "very long path"},
		"a tree bomb":           {treeBomb(treeEntry("100644", "f", 63)), "reset --hard", "this much data"},
		"a path that climbs":    {forgery{}.commit("").object(2, "tree", treeEntry("100644", "..", 3)), "reset --hard", "malformed"},
		"a path into .git":      {forgery{}.commit("").object(2, "tree", treeEntry("40000", ".GIT", 3)), "checkout HEAD .", "malformed"},
		"a tag of itself":       {forgery{}.object(1, "tag", "object "+first.String()+"\ntype tag\ntag t\ntagger a <a> 1 +0000\n\n"), "show 0101", "endless chain"},
		"a claim of a terabyte": {forgery{}.loose(1, "blob 1000000000000\x00"), "show 0101", "very large"},
		"a claim over budget":   {forgery{}.loose(1, "blob 100000000\x00"), "show 0101", "this much data"},
		"more than was claimed": {forgery{}.loose(1, "blob 1\x00"+strings.Repeat("x", 1<<20)), "show 0101", "damaged"},
		"a loop of deltas":      {forgery{}.pack(refDelta+string(second[:])+deflate("1234"), refDelta+string(first[:])+deflate("1234")), "show 0101", "endless chain"},
		"a delta bomb":          {forgery{}.pack(blob+deflate("x"), "\x75"+string(first[:])+deflate("\x01\xff\xff\xff\x3f")), "show 0202", "this much data"},
		"a copy out of bounds":  {forgery{}.pack(blob+deflate("x"), refDelta+string(first[:])+deflate("\x01\x09\x90\x09")), "show 0202", "damaged"},
		"a loop of references":  {forgery{"refs/heads/main": "ref: refs/heads/main\n"}, "log", "loop"},
		"a reference elsewhere": {forgery{"refs/heads/main": "ref: refs/../../x\n"}, "log", "broken"},
		"an index of billions":  {forgery{"index": "DIRC\x00\x00\x00\x02\xff\xff\xff\xff" + strings.Repeat("\x00", 20)}, "status", "malformed"},
	} {
		p := &proc.Proc{Args: strings.Fields("git " + c.command), Env: job.BaseEnv(), Budget: budget.New(32 << 20)}
		if _, _, err := runOurs(t, c.files.tree(t), p, job.Root, false); !isCleanDecline(err) || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%s: got %v, want a decline about %q", name, err, c.reason)
		}
	}
}

func TestEndlessWorkStopsWithItsJob(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	tree := treeBomb("").tree(t)
	time.AfterFunc(50*time.Millisecond, cancel)
	got, _, err := runOurs(t, tree, &proc.Proc{Ctx: ctx, Args: []string{"git", "show"}, Env: job.BaseEnv()}, job.Root, false)
	if got.status != proc.StatusKilled || err != nil && !errors.Is(err, context.Canceled) {
		t.Errorf("got status %d and %v", got.status, err)
	}
}

func TestACommitThatIsItsOwnParentIsShownOnce(t *testing.T) {
	t.Parallel()
	tree := forgery{}.commit("parent " + forgedID(1).String() + "\n").tree(t)
	got, _, err := runOurs(t, tree, &proc.Proc{Args: []string{"git", "log", "--oneline"}, Env: job.BaseEnv()}, job.Root, false)
	if err != nil || got.stdout != "0101010 m\n" {
		t.Errorf("got %v and %v", got, err)
	}
}

// TestDamageNeverPanics changes random bytes of a real repository's files.
func TestDamageNeverPanics(t *testing.T) {
	t.Parallel()
	b, r := newBench(t), rand.New(rand.NewPCG(*seed, 0))
	b.runScript("testdata/history.inc")
	b.shell("real gc -q; echo x >>a.txt; real stash -q; echo y >>a.txt")
	var names []string
	for _, pattern := range []string{"index", "config", "packed-refs", "HEAD", "logs/HEAD", "objects/pack/*.idx", "objects/pack/*.pack"} {
		found, _ := filepath.Glob(filepath.Join(b.dir, ".git", pattern))
		names = append(names, found...)
	}
	base := testenv.EditFromDir(t, b.dir)
	for range 200 * *rounds {
		name := names[r.IntN(len(names))]
		data, err := os.ReadFile(name)
		check(t, err)
		for range 1 + r.IntN(4) {
			data[r.IntN(len(data))] ^= 1 << r.IntN(8)
		}
		damaged := base.Tree().Edit()
		content, err := damaged.WriteContent(t.Context(), bytes.NewReader(data), jetstreamfs.Content{})
		check(t, err)
		check(t, damaged.Put(t.Context(), name[len(b.dir)+1:], jetstreamfs.Entry{Kind: jetstreamfs.File, Perm: 0o644, Content: content}))
		for _, command := range []string{"status", "log -p --all --decorate", "commit -am x", "checkout -f -", "branch -avv", "stash pop"} {
			_, _, err := runOurs(t, damaged, &proc.Proc{Args: strings.Fields("git " + command), Env: job.BaseEnv()}, job.Root, false)
			if declined := (*abandon.Declined)(nil); errors.As(err, &declined) && declined.Cause == abandon.Fault {
				t.Fatalf("git %s with a damaged %s: %v\n%s", command, name, err, declined.Stack)
			}
		}
	}
}
