# Every job may reach the listed hosts without asking, and none may reach any other. One of them is on a private network.
package berth

allow_egress if listed

listed if {
	some pattern in data.hosts
	glob.match(pattern, ["."], input.host)
	input.port == 443
}

deny contains sprintf("%s:%d is not on the allow-list", [input.host, input.port]) if {
	input.action == "egress"
	not listed
}

private_networks contains "10.20.0.0/16" if input.host == "packages.corp.example"
