package bucket

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/testenv/servers"
)

func open(t *testing.T) *Bucket {
	t.Parallel()
	js, _ := servers.JetStream(t, t.TempDir())
	b, err := Open(t.Context(), js, Config{Name: "B"})
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// A troubled stream has something else answer its reads, unless that gives no error.
type troubled struct {
	jetstream.Stream
	reads   atomic.Int64
	trouble func(ctx context.Context, read int64) error
}

func (s *troubled) GetMsg(ctx context.Context, sequence uint64, options ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	if err := s.trouble(ctx, s.reads.Add(1)); err != nil {
		return nil, err
	}
	return s.Stream.GetMsg(ctx, sequence, options...)
}

func keys(t *testing.T, entries func(func(Entry, error) bool)) (keys []string) {
	for entry, err := range entries {
		if err != nil {
			t.Fatal(err)
		}
		keys = append(keys, entry.Key)
	}
	return keys
}

func fill(t *testing.T, b *Bucket, keys ...string) {
	for _, key := range keys {
		if err := b.Put(t.Context(), key, nil); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAReadRidesOutAnElection(t *testing.T) {
	b := open(t)
	fill(t, b, "a")
	b.stream = &troubled{Stream: b.stream, trouble: func(ctx context.Context, read int64) error {
		switch read {
		case 1:
			<-ctx.Done()
			return ctx.Err()
		case 2, 3:
			return &jetstream.APIError{ErrorCode: errCodeNoLeader}
		}
		return nil
	}}
	if got := keys(t, b.Scan(t.Context(), "*")); !slices.Equal(got, []string{"a"}) {
		t.Errorf("found %q", got)
	}
}

func TestACensusIsNotEndedByADeposedLeader(t *testing.T) {
	b := open(t)
	fill(t, b, "t.old", "other.key", "t.new")
	b.stream = &troubled{Stream: b.stream, trouble: func(_ context.Context, read int64) error {
		if read == 2 || read == 3 {
			return jetstream.ErrMsgNotFound
		}
		return nil
	}}
	if got := keys(t, b.Census(t.Context(), "t")); !slices.Equal(got, []string{"t.old", "t.new"}) {
		t.Errorf("found %q", got)
	}
}

// A silent JetStream never answers the first write, which it may have stored.
type silent struct {
	jetstream.JetStream
	stores bool
	writes atomic.Int64
}

func (s *silent) PublishMsg(ctx context.Context, message *nats.Msg, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	if s.writes.Add(1) > 1 {
		return s.JetStream.PublishMsg(ctx, message, options...)
	} else if s.stores {
		_, _ = s.JetStream.PublishMsg(ctx, message, options...)
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestASwapThatWasDroppedIsSentAgain(t *testing.T) {
	b := open(t)
	b.js = &silent{JetStream: b.js}
	if sequence, err := b.Swap(t.Context(), "a", nil, 0); sequence != 1 || err != nil {
		t.Errorf("the swap gave %d, %v", sequence, err)
	}
	if _, err := b.Swap(t.Context(), "a", nil, 0); !errors.Is(err, ErrChanged) {
		t.Errorf("a swap that lost gave %v", err)
	}
}

func TestASwapDoesNotLoseARaceToItself(t *testing.T) {
	b := open(t)
	b.js = &silent{JetStream: b.js, stores: true}
	if _, err := b.Swap(t.Context(), "a", nil, 0); !errors.Is(err, errOvertaken) {
		t.Errorf("the swap gave %v", err)
	}
}

func TestAMessageThatIsSentAgainIsStoredOnce(t *testing.T) {
	b := open(t)
	if sequence, err := Publish(t.Context(), &silent{JetStream: b.js, stores: true}, &nats.Msg{Subject: b.subject("a")}); sequence != 1 || err != nil {
		t.Errorf("it was stored as %d, with %v", sequence, err)
	}
}
