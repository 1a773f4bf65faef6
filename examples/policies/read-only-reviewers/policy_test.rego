package examples_test

import data.berth

allowed(name) := {action |
	some action in {"read", "exec", "commit", "egress", "admin"}
	exec := {"backend": "auto", "language": "sh", "available": ["isolate"], "lacks": []}
	berth.decision.allow with input as {"action": action, "caller": {"name": name}, "exec": exec, "asked": true}
}

test_a_reviewer_reads_and_runs if allowed("review-ci") == {"read", "exec"}

test_an_author_does_everything if count(allowed("author")) == 5
