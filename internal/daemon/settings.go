package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/egress"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/mount/s3"
	"github.com/berth/berth/internal/tenancy"
)

// Variable returns the environment variable that stands for a flag.
func Variable(flag string) string {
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

// numeric words the types of flags that take a number.
var numeric = map[string]string{"int": "whole number", "int64": "whole number", "duration": "duration such as 90s, 10m or 2h"}

// FromEnvironment sets each flag that was not given from its BERTH_* variable: --cache-mb from BERTH_CACHE_MB.
// It refuses a negative number or time, which no setting takes.
func FromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name, kind := Variable(flag.Name), flag.Value.Type()
		value := strings.TrimSpace(os.Getenv(name)) // A file with Windows's line ends leaves a carriage return on each.
		if value != "" && !flag.Changed {
			if setErr := flag.Value.Set(value); setErr != nil {
				err = errors.Join(err, fmt.Errorf("%s=%q is not a %s", name, value, cmp.Or(numeric[kind], "valid value")))
			}
		}
		if numeric[kind] != "" && strings.HasPrefix(flag.Value.String(), "-") {
			err = errors.Join(err, fmt.Errorf("--%s (%s) cannot be negative", flag.Name, name))
		}
	})
	return err
}
