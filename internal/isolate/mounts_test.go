package isolate_test

import (
	"strings"
	"testing"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/internal/mount/mounttest"
)

func TestProgramsReadMounts(t *testing.T) {
	var output strings.Builder
	service := mount.NewService(&mounttest.Bucket{Objects: map[string]string{"file": "mounted"}}, "")
	_, err := start(t).Run(t.Context(), &job.Attempt{
		Command: "./tool.wasm cat /mnt/m/file /mnt/m/none; cd /mnt/m; /workspace/tool.wasm files 2>/dev/null",
		Cwd:     job.Root, Env: job.BaseEnv(), Edit: withTool(t), Mounts: service.Tree(mount.Set{"m": "s3://bucket/"}, nil), Stdout: &output, Stderr: &output,
	})
	want := "\"mounted\" <nil> \n\"\" no such file or directory \nread-only file system read-only file system no such file or directory \n"
	if err != nil || output.String() != want {
		t.Errorf("it gave %q, %v", &output, err)
	}
}
