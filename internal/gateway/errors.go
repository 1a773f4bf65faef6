package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/pkg/api"
)

// The error codes that only HTTP has.
const (
	codeMethod = "method_not_allowed"
	codeSlow   = "too_slow"
	codeRange  = "bad_range"
)

var statuses = map[string]int{
	codeMethod: http.StatusMethodNotAllowed, codeSlow: http.StatusRequestTimeout, codeRange: http.StatusRequestedRangeNotSatisfiable,
}

// A Refusal is the body of every reply whose status is 400 or more.
type Refusal struct {
	Error api.Error `json:"error"`
}

func refuse(code, format string, args ...any) *api.Error {
	return &api.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func refusalOf(err error) Refusal {
	if known, ok := errors.AsType[*api.Error](err); ok {
		return Refusal{*known}
	}
	return Refusal{*refuse(api.CodeInternal, "the gateway hit a fault, which is in its log")}
}

func writeError(w http.ResponseWriter, err error) {
	refusal := refusalOf(err)
	status := cmp.Or(statuses[refusal.Error.Code], refusal.Error.HTTPStatus())
	switch status {
	case http.StatusUnauthorized: // Never Basic: a browser would ask for a password, and then send it unasked.
		w.Header().Set("WWW-Authenticate", `Bearer realm="berth"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", strconv.FormatInt(max(1, (refusal.Error.RetryAfterMS+999)/1000), 10))
	}
	w.Header().Del("Content-Disposition")
	_ = writeJSON(w, status, refusal)
}

func writeJSON(w http.ResponseWriter, status int, value any) error {
	body, err := wire.Encode(value, nil)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)+1))
	w.WriteHeader(status)
	_, err = w.Write(append(body, '\n'))
	return err
}
