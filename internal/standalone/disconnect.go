package standalone

import (
	"math"

	"github.com/nats-io/nats-server/v2/server"
)

// disconnect closes a user's connections.
func (d *doorkeeper) disconnect(user string) error {
	listing, err := d.server.Connz(&server.ConnzOptions{Username: true, User: user, Limit: math.MaxInt32})
	if err != nil {
		return err
	}
	for _, connection := range listing.Conns {
		_ = d.server.DisconnectClientByID(connection.Cid) // It may have gone by itself.
	}
	return nil
}
