package tenancy

// Each tenant is a NATS account, apart from the fleet's and the operator's, since a reply subject bypasses publish
// permissions. Its requests enter the fleet's account under a prefix of their own, where they need a token.
const (
	FleetAccount    = "FLEET"
	OperatorAccount = "OPERATOR"

	PublicPrefix = "berth.v1."
	TokenPrefix  = "berth.token.v1."
)

// Account names a tenant's account.
func Account(tenant string) string { return "TENANT_" + tenant }

// Permissions returns the subjects on which a token's connection may publish and subscribe.
// It can neither hear another's requests nor answer them.
func (t *Token) Permissions() (publish, subscribe []string) {
	return []string{PublicPrefix + ">"}, []string{t.InboxPrefix() + ".>"}
}
