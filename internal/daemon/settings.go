package daemon

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/egress"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/mount/s3"
	"github.com/berth/berth/internal/tenancy"
)

// variable returns the environment variable that stands for a flag.
func variable(flag string) string {
	return "BERTH_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// FleetOptions returns the settings that have no flag, since they hold credentials and flags show in ps.
func FleetOptions() (fleet.Options, error) {
	options := fleet.Options{SecretKey: os.Getenv("BERTH_SECRET_KEY"), UpstreamProxy: os.Getenv("BERTH_UPSTREAM_PROXY")}
	_, keyErr := tenancy.ParseKeys(options.SecretKey)
	_, proxyErr := egress.New(options.UpstreamProxy)
	var mountErr error
	options.Mountable, mountErr = s3.FromEnvironment()
	return options, errors.Join(keyErr, proxyErr, mountErr)
}

// FromEnvironment sets each flag that was not given from its BERTH_* variable: --cache-mb from BERTH_CACHE_MB.
// It refuses a negative number or time, which no setting takes.
func FromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		value := os.Getenv(variable(flag.Name))
		if value != "" && !flag.Changed {
			if setErr := flag.Value.Set(value); setErr != nil {
				err = errors.Join(err, fmt.Errorf("%s=%q is not a valid %s", variable(flag.Name), value, flag.Value.Type()))
			}
		}
		if slices.Contains([]string{"int", "int64", "duration"}, flag.Value.Type()) && strings.HasPrefix(flag.Value.String(), "-") {
			err = errors.Join(err, fmt.Errorf("--%s (%s) cannot be negative", flag.Name, variable(flag.Name)))
		}
	})
	return err
}
