package fleet

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
)

// Await is the package's, on the fleet's connection.
func (f *Fleet) Await(ctx context.Context, step func() error) error {
	return Await(ctx, f.Conn, f.Log, step)
}

// Await repeats a step of a process's start until it succeeds, for as long as NATS or S3 may still come.
func Await(ctx context.Context, conn *nats.Conn, log *slog.Logger, step func() error) error {
	var logged time.Time
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := step()
		if err == nil || conn.IsClosed() {
			return err
		} else if time.Since(logged) > 10*time.Second && ctx.Err() == nil {
			log.Warn("waiting to start", "error", err)
			logged = time.Now()
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
