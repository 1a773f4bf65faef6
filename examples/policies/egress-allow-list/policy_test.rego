package examples_test

import data.berth

reach(host, more) := decision if {
	decision := berth.decision with input as object.union({"action": "egress", "host": host, "port": 443}, more)
}

test_a_listed_host_needs_no_asking if reach("eu.cdn.example.com", {}).allow

test_asking_opens_no_other if reach("example.org", {"asked": true}).status == "denied"

test_nor_another_port if reach("git.example.com", {"asked": true, "port": 22}).status == "denied"

test_only_the_mirror_may_be_private if {
	reach("packages.corp.example", {}).networks == {"10.20.0.0/16"}
	count(reach("git.example.com", {}).networks) == 0
}
