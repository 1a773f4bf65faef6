//go:build linux

package computerd

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/guestproto"
)

// A channel is the machine's one byte stream. It need not be a socket.
type channel struct{ *os.File }

func (channel) LocalAddr() net.Addr                { return &net.UnixAddr{Name: "guest"} }
func (channel) RemoteAddr() net.Addr               { return &net.UnixAddr{Name: "worker"} }
func (c channel) InProcessConn() (net.Conn, error) { return c, nil }

// connect speaks NATS on the channel that address names. The connection is never made again:
// when it ends, so does the machine.
func connect(address string, closed func()) (*nats.Conn, error) {
	number, ok := strings.CutPrefix(address, "fd:")
	fd, err := strconv.Atoi(number)
	if !ok || err != nil {
		return nil, errors.New("--channel takes fd:N")
	}
	unix.CloseOnExec(fd)
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, fmt.Errorf("open the channel: %w", err)
	}
	// The worker decides who is too slow, so nothing times out on this side.
	const never = guestproto.Never
	return nats.Connect("", nats.InProcessServer(channel{os.NewFile(uintptr(fd), address)}),
		nats.NoReconnect(), nats.NoEcho(), nats.Timeout(never), nats.PingInterval(never), nats.FlusherTimeout(never),
		nats.ClosedHandler(func(*nats.Conn) { closed() }))
}
