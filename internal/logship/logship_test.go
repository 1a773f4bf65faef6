package logship

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/testenv/servers"
)

func TestEveryEventArrivesThroughAnOutageAndARestart(t *testing.T) {
	const events = 40
	js, _ := servers.JetStream(t, t.TempDir())
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "log"})
	for i := 0; err == nil && i < events; i++ {
		_, err = js.Publish(t.Context(), "log", fmt.Appendf(nil, `{"n": %d}`, i))
	}
	if err != nil {
		t.Fatal(err)
	}
	var requests atomic.Int64
	arrived, failedTwice := make(chan int, 10*events), make(chan struct{})
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var batch []struct{ N int }
		body, err := gzip.NewReader(r.Body)
		if err != nil || json.NewDecoder(body).Decode(&batch) != nil || r.URL.Path != "/logs" || r.Header.Get("Authorization") != "Bearer key" {
			t.Errorf("a malformed %s of %s", r.Method, r.URL)
		}
		switch n := requests.Add(1); {
		case n == 1:
			http.Redirect(w, r, "/login", http.StatusFound)
		case n == 2:
			w.WriteHeader(http.StatusServiceUnavailable)
			close(failedTwice)
		case len(batch) > 7:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		default:
			for _, event := range batch {
				arrived <- event.N
			}
		}
	}))
	defer service.Close()
	receiver, err := NewReceiver(service.URL, "key")
	if err != nil {
		t.Fatal(err)
	}
	start := func() (stop func()) {
		ctx, cancel := context.WithCancel(t.Context())
		var shipping sync.WaitGroup
		shipping.Go(func() {
			receiver.Ship(ctx, func(ctx context.Context) (jetstream.Consumer, error) {
				return stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{Durable: "shipments"})
			}, slog.New(slog.DiscardHandler))
		})
		return func() { cancel(); shipping.Wait() }
	}
	stop := start()
	<-failedTwice
	stop()
	defer start()()
	for seen := map[int]bool{}; len(seen) < events; {
		select {
		case n := <-arrived:
			seen[n] = true
		case <-time.After(time.Minute):
			t.Fatalf("only %d events arrived", len(seen))
		}
	}
}
