// Package natsconfig writes the configuration of the NATS servers that a fleet runs on.
package natsconfig

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/callout"
	"github.com/berth/berth/internal/tenancy"
)

// Users holds the passwords of a cluster's fixed users, and the public key of its callout's issuer.
// The embedded server has none, since its own process lets clients in.
type Users struct{ Fleet, Operator, Auth, Issuer string }

func user(name, password string) string {
	if password == "" {
		return ""
	}
	return fmt.Sprintf("    users: [{user: %s, password: %q}]\n", name, password)
}

// Accounts returns the accounts, and how clients get into them. The tenants' names have been checked.
func Accounts(users Users, tenants []string) string {
	var text strings.Builder
	fmt.Fprintf(&text, `# Clients have accounts apart from JetStream's, since a reply subject bypasses publish permissions.
accounts {
  %[1]s {
%[3]s    jetstream: enabled
    # A reply may take as long as a job can queue and run.
    exports: [
      {service: "%[5]s>", response_threshold: "51h", accounts: [%[2]s]}
      {service: "$SRV.>", response_type: stream, accounts: [%[2]s]}
      {service: "%[6]s>", response_threshold: "51h"}
    ]
  }
  %[2]s {
%[4]s    imports: [
      {service: {account: %[1]s, subject: "%[5]s>"}}
      {service: {account: %[1]s, subject: "$SRV.>"}}
    ]
  }
`, tenancy.FleetAccount, tenancy.OperatorAccount, user("fleet", users.Fleet), user(tenancy.Operator, users.Operator), tenancy.PublicPrefix, tenancy.TokenPrefix)
	for _, tenant := range tenants {
		fmt.Fprintf(&text, "  %s {imports: [{service: {account: %s, subject: \"%s>\"}, to: \"%s>\", share: true}]}\n",
			tenancy.Account(tenant), tenancy.FleetAccount, tenancy.TokenPrefix, tenancy.PublicPrefix)
	}
	if users.Issuer == "" {
		return text.String() + "}\n"
	}
	fmt.Fprintf(&text, `  %[1]s {
%[2]s  }
}
system_account: %[1]s

# A coordinator judges every other client's token.
authorization {
  timeout: 5
  auth_callout {issuer: %[3]s, account: %[1]s, auth_users: [fleet, %[4]s, %[5]s]}
}
`, callout.Account, user(callout.User, users.Auth), users.Issuer, tenancy.Operator, callout.User)
	return text.String()
}
