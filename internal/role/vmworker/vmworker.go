// Package vmworker joins the job loop to a pool of Linux machines, for its own program and the all-in-one server alike.
package vmworker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/machine/namespaces"
	"github.com/berth/berth/internal/worker"
	"github.com/berth/berth/pkg/api"
)

// Settings configure the worker.
type Settings struct {
	Driver      string
	Slots       int
	Machines    int
	Warm        int
	MachineIdle time.Duration
	HostDirs    string
}

// Flags declares the settings.
func (s *Settings) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&s.Driver, "driver", "namespaces", "how Linux machines are made: namespaces, or none")
	flags.IntVar(&s.Slots, "linux-slots", 32, "how many Linux jobs run at once")
	flags.IntVar(&s.Machines, "machines", 16, "how many machines there are at most")
	flags.IntVar(&s.Warm, "warm-machines", 1, "how many machines are kept ready for a workspace's first job")
	flags.DurationVar(&s.MachineIdle, "machine-idle", 10*time.Minute, "how long a workspace keeps its machine without a job")
	flags.StringVar(&s.HostDirs, "host-dirs", "", "`folders` of the host that containers may read besides /usr, with colons between")
}

func (s *Settings) driver(stateDir string) (machine.Driver, error) {
	switch s.Driver {
	case "namespaces":
		return namespaces.New(namespaces.Options{StateDir: filepath.Join(stateDir, "machines"), HostDirs: filepath.SplitList(s.HostDirs)}), nil
	case "none":
		return nil, nil
	}
	return nil, fmt.Errorf("unknown driver %q: use namespaces or none", s.Driver)
}

const turnedOff = "it is turned off (BERTH_DRIVER=none)"

// Config returns the worker's configuration. If the host cannot run machines, its Problem says what to do.
// The calling program must be able to act as computerd: see computerd.Main.
func (s *Settings) Config(ctx context.Context, id, stateDir string, log *slog.Logger) (worker.Config, error) {
	config := worker.Config{Worker: api.Worker{ID: id, Backend: api.BackendContainer, Slots: s.Slots, Problem: turnedOff}}
	driver, err := s.driver(stateDir)
	if driver == nil {
		return config, err
	}
	if err := driver.Check(ctx); err != nil {
		config.Problem = err.Error()
		return config, driver.Close()
	}
	config.Problem = ""
	config.Start = func(_ context.Context, w *worker.Worker) (worker.Backend, error) {
		options := machine.Options{MaxMachines: s.Machines, Warm: s.Warm, IdleTimeout: s.MachineIdle, OnRetire: w.MachineRetired, Logger: log}
		return machine.NewPool(driver, options), nil
	}
	return config, nil
}

// Check says what the host lacks for Linux jobs, and what to do about it.
func (s *Settings) Check(ctx context.Context, stateDir string) error {
	driver, err := s.driver(stateDir)
	if err != nil {
		return err
	} else if driver == nil {
		return errors.New(turnedOff)
	}
	defer driver.Close()
	return driver.Check(ctx)
}
