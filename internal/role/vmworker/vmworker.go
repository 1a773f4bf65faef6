// Package vmworker joins the job loop to pools of Linux machines, for its own program and the all-in-one server alike.
package vmworker

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/firecracker"
	"github.com/berth/berth/internal/machine/qemu"
	"github.com/berth/berth/internal/machine/vm"
	"github.com/berth/berth/internal/worker"
	"github.com/berth/berth/pkg/api"
)

// usualLimits are the built-in policy's, which the first warm machines are sized for.
var usualLimits = job.Limits{MemoryBytes: 4 << 30, CPUs: 2, ScratchBytes: 20 << 30}

// Settings configure the workers.
type Settings struct {
	Driver      string
	Slots       int
	Machines    int
	Warm        int
	MachineIdle time.Duration
	HostDirs    string

	Kernel, Computerd   string
	QEMU, Accelerator   string
	Firecracker, Jailer string
}

// Flags declares the settings.
func (s *Settings) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&s.Driver, "driver", "namespaces", "how Linux machines are made: namespaces, qemu or firecracker; namespaces and one other, with a comma between; or none")
	flags.IntVar(&s.Slots, "linux-slots", 32, "how many jobs each driver runs at once")
	flags.IntVar(&s.Machines, "machines", 16, "how many machines each driver has at most")
	flags.IntVar(&s.Warm, "warm-machines", 1, "how many machines each driver keeps ready for a workspace's first job")
	flags.DurationVar(&s.MachineIdle, "machine-idle", 10*time.Minute, "how long a workspace keeps its machine without a job")
	flags.StringVar(&s.HostDirs, "host-dirs", "", "`folders` of the host that containers may read besides /usr, with colons between")
	flags.StringVar(&s.Kernel, "kernel", "", "a `folder` with the guests' vmlinux, or in which Debian's cloud kernel is installed, to use in place of the stored kernel")
	flags.StringVar(&s.Computerd, "computerd", "", "the `program` that guests start (default: computerd of this release beside this program, or else this program)")
	flags.StringVar(&s.QEMU, "qemu", qemu.DefaultProgram, "QEMU's `program`")
	flags.StringVar(&s.Accelerator, "qemu-accel", qemu.Auto, "how QEMU runs guests: kvm, tcg (emulation), or auto for kvm where a guest boots on it")
	flags.StringVar(&s.Firecracker, "firecracker", firecracker.DefaultProgram, "Firecracker's `program`")
	flags.StringVar(&s.Jailer, "jailer", firecracker.DefaultJailer, "the `program` of Firecracker's jailer")
}

const turnedOff = "it is turned off (BERTH_DRIVER=none)"

// Configs returns the configuration of a worker for each driver. That of the vm backend has "-vm" after its id.
// If the host cannot run a worker's machines, its Problem says what to do.
// The calling program must be able to act as computerd: see computerd.Main.
func (s *Settings) Configs(ctx context.Context, id, stateDir string, log *slog.Logger) ([]worker.Config, error) {
	offers, err := s.offers(stateDir, log)
	if err != nil {
		return nil, err
	} else if len(offers) == 0 {
		return []worker.Config{{Worker: api.Worker{ID: id, Backend: api.BackendContainer, Slots: s.Slots, Problem: turnedOff}}}, nil
	}
	var configs []worker.Config
	for _, o := range offers {
		config := worker.Config{Worker: api.Worker{ID: id, Backend: o.backend, Slots: s.Slots, Driver: o.name, Machines: s.Machines}}
		if o.backend == api.BackendVM {
			config.ID, config.Accelerator = config.ID+"-vm", qemu.KVM
		}
		if chooser, ok := o.driver.(interface{ Accelerator() string }); ok {
			config.CurrentAccelerator = chooser.Accelerator
		}
		if problem := o.driver.Check(ctx); problem != nil {
			config.Problem, err = problem.Error(), errors.Join(err, o.driver.Close())
		}
		config.Start = func(_ context.Context, w *worker.Worker) (worker.Backend, error) {
			o.store = w.Fleet().Store
			return machine.NewPool(o.driver, machine.Options{
				MaxMachines: s.Machines, Warm: s.Warm, WarmLimits: usualLimits, IdleTimeout: s.MachineIdle, OnRetire: w.MachineRetired, Logger: log,
			}), nil
		}
		configs = append(configs, config)
	}
	return configs, err
}

// A Finding says whether the host can offer a backend.
type Finding struct {
	Backend string
	// Works says what was seen to work, unless there is a Problem.
	Works   string
	Problem error
}

// Examine says what the host lacks for each driver, and what to do about it. Given a local kernel, it boots a guest.
func (s *Settings) Examine(ctx context.Context, stateDir string) ([]Finding, error) {
	offers, err := s.offers(stateDir, slog.New(slog.DiscardHandler))
	if err == nil && len(offers) == 0 {
		return []Finding{{Backend: api.BackendContainer, Problem: errors.New(turnedOff)}}, nil
	}
	var findings []Finding
	for _, o := range offers {
		f := Finding{Backend: o.backend, Problem: o.driver.Check(ctx), Works: "this machine has FUSE, namespaces and overlays"}
		if trier, ok := o.driver.(vm.Trier); ok && f.Problem == nil {
			f.Works = "this machine has what " + o.name + " needs; to have a guest booted too, set BERTH_KERNEL"
			if s.Kernel != "" {
				f.Works, f.Problem = trier.Try(ctx)
			}
		}
		findings, err = append(findings, f), errors.Join(err, o.driver.Close())
	}
	return findings, err
}
