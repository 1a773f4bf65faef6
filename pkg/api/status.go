package api

import "cmp"

var httpStatuses = map[string]int{
	CodeUnauthorized: 401, CodeDenied: 403, "EROFS": 403,
	CodeNotFound: 404, "ENOENT": 404, CodeNoWorkspace: 404, CodeNoRevision: 404, CodeNoJob: 404, CodeNoImage: 404,
	CodeExists: 409, "EEXIST": 409, "ENOTEMPTY": 409, CodeConflict: 409, CodeChanged: 412, CodeTooLarge: 413, CodeBusy: 429,
	CodeInternal: 500, CodeNoListener: 502, CodeStorage: 503, CodeUnavailable: 503, CodeQuota: 507,
}

// HTTPStatus returns the nearest of HTTP's statuses, which NATS micro's error header holds too.
func (e *Error) HTTPStatus() int { return cmp.Or(httpStatuses[e.Code], 400) }
