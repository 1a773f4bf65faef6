package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/policy"
)

const (
	controlPrefix = internalPrefix + "control."
	// ControlWait is how long a worker may hold a Control while it waits for bytes or for room.
	ControlWait = 8 * time.Second
)

// ErrNotRunning says that no worker can take a Control now: the job has not started, is moving, or has ended.
var ErrNotRunning = errors.New("no worker is running it")

// A Verb says what a Control asks for.
type Verb string

// The verbs. A job takes the first four, and a connection VerbWrite and the last two.
const (
	VerbWrite  Verb = "write"
	VerbResize Verb = "resize"
	VerbSignal Verb = "signal"
	VerbDial   Verb = "dial"
	VerbRead   Verb = "read"
	VerbClose  Verb = "close"
)

// A Control goes from a coordinator, which has asked policy, to the worker that has a job or a connection.
// It is never stored, so neither is what a user types.
type Control struct {
	Verb   Verb          `json:"verb"`
	Caller policy.Caller `json:"caller"`
	// Workspace is the name that policy was asked about. A dial has its ID too.
	Workspace   string `json:"workspace"`
	WorkspaceID string `json:"workspace_id,omitempty"`

	Offset   int64        `json:"offset,omitempty"`
	End      bool         `json:"end,omitempty"`
	Data     []byte       `json:"-"`
	Terminal api.Terminal `json:"terminal,omitzero"`
	Signal   int          `json:"signal,omitempty"`
	Port     uint16       `json:"port,omitempty"`
}

// An Answer answers a Control.
type Answer struct {
	api.Written
	End        bool   `json:"end,omitempty"`
	Data       []byte `json:"-"`
	Connection string `json:"connection,omitempty"`
}

type answerMessage struct {
	Answer
	Error      *api.Error `json:"error,omitempty"`
	NotRunning bool       `json:"not_running,omitempty"`
}

// Control sends a Control to a job or a connection.
func (f *Fleet) Control(ctx context.Context, to JobRef, control Control) (Answer, error) {
	request, err := wire.Encode(control, control.Data)
	if err != nil {
		return Answer{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, ControlWait+2*time.Second)
	defer cancel()
	reply, err := f.Conn.RequestWithContext(ctx, controlPrefix+to.key(), request)
	if errors.Is(err, nats.ErrNoResponders) {
		return Answer{}, ErrNotRunning
	} else if err != nil {
		return Answer{}, err
	}
	var message answerMessage
	switch message.Data, err = wire.Decode(reply.Data, &message, false); {
	case message.NotRunning:
		err = ErrNotRunning
	case message.Error != nil:
		err = message.Error
	}
	return message.Answer, err
}

// ServeControls answers each Control on a goroutine of its own, until stop. Those on their way by then are still answered.
func (f *Fleet) ServeControls(at JobRef, serve func(Control) (Answer, error)) (stop func(), err error) {
	subscription, err := f.Conn.Subscribe(controlPrefix+at.key(), func(request *nats.Msg) {
		go func() {
			var control Control
			var message answerMessage
			var err error
			if control.Data, err = wire.Decode(request.Data, &control, false); err == nil {
				message.Answer, err = serve(control)
			}
			if message.NotRunning = errors.Is(err, ErrNotRunning); err != nil && !errors.As(err, &message.Error) {
				message.Error = &api.Error{Code: api.CodeUnavailable, Message: err.Error()}
			}
			if reply, err := wire.Encode(message, message.Data); err == nil {
				_ = request.Respond(reply) // Whoever hears nothing asks again.
			}
		}()
	})
	return func() { _ = subscription.Drain() }, err
}
