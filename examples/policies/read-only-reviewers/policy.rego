# A caller named review-… may read and run anything, but keeps nothing and reaches no host.
package berth

reviewer if startswith(input.caller.name, "review-")

deny contains "reviewers cannot change a workspace: use --dry-run" if {
	reviewer
	input.action == "commit"
}

deny contains sprintf("reviewers may not use %s", [input.action]) if {
	reviewer
	input.action in {"egress", "publish", "admin"}
}

# Jobs with other hidden paths get another machine, so a reviewer cannot leave anything in the authors' /tmp or home.
hidden contains "/.reviewers-machine" if reviewer
