package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/fleet"
)

const (
	// A pull that a restarted server has forgotten costs at most this long.
	pullFor = 2 * time.Second
	// A worker leaves a line that it has had no job from, and no call to, for this long.
	lineIdle = time.Minute
	// A job that came as the last slot went to another line waits this long for one, and then goes back for any worker to take.
	holdFor = 250 * time.Millisecond
)

// An intake keeps a goroutine at each line of some lanes, for as long as the line is in use.
type intake struct {
	*Worker
	ctx   context.Context
	stop  context.CancelFunc
	round round
	wakes []*nats.Subscription

	linesMu sync.Mutex
	used    map[fleet.Line]time.Time
	pullers sync.WaitGroup
}

// A round asks a line's consumer once, and reports whether any job came.
type round func(*intake, fleet.Line, jetstream.Consumer) (came bool, err error)

func (w *Worker) openIntake(ctx context.Context, round round, lanes ...fleet.Lane) (*intake, error) {
	in := &intake{Worker: w, round: round, used: map[fleet.Line]time.Time{}}
	in.ctx, in.stop = context.WithCancel(ctx)
	for _, lane := range lanes {
		wakes, err := w.fleet.Queue.OnWake(lane, in.use)
		if err != nil {
			return in, err
		}
		in.wakes = append(in.wakes, wakes)
	}
	in.pullers.Go(func() {
		lines, _ := w.fleet.Queue.Lines(in.ctx, "") // Failing that, a coordinator calls within seconds.
		for line := range lines {
			if slices.Contains(lanes, line.Lane) {
				in.use(line)
			}
		}
	})
	return in, nil
}

func (in *intake) close() {
	for _, wakes := range in.wakes {
		_ = wakes.Unsubscribe()
	}
	in.linesMu.Lock()
	in.stop()
	in.linesMu.Unlock()
	in.pullers.Wait()
}

func (in *intake) use(line fleet.Line) {
	in.linesMu.Lock()
	defer in.linesMu.Unlock()
	if _, open := in.used[line]; !open && in.ctx.Err() == nil {
		in.pullers.Go(func() { in.pull(line) })
	}
	in.used[line] = time.Now()
}

func (in *intake) leaveIfIdle(line fleet.Line) (left bool) {
	in.linesMu.Lock()
	defer in.linesMu.Unlock()
	if left = time.Since(in.used[line]) > lineIdle; left {
		delete(in.used, line)
	}
	return left
}

func (in *intake) lines() int {
	in.linesMu.Lock()
	defer in.linesMu.Unlock()
	return len(in.used)
}

func (in *intake) pull(line fleet.Line) {
	var consumer jetstream.Consumer
	var err error
	for logged := false; in.ctx.Err() == nil; {
		if consumer == nil || err != nil { // It may have been dropped.
			asking, cancel := context.WithTimeout(in.ctx, pullFor)
			consumer, err = in.fleet.Queue.Consumer(asking, line)
			cancel()
		}
		came := false
		if err == nil {
			came, err = in.round(in, line, consumer)
		}
		switch {
		case err == nil && came:
			in.use(line)
		case err == nil && in.leaveIfIdle(line):
			return
		case err != nil && !errors.Is(err, context.DeadlineExceeded):
			if !logged && in.ctx.Err() == nil {
				in.log.Warn("taking jobs failed; trying again", "lane", line.Lane, "error", err)
			}
			sleep(in.ctx, pullFor/8)
		}
		logged = err != nil
	}
}

// fetch waits a while for at most so many jobs, and hands each over as it comes.
func (in *intake) fetch(consumer jetstream.Consumer, most int, each func(*claim)) (came bool, err error) {
	ctx, cancel := context.WithTimeout(in.ctx, pullFor)
	defer cancel()
	batch, err := consumer.Fetch(most, jetstream.FetchContext(ctx))
	if err != nil {
		return false, err
	}
	return in.receive(batch, each)
}

func (in *intake) receive(batch jetstream.MessageBatch, each func(*claim)) (came bool, err error) {
	for message := range batch.Messages() {
		if c := in.take(message); c != nil {
			each(c)
		}
		came = true
	}
	return came, batch.Error()
}

// takeJobs asks for no more jobs than there are slots for. Lines wait for a slot in order, so on a full worker they take turns.
func (in *intake) takeJobs(line fleet.Line, consumer jetstream.Consumer) (came bool, err error) {
	// With every machine at work, only a job of one of their workspaces can run. So it tries one now and then, and leaves the rest to others.
	crowded := line.Lane.Owner() == "" && in.crowded()
	if crowded {
		sleep(in.ctx, roomPause)
	}
	select {
	case in.slots <- struct{}{}:
	case <-in.ctx.Done():
		return false, nil
	}
	seated, free := false, cap(in.slots)-len(in.slots)+1
	if free == 1 || crowded { // The last slot is this line's if it has a job now.
		var batch jetstream.MessageBatch
		if batch, err = consumer.FetchNoWait(1); err == nil {
			came, err = in.receive(batch, func(c *claim) { seated = true; c.start(true) })
		}
	}
	if !seated { // It is not kept during a wait, or an idle line would starve the others.
		<-in.slots
	}
	if came || err != nil || crowded {
		return came, err
	}
	var surplus sync.WaitGroup
	defer surplus.Wait()
	return in.fetch(consumer, max(1, free/in.lines()), func(c *claim) {
		select {
		case in.slots <- struct{}{}:
			c.start(true)
		default:
			surplus.Go(func() { in.awaitSlot(line, c) })
		}
	})
}

func (in *intake) awaitSlot(line fleet.Line, c *claim) {
	var expired <-chan time.Time
	if line.Lane.Owner() == "" {
		expired = time.After(holdFor)
	}
	select {
	case in.slots <- struct{}{}:
		c.start(true)
		return
	case <-c.ctx.Done(): // It was killed, and needs no slot to end.
		c.start(false)
		return
	case <-expired:
	case <-in.ctx.Done():
	}
	c.drop(c)
	c.giveBack(0)
}

// take claims a job. It returns nil for one that is not for this worker now.
func (w *Worker) take(message jetstream.Msg) *claim {
	w.acks.flush()
	c := &claim{Worker: w, message: message, taken: time.Now()}
	if metadata, err := message.Metadata(); err == nil {
		c.delivery = metadata.NumDelivered
	}
	if err := fleet.DecodeJob(message.Data(), &c.job); err != nil {
		if c.delivery&(c.delivery-1) == 0 { // Ever more seldom.
			w.log.Warn("a job waits for a newer worker", "job", c.job.ID, "error", err)
		}
		c.giveBack(time.Second)
		return nil
	}
	c.ctx, c.stop = context.WithCancelCause(w.running)
	if !w.hold(c) {
		c.stop(nil)
		_ = message.NakWithDelay(fleet.ClaimLifetime)
		return nil
	}
	return c
}

func (c *claim) start(hasSlot bool) {
	c.jobs.Go(func() {
		err := c.observe(c.handle)
		if c.drop(c); hasSlot {
			<-c.slots
		}
		c.acknowledge(err)
		c.leaveMachine()
	})
}
