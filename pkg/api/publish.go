package api

import "time"

// The subjects for sharing files.
const (
	SubjectPublish   = "berth.v1.publish"   // PublishRequest → Link
	SubjectUnpublish = "berth.v1.unpublish" // WorkspaceRequest → Unpublished
)

// A PublishRequest asks for a link to a copy of a file, which anybody who has the link can download.
type PublishRequest struct {
	Ref
	Path Text `json:"path"`
	// TTLMS defaults to an hour, and is at most seven days. A link does not outlast its caller's token.
	TTLMS int64 `json:"ttl_ms,omitempty"`
}

// A Link leads to a file as it was at one revision.
type Link struct {
	URL      string    `json:"url"`
	Expires  time.Time `json:"expires"`
	Path     Text      `json:"path"`
	Revision uint64    `json:"revision"`
	Size     int64     `json:"size"`
}

// Unpublished counts the links of a workspace that were ended.
type Unpublished struct {
	Links int `json:"links"`
}
