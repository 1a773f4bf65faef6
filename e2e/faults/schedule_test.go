package faults

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/testenv/cluster"
)

// What is done to a process.
const (
	kill      = "kill"
	pause     = "pause"
	partition = "partition"
)

var (
	actions  = []string{kill, pause, partition}
	programs = []string{cluster.NATS, cluster.MinIO, cluster.Coordinator, cluster.IsolateWorker, cluster.VMWorker}
)

// A fault is one entry of the schedule, which follows from the seed alone.
type fault struct {
	program, action string
	// pick chooses among the program's processes. For NATS it chooses a stream, whose leader is hit.
	pick  int
	lasts time.Duration
	// from is the program that a partition cuts it off from. None is all.
	from []string
	// reset drops what a partition held back, which otherwise arrives late.
	reset bool
}

// givenUpAfter is how long NATS may take to miss a leader, or the fleet a worker.
const givenUpAfter = max(9*time.Second, fleet.ClaimLifetime+2*fleet.HeartbeatEvery)

// schedule takes the programs in turn, and each through every action. After the first of each kind,
// workers are hit twice as often, since the fleet goes on without one.
func schedule(seed uint64, count int) (faults []fault) {
	random, left := rand.New(rand.NewPCG(seed, 0)), map[string][]int{}
	for len(faults) < count {
		victims, first := programs, len(faults) < len(programs)*len(actions)
		if !first {
			victims = slices.Concat(programs, []string{cluster.IsolateWorker, cluster.VMWorker})
		}
		for _, i := range random.Perm(len(victims)) {
			program := victims[i]
			if len(left[program]) == 0 {
				left[program] = random.Perm(len(actions))
			}
			action := actions[left[program][0]]
			long := action != kill && program != cluster.MinIO
			if !first && random.IntN(3) == 0 {
				long = !long
			}
			faults, left[program] = append(faults, newFault(random, program, action, long)), left[program][1:]
		}
	}
	return faults[:count]
}

// A long fault lasts until the others have given the process up, so that it comes back to a fleet that has moved on.
func newFault(random *rand.Rand, program, action string, long bool) fault {
	f := fault{program: program, action: action, pick: random.IntN(1000), lasts: time.Duration(200+random.IntN(2000)) * time.Millisecond, reset: random.IntN(2) == 0}
	if long {
		f.lasts += givenUpAfter
	}
	sides := [][]string{nil, {cluster.NATS}, {cluster.MinIO}}
	switch program {
	case cluster.NATS: // Cut off from its peers alone, it keeps its clients.
		sides = sides[:2]
	case cluster.MinIO:
		sides = [][]string{nil, {cluster.Coordinator}, {cluster.IsolateWorker, cluster.VMWorker}}
	}
	if side := sides[random.IntN(len(sides))]; action == partition {
		f.from = side
	}
	return f
}

// injectAll spreads the faults evenly over the jobs, so that each meets a fleet at work.
// Those of different programs overlap. Of one program, a single process is out at a time.
func (r *run) injectAll(faults []fault, jobs int) {
	var injecting sync.WaitGroup
	defer injecting.Wait()
	turns := map[string]*sync.Mutex{}
	for _, program := range programs {
		turns[program] = &sync.Mutex{}
	}
	each := jobs / (len(faults) + 1)
	for i, f := range faults {
		r.awaitJobs(max((i+1)*each, r.committedJobs()+each/4))
		if turns[f.program].Lock(); r.ctx.Err() != nil || r.cutShort.Load() {
			return
		}
		injecting.Go(func() {
			defer turns[f.program].Unlock()
			r.inject(f)
		})
	}
}

func (r *run) inject(f fault) {
	victims := r.cluster.Processes(f.program)
	if f.program == cluster.NATS {
		leaders := r.awaitLeaders()
		victims = nil
		for _, stream := range slices.Sorted(maps.Keys(leaders)) {
			victims = append(victims, leaders[stream])
		}
	}
	if r.ctx.Err() != nil {
		return
	}
	p := victims[f.pick%len(victims)]
	r.note("%s %s %v for %v", f.action, p.Name, f.from, f.lasts)
	switch f.action {
	case kill:
		p.Kill()
		r.sleep(f.lasts)
		r.restart(p)
	case pause:
		p.Signal(syscall.SIGSTOP)
		r.sleep(f.lasts)
		p.Signal(syscall.SIGCONT)
	case partition:
		cut := r.cluster.Cut(p, f.from...)
		if r.sleep(f.lasts); f.reset {
			cut.Reset()
		}
		cut.Heal()
	}
	if r.note("%s is back", p.Name); f.program == cluster.NATS || f.program == cluster.Coordinator {
		r.mutings.Add(1)
	}
	r.count("faults: "+f.action+" "+f.program, 1)
}

func (r *run) restart(p *cluster.Process) {
	if err := p.Restart(); err != nil {
		r.fail(err)
	} else if p.Program != cluster.NATS && p.Program != cluster.MinIO {
		r.insist("start "+p.Name, replyWithin, func(ctx context.Context) error { return get(ctx, "http://"+p.Address+"/readyz") })
	}
}

func get(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s gives %s", url, response.Status)
	}
	return nil
}

func (r *run) awaitLeaders() (leaders map[string]*cluster.Process) {
	r.insist("find every stream whole", time.Minute, func(ctx context.Context) (err error) {
		leaders, err = r.cluster.Leaders(ctx, r.jetStream)
		return err
	})
	return leaders
}
