package worker

import (
	"context"
	"sync"
	"time"
)

// A job waits this long for its turn, and then goes ahead without one.
const turnPatience = 10 * time.Second

// turns lets one job at a time go ahead for each key. The zero value is ready.
type turns struct {
	mu    sync.Mutex
	lines map[string]*line
}

type line struct {
	turn    chan struct{}
	waiting int
}

func (t *turns) take(ctx context.Context, key string) (done func()) {
	t.mu.Lock()
	if t.lines == nil {
		t.lines = map[string]*line{}
	}
	l := t.lines[key]
	if l == nil {
		l = &line{turn: make(chan struct{}, 1)}
		t.lines[key] = l
	}
	l.waiting++
	t.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, turnPatience)
	defer cancel()
	taken := false
	select {
	case l.turn <- struct{}{}:
		taken = true
	case <-ctx.Done():
	}
	return func() {
		if taken {
			<-l.turn
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		if l.waiting--; l.waiting == 0 {
			delete(t.lines, key)
		}
	}
}
