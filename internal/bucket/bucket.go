// Package bucket is JetStream KV as Berth needs it: read from the leader only, since a follower's
// answer may be stale, with a lost race told apart from an unclear outcome, and patient through an election.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Config describes a bucket. It applies only when the bucket is created.
type Config struct {
	Name     string
	Replicas int
	// TTL, if set, drops a key that is not written again for so long.
	TTL time.Duration
}

// A Bucket holds one value per key. A key without a value has sequence 0.
type Bucket struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	name   string
}

// An Entry is a key's value, and the sequence that a swap must name.
type Entry struct {
	Key      string
	Value    []byte
	Sequence uint64
	Time     time.Time
}

// Open opens a bucket, creating it if need be.
func Open(ctx context.Context, js jetstream.JetStream, config Config) (*Bucket, error) {
	b := &Bucket{js: js, name: config.Name}
	var err error
	b.stream, err = OpenStream(ctx, js, jetstream.StreamConfig{
		Name: "KV_" + config.Name, Subjects: []string{b.subject(">")}, Replicas: config.Replicas,
		MaxMsgsPerSubject: 1, MaxAge: config.TTL, Discard: jetstream.DiscardNew, AllowRollup: true, DenyDelete: true,
		RePublish: &jetstream.RePublish{Source: b.subject(">"), Destination: b.noticeSubject(">"), HeadersOnly: true},
	})
	return b, err
}

// OpenStream opens a stream, creating it if need be. An existing one keeps its operator's settings.
func OpenStream(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := Ask(ctx, func(ctx context.Context) (jetstream.Stream, error) { // A cluster answers only one of those that create it at once.
		stream, err := js.Stream(ctx, config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			if stream, err = js.CreateStream(ctx, config); errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
				stream, err = js.Stream(ctx, config.Name)
			}
		}
		return stream, err
	})
	if err != nil {
		return nil, fmt.Errorf("open the JetStream stream %s: %w", config.Name, err)
	}
	if stream.CachedInfo().Config.AllowDirect {
		return nil, fmt.Errorf("the JetStream stream %s allows direct gets, which may be stale: turn them off", config.Name)
	}
	return stream, nil
}

func (b *Bucket) subject(key string) string { return "$KV." + b.name + "." + key }
func (b *Bucket) noticeSubject(key string) string {
	return "berth.internal.changed." + b.name + "." + key
}

func (b *Bucket) entry(subject string, value []byte, sequence uint64, at time.Time) Entry {
	return Entry{Key: strings.TrimPrefix(subject, b.subject("")), Value: value, Sequence: sequence, Time: at}
}

// Get returns a key's entry, whose sequence is 0 if there is none.
func (b *Bucket) Get(ctx context.Context, key string) (Entry, error) { return b.GetAfter(ctx, key, 0) }

// GetAfter is Get, except that it also finds nothing if the key was not written after a sequence.
func (b *Bucket) GetAfter(ctx context.Context, key string, sequence uint64) (Entry, error) {
	message, err := Ask(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		if sequence == 0 {
			return b.stream.GetLastMsgForSubject(ctx, b.subject(key))
		}
		return b.stream.GetMsg(ctx, sequence+1, jetstream.WithGetMsgSubject(b.subject(key)))
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Entry{Key: key}, nil
	} else if err != nil {
		return Entry{}, err
	}
	return b.entry(message.Subject, message.Data, message.Sequence, message.Time), nil
}

// Put sets a key whatever it holds.
func (b *Bucket) Put(ctx context.Context, key string, value []byte) error {
	_, err := publish(ctx, b.js, &nats.Msg{Subject: b.subject(key), Data: value})
	return err
}

// Swap sets a key that still has the given sequence, and returns the new one.
// After any error but ErrChanged, the write may or may not have happened.
func (b *Bucket) Swap(ctx context.Context, key string, value []byte, sequence uint64) (uint64, error) {
	return publish(ctx, b.js, &nats.Msg{Subject: b.subject(key), Data: value}, jetstream.WithExpectLastSequencePerSubject(sequence))
}

// Remove drops a key, unless it was written after the given sequence. Zero drops it whatever it holds.
func (b *Bucket) Remove(ctx context.Context, key string, sequence uint64) error {
	options := []jetstream.StreamPurgeOpt{jetstream.WithPurgeSubject(b.subject(key))}
	if sequence > 0 {
		options = append(options, jetstream.WithPurgeSequence(sequence+1))
	}
	_, err := Ask(ctx, func(ctx context.Context) (any, error) { return nil, b.stream.Purge(ctx, options...) })
	return err
}

// Notify calls changed after writes to the keys that match a filter. A notice can be lost, so poll as well.
func (b *Bucket) Notify(filter string, changed func()) (stop func(), err error) {
	subscription, err := b.js.Conn().Subscribe(b.noticeSubject(filter), func(*nats.Msg) { changed() })
	if err != nil {
		return nil, err
	}
	return func() { _ = subscription.Unsubscribe() }, nil
}

// Keys lists the keys that match a filter, in no set order.
func (b *Bucket) Keys(ctx context.Context, filter string) (keys []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*RequestTimeout)
	defer cancel()
	// A long list takes a while to make, and is not asked for again so soon.
	info, _, err := repeat(ctx, RequestTimeout/2, leaderless, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		return b.stream.Info(ctx, jetstream.WithSubjectFilter(b.subject(filter)))
	})
	if err != nil {
		return nil, err
	}
	for subject := range info.State.Subjects {
		keys = append(keys, strings.TrimPrefix(subject, b.subject("")))
	}
	return keys, nil
}

// Scan yields every entry whose key matches a filter and existed throughout. One that is written meanwhile may come twice.
func (b *Bucket) Scan(ctx context.Context, filter string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for message, err := range Messages(ctx, b.stream, b.subject(filter), 1) {
			if !yield(b.entry(message.Subject, message.Data, message.Sequence, message.Time), err) {
				return
			}
		}
	}
}

// Messages yields a stream's messages that match a filter, from a sequence to the end. It asks the leader
// for one after another, which is slower than a consumer but leaves no doubt that none was missed.
func Messages(ctx context.Context, stream jetstream.Stream, filter string, from uint64) iter.Seq2[jetstream.RawStreamMsg, error] {
	return func(yield func(jetstream.RawStreamMsg, error) bool) {
		for next := max(from, 1); ; {
			from := next // A try may outlast the turn.
			message, err := Ask(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
				return stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(filter))
			})
			if err != nil {
				if !errors.Is(err, jetstream.ErrMsgNotFound) {
					yield(jetstream.RawStreamMsg{}, err)
				}
				return
			}
			if next = message.Sequence + 1; !yield(*message, nil) {
				return
			}
		}
	}
}
