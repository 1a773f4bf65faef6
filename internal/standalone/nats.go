package standalone

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/fleet"
)

// Clients have an account apart from JetStream's, since a reply subject bypasses publish permissions.
// A reply may take as long as a job can queue and run.
const accounts = `
accounts {
	FLEET {
		jetstream: enabled
		exports: [
			{service: "berth.v1.>", response_threshold: "51h"}
			{service: "$SRV.>", response_type: stream}
		]
	}
	CLIENTS {
		imports: [
			{service: {account: FLEET, subject: "berth.v1.>"}}
			{service: {account: FLEET, subject: "$SRV.>"}}
		]
	}
}`

// A doorkeeper lets each of two tokens into its account.
type doorkeeper struct {
	server *atomic.Pointer[server.Server]
	tokens map[string]string
}

func (d doorkeeper) Check(client server.ClientAuthentication) bool {
	options := client.GetOpts()
	for account, token := range d.tokens {
		// The nats command sends a token as a user's name where NATS_USER holds it.
		if subtle.ConstantTimeCompare([]byte(options.Token), []byte(token))|subtle.ConstantTimeCompare([]byte(options.Username), []byte(token)) == 1 {
			found, err := d.server.Load().LookupAccount(account)
			if err == nil {
				client.RegisterUser(&server.User{Username: account, Account: found})
			}
			return err == nil
		}
	}
	return false
}

// startNATS starts the embedded server on a loopback port, and returns the fleet's connection to it. Port 0 is any free one.
// After a write that failed, JetStream refuses all others until it is restarted, and so stuck is called.
func startNATS(dir string, port int, clientToken string, log *slog.Logger, stuck func()) (*server.Server, *nats.Conn, error) {
	options := &server.Options{}
	if err := options.ProcessConfigString(accounts); err != nil {
		return nil, nil, err
	}
	fleetToken := rand.Text()
	door := doorkeeper{&atomic.Pointer[server.Server]{}, map[string]string{"FLEET": fleetToken, "CLIENTS": clientToken}}
	options.ServerName, options.Host, options.Port, options.NoSigs = "berth", "127.0.0.1", port, true
	if port == 0 {
		options.Port = server.RANDOM_PORT
	}
	// By default JetStream syncs every two minutes, and so would lose acknowledged writes in a power cut.
	options.JetStream, options.StoreDir, options.SyncAlways = true, dir, true
	options.JetStreamMaxStore, options.JetStreamMaxMemory = 1<<50, 64<<20
	options.CustomClientAuthentication = door
	embedded, err := server.NewServer(options)
	if err != nil {
		return nil, nil, err
	}
	door.server.Store(embedded)
	logger := &natsLogger{log: log, stuck: stuck}
	embedded.SetLogger(logger, false, false)
	embedded.Start()
	if fatal := logger.fatal.Load(); fatal != nil {
		err = errors.New(*fatal)
	} else if !embedded.ReadyForConnections(time.Minute) {
		err = errors.New("it did not become ready")
	}
	var conn *nats.Conn
	if err == nil {
		conn, err = nats.Connect("", nats.InProcessServer(embedded), nats.Token(fleetToken), nats.Timeout(30*time.Second), nats.ErrorHandler(fleet.LogErrors(log)))
	}
	if err != nil {
		embedded.Shutdown()
		return nil, nil, fmt.Errorf("start the embedded NATS server: %w", err)
	}
	return embedded, conn, nil
}

// A natsLogger passes on what matters, and keeps the server from exiting the process.
type natsLogger struct {
	log   *slog.Logger
	stuck func()
	fatal atomic.Pointer[string]
}

func (*natsLogger) Noticef(string, ...any) {}
func (*natsLogger) Debugf(string, ...any)  {}
func (*natsLogger) Tracef(string, ...any)  {}

func (l *natsLogger) Warnf(format string, args ...any) {
	l.log.Warn("nats: " + fmt.Sprintf(format, args...))
}

func (l *natsLogger) Errorf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if l.log.Error("nats: " + message); writeFailure.MatchString(message) {
		l.stuck()
	}
}

var writeFailure = regexp.MustCompile(`(?i)critical write error|will be disabled|no space left|disk quota exceeded`)

func (l *natsLogger) Fatalf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	l.log.Error("nats: " + message)
	l.fatal.Store(&message)
}
