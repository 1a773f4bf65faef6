package git_test

import (
	"context"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/budget"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/tools/git"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

func packets(lines ...string) (text string) {
	for _, line := range lines {
		text += fmt.Sprintf("%04x%s", len(line)+4, line)
	}
	return text
}

// A cannedServer answers with what a test has written.
type cannedServer struct{ refs, fetch io.Reader }

func (s cannedServer) RoundTrip(r *http.Request) (*http.Response, error) {
	kind, body := "advertisement", io.Reader(strings.NewReader(packets("version 2", "ls-refs", "fetch=shallow")+"0000"))
	if r.Body != nil {
		request, _ := io.ReadAll(r.Body)
		if kind, body = "result", s.fetch; strings.Contains(string(request), "ls-refs") {
			body = s.refs
		}
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body), Header: http.Header{"Content-Type": {"application/x-git-upload-pack-" + kind}}}, nil
}

func packEntry(kind object.Type, size int, base, data string) string {
	header := binary.AppendUvarint([]byte{0x80 | byte(kind)<<4 | byte(size&15)}, uint64(size>>4))
	return string(header) + base + deflate(data)
}

func whole(kind object.Type, data string) string { return packEntry(kind, len(data), "", data) }

func deltaOn(base object.ID, delta string) string {
	return packEntry(plumbing.REFDeltaObject, len(delta), string(base[:]), delta)
}

func packOf(count int, entries ...string) string {
	pack := string(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(count))) + strings.Join(entries, "")
	sum := sha1.Sum([]byte(pack))
	return pack + string(sum[:])
}

func delivered(pack string) io.Reader {
	return strings.NewReader(packets("packfile", "\x01"+pack) + "0000")
}

// endless repeats a text, in which # stands for a count.
type endless struct {
	text, rest string
	count      int
}

func (e *endless) Read(p []byte) (int, error) {
	if e.rest == "" {
		e.count++
		e.rest = packets(strings.Replace(e.text, "#", fmt.Sprint(e.count), 1))
	}
	n := copy(p, e.rest)
	e.rest = e.rest[n:]
	return n, nil
}

// A smallProject is a commit of one file that holds "x", as entries of a pack.
type smallProject struct {
	commitID, blobID   object.ID
	commit, tree, blob string
}

func projectWith(name string) smallProject {
	blob := plumbing.ComputeHash(object.BlobType, []byte("x"))
	tree := "100644 " + name + "\x00" + string(blob[:])
	commit := fmt.Sprintf("tree %s\nauthor a <a> 1 +0000\ncommitter a <a> 1 +0000\n\nm\n", plumbing.ComputeHash(object.TreeType, []byte(tree)))
	return smallProject{
		plumbing.ComputeHash(object.CommitType, []byte(commit)), blob,
		whole(object.CommitType, commit), whole(object.TreeType, tree), whole(object.BlobType, "x"),
	}
}

func (p smallProject) refs(more ...string) io.Reader {
	id := p.commitID.String()
	return strings.NewReader(packets(id+" HEAD symref-target:refs/heads/main", id+" refs/heads/main") + packets(more...) + "0000")
}

func (p smallProject) pack(more ...string) string {
	return packOf(3+len(more), append([]string{p.commit, p.tree, p.blob}, more...)...)
}

func cloneFrom(t *testing.T, server http.RoundTripper, home []byte) error {
	p := &proc.Proc{Args: strings.Fields("git clone https://example.com/r"), Env: job.BaseEnv(), Budget: budget.New(8 << 20), Transport: server, GitConfig: home}
	got, files, err := runOurs(t, testenv.EditFromDir(t, t.TempDir()), p, job.Root, false)
	if data, _ := files.ReadFile("r/f"); err == nil && (got.status != 0 || string(data) != "x") {
		t.Errorf("the clone gave %v, and the file %q", got, data)
	}
	return err
}

