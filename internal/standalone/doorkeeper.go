package standalone

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/berth/berth/internal/tenancy"
)

// A doorkeeper lets each token into its account. It does for the embedded server what the auth callout does for a cluster.
type doorkeeper struct {
	server                    *server.Server
	fleetToken, operatorToken string
	// tenants is set once the fleet is open.
	tenants atomic.Pointer[tenancy.Registry]
	// making keeps a connection out of an account that is half made.
	making sync.Mutex
}

func (d *doorkeeper) Check(client server.ClientAuthentication) bool {
	options := client.GetOpts()
	text := cmp.Or(options.Token, options.Username) // The nats command sends a token as a user's name where NATS_USER holds it.
	for name, token := range map[string]string{tenancy.FleetAccount: d.fleetToken, tenancy.OperatorAccount: d.operatorToken} {
		if subtle.ConstantTimeCompare([]byte(text), []byte(token)) == 1 {
			account, err := d.server.LookupAccount(name)
			if err == nil {
				client.RegisterUser(&server.User{Username: name, Account: account})
			}
			return err == nil
		}
	}
	tenants := d.tenants.Load()
	if tenants == nil {
		return false
	}
	token, err := tenants.Authenticate(context.Background(), text)
	if err != nil {
		return false
	}
	account, err := d.account(token.Tenant)
	if err != nil {
		return false
	}
	publish, subscribe := token.Permissions()
	client.RegisterUser(&server.User{
		Username: token.User(), Account: account, ConnectionDeadline: token.Expires,
		Permissions: &server.Permissions{Publish: &server.SubjectPermission{Allow: publish}, Subscribe: &server.SubjectPermission{Allow: subscribe}},
	})
	return true
}

// knows reports whether a token is a user's. The fleet's own is not.
func (d *doorkeeper) knows(text string) bool {
	if subtle.ConstantTimeCompare([]byte(text), []byte(d.operatorToken)) == 1 {
		return true
	}
	_, err := d.tenants.Load().Authenticate(context.Background(), text)
	return !errors.Is(err, tenancy.ErrUnauthorized)
}

// account returns a tenant's account, which it makes on first use, as package natsconfig would have written it.
func (d *doorkeeper) account(tenant string) (*server.Account, error) {
	d.making.Lock()
	defer d.making.Unlock()
	account, isNew := d.server.LookupOrRegisterAccount(tenancy.Account(tenant))
	if !isNew {
		return account, nil
	}
	fleet, err := d.server.LookupAccount(tenancy.FleetAccount)
	if err == nil {
		err = account.AddServiceImport(fleet, tenancy.PublicPrefix+">", tenancy.TokenPrefix+">")
	}
	if err == nil {
		err = account.SetServiceImportSharing(fleet, tenancy.TokenPrefix+">", true)
	}
	return account, err
}

// disconnect closes a user's connections.
func (d *doorkeeper) disconnect(user string) error {
	listing, err := d.server.Connz(&server.ConnzOptions{Username: true, User: user, Limit: math.MaxInt32})
	if err != nil {
		return err
	}
	for _, connection := range listing.Conns {
		_ = d.server.DisconnectClientByID(connection.Cid) // It may have gone by itself.
	}
	return nil
}
