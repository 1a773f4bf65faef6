package coordinator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/berth/berth/internal/errno"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/telemetry"
	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

// A call is one request.
type call struct {
	ctx context.Context
	// token is nil for the operator.
	token  *tenancy.Token
	caller policy.Caller
	// operator says that the caller runs the fleet, and so may do what concerns every tenant.
	operator bool
	subject  string
	header   nats.Header
	// attached comes with the request, and attach goes with the reply.
	attached, attach []byte
}

// key names a workspace of the caller's.
func (c *call) key(name string) jetstreamfs.Key {
	return jetstreamfs.Key{Tenant: c.caller.Tenant, Name: cmp.Or(name, "default")}
}

type handler func(c *call, message []byte) (reply any, err error)

// attaching adapts a function whose request may have bytes attached.
func attaching[Request, Reply any](handle func(*call, Request) (Reply, error)) handler {
	return func(c *call, message []byte) (_ any, err error) {
		var request Request
		if len(message) > 0 {
			if c.attached, err = wire.Decode(bytes.TrimPrefix(message, []byte("\xef\xbb\xbf")), &request, true); err != nil {
				return nil, malformed(err)
			}
		}
		return handle(c, request)
	}
}

// typed adapts a function whose request is JSON alone.
func typed[Request, Reply any](handle func(*call, Request) (Reply, error)) handler {
	return attaching(func(c *call, request Request) (reply Reply, err error) {
		if len(bytes.TrimSpace(c.attached)) > 0 {
			return reply, refuse(api.CodeInvalidRequest, "the request is not valid JSON: more follows its closing brace")
		}
		return handle(c, request)
	})
}

func malformed(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return refuse(api.CodeInvalidRequest, "the field %.80q cannot be a JSON %.40s", wrong.Field, wrong.Value)
	} else if ok {
		return refuse(api.CodeInvalidRequest, "the request, or a field of it, has the wrong type: it cannot be a JSON %.40s", wrong.Value)
	} else if field, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return refuse(api.CodeInvalidRequest, "unknown field %.80s", field)
	} else if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return refuse(api.CodeInvalidRequest, "the request is not valid JSON: %.200v", err)
}

func refuse(code, format string, args ...any) *api.Error {
	return &api.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// addEndpoint serves a subject to the operator, and the same subject, as it comes from their accounts, to tokens.
func (c *Coordinator) addEndpoint(subject string, handle handler) error {
	rest := strings.TrimPrefix(subject, tenancy.PublicPrefix)
	name := strings.ReplaceAll(rest, ".", "-")
	handle = observed(name, handle)
	err := c.service.AddEndpoint(name, micro.HandlerFunc(func(r micro.Request) {
		c.serve(&nats.Msg{Subject: r.Subject(), Reply: r.Reply(), Header: nats.Header(r.Headers()), Data: r.Data()}, handle)
	}), micro.WithEndpointSubject(subject))
	if err != nil {
		return err
	}
	subscription, err := c.fleet.Conn.QueueSubscribe(tenancy.TokenPrefix+rest, micro.DefaultQueueGroup, func(request *nats.Msg) { c.serve(request, handle) })
	if err == nil {
		c.subscriptions = append(c.subscriptions, subscription)
	}
	return err
}

// serve answers each request on a goroutine of its own, since NATS calls a handler for one at a time.
func (c *Coordinator) serve(request *nats.Msg, handle handler) {
	if c.requests.Load() >= maxRequests {
		c.replyError(request.Reply, refuse(api.CodeBusy, "the coordinator is at its limit of %d requests: try again shortly", maxRequests))
	} else if !c.spawn(func() { c.answer(request, handle) }) {
		c.replyError(request.Reply, explain(context.Canceled))
	}
}

func (c *Coordinator) answer(request *nats.Msg, handle handler) {
	inbox, message := request.Reply, request.Data
	defer func() {
		if fault := recover(); fault != nil {
			c.fleet.Log.Error("a request hit a fault", "subject", request.Subject, "fault", fault, "stack", string(debug.Stack()))
			c.replyError(inbox, refuse(api.CodeInternal, "the coordinator hit a fault, which is in its log"))
		}
	}()
	patience := c.patience(request.Subject)
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	this, leave, err := c.admit(ctx, request)
	if err != nil {
		c.replyError(inbox, explain(err))
		return
	}
	defer leave()
	this.header = request.Header
	reply, err := handle(this, message)
	if err == nil && inbox != "" {
		if message, err = wire.Encode(reply, this.attach); err == nil {
			err = c.fleet.Conn.Publish(inbox, message)
		}
	}
	if _, worded := errors.AsType[*api.Error](err); err != nil && !worded && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = refuse(api.CodeUnavailable, "the request reached its limit of %v, and may or may not have been carried out: %v", patience, err)
	}
	if err != nil {
		c.replyError(inbox, explain(err))
	}
}

