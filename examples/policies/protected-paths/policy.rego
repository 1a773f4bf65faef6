# Nobody but the operator sees credentials, or changes what CI runs.
package berth

hidden contains pattern if {
	input.caller.name != "operator"
	some pattern in {".env", ".env.*", "*.pem", "/secrets"}
}

read_only contains pattern if {
	input.caller.name != "operator"
	some pattern in {"/.github/workflows", "CODEOWNERS"}
}
