package gateway

import (
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/pkg/api"
)

type object = map[string]any

// schemas holds those that have names.
type schemas map[string]object

// describeAPI returns the OpenAPI document.
func describeAPI() object {
	named, paths := schemas{}, map[string]object{}
	for _, r := range routes() {
		path := wildcard.ReplaceAllString(r.path, "{$1}")
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(r.method)] = named.operation(r)
	}
	return object{
		"openapi": "3.1.0",
		"info": object{
			"title": "Berth", "version": "1",
			"description": "Durable, versioned workspaces, and commands that are transactions. Later versions add fields to replies.",
		},
		"servers":  []object{{"url": "/"}},
		"security": []object{{"token": []string{}}, {"operator": []string{}}},
		"paths":    paths,
		"components": object{"schemas": named, "securitySchemes": object{
			"token":    object{"type": "http", "scheme": "bearer"},
			"operator": object{"type": "http", "scheme": "basic", "description": "The NATS user and password of a fleet's operator."},
		}},
	}
}

func (s schemas) operation(r route) object {
	text := object{"type": "string"}
	parameters := []object{}
	for _, name := range r.pathParameters() {
		parameters = append(parameters, object{"name": name, "in": "path", "required": true, "schema": text})
	}
	for _, name := range r.headers {
		parameters = append(parameters, object{"name": name, "in": "header", "schema": text})
	}
	operation := object{"operationId": r.name, "summary": r.summary, "responses": s.responses(r)}
	if r.takesJSON() {
		body := s.object(r.fields, false)
		operation["requestBody"] = object{"required": body["required"] != nil, "content": object{"application/json": object{"schema": body}}}
	} else {
		for _, f := range r.fields {
			parameters = append(parameters, object{"name": f.name, "in": "query", "required": !f.optional, "schema": s.of(f.kind)})
		}
	}
	if r.takes != "" {
		operation["requestBody"] = object{"content": object{r.takes: binary}}
	}
	operation["parameters"] = parameters
	return operation
}

var binary = object{"schema": object{"type": "string", "format": "binary"}}

func (s schemas) responses(r route) object {
	content := object{}
	if r.reply != nil {
		content["application/json"] = object{"schema": s.of(r.reply)}
	}
	if r.gives != "" {
		content[r.gives] = binary
	}
	if r.events != nil {
		// OpenAPI 3.1 has no words for the events of a stream.
		events := object{"error": s.of(reflect.TypeFor[Refusal]())}
		for name, data := range r.events {
			events[name] = s.of(reflect.TypeOf(data))
		}
		description := "Server-sent events with JSON data: " + strings.Join(slices.Sorted(maps.Keys(events)), ", ") + "."
		content[mediaEvents] = object{"schema": object{"type": "string", "description": description}, "x-events": events}
	}
	responses := object{"default": object{"description": "A refusal.", "content": object{"application/json": object{"schema": s.of(reflect.TypeFor[Refusal]())}}}}
	for _, status := range append([]int{http.StatusOK}, r.statuses...) {
		response := object{"description": http.StatusText(status)}
		if status != http.StatusNotModified {
			response["content"] = content
		}
		responses[strconv.Itoa(status)] = response
	}
	return responses
}

var special = map[reflect.Type]object{
	reflect.TypeFor[time.Time]():       {"type": "string", "format": "date-time"},
	reflect.TypeFor[json.RawMessage](): {},
	reflect.TypeFor[[]byte]():          {"type": "string", "contentEncoding": "base64"},
	reflect.TypeFor[api.Mode]():        {"type": []string{"string", "integer"}, "description": `In octal, "755", or the number itself.`},
	reflect.TypeFor[none]():            {"type": "object"},
}

func (s schemas) of(kind reflect.Type) object {
	if schema, ok := special[kind]; ok {
		return schema
	}
	switch zero := reflect.Zero(kind); {
	case zero.CanInt() || zero.CanUint():
		return object{"type": "integer", "format": "int64"}
	case zero.CanFloat():
		return object{"type": "number"}
	}
	switch kind.Kind() {
	case reflect.Pointer:
		return s.of(kind.Elem())
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.String:
		return object{"type": "string"}
	case reflect.Slice, reflect.Array:
		return object{"type": "array", "items": s.of(kind.Elem())}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(kind.Elem())}
	case reflect.Struct:
		if s[kind.Name()] == nil {
			s[kind.Name()] = s.object(fieldsOf(kind), true)
		}
		return object{"$ref": "#/components/schemas/" + kind.Name()}
	}
	return object{}
}

// object describes a JSON object. One that is open may gain fields.
func (s schemas) object(fields []field, open bool) object {
	properties, required := object{}, []string{}
	for _, f := range fields {
		if properties[f.name] = s.of(f.kind); !f.optional {
			required = append(required, f.name)
		}
	}
	schema := object{"type": "object", "properties": properties}
	if len(required) > 0 {
		schema["required"] = required
	}
	if !open {
		schema["additionalProperties"] = false
	}
	return schema
}
