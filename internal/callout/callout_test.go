package callout_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/berth/berth/internal/callout"
	"github.com/berth/berth/internal/natsconfig"
	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/internal/testenv/servers"
	"github.com/berth/berth/pkg/api"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAClientRidesOutAnOutageOfTheTokensButNotARevocation(t *testing.T) {
	issuer := must(nkeys.CreateAccount())
	key, options := string(must(issuer.Seed())), &server.Options{}
	users := natsconfig.Users{Fleet: "one", Operator: "two", Auth: callout.Password(key), Issuer: must(issuer.PublicKey())}
	must(0, options.ProcessConfigString(natsconfig.Accounts(users, []string{"acme"})))
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	front := must(server.NewServer(options))
	front.Start()
	defer front.Shutdown()
	await := func(what string, holds func() bool) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("gave up waiting until", what)
			}
		}
	}
	await("NATS listens", func() bool { return front.ReadyForConnections(time.Second) })

	// The tokens have a server of their own, which can go while the callout stays.
	dir, fleet := t.TempDir(), nats.Options{Url: front.ClientURL(), Timeout: time.Minute}
	start := func() (tenants *tenancy.Registry, stopTokens, stopCallout func()) {
		js, stopTokens := servers.JetStream(t, dir)
		tenants = must(tenancy.Open(t.Context(), js, 1, nil))
		return tenants, stopTokens, must(callout.Start(fleet, key, tenants, slog.New(slog.DiscardHandler)))
	}
	tenants, stopTokens, stopCallout := start()
	token := must(tenants.CreateToken(t.Context(), "acme", api.CreateTokenRequest{Name: "alice"}))
	conn := must(nats.Connect(front.ClientURL(), nats.Token(token.Token), nats.Timeout(300*time.Millisecond), nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1), nats.ReconnectWait(time.Millisecond), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	defer conn.Close()
	await("the client is in", conn.IsConnected)

	stopTokens()
	tries := conn.Stats().Reconnects
	must(0, conn.ForceReconnect())
	await("the client has tried thrice", func() bool { return conn.Stats().Reconnects >= tries+3 || conn.IsClosed() })
	if conn.IsClosed() {
		t.Fatalf("the client gave up: %v", conn.LastError())
	}
	stopCallout()
	tenants, _, stopCallout = start()
	defer stopCallout()
	await("the client is back", conn.IsConnected)

	must(0, tenants.Revoke(t.Context(), "acme", token.ID))
	await("the revoked client gives up", conn.IsClosed)
}
