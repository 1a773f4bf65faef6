package faults

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/testenv/cluster"
)

// NATS servers learn each other's addresses, and would make the suite's partitions a sham if they could use them.
func TestNothingGetsRoundAPartition(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "minio")
	c := cluster.New(t, cluster.Options{Programs: bin, Servers: 3, Proxied: true})
	servers := c.Processes(cluster.NATS)
	var conns []*nats.Conn
	for i, p := range servers {
		conns = append(conns, c.Connect("worker", servers[i:i+1]))
		if _, err := conns[i].Subscribe(p.Name, func(request *nats.Msg) { _ = request.Respond(nil) }); err != nil {
			t.Fatal(err)
		}
	}
	reaches := func(from, to int) bool {
		_, err := conns[from].Request(servers[to].Name, nil, time.Second)
		return err == nil
	}
	c.Await("the servers have met", func() bool { return reaches(0, 1) && reaches(1, 2) && reaches(2, 0) })
	cut := c.Cut(servers[0], cluster.NATS)
	cut.Reset()
	// The others tell a server that starts of those that they know.
	if servers[1].Kill(); servers[1].Restart() != nil {
		t.Fatal("nats-2 did not start again")
	}
	c.Await("the other two have met again", func() bool { return reaches(1, 2) })
	for range 12 {
		if reaches(0, 1) || reaches(2, 0) {
			t.Fatal("a server that was cut off can be reached")
		}
		time.Sleep(250 * time.Millisecond)
	}
	cut.Heal()
	c.Await("it is back", func() bool { return reaches(0, 1) && reaches(2, 0) })
	if found := conns[0].DiscoveredServers(); len(found) > 0 {
		t.Errorf("a client was told of %q", found)
	}
}
