// Package client is Berth's Go SDK. It speaks the NATS API of package api, with the caller's own
// credentials, so policy and the decision log apply to all that it does.
//
//	berth, err := client.Connect(os.Getenv("NATS_URL"), nats.Token(os.Getenv("NATS_TOKEN")))
//	…
//	result, err := berth.Exec(ctx, api.ExecRequest{Workspace: "demo", Command: "ls"})
//
// A refusal is an *api.Error, which matches fs.ErrNotExist, syscall.ENOTDIR and the like through errors.Is.
// If a call's context has an OpenTelemetry span, the fleet's spans go below it.
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/berth/berth/internal/telemetry/tracing"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/pkg/api"
)

// A request fails after this long without a reply. Only publishing and administration get longer.
const (
	requestTimeout = 2 * time.Minute
	publishTimeout = 11 * time.Minute
	adminTimeout   = 24 * time.Hour
)

// With NATS's default, a server whose machine is gone would be waited for, for up to six minutes.
const pingServerEvery = 10 * time.Second

// A Client is safe for concurrent use.
type Client struct {
	conn  *nats.Conn
	owned bool
}

// Connect connects to a fleet.
func Connect(url string, options ...nats.Option) (*Client, error) {
	conn, err := nats.Connect(url, slices.Concat([]nats.Option{nats.Name("berth client"), nats.PingInterval(pingServerEvery)}, options, []nats.Option{TokenInbox(url)})...)
	if err != nil {
		return nil, err
	}
	return &Client{conn: conn, owned: true}, nil
}

// TokenInbox has replies go where a limited token may hear them. It finds the token in the URL, or in the options before it.
// Connect adds it by itself.
func TokenInbox(url string) nats.Option {
	return func(options *nats.Options) error {
		userinfo, _, _ := strings.Cut(url, "@")
		if prefix := api.InboxPrefix(cmp.Or(options.Token, options.User, path.Base(userinfo))); prefix != "_INBOX" && options.InboxPrefix == "" {
			options.InboxPrefix = prefix
		}
		return nil
	}
}

// New returns a client on a connection that stays the caller's.
func New(conn *nats.Conn) *Client { return &Client{conn: conn} }

// Close closes the connection if Connect made it.
func (c *Client) Close() {
	if c.owned {
		c.conn.Close()
	}
}

func unavailable(format string, args ...any) error {
	return &api.Error{Code: api.CodeUnavailable, Message: fmt.Sprintf(format, args...)}
}

func connectionLost() error {
	return unavailable("the connection to the server was lost, so the request may or may not have been carried out")
}

// A request is one exchange with a coordinator.
type request struct {
	subject  string
	body     any
	attached []byte
	timeout  time.Duration
}

// send decodes the reply into a value, and returns the bytes attached to it.
func (c *Client) send(ctx context.Context, r request, reply any) ([]byte, error) {
	message, err := wire.Encode(r.body, r.attached)
	if err != nil {
		return nil, err
	} else if len(message) > api.MaxMessageBytes {
		return nil, &api.Error{Code: api.CodeTooLarge, Message: fmt.Sprintf("the request has %d bytes, over the limit of %d", len(message), api.MaxMessageBytes)}
	}
	answer, err := c.roundTrip(ctx, r, message)
	if err != nil {
		return nil, err
	}
	if answer.Header.Get(micro.ErrorCodeHeader) != "" {
		var refusal struct{ Error *api.Error }
		if json.Unmarshal(answer.Data, &refusal) != nil || refusal.Error == nil {
			return nil, unavailable("%s", answer.Header.Get(micro.ErrorHeader))
		}
		return nil, refusal.Error
	}
	return wire.Decode(answer.Data, reply, false)
}

func (c *Client) roundTrip(ctx context.Context, r request, message []byte) (*nats.Msg, error) {
	if r.timeout == 0 {
		r.timeout = requestTimeout
	}
	waiting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// No reply survives the loss of its connection, so there is no use in waiting out the timeout then.
	sent, reconnects := time.Now(), c.conn.Stats().Reconnects
	var check func()
	check = func() {
		switch {
		case waiting.Err() != nil:
		case !c.conn.IsConnected() || c.conn.Stats().Reconnects != reconnects:
			cancel(connectionLost())
		case time.Since(sent) > r.timeout:
			cancel(unavailable("no reply came within %v, so the request may or may not have been carried out", r.timeout))
		default:
			time.AfterFunc(time.Second, check)
		}
	}
	defer time.AfterFunc(time.Second, check).Stop()
	answer, err := c.conn.RequestMsgWithContext(waiting, &nats.Msg{Subject: r.subject, Header: tracing.Header(ctx), Data: message})
	switch {
	case err == nil:
		return answer, nil
	case waiting.Err() != nil:
		return nil, context.Cause(waiting)
	case errors.Is(err, nats.ErrConnectionClosed):
		return nil, connectionLost()
	case errors.Is(err, nats.ErrNoResponders):
		return nil, unavailable("no coordinator is answering on %s", c.conn.ConnectedUrlRedacted())
	}
	return nil, unavailable("%v", err)
}

// Call sends one request on a subject of package api, and decodes the reply into a value. It is for
// callers that page or wait in their own way. The context's end leaves a job running.
func (c *Client) Call(ctx context.Context, subject string, body, reply any) error {
	r := request{subject: subject, body: body}
	if subject == api.SubjectExec || strings.HasPrefix(subject, "berth.v1.admin.") {
		r.timeout = adminTimeout + 2*time.Hour // A job may be queued for an hour, and then run for a day.
	} else if subject == api.SubjectPublish {
		r.timeout = publishTimeout
	}
	_, err := c.send(ctx, r, reply)
	return err
}

// SendInput gives one part of its input to a job that has StdinOpen. Attach does that for a whole stream.
func (c *Client) SendInput(ctx context.Context, part api.InputRequest, data []byte) (written api.Written, err error) {
	_, err = c.send(ctx, request{subject: api.SubjectJobInput, body: part, attached: data}, &written)
	return written, err
}

func call[Reply any](ctx context.Context, c *Client, subject string, body any) (reply Reply, err error) {
	_, err = c.send(ctx, request{subject: subject, body: body}, &reply)
	return reply, err
}

// pages yields the items of page after page. Fetch gets the page that a request asks for, changes
// the request to ask for the next, and reports whether there is one.
func pages[Request, Item any](first Request, fetch func(*Request) (items []Item, more bool, err error)) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for request := first; ; {
			items, more, err := fetch(&request)
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if !more {
				return
			}
		}
	}
}
