//go:build linux

package namespaces

import (
	"os"
	"testing"

	"github.com/berth/berth/internal/computerd"
	"github.com/berth/berth/internal/machine/machinetest"
)

// initLab is set where there is one.
var initLab = func() {}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "computerd" {
		os.Exit(computerd.Main(os.Args[2:]))
	}
	initLab()
	os.Exit(m.Run())
}

func TestConformance(t *testing.T) {
	machinetest.Run(t, New(Options{StateDir: t.TempDir()}))
}

func TestLimitsWithoutCgroupsOrDisks(t *testing.T) {
	machinetest.RunLimits(t, New(Options{StateDir: t.TempDir(), NoCgroups: true, NoDisks: true}))
}
