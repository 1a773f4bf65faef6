package machine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	proto "github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/jetstreamfs"
)

func chunk(text string) proto.Chunk {
	return proto.Chunk{Hash: chunks.Sum([]byte(text)), Data: []byte(text)}
}

func file(path, text string) proto.Change {
	return proto.Change{Op: proto.OpFile, Path: path, Perm: 0o644, Size: int64(len(text)), Chunks: []proto.Chunk{chunk(text)}}
}

// reusing returns a change whose one chunk is given only by its hash.
func reusing(path, from, text string) proto.Change {
	change := file(path, text)
	change.From, change.Chunks[0].Data = from, nil
	return change
}

func with(change proto.Change, alter func(*proto.Change)) proto.Change {
	alter(&change)
	return change
}

func changes(list ...proto.Change) func(*standInJob) { return func(j *standInJob) { j.end(list...) } }
func reports(list ...proto.Report) func(*standInJob) {
	return func(j *standInJob) { j.report(list...) }
}
func asks(query proto.Query) func(*standInJob) { return func(j *standInJob) { j.ask(query) } }

func says(text string) func(*standInJob) {
	return func(j *standInJob) { _, _ = io.WriteString(j.machine.theirs, text) }
}

func reads(spans ...proto.Span) func(*standInJob) {
	return asks(proto.Query{Ask: proto.AskBytes, Spans: spans})
}

func TestGuestThatBreaksTheProtocolIsDestroyed(t *testing.T) {
	exit := proto.Report{Exit: &proto.Exit{}}
	large := strings.Repeat("x", chunks.MaxSize+1)
	cases := map[string]struct {
		act  func(*standInJob)
		want string
	}{
		"a path with ..":          {changes(file("d/../../x", "x")), "bad path"},
		"an absolute path":        {changes(file("/x", "x")), "bad path"},
		"a path with NUL":         {changes(proto.Change{Op: proto.OpNewDir, Path: "a\x00"}), "bad path"},
		"a long name":             {changes(file(strings.Repeat("n", 256), "x")), "bad path"},
		"a path through a link":   {changes(file("l/x", "x")), "impossible"},
		"a path with no parent":   {changes(file("none/x", "x")), "impossible"},
		"a file as the root":      {changes(file("", "x")), "impossible"},
		"an empty link":           {changes(proto.Change{Op: proto.OpSymlink, Path: "x"}), "impossible"},
		"a device's mode":         {changes(with(file("x", "x"), func(c *proto.Change) { c.Perm = 0o20644 })), "impossible"},
		"an unknown change":       {changes(proto.Change{Op: 99, Path: "x"}), "unknown change"},
		"a move of nothing":       {changes(proto.Change{Op: proto.OpMoveDir, Path: "x", From: "none"}), "has not"},
		"a move of the root":      {changes(proto.Change{Op: proto.OpMoveDir, Path: "x"}), "impossible"},
		"a bad hash":              {changes(with(file("x", "x"), func(c *proto.Change) { c.Chunks[0].Hash[0]++ })), "do not match"},
		"a bad size":              {changes(with(file("x", "x"), func(c *proto.Change) { c.Size++ })), "do not match"},
		"a chunk by hash alone":   {changes(reusing("x", "", removed)), "impossible"},
		"another file's chunk":    {changes(reusing("x", "d/f", removed)), "impossible"},
		"a removed file's chunk":  {changes(reusing("x", "secret", removed)), "has not"},
		"an oversized chunk":      {changes(file("x", large)), "impossible"},
		"tiny chunks":             {changes(with(file("x", "ab"), func(c *proto.Change) { c.Chunks = []proto.Chunk{chunk("a"), chunk("b")} })), "more chunks"},
		"a file past scratch":     {changes(with(file("x", "x"), func(c *proto.Change) { c.Size = 1 << 50 })), "scratch"},
		"an unfinished file":      {changes(with(file("x", "x"), func(c *proto.Change) { c.More = true })), "too soon"},
		"chunks with no file":     {changes(proto.Change{Op: proto.OpAppend}), "out of order"},
		"an oversized batch":      {changes(make([]proto.Change, proto.MaxBatch+1)...), "too large"},
		"changes before exit":     {reports(proto.Report{Changes: []proto.Change{file("x", "x")}}), "out of order"},
		"output after exit":       {reports(exit, proto.Report{Stdout: []byte("x")}), "out of order"},
		"an empty report":         {reports(proto.Report{}), "out of order"},
		"two exits":               {reports(exit, exit), "twice"},
		"no exit":                 {reports(proto.Report{Done: &proto.Done{}}), "too soon"},
		"a bad exit code":         {reports(proto.Report{Exit: &proto.Exit{Code: 256}}), "malformed"},
		"a bad shell state":       {reports(proto.Report{Exit: &proto.Exit{Shell: &proto.Shell{Cwd: "/", Env: []string{"x"}}}}), "malformed"},
		"an invented limit":       {reports(exit, proto.Report{Done: &proto.Done{Limit: "luck"}}), "unknown limit"},
		"another job's report":    {reports(proto.Report{Job: 99, Exit: &proto.Exit{}}), "not running"},
		"a list with ..":          {asks(proto.Query{Ask: proto.AskList, Path: ".."}), "bad path"},
		"a list through a link":   {asks(proto.Query{Ask: proto.AskList, Path: "l"}), "has not"},
		"an unknown query":        {asks(proto.Query{Ask: 99}), "unknown query"},
		"a removed file":          {reads(proto.Span{Path: "secret", Length: 1}), "has not"},
		"a read past the end":     {reads(proto.Span{Path: "d/f", Offset: 7, Length: 1}), "out of bounds"},
		"a huge read":             {reads(proto.Span{Path: "d/f", Length: 1 << 40}), "out of bounds"},
		"too many reads":          {reads(make([]proto.Span, proto.MaxPaths+1)...), "too many"},
		"a malformed message":     {func(j *standInJob) { _ = j.conn.Publish(proto.SubjectReports, []byte("\xff")) }, "malformed"},
		"bytes that are not NATS": {says("GET / HTTP/1.1\r\n"), "malformed line"},
		"an endless line":         {says(strings.Repeat("P", 2*maxLineBytes)), "too long a line"},
		"an oversized message":    {says("PUB reports 4194305\r\n"), "a message of"},
		"a negative size":         {says("PUB reports -1\r\n"), "a message of"},
		"a size that is too low":  {says("PUB pulse 1\r\nabc\r\n"), "longer than it says"},
		"an unknown subject":      {says("PUB orders 0\r\n\r\n"), "unknown subject"},
		"many subscriptions":      {says("SUB a 1\nSUB b 1\nSUB c 1\nSUB d 1\nSUB e 1\nSUB f 1\nSUB g 1\nSUB h 1\n"), "too many subscriptions"},
	}
	base := fixture(t)
	pool, _ := standInPool(t, Options{}, func(j *standInJob) {
		if c, ok := cases[j.Command]; ok {
			c.act(j)
		} else {
			j.end()
		}
	})
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if _, err := pool.Run(t.Context(), newAttempt("w", name, base)); !errors.Is(err, job.ErrLost) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want a lost machine and %q", err, c.want)
			}
			if outcome, err := pool.Run(t.Context(), newAttempt("w", "honest", base)); err != nil || !outcome.NewMachine {
				t.Errorf("the next job gave %+v and %v", outcome, err)
			}
		})
	}
}

