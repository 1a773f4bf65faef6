package gateway

import (
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/pkg/api"
)

const (
	mediaEvents = "text/event-stream"
	// Proxies close a connection that says nothing for about a minute.
	keepAliveEvery = 15 * time.Second
)

// A stream is a reply of server-sent events.
type stream struct {
	mu sync.Mutex
	w  *pacedWriter
}

// stream replies with the events that a function sends. Its error is the last, since the status has gone by then.
func (x *exchange) stream(send func(*stream) error) error {
	x.w.Header().Set("Content-Type", mediaEvents)
	x.w.Header().Set("X-Accel-Buffering", "no")
	if err := x.w.FlushError(); err != nil || x.r.Method == "HEAD" {
		return err
	}
	s, done := &stream{w: x.w}, make(chan struct{})
	var keepingAlive sync.WaitGroup
	defer keepingAlive.Wait()
	defer close(done)
	keepingAlive.Go(func() {
		for ticks := time.Tick(keepAliveEvery); ; {
			select {
			case <-ticks:
				_ = s.write([]byte(":\n\n"))
			case <-done:
				return
			}
		}
	})
	if err := send(s); err != nil {
		return s.send("error", "", refusalOf(err))
	}
	return nil
}

// send sends one event. JSON has no raw line breaks, so no user's text can forge another.
func (s *stream) send(name, id string, value any) error {
	data, err := wire.Encode(value, nil)
	if err != nil {
		return err
	} else if id != "" {
		id = "id: " + id + "\n"
	}
	return s.write(fmt.Appendf(nil, "event: %s\n%sdata: %s\n\n", name, id, data))
}

func (s *stream) write(text []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.w.Write(text); err != nil {
		return err
	}
	return s.w.FlushError()
}

// resumeAt returns the ID of the last event that a client got before it lost its stream, or else the start that it asked for.
func (x *exchange) resumeAt(start uint64) (uint64, error) {
	header := x.r.Header.Get("Last-Event-ID")
	if header == "" {
		return start, nil
	}
	id, err := strconv.ParseUint(header, 10, 63)
	if err != nil {
		return 0, refuse(api.CodeInvalidRequest, "Last-Event-ID is not the ID of one of this stream's events")
	}
	return id, nil
}
