package worker

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/policy"
)

const (
	// A tunnel whose client has said nothing for this long is closed.
	tunnelPatience   = time.Minute
	tunnelBlockBytes = 256 << 10
)

// A tunnel is the worker's end of a client's connection to a port of a machine.
type tunnel struct {
	conn      job.Conn
	caller    policy.Caller
	workspace string
	idle      *time.Timer
	close     context.CancelFunc

	writing sync.Mutex
	written api.Written

	reading sync.Mutex
	// block was read at offset, and is kept until the client asks for what follows it.
	block  []byte
	offset int64
}

// dial opens a tunnel, and returns its ID.
func (w *Worker) dial(ctx context.Context, process job.Process, control fleet.Control) (string, error) {
	conn, err := process.Dial(ctx, control.Port)
	if errors.Is(err, job.ErrNoListener) {
		return "", &api.Error{Code: api.CodeNoListener, Message: err.Error()}
	} else if err != nil {
		return "", err
	}
	open, closeTunnel := context.WithCancel(w.running)
	t := &tunnel{conn: conn, caller: control.Caller, workspace: control.Workspace, close: closeTunnel, idle: time.AfterFunc(tunnelPatience, closeTunnel)}
	ref := fleet.JobRef{Tenant: control.Caller.Tenant, ID: fleet.NewConnectionID()}
	unsubscribe, err := w.fleet.ServeControls(ref, t.obey)
	context.AfterFunc(open, func() {
		unsubscribe()
		t.idle.Stop()
		_ = conn.Close()
	})
	if err != nil {
		closeTunnel()
	}
	return ref.ID, err
}

func (t *tunnel) obey(control fleet.Control) (answer fleet.Answer, err error) {
	if control.Caller != t.caller || control.Workspace != t.workspace {
		return answer, fleet.ErrNotRunning
	}
	t.idle.Reset(tunnelPatience)
	switch control.Verb {
	case fleet.VerbWrite:
		answer.Written, err = t.write(control)
	case fleet.VerbRead:
		answer.Data, answer.End, err = t.read(control.Offset)
	case fleet.VerbClose:
		t.close()
	default:
		err = unknownVerb(control)
	}
	return answer, err
}

func (t *tunnel) write(write fleet.Control) (api.Written, error) {
	if !t.writing.TryLock() {
		return api.Written{}, errBusy
	}
	defer t.writing.Unlock()
	rest, err := unwritten(write, t.written.Offset)
	if err != nil || t.written.Closed {
		return t.written, err
	}
	_ = t.conn.SetWriteDeadline(time.Now().Add(fleet.ControlWait))
	n, err := t.conn.Write(rest)
	if t.written.Offset += int64(n); !errors.Is(err, os.ErrDeadlineExceeded) && (err != nil || write.End) {
		t.written.Closed = true
		_ = t.conn.CloseWrite() // If the connection has failed, the next read says so.
	}
	return t.written, nil
}

func (t *tunnel) read(offset int64) (data []byte, end bool, err error) {
	if !t.reading.TryLock() {
		return nil, false, errBusy
	}
	defer t.reading.Unlock()
	if offset == t.offset && len(t.block) > 0 { // The reply was lost.
		return t.block, false, nil
	} else if offset != t.offset+int64(len(t.block)) {
		return nil, false, &api.Error{Code: api.CodeInvalidRequest, Message: "a connection is read from where the last reply began or ended"}
	}
	buf, _ := tunnelBlocks.Get().(*[tunnelBlockBytes]byte)
	defer tunnelBlocks.Put(buf)
	_ = t.conn.SetReadDeadline(time.Now().Add(fleet.ControlWait))
	n, err := t.conn.Read(buf[:])
	t.block, t.offset = bytes.Clone(buf[:n]), offset
	if end = errors.Is(err, io.EOF); err != nil && !end && !errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, false, &api.Error{Code: api.CodeNoConnection, Message: "the connection was reset"}
	}
	return t.block, end, nil
}

var tunnelBlocks = sync.Pool{New: func() any { return new([tunnelBlockBytes]byte) }}
