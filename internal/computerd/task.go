//go:build linux

package computerd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/bash"
	"github.com/berth/berth/internal/computerd/cgroup"
	"github.com/berth/berth/internal/computerd/harvest"
	"github.com/berth/berth/internal/computerd/thread"
	"github.com/berth/berth/internal/guestproto"
)

const (
	// lingerTime is how long processes may still write output after the shell's end, as those of
	// a process substitution do.
	lingerTime = 200 * time.Millisecond
	// termTime is how long they get between SIGTERM and SIGKILL, to remove their lock files.
	termTime = 300 * time.Millisecond
	// watchInterval is how often a job's use is compared with its limits.
	watchInterval = 50 * time.Millisecond
	// Signals beyond these are dropped, as the kernel drops one that is already pending.
	maxPendingSignals = 64
)

// A task is a job on this machine.
type task struct {
	*guestproto.Start
	daemon *daemon
	id     uint64
	layers layers
	cgroup *cgroup.Group // nil if the machine has none
	use    *scratchUse
	// written is the directory of the layer between the view and the job's own, if there is one.
	written string
	// alone says that no process outlived the job's, so that none can hold a way into its files.
	alone bool

	credits chan struct{} // holds a token for each report that awaits its acknowledgement
	stdin   chan []byte   // an empty slice ends it
	signals chan unix.Signal
	resized chan guestproto.Terminal // holds the latest size
	steps   chan *guestproto.Step
	stopped chan struct{}
	stop    func()
	over    atomic.Bool
	limit   guestproto.Limit
}

func newTask(d *daemon, id uint64, start *guestproto.Start) *task {
	name := "job-" + strconv.FormatUint(id, 10)
	t := &task{
		Start: start, daemon: d, id: id,
		layers:  layers(filepath.Join(d.layout.Scratch, name)),
		credits: make(chan struct{}, guestproto.Window),
		stdin:   make(chan []byte, guestproto.Window+1),
		signals: make(chan unix.Signal, maxPendingSignals),
		resized: make(chan guestproto.Terminal, 1),
		steps:   make(chan *guestproto.Step, 1),
		stopped: make(chan struct{}),
	}
	t.stop = sync.OnceFunc(func() { close(t.stopped) })
	if d.layout.Cgroup != nil {
		t.cgroup = d.layout.Cgroup.Child(name)
	}
	return t
}

// obey does not block, since the worker keeps to the windows.
func (t *task) obey(order guestproto.Order) {
	switch {
	case order.Ack:
		<-t.credits
	case order.Stop:
		t.stop()
	case order.Signal != 0 && len(t.signals) < cap(t.signals):
		t.signals <- unix.Signal(order.Signal)
	case order.Step != nil:
		t.steps <- order.Step
	case order.Resize != nil:
		select {
		case <-t.resized:
		default:
		}
		t.resized <- *order.Resize
	case order.EndStdin || len(order.Stdin) > 0:
		t.stdin <- order.Stdin
	}
}

func (t *task) report(report guestproto.Report) {
	report.Job = t.id
	if err := guestproto.Send(report, func(data []byte) error { return t.daemon.conn.Publish(guestproto.SubjectReports, data) }); err != nil {
		t.daemon.end(fmt.Errorf("report to the worker: %w", err))
	}
}

// reportData is report for output and changes, which wait for the worker to take them.
func (t *task) reportData(report guestproto.Report) {
	t.credits <- struct{}{}
	t.report(report)
}

func (t *task) sendChanges(changes []guestproto.Change) error {
	t.reportData(guestproto.Report{Changes: changes})
	return nil
}

func (t *task) run() {
	var warnings []string
	served, err := t.execute()
	if err == nil && !served {
		warnings, err = t.harvest()
		if err = cmp.Or(t.daemon.checkDisk(), err); err == nil && len(warnings) == 0 && t.alone {
			t.daemon.written.Offer(t.id, t.layers.upper(), t.Limits.ScratchBytes/guestproto.WrittenShare)
		}
	}
	if t.written != "" {
		t.daemon.written.Release()
	}
	t.report(guestproto.Report{Done: t.conclude(warnings, err)})

	err = errors.Join(t.layers.remove(), t.dropMounts())
	if t.cgroup != nil {
		err = errors.Join(err, t.cgroup.Remove())
	}
	if err != nil { // The machine's end will remove it.
		fmt.Fprintln(os.Stderr, "clean up after a job:", err)
	}
}

func (t *task) conclude(warnings []string, err error) *guestproto.Done {
	done := &guestproto.Done{Warnings: warnings, Limit: t.limit}
	switch {
	case errors.Is(err, harvest.ErrTooLarge):
		done.Limit, done.Outgrown = guestproto.LimitScratch, true
	case errors.Is(err, harvest.ErrTooMany):
		done.Limit, done.Outgrown = guestproto.LimitChanges, true
	case err != nil:
		done.Failure, done.NoCwd = err.Error(), errors.As(err, new(cwdError))
	}
	return done
}

