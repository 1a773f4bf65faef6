package gateway

import (
	"encoding/json"
	"net/http"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

const (
	mediaBytes = "application/octet-stream"
	mediaText  = "text/plain"
)

// routes lists the whole API.
func routes() []route {
	const w = " /v1/workspaces/{workspace}"
	jobEvents := map[string]any{"job": Started{}, "stdout": Output{}, "stderr": Output{}, "result": api.Result{}}
	return []route{
		newRoute[api.ExecRequest, api.Result]("POST /v1/exec", "exec", "Run a command. With Accept: text/event-stream, its output comes as it is written.", exec).streaming(jobEvents),
		relay[api.ExecRequest, api.Explanation]("POST /v1/explain", "explain", api.SubjectExplain, "Say what policy would decide about a job, and run nothing."),
		relay[api.ListJobsRequest, api.Jobs]("GET /v1/jobs", "listJobs", api.SubjectJobList, "List the jobs that are queued or running, or those that have ended."),
		handle[api.Result]("GET /v1/jobs/{job}", "getJob", getJob, "Get a job's result, or the status running with its output so far."),
		handle[none]("GET /v1/jobs/{job}/events", "followJob", followJob, "Follow a job's output, and get its result.").streaming(jobEvents),
		handle[none]("GET /v1/jobs/{job}/output", "getOutput", getOutput, "Get all of one stream of a job's output so far.").giving(mediaBytes),
		handle[api.Written]("POST /v1/jobs/{job}/input", "sendInput", sendInput, "Give more input, up to 512 KiB, to a job that has stdin_open.").taking(mediaBytes),
		relay[api.JobRequest, none]("POST /v1/jobs/{job}/kill", "killJob", api.SubjectJobKill, "Stop a job."),
		relay[api.SignalRequest, none]("POST /v1/jobs/{job}/signal", "signalJob", api.SubjectJobSignal, "Send a Linux job's processes a signal."),
		relay[api.ResizeRequest, none]("POST /v1/jobs/{job}/resize", "resizeJob", api.SubjectJobResize, "Change the size of a job's terminal."),

		relay[api.ListWorkspacesRequest, api.Workspaces]("GET /v1/workspaces", "listWorkspaces", api.SubjectWorkspaceList, "List workspaces."),
		relay[api.WorkspaceRequest, api.Workspace]("GET"+w, "getWorkspace", api.SubjectWorkspaceGet, "Describe a workspace."),
		relay[api.ConfigureWorkspaceRequest, api.Workspace]("PATCH"+w, "configureWorkspace", api.SubjectWorkspaceConfigure, "Change labels and limits, and create the workspace if need be. The label mount.NAME shows s3://BUCKET/PREFIX read-only at /mnt/NAME."),
		relay[api.WorkspaceRequest, none]("DELETE"+w, "deleteWorkspace", api.SubjectWorkspaceDelete, "Delete a workspace with its history."),
		relay[api.WorkspaceRequest, none]("DELETE"+w+"/machine", "resetMachine", api.SubjectMachineReset, "End the workspace's Linux machines, and forget what they had outside it."),
		handle[Preview]("POST"+w+"/previews", "createPreview", createPreview, "Make a link to a port of the workspace's machine.").granting(),

		handle[none]("GET"+w+"/files/{path...}", "readFile", readFile, "Download a file. Its ETag is its version. A mounted file's path starts with %2Fmnt/.").
			giving(mediaBytes, http.StatusPartialContent, http.StatusNotModified).heeding("Range", "If-Range", "If-Match", "If-None-Match"),
		handle[api.Commit]("PUT"+w+"/files/{path...}", "writeFile", writeFile, "Upload a file of any size, whole or not at all.").taking(mediaBytes).heeding("If-Match", "If-None-Match"),
		handle[api.Commit]("DELETE"+w+"/files/{path...}", "deleteFile", deleteFile, "Remove a file or a directory."),
		relay[api.StatRequest, api.Stat]("GET"+w+"/stat", "stat", api.SubjectStat, "Describe a path."),
		relay[api.FindRequest, api.Listing]("GET"+w+"/find", "find", api.SubjectFind, "List what is below a path. Depth 1 lists a directory.").without("contents"),
		relay[api.GrepRequest, api.Matches]("GET"+w+"/grep", "grep", api.SubjectGrep, "Search text files."),
		relay[api.ChangeRequest, api.Commit]("POST"+w+"/change", "change", api.SubjectChange, "Make writes, edits, moves and removals one commit.").without("more", "part", "abort", "checkout"),
		handle[none]("GET"+w+"/archive", "exportArchive", exportArchive, "Download the workspace as tar, tar.gz or zip.").giving(mediaBytes),
		handle[client.Imported]("POST"+w+"/archive", "importArchive", importArchive, "Unpack a tar, tar.gz, tar.bz2 or zip archive into the workspace, as one commit.").taking(mediaBytes),
		handle[none]("GET"+w+"/events", "watch", watch, "Follow the revisions as they land.").streaming(map[string]any{"revision": api.Event{}}),
		relay[api.PublishRequest, api.Link]("POST"+w+"/links", "publish", api.SubjectPublish, "Make a link to a copy of a file, which needs no token and expires."),
		relay[api.WorkspaceRequest, api.Unpublished]("DELETE"+w+"/links", "unpublish", api.SubjectUnpublish, "End all the workspace's published links."),

		relay[api.LogRequest, api.Log]("GET"+w+"/log", "log", api.SubjectLog, "List revisions, newest first."),
		handle[api.Diff]("GET"+w+"/diff", "diff", diff, "List what differs between two revisions."),
		handle[none]("GET"+w+"/patch", "patch", patch, "Get what differs as a unified diff.").without("cursor").giving(mediaText),
		relay[api.WorkspaceRequest, api.Snapshots]("GET"+w+"/snapshots", "listSnapshots", api.SubjectSnapshot, "List snapshots."),
		relay[api.SnapshotRequest, api.Snapshots]("PUT"+w+"/snapshots/{name}", "createSnapshot", api.SubjectSnapshot, "Keep a revision under a name.").without("delete"),
		handle[api.Snapshots]("DELETE"+w+"/snapshots/{name}", "deleteSnapshot", deleteSnapshot, "Remove a snapshot's name.").without("delete", "revision"),
		relay[api.Ref, api.Commit]("POST"+w+"/restore", "restore", api.SubjectRestore, "Make the files what they were at a revision, as a new one."),
		relay[api.UndoRequest, api.Commit]("POST"+w+"/undo", "undo", api.SubjectUndo, "Revert one job or revision."),
		relay[api.ForkRequest, api.Workspace]("POST"+w+"/fork", "fork", api.SubjectFork, "Make a new workspace from this one."),
		relay[api.MergeRequest, api.Commit]("POST"+w+"/merge", "merge", api.SubjectMerge, "Take in what a fork changed."),

		relay[none, api.Status]("GET /v1/status", "status", api.SubjectStatus, "Describe the caller and the fleet."),
		relay[none, api.Activity]("GET /v1/activity", "activity", api.SubjectActivity, "Sum up the caller's tenant's jobs of the last 15 minutes."),
		relay[api.AuditRequest, api.Audit]("GET /v1/audit", "audit", api.SubjectAudit, "List decisions, oldest first, or with latest newest first."),
		handle[none]("GET /v1/audit/events", "followAudit", followAudit, "Follow the decision log.").without("follow", "until", "latest").streaming(map[string]any{"decision": json.RawMessage{}}),
		relay[api.ListTokensRequest, api.Tokens]("GET /v1/tokens", "listTokens", api.SubjectTokenList, "List tokens."),
		relay[api.CreateTokenRequest, api.Token]("POST /v1/tokens", "createToken", api.SubjectTokenCreate, "Create a token, whose text is given only now.").granting(),
		handle[Login]("POST /v1/logins", "createLogin", createLogin, "Make a link that signs in to the console, once, within five minutes.").granting(),
		handle[Session]("POST "+sessionsPath, "createSession", createSession, "Trade a token, or a link's code, for a bearer token that lasts 12 hours.").granting(),
		relay[api.RevokeTokenRequest, none]("DELETE /v1/tokens/{id}", "revokeToken", api.SubjectTokenRevoke, "Revoke a token."),
		relay[none, api.Secrets]("GET /v1/secrets", "listSecrets", api.SubjectSecretList, "List secrets, without their values."),
		relay[api.SetSecretRequest, api.Secret]("PUT /v1/secrets/{name}", "setSecret", api.SubjectSecretSet, "Store a secret.").without("updated"),
		relay[api.DeleteSecretRequest, none]("DELETE /v1/secrets/{name}", "deleteSecret", api.SubjectSecretDelete, "Remove a secret."),
		relay[none, api.Images]("GET /v1/images", "listImages", api.SubjectImageList, "List images."),
		relay[api.ListTenantsRequest, api.Tenants]("GET /v1/tenants", "listTenants", api.SubjectTenantList, "List tenants. It is for the operator."),
		relay[api.ConfigureTenantRequest, api.Tenant]("PATCH /v1/tenants/{name}", "configureTenant", api.SubjectTenantConfigure, "Set a tenant's quotas, and create it if need be. It is for the operator."),
	}
}
