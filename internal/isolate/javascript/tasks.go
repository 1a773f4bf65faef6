package javascript

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/berth/berth/internal/budget"
)

// A taskResult is the end of work that ran beside the script.
type taskResult struct {
	id    int
	value any
	body  *collector
	err   error
}

var taskFunctions = map[string]function{
	"wait":      (*session).wait,
	"taskValue": func(s *session, _ args) (any, error) { return s.finished.value, s.finished.err },
	"taskBody":  func(s *session, _ args) (any, error) { return s.finished.body.Bytes(), nil },
	"fetch":     (*session).fetch,
	"cancel":    (*session).cancelTask,
	"readStdin": (*session).readStdin,
}

// taskCost is charged for a task's goroutine and buffers.
const taskCost = 32 << 10

// start runs work under an ID of the script's choosing. What it holds of the script's is charged as size.
func (s *session) start(id int, size int, work func(ctx context.Context, body *collector) (any, error)) error {
	cost := taskCost + int64(size)
	if err := s.budget.Charge(cost); err != nil {
		return err
	}
	if s.results == nil {
		s.results, s.cancels = make(chan taskResult), map[int]context.CancelFunc{}
	}
	ctx, cancel := context.WithCancel(s.ctx)
	s.cancels[id] = cancel
	s.tasks.Go(func() {
		defer s.budget.Release(cost)
		defer cancel()
		result := taskResult{id: id, body: &collector{budget: s.budget}}
		result.value, result.err = work(ctx, result.body)
		select {
		case s.results <- result:
		case <-s.ctx.Done():
		}
	})
	return nil
}

func (s *session) cancelTask(a args) (any, error) {
	if cancel := s.cancels[int(a.Int(0))]; cancel != nil {
		cancel()
	}
	return nil, nil
}

// wait takes milliseconds, or nothing to wait without end. It returns the ID of a task that has finished, or 0.
func (s *session) wait(a args) (any, error) {
	s.finished.body.release()
	var alarm <-chan time.Time
	if s.finished = (taskResult{}); a.Has(0) {
		alarm = time.After(time.Duration(a.Float(0) * float64(time.Millisecond)))
	}
	select {
	case s.finished = <-s.results:
		delete(s.cancels, s.finished.id)
	case <-alarm:
	case <-s.ctx.Done():
	}
	return s.finished.id, nil
}

// readStdin starts a task whose body is the next piece of standard input, and empty at its end.
func (s *session) readStdin(a args) (any, error) {
	const piece = 64 << 10
	stdin := s.descriptor(0).(io.Reader)
	return nil, s.start(int(a.Int(0)), piece, func(_ context.Context, body *collector) (any, error) {
		buffer := make([]byte, piece)
		n, err := io.ReadAtLeast(stdin, buffer, 1)
		if err == nil || errors.Is(err, io.EOF) {
			_, err = body.Write(buffer[:n])
		}
		return nil, err
	})
}

// A collector gathers bytes at the job's expense. It is safe for concurrent writes.
type collector struct {
	budget *budget.Budget
	mu     sync.Mutex
	data   []byte
	// besides is charged for what comes with the bytes.
	besides int64
}

func (c *collector) chargeBesides(n int64) error {
	err := c.budget.Charge(n)
	if err == nil {
		c.besides += n
	}
	return err
}

func (c *collector) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if need := len(c.data) + len(p); need > cap(c.data) {
		room := max(need, cap(c.data)*3/2)
		if err := c.budget.Charge(int64(room - cap(c.data))); err != nil {
			return 0, err
		}
		c.data = append(make([]byte, 0, room), c.data...)
	}
	c.data = append(c.data, p...)
	return len(p), nil
}

func (c *collector) Bytes() []byte { return c.data }

func (c *collector) release() {
	if c != nil {
		c.budget.Release(int64(cap(c.data)) + c.besides)
		c.data, c.besides = nil, 0
	}
}
