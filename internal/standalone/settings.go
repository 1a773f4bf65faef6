package standalone

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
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

	// digests has a hash of each variable's value, since some hold credentials.
	digests map[string]string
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
		err = s.makePathsAbsolute()
	}
	s.digests = map[string]string{}
	note := func(variable, value string) { s.digests[variable] = fmt.Sprintf("%.8x", sha256.Sum256([]byte(value))) }
	flags.VisitAll(func(flag *pflag.Flag) { note(daemon.Variable(flag.Name), flag.Value.String()) })
	for _, variable := range []string{"BERTH_UPSTREAM_PROXY", "BERTH_MOUNT_ENDPOINT", "BERTH_MOUNT_ACCESS_KEY_ID", "BERTH_MOUNT_REGION"} {
		note(variable, os.Getenv(variable))
	}
	return s, err
}

// Unheeded returns the variables that are set in this process, and that a running server read otherwise when it started.
func (s *Settings) Unheeded(by Address) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.digests)), func(variable string) bool {
		theirs, known := by.Settings[variable]
		return os.Getenv(variable) == "" || !known || theirs == s.digests[variable]
	})
}

// makePathsAbsolute is needed because the server leaves the directory in which it was started.
func (s *Settings) makePathsAbsolute() (err error) {
	absolute := func(path *string) {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	for _, path := range []*string{&s.Isolate.CodeCache, &s.Isolate.JSEngine, &s.Linux.Kernel, &s.Linux.Computerd, &s.Gateway.Certificate, &s.Gateway.CertificateKey} {
		absolute(path)
	}
	for _, program := range []*string{&s.Linux.QEMU, &s.Linux.Firecracker, &s.Linux.Jailer} {
		if strings.Contains(*program, "/") { // A bare name is looked up in PATH.
			absolute(program)
		}
	}
	policies := slices.DeleteFunc(filepath.SplitList(s.Policy), func(path string) bool { return path == "" })
	for i := range policies {
		absolute(&policies[i])
	}
	s.Policy = strings.Join(policies, string(filepath.ListSeparator))
	return err
}