// patience returns how long a request may take. Only submitting a job is ordinary: waiting for it is not.
func (c *Coordinator) patience(subject string) time.Duration {
	switch rest := strings.TrimPrefix(strings.TrimPrefix(subject, tenancy.TokenPrefix), tenancy.PublicPrefix); {
	case strings.HasPrefix(rest, "admin."):
		return 24 * time.Hour
	case tenancy.PublicPrefix+rest == api.SubjectPublish:
		return 10*time.Minute + 30*time.Second
	}
	return c.settings.RequestTimeout
}

func (c *Coordinator) replyError(inbox string, refusal *api.Error) {
	if telemetry.Refused(refusal.Code); inbox == "" {
		return
	}
	if refusal.Code == api.CodeBusy && refusal.RetryAfterMS == 0 {
		refusal = &api.Error{Code: refusal.Code, Message: refusal.Message, RetryAfterMS: time.Second.Milliseconds()}
	}
	body, _ := wire.Encode(map[string]*api.Error{"error": refusal}, nil)
	// A header is one line, and the message may quote a user's text.
	line := strconv.QuoteToASCII(fmt.Sprintf("%.300s", refusal.Message))
	header := nats.Header{
		micro.ErrorHeader:     {strings.ReplaceAll(line[1:len(line)-1], `\"`, `"`)},
		micro.ErrorCodeHeader: {strconv.Itoa(refusal.HTTPStatus())},
	}
	_ = c.fleet.Conn.PublishMsg(&nats.Msg{Subject: inbox, Header: header, Data: body})
}

var codes = []struct {
	err  error
	code string
}{
	{jetstreamfs.ErrNoWorkspace, api.CodeNoWorkspace}, {jetstreamfs.ErrNoRevision, api.CodeNoRevision},
	{jetstreamfs.ErrWorkspaceExists, api.CodeExists}, {jetstreamfs.ErrSnapshotExists, api.CodeExists},
	{jetstreamfs.ErrInvalidName, api.CodeInvalidName}, {jetstreamfs.ErrInvalid, api.CodeInvalidRequest},
	{jetstreamfs.ErrQuota, api.CodeQuota}, {jetstreamfs.ErrExpired, api.CodeUnavailable}, {jetstreamfs.ErrStorage, api.CodeStorage},
	{fleet.ErrQueueFull, api.CodeBusy}, {nats.ErrMaxPayload, api.CodeTooLarge},
}

// explain gives an error its stable code.
func explain(err error) *api.Error {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal
	}
	if conflict, ok := errors.AsType[*jetstreamfs.ConflictError](err); ok {
		refusal, size := refuse(api.CodeConflict, "%v", err), 0
		for _, path := range conflict.Paths {
			if size += len(path); size < 64<<10 {
				refusal.Paths = append(refusal.Paths, api.Text(path))
			}
		}
		return refusal
	}
	if errors.Is(err, context.Canceled) && !errors.Is(err, jetstreamfs.ErrUnconfirmed) {
		return refuse(api.CodeUnavailable, "the coordinator is stopping")
	}
	for _, known := range codes {
		if errors.Is(err, known.err) {
			return refuse(known.code, "%v", err)
		}
	}
	// What is left comes from JetStream, or from a tree that refuses a path.
	return refuse(cmp.Or(errno.Name(err), api.CodeUnavailable), "%v", err)
}