func TestGuestThatIgnoresTheWindowIsDestroyed(t *testing.T) {
	pool, driver := standInPool(t, Options{}, reports(slices.Repeat([]proto.Report{{Stdout: []byte("x")}}, 3*proto.Window)...))
	attempt := newAttempt("w", "", fixture(t))
	reader, writer := io.Pipe()
	attempt.Stdout = writer
	go func() {
		for driver.destroyed.Load() == 0 {
			time.Sleep(time.Millisecond)
		}
		_ = reader.Close()
	}()
	if _, err := pool.Run(t.Context(), attempt); !errors.Is(err, job.ErrLost) || !strings.Contains(err.Error(), "window") {
		t.Errorf("got %v", err)
	}
}

func TestGuestThatTakesNoMessagesCostsBoundedMemory(t *testing.T) {
	var failure error
	c := newChannel(nil, func(err error) { failure = err })
	must(t, c.subscribe("inbox.*", "1"))
	answer := make([]byte, proto.MaxMessage)
	for range maxUnsentBytes/proto.MaxMessage + 2 {
		c.publish("inbox.1", "", answer)
	}
	if !errors.As(failure, new(violation)) || c.unsent.Len() > maxUnsentBytes+proto.MaxMessage {
		t.Errorf("got %v, with %d bytes held", failure, c.unsent.Len())
	}
}

func TestTheLongestCommandFitsBesideTheMostUpdates(t *testing.T) {
	base := fixture(t)
	pool, _ := standInPool(t, Options{}, func(j *standInJob) {
		j.end(proto.Change{Op: proto.OpKeepDir, Perm: 0o755}, proto.Change{Op: proto.OpNewDir, Path: "new", Perm: 0o755})
	})
	_, err := pool.Run(t.Context(), newAttempt("w", "mkdir new", base))
	must(t, err)
	later := base.Tree().Edit()
	for i := range maxUpdates - 100 {
		must(t, later.Put(t.Context(), fmt.Sprintf("%024d", i), jetstreamfs.Entry{Kind: jetstreamfs.File, Perm: 0o644, ModTime: 1 << 60}))
	}
	_, err = pool.Run(t.Context(), newAttempt("w", strings.Repeat(" ", maxStartBytes-len(job.Root)), later))
	must(t, err)
}

