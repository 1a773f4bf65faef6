package api

import "time"

// A WorkspaceRequest names a workspace.
type WorkspaceRequest struct {
	Workspace string `json:"workspace,omitempty"`
}

// A Workspace describes one. A limit of zero is none.
type Workspace struct {
	Name     string    `json:"name"`
	Revision uint64    `json:"revision"`
	Created  time.Time `json:"created"`
	Updated  time.Time `json:"updated"`
	Entries  int64     `json:"entries"`
	Bytes    int64     `json:"bytes"`

	Labels          map[string]string `json:"labels"`
	QuotaBytes      int64             `json:"quota_bytes"`
	ExpireAfterMS   int64             `json:"expire_after_ms"`
	RetainForMS     int64             `json:"retain_for_ms"`
	RetainRevisions uint64            `json:"retain_revisions"`

	// Warning, in the reply to a fork, says why it lacks the machine's latest state.
	Warning string `json:"warning,omitempty"`
}

// A ListWorkspacesRequest asks for the workspaces whose names sort after Cursor.
type ListWorkspacesRequest struct {
	Cursor string `json:"cursor,omitempty"`
}

// Workspaces is a page of workspaces. More follow if Cursor is set.
type Workspaces struct {
	Workspaces []Workspace `json:"workspaces"`
	Cursor     string      `json:"cursor,omitempty"`
}

// A ConfigureWorkspaceRequest changes the settings that it names, and creates the workspace if need be.
type ConfigureWorkspaceRequest struct {
	Workspace string `json:"workspace,omitempty"`
	// A label with an empty value is removed.
	Labels map[string]string `json:"labels,omitempty"`
	// QuotaBytes bounds the sum of the files' sizes.
	QuotaBytes *int64 `json:"quota_bytes,omitempty"`
	// ExpireAfterMS has the workspace deleted once it has not changed for so long.
	ExpireAfterMS *int64 `json:"expire_after_ms,omitempty"`
	// RetainForMS (zero: 30 days) and RetainRevisions bound the history. Snapshots stay.
	RetainForMS     *int64  `json:"retain_for_ms,omitempty"`
	RetainRevisions *uint64 `json:"retain_revisions,omitempty"`
}

// An FsckRequest verifies one workspace, or all.
type FsckRequest struct {
	Workspace string `json:"workspace,omitempty"`
}

// Fsck says what was verified, and what is damaged.
type Fsck struct {
	Workspaces        int64     `json:"workspaces"`
	Chunks            int64     `json:"chunks"`
	Bytes             int64     `json:"bytes"`
	Problems          []Problem `json:"problems"`
	ProblemsTruncated bool      `json:"problems_truncated,omitempty"`
}

// A Problem is damage. Where is empty for the latest revision, and Path for damage that is not to a file.
type Problem struct {
	Workspace string `json:"workspace"`
	Where     string `json:"where,omitempty"`
	Path      Text   `json:"path,omitempty"`
	Message   string `json:"message"`
}

// GC says what garbage collection did.
type GC struct {
	ExpiredWorkspaces int   `json:"expired_workspaces"`
	PrunedRevisions   int64 `json:"pruned_revisions"`
	DeletedPacks      int64 `json:"deleted_packs"`
	DeletedBytes      int64 `json:"deleted_bytes"`
	RewrittenBytes    int64 `json:"rewritten_bytes"`
	// Deferred names some workspaces whose garbage waits for a later run, since they are in use.
	Deferred []string `json:"deferred,omitempty"`
	// Problem says what kept other workspaces from being collected.
	Problem string `json:"problem,omitempty"`
}

// Recovery says what was rebuilt from the backups of heads.
type Recovery struct {
	Count int `json:"count"`
	// Workspaces lists the first several hundred. Each one's Updated says how recent its copy was.
	Workspaces []Workspace `json:"workspaces"`
	// Newest is the time of the latest change that came back.
	Newest  time.Time `json:"newest,omitzero"`
	Problem string    `json:"problem,omitempty"`
}
