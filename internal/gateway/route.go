package gateway

import (
	"cmp"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// A route is one operation of the API. Both its serving and its part of the OpenAPI document follow from it.
type route struct {
	method, path  string
	name, summary string
	// fields are those of the request that the path does not give. They come in a JSON body, or else in the query.
	fields []field
	// omit names the fields that only NATS takes.
	omit []string
	// reply is the type of a reply in JSON, if there can be one.
	reply reflect.Type
	// takes is the media type of a body that is not JSON, and gives that of such a reply.
	takes, gives string
	// events are those of a reply that is a stream, each with a value of its data's type.
	events map[string]any
	// headers are those of the request that it heeds, and statuses those of success other than 200.
	headers  []string
	statuses []int
	// grants says that it makes a credential.
	grants bool
	serve  func(*exchange) error
}

// none is the request, or the reply, that has no fields.
type none struct{}

func newRoute[Request, Reply any](pattern, name, summary string, serve func(*exchange) error) route {
	r := route{name: name, summary: summary, reply: reflect.TypeFor[Reply](), serve: serve}
	r.method, r.path, _ = strings.Cut(pattern, " ")
	r.fields = slices.DeleteFunc(fieldsOf(reflect.TypeFor[Request]()), func(f field) bool { return slices.Contains(r.pathParameters(), f.name) })
	return r
}

// relay returns a route that is one request on a subject.
func relay[Request, Reply any](pattern, name, subject, summary string) route {
	return newRoute[Request, Reply](pattern, name, summary, func(x *exchange) error {
		request, err := x.message()
		if err != nil {
			return err
		}
		return x.pass(subject, request)
	})
}

// handle returns a route that a function serves.
func handle[Reply, Request any](pattern, name string, serve func(*exchange, Request) error, summary string) route {
	return newRoute[Request, Reply](pattern, name, summary, func(x *exchange) error {
		var request Request
		if err := x.decode(&request); err != nil {
			return err
		}
		return serve(x, request)
	})
}

func (r route) without(names ...string) route {
	r.omit, r.fields = names, slices.DeleteFunc(r.fields, func(f field) bool { return slices.Contains(names, f.name) })
	return r
}

func (r route) taking(mediaType string) route { r.takes = mediaType; return r }

func (r route) giving(mediaType string, statuses ...int) route {
	r.gives, r.statuses, r.reply = mediaType, statuses, nil
	return r
}

func (r route) granting() route { r.grants = true; return r }

func (r route) heeding(headers ...string) route { r.headers = headers; return r }

func (r route) streaming(events map[string]any) route {
	if r.events = events; r.method == http.MethodGet {
		r.reply, r.headers = nil, []string{"Last-Event-ID"}
	}
	return r
}

func (r route) takesJSON() bool {
	return r.takes == "" && r.method != http.MethodGet && r.method != http.MethodDelete
}

var wildcard = regexp.MustCompile(`\{(\w+)(?:\.\.\.)?\}`)

func (r route) pathParameters() (names []string) {
	for segment := range strings.SplitSeq(r.path, "/") {
		if strings.HasPrefix(segment, "{") {
			names = append(names, strings.Trim(segment, "{.}"))
		}
	}
	return names
}

// A field is one of a JSON object's.
type field struct {
	name     string
	kind     reflect.Type
	optional bool
}

func fieldsOf(object reflect.Type) (fields []field) {
	for i := range object.NumField() {
		f := object.Field(i)
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous && name == "" {
			fields = append(fields, fieldsOf(f.Type)...)
		} else if f.IsExported() && name != "-" {
			fields = append(fields, field{cmp.Or(name, f.Name), f.Type, strings.Contains(options, "omit")})
		}
	}
	return fields
}
