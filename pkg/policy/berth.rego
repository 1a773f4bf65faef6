# The built-in policy. An operator's files join this package and add to the rules under "Extension points".
package berth

# Extension points. The rules that never hold are here so that their names exist.

# deny holds a message for each reason to refuse the request.
deny contains "" if false

# require_vm allows a job only on the vm backend.
require_vm if input.workspace.labels.trust == "untrusted"

# require_linux keeps a job out of the isolate.
require_linux if false

# escalate_limits sends a job that reached one of the isolate's limits on to Linux, rather than ending it.
escalate_limits if false

# image takes the place of the image that the job or its workspace asks for.
image := "" if false

# limits overrides memory_bytes, output_bytes, cpus, processes or scratch_bytes.
limits[""] := 0 if false

# hidden holds the paths that the caller and its jobs do not see. A fork keeps those of its maker in this label.
hidden contains pattern if {
	some listed in split(input.workspace.labels.hidden, ",")
	pattern := trim_space(listed)
	pattern != ""
}

# read_only holds the paths that cannot be changed.
read_only contains "" if false

# allow_egress lets a job reach a host. By default, it or its workspace must have asked for it.
allow_egress if input.asked

# private_networks holds the loopback, private and link-local addresses and ranges that may be dialled all the same.
private_networks contains "" if false

# withheld_secrets names the secrets that the proxy does not send for this job.
withheld_secrets contains "" if false

# mountable holds the buckets and prefixes, such as "s3://datasets/public", that may be mounted, with all below them.
mountable contains "" if false

# regenerated holds the paths where the last writer wins instead of conflicting. A pattern's
# names, each a glob, match anywhere in a path and cover all that is below.
regenerated contains pattern if some pattern in {
	"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".eslintcache",
	"node_modules/.cache", "node_modules/.vite", ".git/objects/[0-9a-f][0-9a-f]", ".git/objects/pack",
}

# The decision.

decision := {"allow": false, "status": "denied", "reason": concat("; ", sort(berth_refusals))} if {
	count(berth_refusals) > 0
} else := object.union(berth_route, berth_paths) if {
	input.action == "exec"
} else := object.union({"allow": true, "regenerated": regenerated}, berth_paths) if {
	input.action == "commit"
} else := berth_egress if {
	input.action == "egress"
} else := {"allow": true} if {
	input.action in {"read", "publish", "admin"}
} else := {"allow": false, "status": "denied", "reason": sprintf("no rule allows the action %v", [input.action])}

berth_refusals := {sprintf("%v", [message]) | some message in deny}

deny contains "only the operator may change the label hidden" if {
	input.operation == "workspace.configure"
	input.labels.hidden
	input.caller.token
}

deny contains sprintf("the mount %v is closed: no rule mountable covers %v", [name, source]) if {
	some name, source in input.mounts
	not berth_mountable(source)
}

berth_mountable(source) if {
	some allowed in mountable
	startswith(source, concat("", [trim_suffix(allowed, "/"), "/"]))
}

berth_paths := {"hidden": hidden, "read_only": read_only}

berth_egress := {
	"allow": true,
	"reason": berth_why_egress,
	"networks": private_networks,
	"secrets": [name | some name in input.secrets; not name in withheld_secrets],
} if {
	allow_egress
} else := berth_refuse("denied", sprintf(
	"the job did not ask for it: add --net %v to the job, or run berth workspace set %v --net %v",
	[input.host, input.workspace.name, input.host],
))

berth_why_egress := "the job or its workspace asked for the host" if input.asked

else := "policy allows the host"

# The Linux backends that may run the job and that a worker offers, strongest first.
berth_linux := [backend |
	some backend in ["vm", "container"]
	backend in input.exec.available
	not berth_too_weak(backend)
]

berth_too_weak(backend) if {
	require_vm
	backend != "vm"
}

berth_too_weak("isolate") if require_linux

berth_too_weak("isolate") if input.exec.terminal

berth_route := berth_escalated if {
	input.exec.escalation
} else := berth_script if {
	input.exec.language == "js"
} else := berth_asked if {
	input.exec.backend != "auto"
} else := berth_chosen

berth_escalated := berth_refuse("failed", input.exec.escalation.reason) if {
	input.exec.escalation.cause == "limit"
	not escalate_limits
} else := berth_run(berth_linux[0], input.exec.escalation.reason) if {
	input.exec.backend == "auto"
	input.exec.language != "js"
} else := berth_refuse("failed", input.exec.escalation.reason) if {
	input.exec.escalation.cause == "limit"
} else := berth_refuse("unsupported", input.exec.escalation.reason)

# JavaScript runs in the isolate or not at all.
berth_script := berth_refuse("denied", sprintf("%s, and JavaScript jobs run only in the isolate: run node", [berth_demand])) if {
	berth_too_weak("isolate")
} else := berth_refuse("unsupported", "JavaScript jobs run only in the isolate: run node") if {
	not input.exec.backend in {"auto", "isolate"}
} else := berth_run("isolate", "JavaScript runs in the isolate") if {
	"isolate" in input.exec.available
} else := berth_refuse("failed", "no worker offers the isolate backend")

berth_asked := berth_refuse("denied", sprintf("%s, and the job asked for %s", [berth_demand, input.exec.backend])) if {
	berth_too_weak(input.exec.backend)
} else := berth_run(input.exec.backend, "the job asked for it") if {
	input.exec.backend in input.exec.available
} else := berth_refuse("failed", sprintf("no worker offers the %s backend", [input.exec.backend]))

berth_chosen := berth_demanded if {
	berth_too_weak("isolate")
} else := berth_run(berth_linux[0], sprintf("%s needs Linux", [input.exec.lacks[0]])) if {
	count(input.exec.lacks) > 0
} else := berth_run(berth_linux[0], "a detached job goes to Linux") if {
	input.exec.detach
} else := object.union(berth_run("isolate", berth_why_isolate), {"can_escalate": count(berth_linux) > 0}) if {
	"isolate" in input.exec.available
} else := berth_run(berth_linux[0], "no worker offers the isolate") if {
	count(berth_linux) > 0
} else := berth_refuse("failed", "no worker is running")

berth_demanded := berth_run(berth_linux[0], berth_demand) if {
	count(berth_linux) > 0
} else := berth_refuse("denied", sprintf("%s, and no worker offers it", [berth_demand]))

berth_demand := "policy requires the vm backend" if require_vm

else := "policy requires Linux" if require_linux

else := "a terminal needs Linux"

berth_why_isolate := "the isolate has all that the command names" if count(input.exec.lacks) == 0

else := "no Linux backend is available"

berth_run(backend, reason) := {
	"allow": true,
	"backend": backend,
	"reason": reason,
	"limits": object.union(berth_limits(backend), limits),
	"image": berth_image,
}

berth_image := image if true

else := input.exec.image if true

else := ""

berth_refuse(status, reason) := {"allow": false, "status": status, "reason": reason}

berth_limits("isolate") := {"memory_bytes": 268435456, "output_bytes": 67108864}

berth_limits(backend) := {
	"memory_bytes": 4294967296,
	"output_bytes": 67108864,
	"cpus": 2,
	"processes": 4096,
	"scratch_bytes": 21474836480,
} if {
	backend != "isolate"
}
