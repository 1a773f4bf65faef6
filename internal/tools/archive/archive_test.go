package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/berth/berth/internal/tools/tooltest"
)

func harness(t *testing.T, setup string) *tooltest.Harness {
	t.Parallel()
	files := maps.Clone(tooltest.Sample.Files)
	for i := range 3000 {
		files["numbers"] += fmt.Sprintln(i * i)
	}
	for _, length := range []int{94, 95, 96, 200} {
		files["long/"+strings.Repeat("n", length)] = "x"
	}
	return tooltest.New(t, tooltest.Tools{"gzip": Gzip, "gunzip": Gunzip, "zcat": Zcat, "tar": Tar},
		tooltest.Fixture{Files: files, Setup: tooltest.Sample.Setup + "\n" + setup})
}

func TestGzip(t *testing.T) {
	h := harness(t, `gzip -k a.txt; gzip < numbers > n.gz; cp n.gz t.tgz; cat n.gz a.txt.gz > both.gz; cp b.go fake.gz
		head -c 100 n.gz > cut.gz; (cat n.gz; echo junk) > junk.gz; chmod 640 n.gz`)
	h.Each(t, tooltest.Case{Stdin: "plain text\n"}, `
		gzip
		gzip numbers run.sh empty dir/big
		gzip -9k numbers
		gzip --fast numbers
		gzip -nc numbers link
		gzip a.txt
		gzip -f a.txt
		gzip n.gz
		gzip dir nope b.go
		gunzip n.gz t.tgz
		gunzip -k n
		gunzip nope nope.gz
		gunzip a.txt.gz
		gzip -df a.txt.gz
		gunzip numbers
		gunzip fake.gz n.gz
		gunzip
		zcat both.gz a.txt.gz
		zcat a.txt
		zcat -f b.go n.gz -
		gzip -t n.gz fake.gz`)
	h.Declines(t, "gzip -l n.gz", "gzip -r dir", "gzip link", "zcat cut.gz", "zcat junk.gz", "zcat empty")
}

func TestTarCreates(t *testing.T) {
	h := harness(t, "ln -s "+strings.Repeat("t", 101)+" long/link; ln -s "+strings.Repeat("t", 100)+" long/shorter")
	h.Same(t, `
		tar cf out.tar a.txt link run.sh é.TXT hollow/
		tar --sort=name -cvf out.tar dir long
		tar --sort=name -czf out.tgz ./dir numbers
		tar caf out.tar.gz numbers
		tar --sort=name -cv -C dir . -C ../other a.txt
		tar --sort=name --exclude='*.go' --exclude=dir/sub -cvf out.tar dir b.go
		tar --owner=0 --group=0 --numeric-owner -czf - -- a.txt
		tar cf out.tar nope a.txt
		tar cf nope/out.tar a.txt`)
	h.Declines(t, "tar czf out.tgz .", "tar cjf out.tbz a.txt", "tar cf out.tar a.txt a.txt", "tar cf out.tar /workspace/dir",
		"tar cf out.tar dir --exclude=sub", "tar cf out.tar", "tar rf out.tar a.txt")
}

func TestTarReads(t *testing.T) {
	h := harness(t, `chmod 4755 run.sh; chmod 777 dir/sub; find dir long other run.sh link -exec touch -hd 2001-01-01 {} +
		tar cf all.tar dir long other run.sh link a.txt; tar czf dot.tgz -C dir .; tar --format=pax -cf pax.tar a.txt long
		tar cf scattered.tar --no-recursion dir other dir/sub/y.txt dir/x.go
		tar --owner=somebody-else:1000 --group=1000 -cf owned.tar a.txt numbers; head -c 1024 all.tar > cut.tar`)
	h.Same(t, `
		tar tf all.tar
		tar -tvf all.tar
		tar tvzf dot.tgz
		tar tvf owned.tar
		tar tf all.tar dir/sub/ nope a.txt
		tar xf all.tar
		tar xvf all.tar -C hollow
		tar -xf dot.tgz -C hollow
		tar xzvf dot.tgz
		tar xf pax.tar -C hollow
		tar xf scattered.tar -C hollow
		tar xvf all.tar -C hollow --strip-components=1
		tar xf all.tar -C hollow --exclude=sub --no-same-permissions
		tar xf all.tar -C hollow dir/sub/y.txt
		tar xOvf all.tar a.txt other
		tar xf owned.tar -C hollow --no-same-owner
		tar xf nope.tar
		tar xzf nope.tgz`)
	h.Declines(t, "tar xf owned.tar", "tar tf cut.tar", "tar tf numbers", "tar tf empty", "tar xzf all.tar", "tar xf all.tar -C nope")
}

func archiveOf(t *testing.T, headers ...tar.Header) string {
	var out bytes.Buffer
	compressed, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	members := tar.NewWriter(compressed)
	for _, h := range headers {
		if err := members.WriteHeader(&h); err != nil {
			t.Fatal(err)
		}
		for range h.Size >> 20 {
			_, _ = members.Write(make([]byte, 1<<20))
		}
	}
	if members.Close() != nil || compressed.Close() != nil {
		t.Fatal("cannot close the archive")
	}
	return out.String()
}

func TestHostileArchives(t *testing.T) {
	h := harness(t, "")
	bomb := archiveOf(t, tar.Header{Name: "zeros", Size: freeExpansion + 1<<20})
	h.Each(t, tooltest.Case{Stdin: bomb, Expect: tooltest.Limited}, "gzip -t", "tar tz", "tar xz")
	for _, members := range [][]tar.Header{
		{{Name: "../out"}},
		{{Name: "/workspace/absolute"}},
		{{Name: "way", Typeflag: tar.TypeSymlink, Linkname: "dir"}, {Name: "way/in"}},
		{{Name: "hard", Typeflag: tar.TypeLink, Linkname: "a.txt"}},
		{{Name: "pipe", Typeflag: tar.TypeFifo}},
	} {
		h.Each(t, tooltest.Case{Stdin: archiveOf(t, members...), Expect: tooltest.Declined}, "tar xz")
	}
	// A file takes the place of a symlink, and is not written through it.
	h.Each(t, tooltest.Case{Stdin: archiveOf(t, tar.Header{Name: "link", Mode: 0o600})}, "tar xz")
}
