package gateway

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/berth/berth/pkg/api"
)

// Each dial is a decision in the log, which a preview's visitors must not be able to flood.
const (
	dialsPerSecond = 10
	// A page from a server that closes every connection takes one for each of its parts.
	dialBurst    = 300
	dialPatience = 5 * time.Second
	// A server that takes one connection at a time is kept waiting by an idle one.
	previewIdle          = 5 * time.Second
	maxPreviewsPerCaller = 256
)

// transport returns a preview's own, so that no connection passes from one caller or port to another.
// The coordinator checks the token again for all that goes over one.
func (c *caller) transport(p pass) *http.Transport {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	key := fmt.Sprint(p.Port, " ", p.Workspace)
	if transport, ok := c.previews.Get(key); ok {
		return transport
	}
	dials := rate.NewLimiter(dialsPerSecond, dialBurst)
	transport := &http.Transport{
		DisableCompression: true, MaxResponseHeaderBytes: 256 << 10, MaxIdleConnsPerHost: 8, IdleConnTimeout: previewIdle,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			if err := awaitTurn(ctx, dials); err != nil {
				return nil, err
			}
			conn, err := c.client.Dial(ctx, p.Workspace, p.Port)
			if err != nil {
				return nil, err
			}
			return conn, nil
		},
	}
	c.previews.Put(key, transport, 1)
	return transport
}

func awaitTurn(ctx context.Context, dials *rate.Limiter) error {
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	if dials.Wait(ctx) != nil {
		return refuse(api.CodeBusy, "the preview is at its limit of %d new connections a second: try again shortly", dialsPerSecond)
	}
	return nil
}
