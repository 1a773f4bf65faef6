package fleet

import (
	"context"
	"strings"
	"time"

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
		// A replica of a busy stream always lacks the last few writes.
		if !replica.Offline && (replica.Current || (replica.Active > 0 && replica.Active < 3*time.Second && replica.Lag < 1000)) {
			missing--
		}
	}
	return max(missing, 0)
}
