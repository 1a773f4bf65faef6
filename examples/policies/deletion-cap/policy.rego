# One commit deletes only so many files, apart from what tools can make again. Moving a file counts as deleting it.
package berth

deny contains sprintf("the commit deletes %d files, and the cap is %d", [count(deletions), data.max_deletions]) if {
	input.action == "commit"
	count(deletions) > data.max_deletions
}

deletions contains change.path if {
	some change in input.changes
	change.op == "delete"
	not regex.match(`(^|/)(node_modules|__pycache__|\.venv|\.git/objects)/`, change.path)
}
