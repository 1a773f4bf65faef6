package api

import (
	"cmp"
	"syscall"

	"github.com/berth/berth/internal/errno"
)

// Error codes. An error about a path has its errno's name for a code instead, such as "ENOENT".
const (
	CodeInvalidRequest   = "invalid_request"
	CodeInvalidName      = "invalid_name"
	CodeTooLarge         = "too_large"
	CodeOutsideWorkspace = "outside_workspace"
	CodeNoWorkspace      = "no_workspace"
	CodeNoRevision       = "no_revision"
	CodeNoJob            = "no_job"
	CodeNoImage          = "no_image"
	CodeNoListener       = "no_listener"
	CodeNoConnection     = "no_connection"
	CodeExists           = "exists"
	CodeChanged          = "changed"
	CodeNoMatch          = "no_match"
	CodeAmbiguous        = "ambiguous"
	CodeConflict         = "conflict"
	CodeNotFound         = "not_found"
	CodeUnauthorized     = "unauthorized"
	CodeDenied           = "denied"
	CodeQuota            = "quota"
	CodeBusy             = "busy"
	CodeUnavailable      = "unavailable"
	CodeStorage          = "storage"
	CodeInternal         = "internal"
)

// An Error is a refusal. On the wire it is {"error": {…}}, with NATS micro's error headers.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Paths names what a conflict is about.
	Paths []Text `json:"paths,omitempty"`
	// RetryAfterMS comes with CodeBusy. Nothing was done, and the request may well succeed after so long.
	RetryAfterMS int64 `json:"retry_after_ms,omitempty"`
}

func (e *Error) Error() string { return e.Message }

var errnos = map[string]syscall.Errno{
	CodeInvalidRequest: syscall.EINVAL, CodeInvalidName: syscall.EINVAL, CodeTooLarge: syscall.EFBIG,
	CodeOutsideWorkspace: syscall.EXDEV, CodeNoWorkspace: syscall.ENOENT, CodeNoRevision: syscall.ENOENT,
	CodeExists: syscall.EEXIST, CodeChanged: syscall.ESTALE, CodeNoMatch: syscall.EINVAL, CodeAmbiguous: syscall.EINVAL,
	CodeNoImage: syscall.ENOENT, CodeNotFound: syscall.ENOENT, CodeUnauthorized: syscall.EACCES, CodeDenied: syscall.EACCES, CodeQuota: syscall.EDQUOT, CodeStorage: syscall.EIO,
}

// Unwrap returns the nearest errno, so that errors.Is(err, fs.ErrNotExist) and the like hold.
func (e *Error) Unwrap() error {
	if number, ok := errno.Parse(e.Code); ok {
		return number
	}
	if number, ok := errnos[e.Code]; ok {
		return number
	}
	return nil
}

var httpStatuses = map[string]int{
	CodeUnauthorized: 401, CodeDenied: 403, "EROFS": 403,
	CodeNotFound: 404, "ENOENT": 404, CodeNoWorkspace: 404, CodeNoRevision: 404, CodeNoJob: 404, CodeNoImage: 404,
	CodeExists: 409, "EEXIST": 409, "ENOTEMPTY": 409, CodeConflict: 409, CodeChanged: 412, CodeTooLarge: 413, CodeBusy: 429,
	CodeInternal: 500, CodeNoListener: 502, CodeStorage: 503, CodeUnavailable: 503, CodeQuota: 507,
}

// HTTPStatus returns the nearest of HTTP's statuses, which NATS micro's error header holds too.
func (e *Error) HTTPStatus() int { return cmp.Or(httpStatuses[e.Code], 400) }
