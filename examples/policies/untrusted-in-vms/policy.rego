# Only a workspace that is labelled trust=trusted may leave a microVM, so forgetting the label is safe.
package berth

require_vm if not trusted

trusted if input.workspace.labels.trust == "trusted"

deny contains "only the operator decides what is trusted" if {
	input.labels.trust
	input.caller.name != "operator"
}
