package cli

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/natsconfig"
)

func (a *app) natsConfigCommand() *cobra.Command {
	var servers, tenants []string
	var storeDir, installDir string
	command := a.command("nats-config DIR", "Write the configuration, keys and certificates of a fleet's NATS servers", cobra.ExactArgs(1), func(args []string) error {
		cluster, err := natsconfig.Open(args[0])
		if err != nil {
			return err
		}
		if len(servers) > 0 {
			cluster.Servers = servers
		}
		cluster.Tenants = append(cluster.Tenants, tenants...)
		if cluster.StoreDir, err = filepath.Abs(cmp.Or(storeDir, cluster.StoreDir)); err != nil {
			return err
		} else if cluster.InstallDir, err = filepath.Abs(cmp.Or(installDir, cluster.InstallDir, args[0])); err != nil {
			return err
		} else if err := cluster.Write(args[0]); err != nil {
			return invalid("%v", err)
		}
		return a.done(map[string][]string{"servers": cluster.Servers, "tenants": cluster.Tenants},
			"wrote %s, for the servers %s and the tenants %s; send a running server SIGHUP, and for a new tenant once more",
			args[0], strings.Join(cluster.Servers, ", "), strings.Join(cluster.Tenants, ", "))
	})
	command.Long = "Write nats-N.conf for each server, with TLS, an account for each tenant and the auth callout, and the variables for\n" +
		"coordinators, workers, the operator and other clients. Run it again to add a tenant or renew the certificates: all keys stay."
	flags := command.Flags()
	flags.StringSliceVar(&servers, "server", nil, "a server's `HOST[:PORT[:ROUTE_PORT]]` (default: as before, at first 127.0.0.1:4222)")
	flags.StringSliceVar(&tenants, "tenant", nil, "add an account for this `tenant`")
	flags.StringVar(&storeDir, "store-dir", "", "`folder` for JetStream's data on each server (default: as before, at first /var/lib/nats)")
	flags.StringVar(&installDir, "install-dir", "", "`folder` where the files will be put (default: as before, at first DIR)")
	return command
}
