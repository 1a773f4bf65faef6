package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/namespaces"
	"github.com/berth/berth/internal/testenv/servers"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/chunks/s3"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A harness stands in for a test, for the servers that tests start.
type harness struct {
	testing.TB
	dir      string
	cleanups []func()
}

func (h *harness) Helper()           {}
func (h *harness) Fatal(args ...any) { panic(fmt.Sprint(args...)) }
func (h *harness) TempDir() string   { return must(os.MkdirTemp(h.dir, "")) }
func (h *harness) Cleanup(do func()) { h.cleanups = append(h.cleanups, do) }

func (h *harness) close() {
	for _, do := range slices.Backward(h.cleanups) {
		do()
	}
}

// minioCommit times all that follows a command until its file is durable in MinIO. The all-in-one
// server has no S3, so the suite puts a worker's parts together itself.
func minioCommit(b *bench) {
	const rounds, write = 5, "head -c 512M /dev/urandom >large"
	h := &harness{dir: b.dir}
	defer h.close()
	config := servers.MinIO(h, must(exec.LookPath("minio")))
	js, _ := servers.JetStream(h, h.TempDir())
	cached := must(chunks.NewCachedStore(must(s3.Open(b.ctx, config)), h.TempDir(), 4<<30))
	store := must(jetstreamfs.Open(b.ctx, js, cached, jetstreamfs.Options{}))
	defer store.Close()
	pool := machine.NewPool(namespaces.New(namespaces.Options{StateDir: h.TempDir(), Computerd: []string{*program, "computerd"}}), machine.Options{})
	defer pool.Close()
	plain := must(minio.New(strings.TrimPrefix(config.Endpoint, "http://"), &minio.Options{
		Creds: credentials.NewStaticV4(config.AccessKey, config.SecretKey, ""), Region: "us-east-1",
	}))

	var ours, baseline []time.Duration
	for round := range rounds {
		workspace := must(store.Workspace(b.ctx, jetstreamfs.Key{Tenant: "bench", Name: fmt.Sprint("w", round)}, jetstreamfs.Create))
		var output strings.Builder
		attempt := &job.Attempt{Workspace: "w", Command: clocked(write), Cwd: job.Root, Env: job.BaseEnv(), Edit: workspace.Edit(), Stdout: &output, Stderr: io.Discard}
		run(b.dir, "sync", "-f", ".")
		whole := timed(func() {
			must(pool.Run(b.ctx, attempt))
			must(workspace.Commit(b.ctx, attempt.Edit, jetstreamfs.CommitOptions{}))
		})
		if workspace.Close(); attempt.Edit.Tree().Root().Usage().Bytes != 512<<20 {
			panic("the file was not committed whole")
		}
		_, command := readClock(output.String())
		ours = append(ours, whole-command)

		run(b.dir, "sync", "-f", ".")
		must(bash(b.dir, write))
		baseline = append(baseline, timed(func() {
			must(plain.FPutObject(b.ctx, config.Bucket, fmt.Sprint("plain", round), b.dir+"/large", minio.PutObjectOptions{}))
		}))
		check(os.Remove(b.dir + "/large"))
	}
	reportRatio("The commit of 512 MiB to MinIO, against a plain upload", median(ours), median(baseline), 1.5)
}
