package berth

deny contains "that path is protected" if {
	some change in input.changes
	change.path == "protected"
}
