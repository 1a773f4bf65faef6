package client_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

// These put the client and the whole server in one profile. The figures to trust come from bench/.

func BenchmarkPipeline(b *testing.B) {
	must(berth.Workspace("pipeline").WriteFile(b.Context(), "f", []byte("x\ny\n")))
	request := api.ExecRequest{Workspace: "pipeline", Command: "cat f | grep x | wc -l"}
	for must(berth.Exec(b.Context(), request)); b.Loop(); {
		if result := must(berth.Exec(b.Context(), request)); result.Stdout != "1\n" {
			b.Fatalf("%+v", result)
		}
	}
}

func BenchmarkSmallWrite(b *testing.B) {
	for i := 0; b.Loop(); i++ {
		must(berth.Workspace("small").WriteFile(b.Context(), "dir/file", fmt.Appendf(nil, "%0256d", i)))
	}
}

func BenchmarkImport(b *testing.B) {
	source := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output()))) + "/src"
	for b.Loop() {
		must(berth.Workspace(fmt.Sprint("import", spaces.Add(1))).ImportDir(b.Context(), source, client.ImportOptions{}))
	}
}
