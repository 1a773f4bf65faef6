//go:build linux

package namespaces

import (
	"testing"

	"github.com/berth/berth/internal/machine/machinetest"
	"github.com/berth/berth/internal/testenv"
)

func TestToolchains(t *testing.T) {
	goRoot := testenv.GoRoot(t)
	machinetest.RunTools(t, New(Options{StateDir: t.TempDir(), HostDirs: []string{goRoot}}), goRoot)
}
