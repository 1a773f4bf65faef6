package examples_test

import data.berth

commit(name) := decision if {
	decision := berth.decision with input as {"action": "commit", "caller": {"name": name}}
}

test_an_agent_is_confined if {
	".env" in commit("agent").hidden
	"/.github/workflows" in commit("agent").read_only
}

test_the_operator_is_not if count(commit("operator").hidden | commit("operator").read_only) == 0
