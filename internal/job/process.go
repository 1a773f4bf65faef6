package job

import (
	"context"
	"errors"
	"net"

	"github.com/berth/berth/pkg/api"
)

// ErrNoListener says that nothing on the machine listens on a port.
var ErrNoListener = errors.New("nothing listens on that port")

// A Process is a command that runs on Linux. After its end, only Dial has any effect.
type Process interface {
	// Signal sends all of the command's processes one of Signals.
	Signal(number int)
	Resize(api.Terminal)
	// Dial connects to a port of the machine's loopback. The connection may outlast the command.
	Dial(ctx context.Context, port uint16) (Conn, error)
}

// A Conn is a connection whose directions end separately.
type Conn interface {
	net.Conn
	CloseWrite() error
}

// Signals gives the number that Linux has for each signal that a job can be sent.
var Signals = map[string]int{
	"HUP": 1, "INT": 2, "QUIT": 3, "ABRT": 6, "KILL": 9, "USR1": 10, "USR2": 12, "PIPE": 13, "ALRM": 14, "TERM": 15,
	"CONT": 18, "STOP": 19, "TSTP": 20, "WINCH": 28,
}
