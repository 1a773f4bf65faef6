package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

// An exchange is one request, from a caller who is known.
type exchange struct {
	grant
	gateway *Gateway
	w       *pacedWriter
	r       *http.Request
	ctx     context.Context
	route   route
	client  *client.Client
}

func (x *exchange) reply(value any) error { return writeJSON(x.w, http.StatusOK, value) }

// A message is a request in the form that NATS takes. What came as JSON is passed on as it came,
// so that the coordinator alone judges it: an empty list, for one, does not turn into none.
type message map[string]json.RawMessage

// message gathers the request from its body or its query, and from its path.
func (x *exchange) message() (fields message, err error) {
	if fields, err = x.query(); err != nil {
		return nil, err
	} else if x.route.takesJSON() {
		if fields, err = x.body(); err != nil {
			return nil, err
		}
	}
	for _, name := range x.route.pathParameters() {
		value := quote(x.r.PathValue(name))
		if given, ok := fields[name]; ok && !bytes.Equal(given, value) {
			return nil, refuse(api.CodeInvalidRequest, "the path gives %q already, and the body gives another", name)
		}
		fields[name] = value
	}
	return fields, nil
}

func quote(text string) json.RawMessage {
	quoted, _ := api.Text(text).MarshalJSON()
	return quoted
}

func (x *exchange) body() (fields message, _ error) {
	tooLarge := refuse(api.CodeTooLarge, "the body is over the limit of %d bytes: send large content as a file, with PUT", api.MaxMessageBytes)
	if x.r.ContentLength > api.MaxMessageBytes {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(x.r.Body, api.MaxMessageBytes+1))
	if err != nil {
		return nil, err
	} else if len(data) > api.MaxMessageBytes {
		return nil, tooLarge
	} else if len(data) == 0 {
		return message{}, nil
	}
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")), &fields)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, refuse(api.CodeInvalidRequest, "the request is not valid JSON: %v, at byte %d", err, syntax.Offset)
	} else if err != nil || fields == nil {
		return nil, refuse(api.CodeInvalidRequest, "the request must be a JSON object")
	}
	for name := range fields {
		if slices.ContainsFunc(x.route.omit, func(omitted string) bool { return strings.EqualFold(name, omitted) }) {
			return nil, refuse(api.CodeInvalidRequest, "unknown field %q", name)
		}
	}
	return fields, nil
}

func (x *exchange) query() (message, error) {
	query, err := url.ParseQuery(x.r.URL.RawQuery)
	if err != nil {
		return nil, refuse(api.CodeInvalidRequest, "the query is malformed: %.200v", err)
	}
	fields := message{}
	for name, values := range query {
		at := slices.IndexFunc(x.route.fields, func(f field) bool { return f.name == name })
		if x.route.takesJSON() {
			return nil, refuse(api.CodeInvalidRequest, "this route takes no query: give %.80q in the JSON body", name)
		} else if at < 0 {
			return nil, refuse(api.CodeInvalidRequest, "unknown parameter %.80q", name)
		} else if fields[name], err = parameter(x.route.fields[at].kind, values); err != nil {
			return nil, refuse(api.CodeInvalidRequest, "the parameter %q %v", name, err)
		}
	}
	return fields, nil
}

// parameter spells the values of a query's parameter as the JSON of a field.
func parameter(kind reflect.Type, values []string) (json.RawMessage, error) {
	if kind.Kind() == reflect.Slice {
		list := make([]json.RawMessage, len(values))
		for i, value := range values {
			list[i] = quote(value)
		}
		return json.Marshal(list)
	} else if len(values) > 1 {
		return nil, errors.New("is given twice")
	}
	switch value, zero := values[0], reflect.Zero(kind); {
	case kind.Kind() == reflect.Bool:
		if set, err := strconv.ParseBool(value); err == nil || value == "" {
			return json.Marshal(set || value == "")
		}
		return nil, errors.New("must be true or false")
	case zero.CanInt() || zero.CanUint():
		if number, err := strconv.ParseUint(value, 10, 63); err == nil {
			return json.Marshal(number)
		}
		return nil, errors.New("must be a whole number, zero or more")
	case kind == reflect.TypeFor[time.Time]():
		if _, err := time.Parse(time.RFC3339, value); err != nil {
			return nil, errors.New("must be a time such as 2030-01-31T12:00:00Z")
		}
	}
	return quote(values[0]), nil
}

// decode fills a request that the gateway carries out itself.
func (x *exchange) decode(request any) error {
	fields, err := x.message()
	if err != nil {
		return err
	}
	data, err := wire.Encode(fields, nil)
	if err == nil {
		_, err = wire.Decode(data, request, true)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return refuse(api.CodeInvalidRequest, "the field %.80q cannot be the JSON %.40s", wrong.Field, wrong.Value)
	} else if err != nil {
		return refuse(api.CodeInvalidRequest, "%.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// pass sends a request on to its subject, and the reply back.
func (x *exchange) pass(subject string, request any) error {
	var reply json.RawMessage
	if err := x.client.Call(x.ctx, subject, request, &reply); err != nil {
		return err
	}
	return x.reply(reply)
}
