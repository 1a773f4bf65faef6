package standalone

import (
	"errors"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/coordinator"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/role/isolateworker"
	"github.com/berth/berth/internal/role/vmworker"
	"github.com/berth/berth/internal/telemetry"
)

// Settings configure a server.
type Settings struct {
	coordinator.Settings
	Fleet   fleet.Options
	CacheMB int64
	// IdleExit is how long a server that a command started in passing stays without work.
	IdleExit time.Duration
	// Drain is how long running jobs get to end when the server stops.
	Drain   time.Duration
	Isolate isolateworker.Settings
	Linux   vmworker.Settings
	Gateway gateway.Settings

	Telemetry telemetry.Settings
	// Monitor is an address at which the probes and the metrics need no token.
	Monitor string
}

// ReadSettings returns the settings that the BERTH_* variables give.
func ReadSettings() (*Settings, error) {
	s, flags := &Settings{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	s.Flags(flags)
	flags.Int64Var(&s.CacheMB, "cache-mb", 256, "")
	flags.DurationVar(&s.IdleExit, "idle-exit", 30*time.Minute, "")
	flags.DurationVar(&s.Drain, "drain", 3*time.Second, "")
	s.Isolate.Flags(flags)
	s.Linux.Flags(flags)
	s.Gateway.Flags(flags)
	s.Telemetry.Flags(flags)
	flags.StringVar(&s.Monitor, "monitor", "", "")
	if err := errors.Join(daemon.FromEnvironment(flags), s.Telemetry.Check()); err != nil {
		return nil, err
	}
	var err error
	if s.Fleet, err = daemon.FleetOptions(); err == nil {
		s.Policy, err = absoluteList(s.Policy)
	}
	return s, err
}

func absoluteList(list string) (absolute string, err error) {
	for i, path := range filepath.SplitList(list) {
		if path, err = filepath.Abs(path); err != nil {
			return "", err
		} else if i > 0 {
			absolute += string(filepath.ListSeparator)
		}
		absolute += path
	}
	return absolute, nil
}
