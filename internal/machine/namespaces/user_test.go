//go:build linux && amd64

package namespaces

import (
	"testing"

	"github.com/berth/berth/internal/machine/lab"
	"github.com/berth/berth/internal/machine/machinetest"
)

func init() { initLab = lab.Init }

// The host may keep /dev/fuse from ordinary users, and may have cgroup v1.
func TestAsAnOrdinaryUserWithCgroupV2(t *testing.T) {
	setup := lab.Setup{User: 1000, Run: "TestJobsHaveACPUQuota|TestConformance/(^(memory|proc|output|scratch).*bounded|its_computerd|reach_computerd|loopback|a_stop|sees_edits|abuse)"}
	if machinetest.Whole() {
		setup.Run, setup.Programs = "TestJobsHaveACPUQuota|TestKilledWorker|TestLimitsWithout|TestConformance", machinetest.GuestPrograms()
	}
	lab.Run(t, setup)
}
