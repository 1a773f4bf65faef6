// What the console reads of the HTTP API's replies. GET /v1/openapi.json has the rest.
declare namespace Berth {
  interface Session { token: string; expires: string }
  interface Token { workspaces?: string[]; read_only?: boolean; expires?: string }
  interface Worker { id: string; backend: string; slots: number; started?: string; running?: number; draining?: boolean; problem?: string }
  interface Status { tenant: string; caller: string; policy_revision: string; workers: Worker[]; token?: Token }

  interface Ended { jobs: number; failed: number; median_ms: number; p95_ms: number }
  interface Period { ended?: Record<string, Ended>; queued: number; running: number }
  interface Activity extends Period { start: string; step_ms: number; steps: Period[]; partial?: boolean }

  interface Workspace { name: string; revision: number; created: string; updated: string; entries: number; bytes: number; labels: Record<string, string>; warning?: string }
  interface Workspaces { workspaces: Workspace[]; cursor?: string }
  interface Entry { path: string; type: "file" | "dir" | "symlink"; mode: number; size: number; mtime: string; target?: string }
  interface Stat extends Entry { revision: number }
  interface Listing { entries: Entry[]; cursor?: string }

  interface Revision { revision: number; time: string; job?: string; backend?: string; caller?: string; command: string }
  interface Log { revisions: Revision[]; next?: string }
  interface Change { path: string; op: "add" | "modify" | "delete" }
  interface Difference extends Change { old?: Entry; new?: Entry }
  interface Diff { differences: Difference[]; cursor?: string }
  interface Commit { revision: number; changes: Change[] }

  interface Escalation { from: string; reason: string }
  interface Job { job: string; workspace: string; status: string; backend: string; caller: string; command: string; submitted: string; service_of?: string }
  interface Jobs { jobs: Job[]; cursor?: number }
  interface Output { offset: number; text?: string; base64?: string }
  interface Result {
    job: string; workspace: string; status: string; exit_code?: number; backend?: string; reason: string; escalation?: Escalation;
    changes: Change[]; kept_in?: string; service?: string; warnings?: string[]; value?: unknown; base?: number; revision?: number; duration_ms?: number;
  }

  interface Decision {
    decision_id: string; timestamp: string;
    input: {
      action: string; caller: { tenant: string; name: string }; workspace: { name: string };
      exec?: { job: string; command: string; dry_run: boolean; service: boolean; escalation?: Escalation };
      operation?: string; path?: string; target?: string; host?: string; port?: number;
    };
    result: { allow: boolean; reason?: string; status?: string; backend?: string };
    bundles: { berth: { revision: string } };
  }
  interface Audit { events: Decision[]; cursor?: number }
}