func TestGuestReadsOnlyTheTreesOfRunningJobs(t *testing.T) {
	read := proto.Query{Ask: proto.AskBytes, Spans: []proto.Span{{Path: "d/f", Offset: 1, Length: 6}}}
	jobs := make(chan *standInJob, 1)
	pool, _ := standInPool(t, Options{}, func(j *standInJob) {
		if answer := j.ask(read); len(answer.Bytes) != 1 || string(answer.Bytes[0]) != "ontent" {
			t.Errorf("the job's own file gave %+v", answer)
		}
		other := read
		other.View = j.View.ID + 1
		if answer := j.ask(other); answer.Error == "" || answer.Bytes != nil {
			t.Errorf("another view gave %+v", answer)
		}
		j.end()
		jobs <- j
	})
	_, err := pool.Run(t.Context(), newAttempt("w", "", fixture(t)))
	must(t, err)
	if answer := (<-jobs).ask(read); answer.Error == "" || answer.Bytes != nil {
		t.Errorf("the view of a job that ended gave %+v", answer)
	}
}

func TestChangesReachTheEdit(t *testing.T) {
	pool, _ := standInPool(t, Options{}, changes(
		proto.Change{Op: proto.OpRemove, Path: "d"},
		proto.Change{Op: proto.OpRemove, Path: "never-there"},
		proto.Change{Op: proto.OpMoveDir, Path: "moved", From: "d", Perm: 0o700},
		reusing("moved/copy", "d/f", "content"),
		with(file("parts", removed), func(c *proto.Change) { c.Size, c.More = c.Size+3, true }),
		proto.Change{Op: proto.OpAppend, Chunks: []proto.Chunk{chunk("end")}},
	))
	attempt := newAttempt("w", "", fixture(t))
	_, err := pool.Run(t.Context(), attempt)
	must(t, err)
	tree := attempt.Edit.Tree()
	for path, want := range map[string]string{"moved/f": "content", "moved/copy": "content", "parts": removed + "end"} {
		entry, err := tree.Lookup(t.Context(), path)
		must(t, err)
		if got, err := tree.Bytes(t.Context(), entry.Content); err != nil || string(got) != want {
			t.Errorf("%s holds %.20q (%v)", path, got, err)
		}
	}
	if _, err := tree.Lookup(t.Context(), "d"); err == nil {
		t.Error("d is still there")
	}
}

func TestGuestTextIsMadePrintable(t *testing.T) {
	pool, _ := standInPool(t, Options{}, reports(
		proto.Report{Exit: &proto.Exit{}},
		proto.Report{Done: &proto.Done{Warnings: []string{"a\x1b[2J\nb" + strings.Repeat("c", 1<<20)}}},
	))
	outcome, err := pool.Run(t.Context(), newAttempt("w", "", fixture(t)))
	must(t, err)
	if got := outcome.Warnings[0]; !strings.HasPrefix(got, "a [2J bc") || len(got) > maxTextBytes {
		t.Errorf("got %.40q, of %d bytes", got, len(got))
	}
}

// unreadableStore takes packs and loses them.
type unreadableStore struct{ chunks.Store }

func (unreadableStore) Put(context.Context, string, []byte) error { return nil }
func (unreadableStore) Get(context.Context, string, int64, int) ([]byte, error) {
	return nil, os.ErrNotExist
}

func TestFaultOfStorageFailsTheJobAndSparesTheMachine(t *testing.T) {
	edit := jetstreamfs.NewScratch(unreadableStore{})
	var data bytes.Buffer
	_, _ = io.CopyN(&data, rand.NewChaCha8([32]byte{}), 64<<20) // Enough that the first pack has left memory.
	content, err := edit.WriteContent(t.Context(), &data, jetstreamfs.Content{})
	must(t, err)
	must(t, edit.Put(t.Context(), "f", jetstreamfs.Entry{Kind: jetstreamfs.File, Content: content}))

	pool, driver := standInPool(t, Options{}, func(j *standInJob) {
		j.ask(proto.Query{Ask: proto.AskBytes, Spans: []proto.Span{{Path: "f", Length: 1}}})
		j.end(file("result", "of a failed read"))
	})
	if _, err := pool.Run(t.Context(), newAttempt("w", "", edit)); !errors.Is(err, jetstreamfs.ErrStorage) || driver.destroyed.Load() > 0 {
		t.Errorf("got %v, with %d machines destroyed", err, driver.destroyed.Load())
	}
}

func FuzzChanges(f *testing.F) {
	f.Add(proto.Encode([]proto.Change{file("d/x", "x"), reusing("y", "d/f", "content"), {Op: proto.OpMoveDir, Path: "m", From: "d"}}))
	f.Add(proto.Encode([]proto.Change{{Op: proto.OpSymlink, Path: "s", Target: "/"}, {Op: proto.OpKeepDir}, {Op: proto.OpRemove, Path: "d"}}))
	base := fixture(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		var list []proto.Change
		_ = proto.Decode(data, &list)
		a := applier{ctx: t.Context(), edit: base.Tree().Edit(), paths: 100, bytes: 1 << 20}
		for _, change := range list {
			if a.apply(change) != nil {
				return
			}
		}
		for change, err := range jetstreamfs.Diff(t.Context(), a.edit.Base(), a.edit.Tree(), jetstreamfs.Scope{}) {
			must(t, errors.Join(err, checkNames(change.Path)))
			_, err = a.edit.Tree().Bytes(t.Context(), change.New.Content)
			must(t, err)
		}
	})
}
