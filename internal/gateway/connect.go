package gateway

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

const (
	// operatorUser is the NATS user of a fleet's operator, and the name that policy knows every operator by.
	operatorUser   = "operator"
	connectTimeout = 15 * time.Second
)

// A connection that is lost is not tried again: the next request makes another.
func (c Credential) options() []nats.Option {
	identity := nats.Token(c.Token)
	if c.Token == "" {
		identity = nats.UserInfo(operatorUser, c.Password)
	}
	return []nats.Option{
		identity, nats.Name("berth gateway"), nats.CustomInboxPrefix(api.InboxPrefix(c.Token)), nats.NoReconnect(), nats.Timeout(connectTimeout),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
}

// InProcess connects to the all-in-one server's NATS, which knows only tokens. Those that it would refuse are kept from it:
// on an unbuffered pipe, its refusal and the client's ping would each wait ten seconds for the other.
func InProcess(server nats.InProcessConnProvider, known func(token string) bool) Connector {
	return func(credential Credential) (*nats.Conn, error) {
		if credential.Token == "" || !known(credential.Token) {
			return nil, nats.ErrAuthorization
		}
		return nats.Connect("", append(credential.options(), nats.InProcessServer(server))...)
	}
}

func validInbox(token string) bool { return !strings.ContainsAny(api.InboxPrefix(token), ".*> \t") }

// Beside connects to the servers of the fleet's own connection. Of that connection it takes the addresses
// and the authorities to trust, and nothing that could identify it: no user in a URL, and no certificate.
func Beside(fleet *nats.Conn) (Connector, error) {
	if !fleet.AuthRequired() {
		return nil, errors.New("--gateway needs a NATS server that asks for credentials, or any token would do: see berth nats-config")
	}
	trust := func(options *nats.Options) error {
		options.Secure, options.RootCAsCB, options.TLSHandshakeFirst = fleet.Opts.Secure, fleet.Opts.RootCAsCB, fleet.Opts.TLSHandshakeFirst
		if config := fleet.Opts.TLSConfig; config != nil {
			options.TLSConfig = config.Clone()
			options.TLSConfig.Certificates, options.TLSConfig.GetClientCertificate, options.TLSConfig.ClientSessionCache = nil, nil, nil
		}
		return nil
	}
	return func(credential Credential) (*nats.Conn, error) {
		if !validInbox(credential.Token) {
			return nil, nats.ErrAuthorization
		}
		// Servers gives each as its scheme and host alone.
		conn, err := nats.Connect(strings.Join(fleet.Servers(), ","), append(credential.options(), trust)...)
		if err != nil || credential.Token == "" {
			return conn, err
		}
		// Servers that were configured by hand may let a stranger, or the fleet's own token, in as the operator.
		ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
		defer cancel()
		status, err := client.New(conn).Status(ctx)
		if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code == api.CodeUnauthorized {
			err = nats.ErrAuthorization
		} else if err == nil && status.Caller != operatorUser {
			return conn, nil
		} else if err == nil {
			err = nats.ErrAuthorization
		}
		conn.Close()
		return nil, err
	}, nil
}