// execute runs the command, and returns when all its processes are gone and their end is reported. If
// they went on as a service, so are their changes.
func (t *task) execute() (served bool, err error) {
	if err := errors.Join(t.layers.create(t.View.Root), t.createCgroup()); err != nil {
		return false, err
	}
	t.use = t.daemon.scratch.watch(t.layers.upper(), t.Limits.ScratchBytes)
	gitConfig, err := t.daemon.gitConfig.install(t.GitConfig)
	if err != nil {
		return false, err
	}
	releaseGitConfig := sync.OnceFunc(t.daemon.gitConfig.release)
	defer releaseGitConfig()

	proxy, err := t.openProxy()
	if err != nil {
		return false, err
	}
	defer proxy.close()
	lent := t.lentVariables(proxy)
	// Without a cgroup, the shell must not fork before it has its resource limits.
	launch := bash.Job{Command: t.Command, Cwd: t.Cwd, Env: slices.Concat(t.Env, lent), KeepShell: t.KeepShell, Wait: t.cgroup == nil}.Launch()
	pipes, err := t.newPipes(launch.Prelude != "")
	if err != nil {
		return false, err
	}
	defer pipes.close()
	shell, err := t.launch(launch, pipes)
	if err != nil {
		return false, err
	}
	t.setResourceLimits(shell.pid)
	pipes.connect(t, launch.Prelude)

	exit, service := t.supervise(shell, pipes)
	if service == nil {
		exit.Shell = shell.finish()
	} else {
		defer shell.finish()
		_ = thread.Apart(t.daemon.runtimeFiles, func() error { exit.Shell = t.shellState(shell.root); return nil }) // It then has no state.
	}
	if exit.Shell != nil {
		exit.Shell.Env = slices.DeleteFunc(exit.Shell.Env, func(pair string) bool { return slices.Contains(lent, pair) })
	}
	pipes.drain()
	if now, ok := t.daemon.gitConfig.read(); ok && now != gitConfig {
		exit.GitConfig, exit.GitConfigChanged = []byte(now), true
	}
	releaseGitConfig()
	if t.report(guestproto.Report{Exit: exit}); service != nil {
		service.serve(exit.Usage)
	}
	return service != nil, nil
}

// supervise waits for the shell's end, a stop or a limit. Then it ends all the job's processes, unless they become a service.
func (t *task) supervise(shell *shell, pipes *pipes) (*guestproto.Exit, *service) {
	exit := &guestproto.Exit{}
	watch := time.NewTicker(watchInterval)
	defer watch.Stop()
	exited := shell.exited
	var dead death
	var outputEnded <-chan struct{}
	var lingered <-chan time.Time
	for running := true; running; {
		select {
		case dead = <-exited:
			exited, outputEnded, lingered = nil, pipes.silent, time.After(grace(lingerTime))
		case signal := <-t.signals:
			shell.signal(signal)
		case size := <-t.resized:
			pipes.resize(size)
		case <-watch.C:
			t.limit = t.reachedLimit(shell)
			running = t.limit == ""
		case <-t.stopped:
			exit.Stopped, running = exited != nil, false
		case <-outputEnded:
			running = false
		case <-lingered:
			running = false
		}
	}
	t.limit = cmp.Or(t.limit, t.cgroupLimit())
	service := t.leftovers(shell, pipes)
	if service == nil {
		t.killAll(shell, nil)
	}
	if exited != nil {
		dead = <-exited
	}
	shell.count(dead)
	exit.Code, exit.Usage = dead.code(), t.usage(shell)
	return exit, service
}

func (t *task) killAll(shell *shell, paused pause) {
	t.over.Store(true)
	defer func() { t.alone = t.daemon.processes.leave() }()
	alive := func() bool { return len(members(shell.mounts)) > 0 }
	if t.limit == "" {
		if !shell.signal(unix.SIGTERM) {
			return
		}
		paused.end()
		for deadline := time.Now().Add(grace(termTime)); alive() && time.Now().Before(deadline); {
			time.Sleep(2 * time.Millisecond)
		}
	}
	if t.cgroup != nil {
		_ = t.cgroup.LimitProcesses(0) // It only shortens the chase.
	}
	for t.daemon.processes.killAllIfAlone(); shell.signal(unix.SIGKILL); t.daemon.processes.killAllIfAlone() {
		time.Sleep(time.Millisecond)
	}
}

// usage asks the cgroup. Without one it has only the processes that were waited for, and the largest of them for a peak.
func (t *task) usage(shell *shell) guestproto.Usage {
	cpu, peak := t.cgroup.Usage()
	return guestproto.Usage{CPU: cmp.Or(cpu, shell.used.CPU), PeakBytes: cmp.Or(peak, shell.used.PeakBytes)}
}

// checkScratch notes a scratch space that is full, and fails if the changes alone would fill it.
func (t *task) checkScratch() error {
	if t.limit == guestproto.LimitScratch || t.use.exceeded(true) {
		t.limit = cmp.Or(t.limit, guestproto.LimitScratch)
		if t.use.upperBytes >= t.Limits.ScratchBytes {
			return harvest.ErrTooLarge
		}
	}
	return nil
}

func (t *task) layer() harvest.Layer {
	return harvest.Layer{
		Dir: t.layers.upper(), Prefix: t.daemon.overlays.prefix,
		Base: t.daemon.revisions.Revision(t.View.ID), MaxBytes: t.Limits.ScratchBytes,
	}
}

func (t *task) harvest() ([]string, error) {
	if err := t.checkScratch(); err != nil {
		return nil, err
	}
	return t.layer().Harvest(t.sendChanges)
}
