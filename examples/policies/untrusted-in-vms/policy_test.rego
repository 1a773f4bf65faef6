package examples_test

import data.berth

run(labels, available) := decision if {
	exec := {"backend": "auto", "language": "sh", "available": available, "lacks": []}
	decision := berth.decision with input as {"action": "exec", "workspace": {"labels": labels}, "exec": exec}
}

test_an_unlabelled_workspace_gets_a_vm if run({}, ["isolate", "container", "vm"]).backend == "vm"

test_no_weaker_backend_stands_in if run({}, ["isolate", "container"]).status == "denied"

test_a_trusted_workspace_gets_the_isolate if run({"trust": "trusted"}, ["isolate", "vm"]).backend == "isolate"

test_a_tenant_cannot_trust_itself if {
	berth.decision.status == "denied" with input as {"action": "admin", "caller": {"name": "alice"}, "labels": {"trust": "trusted"}}
}
