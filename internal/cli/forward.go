package cli

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/client"
)

func (a *app) forwardCommand() *cobra.Command {
	command := a.clientCommand("forward [LOCAL:]PORT...", "Bring ports of a workspace's machine to localhost", cobra.MinimumNArgs(1), a.forward)
	command.Long = "Listen on 127.0.0.1, and pass each connection to PORT on the workspace's machine, until interrupted.\n" +
		"LOCAL is PORT unless it is given, and 0 picks a free one."
	return command
}

func parsePorts(pair string) (local, remote uint16, err error) {
	first, second, both := strings.Cut(pair, ":")
	if !both {
		second = first
	}
	here, hereErr := strconv.ParseUint(first, 10, 16)
	there, thereErr := strconv.ParseUint(second, 10, 16)
	if hereErr != nil || thereErr != nil || there == 0 {
		return 0, 0, invalid("%q is not PORT or LOCAL:PORT, with numbers up to 65535", pair)
	}
	return uint16(here), uint16(there), nil
}

func (a *app) forward(berth *client.Client, args []string) error {
	if _, err := berth.Workspace(a.workspace()).Info(a.ctx); err != nil {
		return err
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancelCause(a.ctx)
	defer stop(nil)
	a.conn.SetClosedHandler(func(*nats.Conn) { stop(errors.New("the connection to the server was lost")) })
	for _, pair := range args {
		local, remote, err := parsePorts(pair)
		if err != nil {
			return err
		}
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), local)))
		if err != nil {
			return invalid("%v: give another local port, as in 0:%d", err, remote)
		}
		context.AfterFunc(ctx, func() { _ = listener.Close() })
		address := listener.Addr().String()
		if err := a.show(map[string]any{"address": address, "port": remote}, "%s -> %d", address, remote); err != nil {
			return err
		}
		tasks.Go(func() {
			for {
				conn, err := listener.AcceptTCP()
				if err != nil {
					stop(err)
					return
				}
				tasks.Go(func() { a.carry(ctx, berth, conn, remote) })
			}
		})
	}
	if <-ctx.Done(); a.ctx.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}

// carry passes an end of input on as one, and a failure as a reset.
func (a *app) carry(ctx context.Context, berth *client.Client, local *net.TCPConn, port uint16) {
	defer local.Close()
	remote, err := berth.Dial(ctx, a.workspace(), port)
	if err != nil {
		if _ = local.SetLinger(0); ctx.Err() == nil {
			a.say("%v", err)
		}
		return
	}
	defer remote.Close()
	defer context.AfterFunc(ctx, func() { _, _ = local.Close(), remote.Close() })()
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		_, err := io.CopyBuffer(remote, struct{ io.Reader }{local}, make([]byte, 256<<10))
		if _ = remote.CloseWrite(); errors.Is(err, syscall.ECONNRESET) {
			_ = remote.Close()
		}
	})
	if _, err := io.Copy(local, remote); err != nil {
		_, _ = local.SetLinger(0), local.Close()
	}
	_ = local.CloseWrite()
}
