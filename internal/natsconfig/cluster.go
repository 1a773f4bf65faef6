package natsconfig

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nkeys"

	"github.com/berth/berth/internal/callout"
	"github.com/berth/berth/internal/hostrule"
	"github.com/berth/berth/internal/tenancy"
)

const stateFile = "cluster.json"

// A Cluster is all that its configuration follows from. It is kept beside that, so that writing it again keeps every key.
type Cluster struct {
	// Servers are each HOST[:PORT[:ROUTE_PORT]].
	Servers  []string `json:"servers"`
	Tenants  []string `json:"tenants"`
	StoreDir string   `json:"store_dir"`
	// InstallDir is where the files must be put, since they name each other by their absolute paths.
	InstallDir string `json:"install_dir"`

	Passwords map[string]string `json:"passwords"`
	AuthKey   string            `json:"auth_key"`
	SecretKey string            `json:"secret_key"`
	// Authority is the PEM certificate and key that sign the servers'.
	Authority string `json:"authority"`
}

// Open returns the cluster that was last written to a folder, or a new one.
func Open(dir string) (*Cluster, error) {
	c := &Cluster{}
	if data, err := os.ReadFile(filepath.Join(dir, stateFile)); err == nil {
		if err := json.Unmarshal(data, c); err != nil || c.AuthKey == "" {
			return nil, fmt.Errorf("%s is damaged: restore it, since new keys would lock the fleet out of its secrets", filepath.Join(dir, stateFile))
		}
		return c, nil
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	issuer, err := nkeys.CreateAccount()
	if err != nil {
		return nil, err
	}
	seed, err := issuer.Seed()
	if err != nil {
		return nil, err
	}
	c.Servers, c.Tenants, c.StoreDir = []string{"127.0.0.1"}, []string{tenancy.Default}, "/var/lib/nats"
	c.AuthKey, c.SecretKey, c.Passwords = string(seed), rand.Text()+rand.Text(), map[string]string{}
	for _, name := range []string{"fleet", tenancy.Operator, "route"} {
		c.Passwords[name] = rand.Text()
	}
	c.Authority, err = newAuthority()
	return c, err
}

type server struct{ name, host, port, routePort string }

func parseServer(text string, number int) (s server, _ error) {
	s = server{fmt.Sprint("nats-", number), text, "4222", "6222"}
	var ports []string
	if host, rest, ok := strings.Cut(text, "]"); ok {
		s.host, ports = strings.TrimPrefix(host, "["), strings.Split(rest, ":")[1:]
	} else {
		ports = strings.Split(text, ":")
		s.host, ports = ports[0], ports[1:]
	}
	var valid bool
	s.host, valid = hostrule.Host(s.host)
	for i, port := range ports {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || i > 1 {
			valid = false
		} else if i == 0 {
			s.port = port
		} else {
			s.routePort = port
		}
	}
	if !valid {
		return s, fmt.Errorf("the server %.100q is not HOST, HOST:PORT or HOST:PORT:ROUTE_PORT", text)
	}
	return s, nil
}

// listen returns where a server listens. One that is named by its address listens only there.
func (s server) listen(port string) string {
	if s.host == "localhost" || net.ParseIP(s.host) != nil {
		return net.JoinHostPort(s.host, port)
	}
	return "0.0.0.0:" + port
}

// Write writes the cluster's files.
func (c *Cluster) Write(dir string) error {
	files, err := c.files(c.InstallDir)
	if err != nil {
		return err
	} else if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	state, _ := json.MarshalIndent(c, "", "  ")
	if err := replace(filepath.Join(dir, stateFile), string(state)+"\n"); err != nil {
		return err
	}
	for name, text := range files {
		if err := replace(filepath.Join(dir, name), text); err != nil {
			return err
		}
	}
	return nil
}

func replace(path, text string) error {
	if err := os.WriteFile(path+".new", []byte(text), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (c *Cluster) files(installDir string) (map[string]string, error) {
	if strings.ContainsAny(installDir+c.StoreDir, "'\"\\$\n ") {
		return nil, errors.New("the folders' paths cannot hold spaces, quotes, backslashes or dollar signs")
	}
	c.Tenants = slices.Compact(slices.Sorted(slices.Values(c.Tenants)))
	for _, tenant := range c.Tenants {
		if err := tenancy.CheckTenant(tenant); err != nil {
			return nil, err
		}
	}
	servers, urls := make([]server, len(c.Servers)), make([]string, len(c.Servers))
	for i, text := range c.Servers {
		var err error
		if servers[i], err = parseServer(text, i+1); err != nil {
			return nil, err
		}
		urls[i] = "tls://" + net.JoinHostPort(servers[i].host, servers[i].port)
	}
	if len(slices.Compact(slices.Sorted(slices.Values(urls)))) != len(urls) || len(urls) == 0 || len(urls) == 2 {
		return nil, errors.New("name one server, or three or more different ones: two could not outvote each other")
	}
	issuer, err := nkeys.FromSeed([]byte(c.AuthKey))
	if err != nil {
		return nil, err
	}
	users := Users{Fleet: c.Passwords["fleet"], Operator: c.Passwords[tenancy.Operator], Auth: callout.Password(c.AuthKey)}
	if users.Issuer, err = issuer.PublicKey(); err != nil {
		return nil, err
	}
	client := fmt.Sprintf("NATS_URL=%s\nNATS_CA=%s\n", strings.Join(urls, ","), filepath.Join(installDir, "ca.pem"))
	worker := fmt.Sprintf("%sNATS_USER=fleet\nNATS_PASSWORD=%s\nBERTH_REPLICAS=%d\nBERTH_SECRET_KEY=%s\n", client, users.Fleet, min(len(servers), 3), c.SecretKey)
	files := map[string]string{
		"accounts.conf": Accounts(users, c.Tenants), "ca.pem": certificateOf(c.Authority), "client.env": client, "worker.env": worker,
		"coordinator.env": fmt.Sprintf("%sBERTH_AUTH_KEY=%s\n", worker, c.AuthKey),
		"operator.env":    fmt.Sprintf("%sNATS_USER=%s\nNATS_PASSWORD=%s\n", client, tenancy.Operator, users.Operator),
	}
	for _, s := range servers {
		files[s.name+".conf"] = c.serverConfig(s, servers, installDir)
		if files[s.name+".pem"], err = issue(c.Authority, s.host); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (c *Cluster) serverConfig(s server, all []server, installDir string) string {
	identity := fmt.Sprintf("cert_file: %[1]q, key_file: %[1]q, ca_file: %q", filepath.Join(installDir, s.name+".pem"), filepath.Join(installDir, "ca.pem"))
	text := fmt.Sprintf(`server_name: %s
listen: %q
tls {%s, timeout: 5}

# By default a coordinator whose machine is gone would get its share of requests for up to six minutes.
ping_interval: "5s"

jetstream {
  store_dir: %q
  # By default JetStream syncs every two minutes, and so loses acknowledged writes in a power cut.
  sync_interval: always
}

include accounts.conf
`, s.name, s.listen(s.port), identity, filepath.Join(c.StoreDir, s.name))
	if len(all) == 1 {
		return text
	}
	text += fmt.Sprintf(`
# By default a server tells of itself by its interfaces' addresses, which its certificate does not name.
client_advertise: %q

cluster {
  name: berth
  listen: %q
  advertise: %q
  tls {%s, timeout: 5}
  authorization {user: route, password: %q}
  # Until a silent server is dropped, requests still go to the coordinators behind it.
  ping_interval: "2s"
  routes: [
`, net.JoinHostPort(s.host, s.port), s.listen(s.routePort), net.JoinHostPort(s.host, s.routePort), identity, c.Passwords["route"])
	for _, other := range all {
		text += fmt.Sprintf("    \"nats-route://route:%s@%s\"\n", c.Passwords["route"], net.JoinHostPort(other.host, other.routePort))
	}
	return text + "  ]\n}\n"
}
