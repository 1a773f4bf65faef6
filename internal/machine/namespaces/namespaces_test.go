//go:build linux

package namespaces

import (
	"log"
	"os"
	"testing"

	"github.com/berth/berth/internal/computerd"
	"github.com/berth/berth/internal/machine/machinetest"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "computerd" {
		os.Exit(computerd.Main(os.Args[2:]))
	}
	if len(os.Args) > 2 && os.Args[1] == "worker" {
		log.Fatal(runWorker(os.Args[2]))
	}
	os.Exit(m.Run())
}

func TestConformance(t *testing.T) {
	machinetest.Run(t, New(Options{StateDir: t.TempDir()}))
}

func TestLimitsWithoutCgroupsOrDisks(t *testing.T) {
	machinetest.RunLimits(t, New(Options{StateDir: t.TempDir(), NoCgroups: true, NoDisks: true}))
}
