package machinetest

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/internal/mount/mounttest"
)

var mounts = []scenario{
	{"a job has its own mounts, read-only", func(t *testing.T, w *Workspace) {
		bucket := &mounttest.Bucket{Objects: map[string]string{"a/dir/small": "small\n", "a/large": strings.Repeat("0123456789", 1<<20), "b/other": "other\n"}}
		service := mount.NewService(bucket, "")
		with := func(source string) Option {
			return func(a *job.Attempt) { a.Mounts = service.Tree(mount.Set{"data": source}, nil) }
		}
		r := w.Expect("cd /mnt/data; cat dir/small; ls; tail -c 3 large; { echo >new; } 2>&1 | grep -c Read-only", "small\ndir\nlarge\n7891\n", with("s3://bucket/a/"))
		equal(t, "the bytes that were fetched", bucket.Fetched.Load(), 6+1<<20)
		equal(t, "the workspace's entries", r.Edit.Tree().Root().Usage().Entries, r.Edit.Base().Root().Usage().Entries)
		w.Expect("cat /mnt/data/*", "other\n", with("s3://bucket/b/"))
		w.Expect("ls -A /mnt", "")
	}},
	{"jobs with other mounts take turns on a machine", func(t *testing.T, w *Workspace) {
		service := mount.NewService(&mounttest.Bucket{Objects: map[string]string{"file": "x"}}, "")
		first := w.Start("echo up; sleep 600", func(a *job.Attempt) { a.Mounts = service.Tree(mount.Set{"data": "s3://bucket/"}, nil) })
		first.Await("up")
		waiting := w.Start("echo started")
		time.Sleep(200 * time.Millisecond)
		waiting.Stop()
		equal(t, "the output of a job beside one with mounts", waiting.Wait().Stdout, "")
		next := w.Start("cat /proc/*/root/mnt/data/file 2>/dev/null; echo alone")
		first.Stop()
		if r := next.Wait(); r.Err != nil || r.Stdout != "alone\n" || r.NewMachine {
			t.Errorf("the next job gave %+v", r)
		}
	}},
	{"a job that waits for S3 can be stopped, and keeps its changes", func(t *testing.T, w *Workspace) {
		bucket := stalledBucket{&mounttest.Bucket{Objects: map[string]string{"file": "x"}}, make(chan struct{}, 8)}
		j := w.Start("touch before; cat /mnt/data/file", func(a *job.Attempt) {
			a.Mounts = mount.NewService(bucket, "").Tree(mount.Set{"data": "s3://bucket/"}, nil)
		})
		Eventually(t, "the job reads", func() bool { return len(bucket.asked) > 0 })
		j.Stop()
		r := j.Wait()
		if _, err := r.Edit.Tree().Lookup(t.Context(), "before"); r.Err != nil || !r.Stopped || err != nil {
			t.Errorf("it gave %+v, and its file %v", r, err)
		}
	}},
}

// A stalledBucket lists its objects, and never gives their bytes.
type stalledBucket struct {
	*mounttest.Bucket
	asked chan struct{}
}

func (b stalledBucket) Read(ctx context.Context, _, _, _ string, _ []byte, _ int64) error {
	b.asked <- struct{}{}
	<-ctx.Done()
	return ctx.Err()
}
