// Package natsenv connects to NATS as the nats command does: by a saved context, or by NATS_* variables.
package natsenv

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/jsm.go/natscontext"
	"github.com/nats-io/nats.go"

	"github.com/berth/berth/pkg/client"
)

// Configured reports whether the environment names a server.
func Configured() bool { return os.Getenv("NATS_URL") != "" || os.Getenv("NATS_CONTEXT") != "" }

// Connect connects. Url and context, where they are not empty, take the place of NATS_URL and NATS_CONTEXT.
func Connect(url, context string, options ...nats.Option) (*nats.Conn, error) {
	var settings []natscontext.Option
	if context == "" { // A context that is named outright is not to be mixed with another fleet's variables.
		context, url = os.Getenv("NATS_CONTEXT"), cmp.Or(url, os.Getenv("NATS_URL"))
		user, token := os.Getenv("NATS_USER"), os.Getenv("NATS_TOKEN")
		if os.Getenv("NATS_PASSWORD") == "" && token == "" {
			user, token = "", user
		}
		settings = []natscontext.Option{
			natscontext.WithUser(user), natscontext.WithPassword(os.Getenv("NATS_PASSWORD")), natscontext.WithToken(token),
			natscontext.WithCreds(os.Getenv("NATS_CREDS")), natscontext.WithNKey(os.Getenv("NATS_NKEY")),
			natscontext.WithCertificate(os.Getenv("NATS_CERT")), natscontext.WithKey(os.Getenv("NATS_KEY")),
			natscontext.WithCA(os.Getenv("NATS_CA")), natscontext.WithInboxPrefix(os.Getenv("NATS_INBOX_PREFIX")),
		}
	}
	loaded, err := natscontext.New(context, context != "", append(settings, natscontext.WithServerURL(url))...)
	if err != nil {
		return nil, fmt.Errorf("load the NATS context: %w", err)
	}
	// By default a server whose machine is gone would be waited for, for up to six minutes.
	all, err := loaded.NATSOptions(append([]nats.Option{nats.PingInterval(10 * time.Second)}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("read the NATS credentials: %w", err)
	}
	conn, err := nats.Connect(loaded.ServerURL(), append(all, client.TokenInbox(loaded.ServerURL()))...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err) // The URL may hold a password.
	}
	return conn, nil
}
