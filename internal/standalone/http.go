package standalone

import (
	"fmt"
	"log/slog"
	"net"

	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/publish"
)

// serveHTTP serves the gateway on loopback, and at the settings' address too if they have one.
func (s *Server) serveHTTP(listener net.Listener, settings *Settings, ledger *fleet.Ledger, log *slog.Logger) error {
	others := s.health.Probes()
	others[daemon.MetricsPattern], others[publish.Pattern] = daemon.MetricsFor(s.Address.Token), settings.Shelf
	api := gateway.New(gateway.Config{Settings: settings.Gateway, Connect: gateway.InProcess(s.door.server, s.door.knows), Key: s.Address.Token, Spend: ledger.Spend, Others: others, Log: log})
	s.atClose(api.Close)
	s.atClose(api.Serve(listener, nil))
	if settings.Gateway.Address == "" {
		return nil
	}
	_, stop, err := api.Listen()
	if err == nil {
		s.atClose(stop)
	}
	return err
}

// listen takes a loopback port, or any free one if that is in use.
func listen(port int) (net.Listener, error) {
	if listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
		return listener, nil
	}
	return net.Listen("tcp", "127.0.0.1:0")
}
