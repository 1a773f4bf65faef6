//go:build linux

package namespaces

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/berth/berth/internal/machine/machinetest"
)

func TestToolchains(t *testing.T) {
	output, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	goRoot := strings.TrimSpace(string(output))
	machinetest.RunTools(t, New(Options{StateDir: t.TempDir(), HostDirs: []string{goRoot}}), goRoot)
}
