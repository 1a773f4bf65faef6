package sys

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/abandon"
)

const (
	// ticksPerTurn is how long a task computes before it lets the others run.
	ticksPerTurn = 1024
	// maxTasks stops a fork bomb before it has taken all the job's memory.
	maxTasks = 2000
)

// A Machine runs one job's tasks, one at a time. All its methods are for the running task.
type Machine struct {
	host    Host
	scratch []byte

	current  *Task
	runnable []*Task
	// blocked tasks wait for any change, and then try again.
	blocked []*Task
	// progressed says that a task has ended since the blocked ones last tried.
	progressed bool
	tasks      int
	ticks      int

	// Serve runs a command for a host-side utility, and returns its status or a negated Errno.
	Serve func(c *Command, files map[int]*File) int
	// deadlines holds those of the running utilities, for the commands that they ask for.
	deadlines map[int64]time.Time
}

// A Task is one process of the job.
type Task struct {
	turn     chan struct{}
	deadline time.Time
	// alarm wakes a blocked task without killing it.
	alarm time.Time
	// ready, if set, says whether a blocked task has cause to run.
	ready func() bool
	done  bool
}

// Done reports whether the task has ended.
func (t *Task) Done() bool { return t.done }

// killed unwinds a task whose deadline has passed.
type killed struct{}

// Run runs main as the first task of a new Machine.
func Run(host Host, main func(*Machine)) {
	m := &Machine{host: host, scratch: make([]byte, 1024), current: newTask(), deadlines: map[int64]time.Time{}}
	defer m.contain()
	main(m)
}

func newTask() *Task { return &Task{turn: make(chan struct{}, 1)} }

// contain ends the attempt if the task is panicking for any reason but a kill.
func (m *Machine) contain() {
	if r := recover(); r != nil && r != (killed{}) {
		m.Propagate(r)
	}
}

// Propagate deals with a recovered panic that its caller does not know. It ends the attempt on the
// spot, since raising it again at every level of a deep stack would take quadratic time.
func (m *Machine) Propagate(cause any) {
	switch r := cause.(type) {
	case killed:
		panic(r)
	case *abandon.Declined:
		m.host(OpDecline, 0, 0, string(Packer(nil).Text(string(r.Cause)).Text(r.Reason)), nil)
	case *abandon.LimitError:
		m.host(OpLimit, 0, 0, string(Packer(nil).Text(r.Name).Text(r.Value)), nil)
	default:
		reason := fmt.Sprintf("a command on which the isolate failed (%v) needs Linux", r)
		m.host(OpDecline, 0, 0, string(Packer(nil).Text(string(abandon.Fault)).Text(reason)), nil)
	}
}

// Go starts a task. It first runs when the caller blocks or has had its turn.
func (m *Machine) Go(body func()) *Task { return m.start(m.current.deadline, body) }

func (m *Machine) start(deadline time.Time, body func()) *Task {
	if m.tasks++; m.tasks > maxTasks {
		panic(&abandon.LimitError{Name: "process", Value: fmt.Sprint(maxTasks, " processes")})
	}
	t := newTask()
	t.deadline = deadline
	m.runnable = append(m.runnable, t)
	go func() {
		<-t.turn
		GrowStack()
		func() {
			defer m.contain()
			body()
		}()
		t.done, m.progressed = true, true
		m.tasks--
		defer m.contain()
		m.next().turn <- struct{}{}
	}()
	return t
}

// Idle reports whether the caller is the only task.
func (m *Machine) Idle() bool { return m.tasks == 0 }

// Await blocks until ready holds. The scheduler asks it whenever a task ends or the host has news,
// which is far cheaper than switching to the task, and not again once it has held.
func (m *Machine) Await(ready func() bool) {
	if !ready() {
		m.current.ready = ready
		m.block()
	}
}

// Tick gives the other tasks a turn now and then. Nothing else preempts a task.
func (m *Machine) Tick() {
	if m.ticks++; m.ticks%ticksPerTurn != 0 {
		return
	}
	if m.tasks > 0 {
		m.wake(0)
		m.runnable = append(m.runnable, m.current)
		m.yield()
	}
	m.checkDeadline()
}

// Within runs body, and kills it and every task that it starts once the time is up. It reports
// whether that happened.
func (m *Machine) Within(limit time.Duration, body func()) (expired bool) {
	t, outer := m.current, m.current.deadline
	t.deadline = earlier(outer, time.Now().Add(limit))
	defer func() {
		t.deadline = outer
		if r := recover(); r != nil {
			if _, expired = r.(killed); !expired {
				m.Propagate(r)
			}
			m.checkDeadline()
		}
	}()
	body()
	return false
}

func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func passed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

// HasDeadline reports whether the caller runs under Within.
func (m *Machine) HasDeadline() bool { return !m.current.deadline.IsZero() }

// Expired reports whether the caller is being killed.
func (m *Machine) Expired() bool { return passed(m.current.deadline) }

func (m *Machine) checkDeadline() {
	if m.Expired() {
		panic(killed{})
	}
}

func (m *Machine) block() {
	m.blocked = append(m.blocked, m.current)
	m.yield()
	m.checkDeadline()
}

func (m *Machine) yield() {
	self := m.current
	if next := m.next(); next != self {
		next.turn <- struct{}{}
		<-self.turn
	}
}

// next picks the task to run, and waits for the host if there is none.
func (m *Machine) next() *Task {
	for len(m.runnable) == 0 {
		m.wake(m.patience())
	}
	m.current = m.runnable[0]
	m.runnable = m.runnable[:copy(m.runnable, m.runnable[1:])]
	return m.current
}

func (m *Machine) patience() time.Duration {
	if m.progressed {
		return 0
	}
	var first time.Time
	for _, t := range m.blocked {
		first = earlier(first, earlier(t.deadline, t.alarm))
	}
	if first.IsZero() {
		return -1
	}
	return max(0, time.Until(first))
}

// wake waits for news from the host, starts what its utilities ask for, and unblocks the tasks that may go on.
func (m *Machine) wake(patience time.Duration) {
	for pending := m.host(OpWait, int64(patience), 0, "", nil); pending > 0; pending-- {
		reply, _ := m.ask(OpRequest, 0, "")
		c := UnpackCommand(reply)
		files := map[int]*File{}
		for fd, handle := range c.Handles {
			files[fd] = m.File(handle)
		}
		m.start(m.deadlines[c.Parent], func() {
			status := statusTerminated
			defer func() { m.host(OpAnswer, c.ID, int64(status), "", nil) }()
			status = m.Serve(c, files)
		})
	}
	m.progressed = false
	m.blocked = slices.DeleteFunc(m.blocked, func(t *Task) bool {
		if t.ready != nil && !t.ready() && !passed(t.deadline) {
			return false
		}
		t.ready, m.runnable = nil, append(m.runnable, t)
		return true
	})
}

// statusTerminated is that of a process ended by SIGTERM.
const statusTerminated = 143
