package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/natsconfig"
	"github.com/berth/berth/pkg/client"
)

func (c *Cluster) startNATS() {
	config, err := natsconfig.Open(c.ConfigDir)
	c.check(err)
	config.Servers, config.Tenants = nil, append(config.Tenants, c.options.Tenants...)
	config.StoreDir, config.InstallDir = c.t.TempDir(), c.ConfigDir
	routes := map[*Process]string{}
	for i := range max(1, c.options.Servers) {
		p := c.add(fmt.Sprint("nats-", i+1), NATS, c.Address())
		routes[p] = c.Address()
		config.Servers = append(config.Servers, p.Address+strings.TrimPrefix(routes[p], c.host))
	}
	c.check(config.Write(c.ConfigDir))
	for _, p := range c.Processes(NATS) {
		path := filepath.Join(c.ConfigDir, p.Name+".conf")
		if c.options.Proxied {
			c.reroute(p, path, routes)
		}
		p.launch(c.t, []string{filepath.Join(c.options.Programs, NATS), "--config", path}, []string{})
	}
	for _, p := range c.Processes(NATS) {
		c.Await(p.Name+" listens", func() bool {
			c.check(p.Crash())
			return strings.Contains(p.Log(1<<20), "Server is ready")
		})
	}
}

// reroute leads a server's routes through links. Servers tell clients and each other their real addresses, which would
// lead round every cut: so it tells clients nothing, and servers an address at which nothing listens.
func (c *Cluster) reroute(p *Process, path string, routes map[*Process]string) {
	text, err := os.ReadFile(path)
	c.check(err)
	changes := []string{fmt.Sprintf("advertise: %q", routes[p]), fmt.Sprintf("advertise: %q, no_advertise: true", c.Address())}
	for other, address := range routes {
		if other != p {
			changes = append(changes, "@"+address, "@"+c.reach(p, other, address))
		}
	}
	c.check(os.WriteFile(path, []byte(strings.NewReplacer(changes...).Replace(string(text))), 0o600))
}

// Variables returns those that berth nats-config wrote for a role: coordinator, worker, operator or client.
func (c *Cluster) Variables(role string) []string {
	text, err := os.ReadFile(filepath.Join(c.ConfigDir, role+".env"))
	c.check(err)
	return strings.Fields(string(text))
}

// Connect connects in a role, past every proxy, to any of some servers or of all. It reconnects for as long as the test lasts.
func (c *Cluster) Connect(role string, to []*Process, options ...nats.Option) *nats.Conn {
	c.t.Helper()
	set := map[string]string{}
	for _, variable := range c.Variables(role) {
		name, value, _ := strings.Cut(variable, "=")
		set[name] = value
	}
	if len(to) == 0 {
		to = c.Processes(NATS)
	}
	var urls []string
	for _, p := range to {
		urls = append(urls, "tls://"+p.Address)
	}
	conn, err := nats.Connect(strings.Join(urls, ","), slices.Concat([]nats.Option{
		nats.UserInfo(set["NATS_USER"], set["NATS_PASSWORD"]), nats.RootCAs(set["NATS_CA"]), nats.RetryOnFailedConnect(true), nats.IgnoreAuthErrorAbort(),
		nats.MaxReconnects(-1), nats.ReconnectWait(100 * time.Millisecond), nats.ReconnectJitter(0, 0), nats.PingInterval(2 * time.Second),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}, options, []nats.Option{client.TokenInbox("")})...)
	c.check(err)
	c.t.Cleanup(conn.Close)
	c.Await("NATS lets the "+role+" in", conn.IsConnected)
	return conn
}

// JetStream connects as a worker does.
func (c *Cluster) JetStream() jetstream.JetStream {
	js, err := jetstream.New(c.Connect("worker", nil))
	c.check(err)
	return js
}

// behind passes over the few writes that a replica of a busy stream always lacks.
func behind(peer *jetstream.PeerInfo) bool {
	return !peer.Current && (peer.Active == 0 || peer.Active > 3*time.Second || peer.Lag > 100)
}

// Leaders returns the server that leads each stream. It fails unless each has a leader, and all its replicas are up to date.
func (c *Cluster) Leaders(ctx context.Context, js jetstream.JetStream) (map[string]*Process, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	leaders, names := map[string]*Process{}, js.StreamNames(ctx)
	var all []string
	for name := range names.Name() {
		all = append(all, name)
	}
	for _, name := range all {
		stream, err := js.Stream(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		group := stream.CachedInfo().Cluster
		if group == nil || group.Leader == "" || slices.ContainsFunc(group.Replicas, behind) {
			return nil, fmt.Errorf("%s lacks a leader or a replica", name)
		}
		leaders[name] = c.Process(group.Leader)
	}
	return leaders, names.Err()
}
