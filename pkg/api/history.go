package api

import "time"

// A Revision is an entry of a workspace's history.
type Revision struct {
	Number uint64    `json:"revision"`
	Time   time.Time `json:"time"`
	// Job and Backend are empty for a file call, whose Command sums it up.
	Job     string `json:"job,omitempty"`
	Backend string `json:"backend,omitempty"`
	Caller  string `json:"caller,omitempty"`
	Command string `json:"command"`
}

// A LogRequest lists revisions, from the one that Ref names backwards.
type LogRequest struct {
	Ref
	// Path, if set, keeps to the revisions that changed it or anything below it.
	Path  Text `json:"path,omitempty"`
	Limit int  `json:"limit,omitempty"`
}

// A Log is a page of history. If Next is set, it is the Revision to ask from for more.
type Log struct {
	Revisions []Revision `json:"revisions"`
	Next      string     `json:"next,omitempty"`
}

// A DiffRequest compares two trees by content and mode.
type DiffRequest struct {
	// From defaults to the revision before To. Its Workspace defaults to To's.
	From Ref `json:"from,omitzero"`
	To   Ref `json:"to"`
	// Checkout, in place of From, compares with what that folder was last given or gave, or else with the latest import.
	Checkout string `json:"checkout,omitempty"`
	Path     Text   `json:"path,omitempty"`
	Cursor   Text   `json:"cursor,omitempty"`
}

// A Diff is a page of differences, with both trees named by number. More follow if Cursor is set.
type Diff struct {
	From Ref `json:"from"`
	To   Ref `json:"to"`
	// CheckoutKnown says that From is the requested checkout's own, and not the latest import.
	CheckoutKnown bool         `json:"checkout_known,omitempty"`
	Differences   []Difference `json:"differences"`
	Cursor        Text         `json:"cursor,omitempty"`
}

// A Difference is a path, directories too, with its entry on each side that has one.
type Difference struct {
	Change
	Old *Entry `json:"old,omitempty"`
	New *Entry `json:"new,omitempty"`
}

// A SnapshotRequest gives Ref's revision a Name, or deletes that name. Without one, it only lists.
type SnapshotRequest struct {
	Ref
	Name   string `json:"name,omitempty"`
	Delete bool   `json:"delete,omitempty"`
}

// Snapshots lists a workspace's snapshots.
type Snapshots struct {
	Snapshots []Snapshot `json:"snapshots"`
}

// A Snapshot is a revision that is kept by name. Time is the revision's.
type Snapshot struct {
	// Warning, in the reply to its making, says why it lacks the machine's latest state.
	Warning string `json:"warning,omitempty"`

	Name     string    `json:"name"`
	Revision uint64    `json:"revision"`
	Time     time.Time `json:"time"`
}

// An UndoRequest reverts one job alone.
type UndoRequest struct {
	Workspace string `json:"workspace,omitempty"`
	// Job is a job's ID, or a revision's number.
	Job string `json:"job"`
}

// A ForkRequest makes a new workspace, Name, from Ref's tree.
type ForkRequest struct {
	Ref
	Name string `json:"name"`
}

// A MergeRequest takes into Workspace what a fork of it, or another relative, changed.
type MergeRequest struct {
	Workspace string `json:"workspace,omitempty"`
	Source    string `json:"source"`
	// Prefer is "ours" or "theirs", for the paths that both changed. Empty refuses such a merge.
	Prefer string `json:"prefer,omitempty"`
}

// A CheckoutRequest records that a folder now holds Ref's tree, but for what matches Exclude.
type CheckoutRequest struct {
	Ref
	Checkout string `json:"checkout"`
	Exclude  []Text `json:"exclude,omitempty"`
}
