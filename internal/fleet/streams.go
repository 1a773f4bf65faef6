package fleet

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/telemetry"
)

// Streams says how each of Berth's streams and buckets stands.
func (f *Fleet) Streams(ctx context.Context) (streams []telemetry.Stream, _ error) {
	js, err := jetstream.New(f.Conn)
	if err != nil {
		return nil, err
	}
	listing := js.ListStreams(ctx)
	for info := range listing.Info() {
		name := strings.TrimPrefix(info.Config.Name, "KV_")
		if strings.HasPrefix(name, "BERTH_") {
			streams = append(streams, telemetry.Stream{
				Name: name, Messages: info.State.Msgs, Bytes: info.State.Bytes, Writes: info.State.LastSeq, Behind: behind(info),
			})
		}
	}
	return streams, listing.Err()
}

func behind(info *jetstream.StreamInfo) int {
	if info.Cluster == nil {
		return 0
	}
	missing := info.Config.Replicas
	if info.Cluster.Leader != "" {
		missing--
	}
	for _, replica := range info.Cluster.Replicas {
		if replica.Current && !replica.Offline {
			missing--
		}
	}
	return max(missing, 0)
}
