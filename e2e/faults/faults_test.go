// Package faults loads a fleet of real processes with writing jobs while it kills, pauses and partitions them,
// and then checks what its clients were told against what is stored. docs/faults.md describes it.
package faults

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/audit"
	_ "github.com/berth/berth/internal/standalone" // So that a change to the programs voids the cached result.
	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/testenv/cluster"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

var (
	seed   = flag.Uint64("seed", 1, "fixes the schedule of faults, and what each client does")
	jobs   = flag.Int("jobs", 500, "how many jobs must commit at least")
	faults = flag.Int("faults", 15, "how many faults there are; 15 are one of each kind")
	limit  = flag.Duration("load-for", 0, "ends the load after this long, even with too few jobs and faults, and still checks it")
	logs   = flag.String("logs", "", "`folder` in which to keep each process's log, and a diary of the faults")
)

// bin holds the programs.
var bin string

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "berth-faults-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(bin)
	if err := cluster.Build(bin); err != nil {
		log.Panic(err)
	}
	m.Run()
}

func TestFaults(t *testing.T) {
	t.Parallel()
	r, began := start(t), time.Now()
	r.load()
	loaded := time.Since(began)
	r.note("the load is over")
	if r.gather(); r.ctx.Err() != nil {
		t.Fatal(context.Cause(r.ctx))
	}
	for reason, times := range r.history.reasons() {
		r.diary.Printf("%d × %s", times, reason)
	}
	t.Log("\n" + r.report(loaded, time.Since(began)))
	for name, check := range checks {
		const shown = 10
		if found := complaints(&r.history, check); found != nil {
			t.Errorf("%s: broken %d times", name, len(found))
			for _, complaint := range found[:min(shown, len(found))] {
				t.Log(complaint)
			}
		}
	}
}

func start(t *testing.T) *run {
	testenv.Need(t, "minio")
	testenv.Need(t, "curl")
	options := cluster.Options{Programs: bin, Servers: 3, Proxied: true, LogDir: cmp.Or(*logs, t.TempDir())}
	if err := os.MkdirAll(options.LogDir, 0o700); err != nil {
		t.Fatal(err)
	}
	diary, err := os.Create(filepath.Join(options.LogDir, "diary.log"))
	if err != nil {
		t.Fatal(err)
	}
	c := cluster.New(t, options)
	r := &run{
		cluster: c, operator: client.New(c.Connect("operator", nil)), jetStream: c.JetStream(), diary: log.New(diary, "", log.LstdFlags|log.Lmicroseconds),
		history: history{decisions: map[string]*audit.Event{}, effects: map[string]int{}}, figures: map[string]int{}, acknowledged: map[string]uint64{},
	}
	r.ctx, r.fail = context.WithCancelCause(t.Context())
	args := map[string][]string{cluster.Coordinator: {"--policy", r.startWitness(t)}}
	for program, count := range map[string]int{cluster.Coordinator: 2, cluster.IsolateWorker: 3, cluster.VMWorker: 2} {
		for i := range count {
			c.Start(fmt.Sprint(program, "-", i+1), program, args[program]...)
		}
	}
	t.Cleanup(func() {
		if _ = diary.Close(); t.Failed() && *logs == "" {
			text, _ := os.ReadFile(diary.Name())
			t.Logf("the faults, with -seed %d:\n%s", *seed, text)
			for _, p := range c.Processes() {
				t.Logf("%s:\n%s", p.Name, p.Log(3<<10))
			}
		}
	})
	go r.watchForCrashes()
	var status api.Status
	r.insist("see every worker join", replyWithin, func(ctx context.Context) (err error) {
		if status, err = r.operator.Status(ctx); err == nil && len(status.Workers) < len(c.Processes(cluster.IsolateWorker, cluster.VMWorker)) {
			err = fmt.Errorf("there are only %+v", status.Workers)
		}
		return err
	})
	for _, worker := range status.Workers {
		if worker.Problem != "" {
			testenv.Missing(t, "%s", worker.Problem)
		}
	}
	return r
}

// connectClients connects to each server first, once as the operator and once with a token, which a coordinator must let in.
func (r *run) connectClients() (clients []*client.Client) {
	var token api.Token
	r.insist("get a token", time.Minute, func(ctx context.Context) (err error) {
		token, err = r.operator.CreateToken(ctx, api.CreateTokenRequest{Tenant: tenancy.Default, Name: "writer"})
		return err
	})
	for servers := r.cluster.Processes(cluster.NATS); len(clients) < 2*len(servers) && r.ctx.Err() == nil; servers = append(servers[1:], servers[0]) {
		clients = append(clients, client.New(r.cluster.Connect("operator", servers, nats.DontRandomize())),
			client.New(r.cluster.Connect("client", servers, nats.DontRandomize(), nats.Token(token.Token))))
	}
	return clients
}

// load returns once every fault is over, enough jobs have committed, and the clients have their results.
func (r *run) load() {
	clients := r.connectClients()
	for i := range workspaces {
		r.setUp(workspaceName(i))
	}
	if r.ctx.Err() != nil {
		return
	}
	var busy sync.WaitGroup
	defer busy.Wait()
	loading, stop := context.WithCancel(r.ctx)
	defer stop()
	for i := range workspaces * writersEach {
		w := &writer{
			run: r, Client: clients[i%len(clients)], name: fmt.Sprint("writer-", i), workspace: workspaceName(i / writersEach),
			linux: i/writersEach < linuxWorkspaces, random: rand.New(rand.NewPCG(*seed, uint64(i+1))),
		}
		busy.Go(func() {
			for loading.Err() == nil {
				w.step()
			}
		})
	}
	busy.Go(func() { r.collectUntil(loading) })
	busy.Go(func() { r.retireForksUntil(loading) })
	if *limit > 0 {
		defer time.AfterFunc(*limit, func() { r.cutShort.Store(true) }).Stop()
	}
	r.injectAll(schedule(*seed, *faults), *jobs)
	r.awaitJobs(*jobs)
	// A run in which one of these never happened would pass for the wrong reason.
	for _, figure := range []string{
		deletedPacks, effects, commitsBy(api.BackendIsolate), commitsBy(api.BackendContainer),
		commitsBy(string(kindCount)), commitsBy(string(kindBlob)), commitsBy(string(kindKill)), commitsBy(string(kindCall)),
	} {
		r.insist("count any "+figure, time.Second, func(context.Context) error {
			if r.count(figure, 0) == 0 {
				return errors.New("there are none")
			}
			return nil
		})
	}
}
