package examples_test

import data.berth

delete(folder, files) := decision if {
	changes := [{"path": sprintf("%s/%d", [folder, i]), "op": "delete"} | some i in numbers.range(1, files)]
	decision := berth.decision with input as {"action": "commit", "changes": changes}
}

test_up_to_the_cap if delete("src", 50).allow

test_past_the_cap if delete("src", 51).reason == "the commit deletes 51 files, and the cap is 50"

test_dependencies_do_not_count if delete("web/node_modules", 500).allow
