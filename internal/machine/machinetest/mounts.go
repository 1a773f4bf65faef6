package machinetest

import (
	"strings"
	"testing"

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
}
