// Package natsenv connects to NATS as the nats command does: by a saved context, or by NATS_* variables.
package natsenv

import (
	"cmp"
	"fmt"
	neturl "net/url"
	"os"
	"strings"
	"time"

	"github.com/nats-io/jsm.go/natscontext"
	"github.com/nats-io/nats.go"

	"github.com/berth/berth/pkg/client"
)

// Configured reports whether the environment names a server.
func Configured() bool { return os.Getenv("NATS_URL") != "" || os.Getenv("NATS_CONTEXT") != "" }

// resolve returns the servers, and the options given followed by those of the context and the variables.
func resolve(url, context string, options ...nats.Option) (servers string, all []nats.Option, err error) {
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
		return "", nil, fmt.Errorf("load the NATS context: %w", err)
	}
	if all, err = loaded.NATSOptions(options...); err != nil {
		return "", nil, fmt.Errorf("read the NATS credentials: %w", err)
	}
	return loaded.ServerURL(), all, nil
}

// A Credential is a token, or else a user and a password. It is zero for other ways to sign in, such as a key.
type Credential struct{ Token, User, Password string }

// CredentialOf returns what Connect signs in with.
func CredentialOf(context string) (Credential, error) {
	servers, all, err := resolve("", context)
	if err != nil {
		return Credential{}, err
	}
	first, _, _ := strings.Cut(servers, ",")
	if !strings.Contains(first, "://") {
		first = "nats://" + first
	}
	if server, err := neturl.Parse(strings.TrimSpace(first)); err == nil && server.User != nil { // The client prefers the URL's.
		if password, ok := server.User.Password(); ok {
			return Credential{User: server.User.Username(), Password: password}, nil
		}
		return Credential{Token: server.User.Username()}, nil
	}
	var options nats.Options
	for _, apply := range all {
		if err := apply(&options); err != nil {
			return Credential{}, fmt.Errorf("read the NATS credentials: %w", err)
		}
	}
	return Credential{Token: options.Token, User: options.User, Password: options.Password}, nil
}

// Connect connects. Url and context, where they are not empty, take the place of NATS_URL and NATS_CONTEXT.
func Connect(url, context string, options ...nats.Option) (*nats.Conn, error) {
	// By default a server whose machine is gone would be waited for, for up to six minutes.
	servers, all, err := resolve(url, context, append([]nats.Option{nats.PingInterval(10 * time.Second)}, options...)...)
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(servers, append(all, client.TokenInbox(servers))...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err) // The URL may hold a password.
	}
	return conn, nil
}
