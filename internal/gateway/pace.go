package gateway

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/berth/berth/pkg/api"
)

// A client must send this much of a body within each spell of patience, so that a trickle cannot hold an upload open.
const leastBytes = 16 << 10

// A reply is written in pieces of this size, each of which the client must take within that time.
const pieceBytes = 64 << 10

// A pacedWriter bounds the time spent waiting for a client, and not that of a request: jobs and streams last for hours.
type pacedWriter struct {
	http.ResponseWriter
	control  *http.ResponseController
	patience time.Duration
	// body is nil if the request has none.
	body    *pacedBody
	started bool
}

func pace(w http.ResponseWriter, r *http.Request, patience time.Duration) (*pacedWriter, *http.Request) {
	paced := &pacedWriter{ResponseWriter: w, control: http.NewResponseController(w), patience: patience}
	if r.ContentLength != 0 {
		paced.body = &pacedBody{ReadCloser: r.Body, control: paced.control, patience: patience}
		r = r.WithContext(r.Context()) // The server must still find its own body in the original.
		r.Body = paced.body
	}
	return paced, r
}

func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *pacedWriter) WriteHeader(status int) {
	if w.started = status >= http.StatusOK; w.started {
		w.boundDrain()
	}
	if status >= http.StatusBadRequest && w.body != nil && !w.body.whole.Load() {
		w.Header().Set("Connection", "close") // Or the refusal would wait for the rest of the body.
	}
	w.ResponseWriter.WriteHeader(status)
}

// boundDrain limits the server's own reading of what a handler left of the body.
func (w *pacedWriter) boundDrain() {
	if w.body != nil && !w.body.whole.Load() {
		_ = w.control.SetReadDeadline(time.Now().Add(w.patience))
	}
}

func (w *pacedWriter) timed(write func() error) error {
	if !w.started {
		w.WriteHeader(http.StatusOK)
	}
	_ = w.control.SetWriteDeadline(time.Now().Add(w.patience))
	err := write()
	if err == nil { // In HTTP/2 a deadline that passes ends even a stream that is idle.
		_ = w.control.SetWriteDeadline(time.Time{})
	}
	return err
}

func (w *pacedWriter) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		err = w.timed(func() error {
			n, err := w.ResponseWriter.Write(p[written:min(len(p), written+pieceBytes)])
			written += n
			return err
		})
	}
	return written, err
}

func (w *pacedWriter) FlushError() error { return w.timed(w.control.Flush) }

// finish bounds what the server does once the handler has returned.
func (w *pacedWriter) finish() {
	w.boundDrain()
	_ = w.control.SetWriteDeadline(time.Now().Add(w.patience))
}

type pacedBody struct {
	io.ReadCloser
	control  *http.ResponseController
	patience time.Duration
	// waited is the time that the latest bytes took to come.
	waited  time.Duration
	bytes   int
	whole   atomic.Bool
	failure *api.Error
}

func (b *pacedBody) Read(p []byte) (int, error) {
	if b.whole.Load() {
		return 0, io.EOF
	} else if b.failure != nil {
		return 0, b.failure
	}
	began := time.Now()
	_ = b.control.SetReadDeadline(began.Add(b.patience - b.waited))
	n, err := b.ReadCloser.Read(p)
	if b.waited, b.bytes = b.waited+time.Since(began), b.bytes+n; b.bytes >= leastBytes {
		b.waited, b.bytes = 0, 0
	}
	switch {
	case err == nil || errors.Is(err, io.EOF):
		b.whole.Store(err != nil)
		_ = b.control.SetReadDeadline(time.Time{})
		return n, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.failure = refuse(codeSlow, "the body came too slowly, at under %d KiB in %v: nothing was changed", leastBytes>>10, b.patience)
	default:
		b.failure = refuse(api.CodeInvalidRequest, "the body was cut short: nothing was changed")
	}
	return n, b.failure
}
