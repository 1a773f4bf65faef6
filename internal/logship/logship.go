// Package logship sends the decision log to a service that speaks OPA's decision-log API. The log itself is the
// buffer, so nothing is lost while the service is down for less than the log's retention. An event may arrive twice.
package logship

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	// A batch holds the largest event, and is sent after a second if it is not full by then.
	batchBytes  = 1 << 20
	batchWait   = time.Second
	sendTimeout = 30 * time.Second
	maxPause    = 30 * time.Second
)

var (
	shipped  = promauto.NewCounter(prometheus.CounterOpts{Name: "berth_audit_shipped_total", Help: "Events that the decision-log service has taken."})
	failures = promauto.NewCounter(prometheus.CounterOpts{Name: "berth_audit_ship_failures_total", Help: "Uploads that the decision-log service has not taken."})
)

// A Receiver is such a service.
type Receiver struct {
	url, token string
	client     http.Client
}

// NewReceiver checks a URL. One without a path gets OPA's default, /logs. The token may be empty.
func NewReceiver(address, token string) (*Receiver, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, errors.New("the decision-log service's address is not an http:// or https:// URL")
	} else if parsed.Path == "" || parsed.Path == "/" {
		parsed.Path = "/logs"
	}
	// A redirect would turn the POST into a GET, whose success would lose the events.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Receiver{parsed.String(), token, http.Client{Timeout: sendTimeout, CheckRedirect: stay}}, nil
}

// Ship sends events until the context ends.
func (r *Receiver) Ship(ctx context.Context, open func(context.Context) (jetstream.Consumer, error), log *slog.Logger) {
	var consumer jetstream.Consumer
	var batch []jetstream.Msg
	defer func() {
		for _, message := range batch {
			_ = message.Nak()
		}
	}()
	for pause := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		var err error
		if consumer == nil {
			consumer, err = open(ctx)
		}
		if err == nil && len(batch) == 0 {
			if batch, err = fetch(ctx, consumer); err != nil {
				consumer = nil
			}
		}
		if err == nil {
			batch, err = r.deliver(ctx, batch)
		}
		if pause = min(max(2*pause, 250*time.Millisecond), maxPause); err == nil {
			pause = 0
		} else if ctx.Err() == nil {
			failures.Inc()
			log.Warn("shipping the decision log failed; it will be tried again", "error", err)
		}
	}
}

func fetch(ctx context.Context, consumer jetstream.Consumer) (batch []jetstream.Msg, _ error) {
	fetched, err := consumer.FetchBytes(batchBytes, jetstream.FetchMaxWait(batchWait))
	if err != nil {
		return nil, err
	}
	for {
		select {
		case message, more := <-fetched.Messages():
			if !more {
				return batch, fetched.Error()
			}
			batch = append(batch, message)
		case <-ctx.Done():
			return batch, ctx.Err()
		}
	}
}

// deliver returns the events that are still to be sent. It halves an upload that the service finds too large.
func (r *Receiver) deliver(ctx context.Context, batch []jetstream.Msg) ([]jetstream.Msg, error) {
	for size := len(batch); len(batch) > 0; size = min(size, len(batch)) {
		status, err := r.post(ctx, batch[:size])
		if status == http.StatusRequestEntityTooLarge && size > 1 {
			size /= 2
			continue
		} else if status/100 != 2 {
			for _, message := range batch {
				_ = message.InProgress()
			}
			return batch, cmp.Or(err, fmt.Errorf("the service answered %d", status))
		}
		for _, message := range batch[:size] {
			_ = message.Ack()
		}
		shipped.Add(float64(size))
		batch = batch[size:]
	}
	return nil, nil
}

func (r *Receiver) post(ctx context.Context, events []jetstream.Msg) (status int, _ error) {
	var body bytes.Buffer
	packer, before := gzip.NewWriter(&body), []byte("[")
	for _, event := range events { // A bytes.Buffer takes all that it is given.
		_, _ = packer.Write(before)
		_, _ = packer.Write(event.Data())
		before = []byte(",")
	}
	_, _ = packer.Write([]byte("]"))
	_ = packer.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, &body)
	if err != nil {
		return 0, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Content-Encoding": {"gzip"}}
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	response, err := r.client.Do(request)
	if err != nil {
		return 0, errors.Unwrap(err) // Without the URL, whose query may hold a key.
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
	return response.StatusCode, nil
}
