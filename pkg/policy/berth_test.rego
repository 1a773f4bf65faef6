package berth_test

import data.berth

every_backend := ["container", "isolate", "vm"]

job(exec) := {
	"action": "exec",
	"workspace": {"name": "w", "labels": {}},
	"exec": object.union({"backend": "auto", "language": "sh", "available": every_backend, "lacks": []}, exec),
}

decide(request) := decision if {
	decision := berth.decision with input as request
}

untrusted(exec) := object.union(job(exec), {"workspace": {"labels": {"trust": "untrusted"}}})

declined(cause) := {"from": "isolate", "cause": cause, "reason": "why"}

test_the_isolate_comes_first if {
	decision := decide(job({}))
	[decision.allow, decision.backend, decision.can_escalate] == [true, "isolate", true]
}

test_what_the_isolate_lacks_goes_to_the_strongest_linux if {
	decide(job({"lacks": ["python3"]})).backend == "vm"
	decision := decide(job({"lacks": ["python3"], "available": ["container", "isolate"]}))
	[decision.backend, decision.reason] == ["container", "python3 needs Linux"]
}

test_without_linux_the_isolate_tries_anyway if {
	decision := decide(job({"lacks": ["python3"], "available": ["isolate"]}))
	[decision.backend, decision.can_escalate] == ["isolate", false]
}

test_without_an_isolate_linux_runs_everything if {
	decide(job({"available": ["container"]})).backend == "container"
}

test_no_worker_fails_at_once if {
	decide(job({"available": []})).status == "failed"
	decide(job({"backend": "vm", "available": ["isolate"]})).reason == "no worker offers the vm backend"
}

test_a_backend_that_was_asked_for_is_never_left if {
	decision := decide(job({"backend": "isolate", "lacks": ["python3"]}))
	decision.backend == "isolate"
	not decision.can_escalate
	decide(job({"backend": "isolate", "escalation": declined("flag")})).status == "unsupported"
}

test_a_decline_escalates_and_a_runaway_does_not if {
	decide(job({"escalation": declined("slow")})).backend == "vm"
	decide(job({"escalation": declined("slow"), "available": ["isolate"]})).status == "unsupported"
	decide(job({"escalation": declined("limit")})).status == "failed"
	decide(job({"escalation": declined("limit")})).backend == "vm" with berth.escalate_limits as true
}

test_untrusted_work_runs_in_a_vm_or_not_at_all if {
	decide(untrusted({})).backend == "vm"
	decide(untrusted({"available": ["container", "isolate"]})).status == "denied"
	decide(untrusted({"backend": "container"})).status == "denied"
	decide(untrusted({"backend": "isolate"})).status == "denied"
	not decide(untrusted({"escalation": declined("flag"), "available": ["container"]})).allow
}

test_require_linux_skips_the_isolate if {
	decide(job({"available": ["container", "isolate"]})).backend == "container" with berth.require_linux as true
}

test_a_denial_wins_over_every_action if {
	every action in ["exec", "commit", "read", "admin"] {
		decision := decide(object.union(job({}), {"action": action})) with berth.deny as {"b", "a"}
		decision == {"allow": false, "status": "denied", "reason": "a; b"}
	}
}

test_an_unknown_action_is_denied if {
	decide({"action": "egress"}).allow == false
}

test_limits_can_be_overridden_one_at_a_time if {
	limits := decide(job({})).limits with berth.limits as {"memory_bytes": 5}
	limits == {"memory_bytes": 5, "output_bytes": 67108864}
}

mounting(source) := object.union(job({}), {"mounts": {"open": "s3://data/public/", "other": source}})

test_nothing_is_mountable_by_default if {
	not decide(mounting("s3://data/public/")).allow
}

test_mountable_covers_whole_names if {
	sources := {"s3://data/public/", "s3://data/public/a/", "s3://data/publicity/", "s3://data/", "s3://logs/", "s3://logs2/"}
	allowed := {source |
		some source in sources
		decide(mounting(source)).allow with data.berth.mountable as {"s3://data/public", "s3://logs/", ""}
	}
	allowed == {"s3://data/public/", "s3://data/public/a/", "s3://logs/"}
}
