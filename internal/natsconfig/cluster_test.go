package natsconfig

import (
	"crypto/x509"
	"net"
	"path/filepath"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
)

// The fault suite runs such a cluster, but only on a loopback address.
func TestAServerTellsOfItselfByItsCertificatesName(t *testing.T) {
	dir := t.TempDir()
	c, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	c.Servers, c.InstallDir = []string{"n1.invalid", "n2.invalid:4223:6223", "[::1]:4224"}, dir
	if err := c.Write(dir); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string][2]string{
		"nats-1": {"n1.invalid:4222", "n1.invalid:6222"}, "nats-2": {"n2.invalid:4223", "n2.invalid:6223"}, "nats-3": {"[::1]:4224", "[::1]:6222"},
	} {
		options, err := natsserver.ProcessConfigFile(filepath.Join(dir, name+".conf"))
		if err != nil {
			t.Fatal(err)
		}
		if got := [2]string{options.ClientAdvertise, options.Cluster.Advertise}; got != want || len(options.Routes) != 3 || !options.SyncAlways {
			t.Errorf("%s advertises %q, has the routes %v, and syncs always: %v", name, got, options.Routes, options.SyncAlways)
		}
		if slowest := max(options.PingInterval, options.Cluster.PingInterval); slowest > 5*time.Second || options.PingInterval == 0 {
			t.Errorf("%s pings every %v", name, slowest)
		}
		host, _, _ := net.SplitHostPort(options.ClientAdvertise)
		if _, err := options.TLSConfig.Certificates[0].Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: options.Cluster.TLSConfig.RootCAs}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
