package berth

deny contains "that word is forbidden" if {
	input.action == "exec"
	contains(input.exec.command, "forbidden")
}
