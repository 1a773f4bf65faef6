// Package api defines the subjects and JSON messages of Berth's NATS API. docs/api.md describes them.
//
// Later versions add fields, subjects and codes, and change or remove none.
package api

// The subjects. Each takes a request and gives one reply.
const (
	SubjectExec    = "berth.v1.exec"     // ExecRequest → Result
	SubjectJobRead = "berth.v1.job.read" // ReadJobRequest → JobEvents
	SubjectJobKill = "berth.v1.job.kill" // JobRequest → {}

	SubjectStat   = "berth.v1.fs.stat"   // StatRequest → Stat
	SubjectRead   = "berth.v1.fs.read"   // ReadRequest → Stat, with the bytes attached
	SubjectFind   = "berth.v1.fs.find"   // FindRequest → Listing
	SubjectGrep   = "berth.v1.fs.grep"   // GrepRequest → Matches
	SubjectChange = "berth.v1.fs.change" // ChangeRequest → Commit
	SubjectWatch  = "berth.v1.fs.watch"  // WatchRequest → Events

	SubjectLog      = "berth.v1.history.log"      // LogRequest → Log
	SubjectDiff     = "berth.v1.history.diff"     // DiffRequest → Diff
	SubjectSnapshot = "berth.v1.history.snapshot" // SnapshotRequest → Snapshots
	SubjectRestore  = "berth.v1.history.restore"  // Ref → Commit
	SubjectUndo     = "berth.v1.history.undo"     // UndoRequest → Commit
	SubjectFork     = "berth.v1.history.fork"     // ForkRequest → Workspace
	SubjectMerge    = "berth.v1.history.merge"    // MergeRequest → Commit
	SubjectCheckout = "berth.v1.history.checkout" // CheckoutRequest → {}

	SubjectWorkspaceGet       = "berth.v1.workspace.get"       // WorkspaceRequest → Workspace
	SubjectWorkspaceList      = "berth.v1.workspace.list"      // ListWorkspacesRequest → Workspaces
	SubjectWorkspaceConfigure = "berth.v1.workspace.configure" // ConfigureWorkspaceRequest → Workspace
	SubjectWorkspaceDelete    = "berth.v1.workspace.delete"    // WorkspaceRequest → {}

	SubjectStatus  = "berth.v1.status"        // {} → Status
	SubjectAudit   = "berth.v1.audit"         // AuditRequest → Audit
	SubjectFsck    = "berth.v1.admin.fsck"    // FsckRequest → Fsck
	SubjectGC      = "berth.v1.admin.gc"      // {} → GC
	SubjectRecover = "berth.v1.admin.recover" // {} → Recovery
)

// MaxMessageBytes bounds a message with its attachment. It leaves room for headers in NATS's default of 1 MiB.
const MaxMessageBytes = 1000 << 10