func TestHostileServersDecline(t *testing.T) {
	t.Parallel()
	p, climbing, intoGit := projectWith("f"), projectWith(".."), projectWith(".git")
	id, sound := p.commitID.String(), p.pack()
	if err := cloneFrom(t, cannedServer{p.refs(), delivered(p.pack(deltaOn(p.blobID, "\x01\x02\x02ab")))}, nil); err != nil {
		t.Fatalf("a sound pack: %v", err)
	}
	for name, c := range map[string]struct {
		refs, fetch io.Reader
		reason      string
	}{
		"a name that climbs":     {p.refs(id + " refs/heads/../../../x"), nil, "malformed"},
		"a name outside refs":    {p.refs(id + " config"), nil, "malformed"},
		"a name twice":           {p.refs(id + " refs/heads/main"), nil, "malformed"},
		"a name below another":   {p.refs(id + " refs/heads/main/x"), delivered(sound), "in the way"},
		"endless names":          {&endless{text: id + " refs/heads/#"}, nil, "this much data"},
		"an endless pack":        {p.refs(), io.MultiReader(strings.NewReader(packets("packfile")), &endless{text: "\x01" + strings.Repeat("x", 60000)}), "this much data"},
		"an error":               {p.refs(), strings.NewReader(packets("ERR no")), "error from the server"},
		"a message":              {p.refs(), strings.NewReader(packets("packfile", "\x02hello")), "message"},
		"a cut answer":           {p.refs(), strings.NewReader(packets("packfile", "\x01"+sound)), "malformed"},
		"edges not asked for":    {p.refs(), strings.NewReader(packets("shallow-info", "shallow "+id)), "shallow"},
		"a wrong checksum":       {p.refs(), delivered(sound[:len(sound)-1] + "?"), "damaged"},
		"a claim of billions":    {p.refs(), delivered(packOf(1 << 31)), "this much data"},
		"more than was counted":  {p.refs(), delivered(packOf(2, p.blob, p.tree, p.commit)), "damaged"},
		"less than was counted":  {p.refs(), delivered(packOf(4, p.blob, p.tree, p.commit)), "damaged"},
		"a missing file":         {p.refs(), delivered(packOf(2, p.commit, p.tree)), "damaged"},
		"a missing commit":       {p.refs(), delivered(packOf(2, p.blob, p.tree)), "left objects out"},
		"an object twice":        {p.refs(), delivered(p.pack(p.blob)), "unusual pack"},
		"a delta without a base": {p.refs(), delivered(p.pack(deltaOn(forgedID(1), "\x01\x01\x01y"))), "unusual pack"},
		"a delta on itself":      {p.refs(), delivered(p.pack(packEntry(plumbing.OFSDeltaObject, 4, "\x00", "\x01\x01\x01y"))), "unusual pack"},
		"a delta bomb":           {p.refs(), delivered(p.pack(deltaOn(p.blobID, "\x01\xff\xff\xff\x3f"))), "this much data"},
		"a zlib bomb":            {p.refs(), delivered(p.pack(whole(object.BlobType, strings.Repeat("x", 9<<20)))), "this much data"},
		"a path that climbs":     {climbing.refs(), delivered(climbing.pack()), "malformed"},
		"a path into .git":       {intoGit.refs(), delivered(intoGit.pack()), "malformed"},
	} {
		if err := cloneFrom(t, cannedServer{c.refs, c.fetch}, nil); !isCleanDecline(err) || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%s: got %v, want a decline about %q", name, err, c.reason)
		}
	}
}

// A stopper ends a process when it is read.
type stopper context.CancelFunc

func (stop stopper) Read([]byte) (int, error) {
	stop()
	return 0, context.Canceled
}

func TestACloneThatIsStoppedLeavesNothing(t *testing.T) {
	for dir, left := range map[string]int{"new": 0, ".": 0, "new/below": 1} {
		ctx, stop := context.WithCancel(t.Context())
		files := view.New(t.Context(), testenv.EditFromDir(t, t.TempDir()), view.Options{}).FS(job.Root)
		status, err := proc.Run(git.Main, &proc.Proc{
			Ctx: ctx, Args: []string{"git", "clone", "-q", "https://example.com/r", dir}, Env: job.BaseEnv(), FS: files,
			Transport: cannedServer{projectWith("f").refs(), stopper(stop)},
		})
		if names, _ := files.ReadDir("."); status != proc.StatusKilled || err != nil || len(names) != left {
			t.Errorf("into %s: got status %d and %v, and left %v", dir, status, err, names)
		}
	}
}

func TestSettingsOnTheMachineDecline(t *testing.T) {
	p := projectWith("f")
	for _, name := range job.HomeSettings {
		err := cloneFrom(t, cannedServer{p.refs(), delivered(p.pack())}, job.JoinHome([]byte("[user]\nname = A\n"), []string{name}))
		readByGit := name == ".netrc" || strings.HasPrefix(name, ".config/git/")
		if declined := err != nil && strings.Contains(err.Error(), name); declined != readByGit {
			t.Errorf("with ~/%s: got %v", name, err)
		}
	}
}

// FuzzPack gives each pack its checksum, so that the entries are reached.
func FuzzPack(f *testing.F) {
	p := projectWith("f")
	f.Add(uint8(0), "")
	f.Add(uint8(1), deltaOn(p.blobID, "\x01\x02\x02ab"))
	f.Add(uint8(1), packEntry(plumbing.OFSDeltaObject, 5, string(byte(len(p.blob))), "\x01\x02\x02ab"))
	f.Add(uint8(1), whole(object.TagType, "object "+p.commitID.String()+"\ntype commit\ntag t\ntagger a <a> 1 +0000\n\n"))
	f.Fuzz(func(t *testing.T, count uint8, entries string) {
		err := cloneFrom(t, cannedServer{p.refs(), delivered(packOf(3+int(count), p.commit, p.tree, p.blob, entries))}, nil)
		if declined, ok := errors.AsType[*abandon.Declined](err); ok && declined.Cause == abandon.Fault {
			t.Fatalf("%v\n%s", err, declined.Stack)
		}
	})
}
