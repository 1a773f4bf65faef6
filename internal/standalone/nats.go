package standalone

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/natsconfig"
)

// startNATS starts the embedded server on a loopback port, and returns the fleet's connection to it. Port 0 is any free one.
// After a write that failed, JetStream refuses all others until it is restarted, and so stuck is called.
func startNATS(dir string, port int, door *doorkeeper, log *slog.Logger, stuck func()) (*server.Server, *nats.Conn, error) {
	options := &server.Options{}
	if err := options.ProcessConfigString(natsconfig.Accounts(natsconfig.Users{}, nil)); err != nil {
		return nil, nil, err
	}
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
	door.server = embedded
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
		conn, err = nats.Connect("", nats.InProcessServer(embedded), nats.Token(door.fleetToken), nats.Timeout(30*time.Second), nats.ErrorHandler(fleet.LogErrors(log)))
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
