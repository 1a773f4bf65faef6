package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/pkg/api"
)

func importTree(b *bench) {
	source, round := goSource(), 0
	var peak int64
	syscall.Sync()
	compare("Import of Go's source tree, against `cp -a` and `sync`", 3, 5, func() {
		round++
		server, cli := b.peakDuring(b.command("import", "-w", fmt.Sprint("w", round), source))
		peak = max(peak, server+cli)
	}, func() {
		run("", "cp", "-a", source, fmt.Sprint(b.dir, "/copy", round))
		syscall.Sync()
	})
	reportBytes("That import: peak memory of the server and the command together", peak, 300)
	check(b.command("export", "-w", "w1", b.dir+"/export").Run())
	const describe = `find . -printf '%p %y %m %T@ %l\n' | sort; find . -type f -exec sha256sum {} + | sort`
	if must(bash(source, describe)) != must(bash(b.dir+"/export", describe)) {
		panic("the export differs from what was imported")
	}
}

func smallWrite(b *bench) {
	bare := must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: b.dir, SyncAlways: true, NoSigs: true}))
	bare.Start()
	defer bare.Shutdown()
	conn := must(nats.Connect(bare.ClientURL()))
	defer conn.Close()
	kv := must(must(jetstream.New(conn)).CreateKeyValue(b.ctx, jetstream.KeyValueConfig{Bucket: "bare"}))
	var revision uint64
	count := 0
	content := func() []byte { count++; return fmt.Appendf(nil, "%0256d", count) }
	compare("A write of 256 bytes, against a bare KV update", 5, 3000,
		func() { must(b.Workspace("w").WriteFile(b.ctx, "dir/file", content())) },
		func() { revision = must(kv.Update(b.ctx, "key", content(), revision)) })
}

// fill makes a workspace with a tenth of its files in one directory, and the rest a hundred to a directory.
func (b *bench) fill(name string, files int) {
	batch := b.Workspace(name).Batch(b.ctx, "")
	for i := range files {
		path := fmt.Sprintf("tree/%03d/%02d/%07d.txt", i/10_000, i/100%100, i)
		if i < files/10 {
			path = fmt.Sprintf("wide/%07d.txt", i)
		}
		check(batch.Add(api.Op{Do: api.DoPut, Type: api.TypeFile, Path: api.Text(path), Data: api.Text(fmt.Sprintf("file %d\nline\n", i))}, nil))
	}
	must(batch.Commit())
}

func millionFiles(b *bench) {
	sizes := map[string]int{"large": 1_000_000, "small": 1000}
	for name, files := range sizes {
		b.fill(name, files)
	}
	random, forks := rand.New(rand.NewPCG(1, 1)), 0
	anyFile := func(name string) string { return fmt.Sprintf("wide/%07d.txt", random.IntN(sizes[name]/10)) }
	measure := func(what string, work func(name string)) {
		compare(what+" among 1,000,000 files, against 1,000", 2, 500, func() { work("large") }, func() { work("small") })
	}
	measure("A one-line edit", func(name string) {
		must(b.Workspace(name).Change(b.ctx, api.Op{Do: api.DoEdit, Path: api.Text(anyFile(name)), Replacements: []api.Replacement{{Old: "\nline", New: "\nline+"}}}))
	})
	measure("A stat", func(name string) { must(b.Workspace(name).Stat(b.ctx, anyFile(name))) })
	measure("The diff of one commit", func(name string) {
		var patch strings.Builder
		if check(b.Workspace(name).At(fmt.Sprint(2+random.IntN(500))).Patch(b.ctx, api.DiffRequest{}, &patch)); !strings.Contains(patch.String(), "+line+") {
			panic("the diff lacks its line")
		}
	})
	measure("A fork", func(name string) {
		forks++
		must(b.Workspace(name).Fork(b.ctx, api.ForkRequest{Name: fmt.Sprint("fork", forks)}))
	})
}

func bigFile(b *bench) {
	sent, received := sha256.New(), sha256.New()
	write, read := b.command("write", "big"), b.command("read", "big")
	write.Stdin, read.Stdout = io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), 5e9), sent), received
	inServer, inCLI := b.peakDuring(write)
	outServer, outCLI := b.peakDuring(read)
	if !bytes.Equal(sent.Sum(nil), received.Sum(nil)) {
		panic("the file came back changed")
	}
	reportBytes("A 5 GB file in and out: peak memory of the server and the command together", max(inServer+inCLI, outServer+outCLI), 300)

	var text []byte
	for random := rand.New(rand.NewPCG(2, 2)); len(text) < 100e6; {
		text = fmt.Appendf(text, "line %d of a long log\n", random.Int64())
	}
	must(b.Workspace("text").WriteFile(b.ctx, "f", text))
	before := b.storedBytes()
	must(b.Workspace("text").WriteFile(b.ctx, "f", append([]byte("a new first line\n"), text...)))
	reportBytes("A line inserted at the top of 100 MB: bytes stored", b.storedBytes()-before, 5)
}

// idleWorkspaces compares two servers that differ only in their idle workspaces.
func idleWorkspaces(b *bench) {
	empty := &bench{ctx: b.ctx, dir: must(os.MkdirTemp(b.dir, ""))}
	defer empty.stop()
	var writers errgroup.Group
	writers.SetLimit(16)
	for i := range 100_000 {
		writers.Go(func() error {
			_, err := b.Workspace(fmt.Sprint("idle", i)).WriteFile(b.ctx, "README.md", fmt.Appendf(nil, "workspace %d\n", i))
			return err
		})
	}
	check(writers.Wait())
	empty.start()
	time.Sleep(3 * time.Minute) // Their heads are backed up meanwhile, and Go gives back what the burst took.
	reportBytes("100,000 idle workspaces: resident memory added, three minutes after they were made", b.memory("VmRSS")-empty.memory("VmRSS"), 200)
	b.restart()
	empty.restart()
	const job = "echo $RANDOM > f; cat f | wc -l"
	compare("A job beside 100,000 idle workspaces, against none", 1.1, 2000,
		func() { b.exec("w", api.BackendIsolate, job) }, func() { empty.exec("w", api.BackendIsolate, job) })
	reportBytes("Those workspaces: resident memory added to a restarted server", b.memory("VmRSS")-empty.memory("VmRSS"), 200)
}
