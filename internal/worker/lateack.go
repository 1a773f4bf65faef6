package worker

import (
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const ackDelay = 10 * time.Millisecond

// A lateAck holds back the acknowledgement of the last job that ended, until the next comes or for a moment.
// JetStream replaces a work queue's file each time that it empties, and the next job would wait for that.
// Nothing rests on an acknowledgement: if it is lost, the next delivery finds the job ended. The zero value is ready.
type lateAck struct {
	mu    sync.Mutex
	owed  jetstream.Msg
	timer *time.Timer
}

func (a *lateAck) owe(message jetstream.Msg) {
	a.mu.Lock()
	earlier := a.owed
	if a.owed = message; a.timer != nil {
		a.timer.Stop()
	}
	if message != nil {
		a.timer = time.AfterFunc(ackDelay, a.flush)
	}
	a.mu.Unlock()
	if earlier != nil {
		_ = earlier.Ack()
	}
}

func (a *lateAck) flush() { a.owe(nil) }
