package bucket

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrChanged says that a swap lost a race.
var ErrChanged = errors.New("the key changed")

var errOvertaken = errors.New("the key changed while a write of it went unanswered")

// Publish stores a message in its stream once, and returns its sequence. An unmet expectation gives ErrChanged.
func Publish(ctx context.Context, js jetstream.JetStream, message *nats.Msg, options ...jetstream.PublishOpt) (uint64, error) {
	return publish(ctx, js, message, append([]jetstream.PublishOpt{jetstream.WithMsgID(rand.Text())}, options...)...)
}

// publish is for a message that does no harm if it comes twice.
func publish(ctx context.Context, js jetstream.JetStream, message *nats.Msg, options ...jetstream.PublishOpt) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	passing := func(err error) bool {
		// Only a leader listens to a stream's subjects. On a lone server, nobody will if nobody does.
		unheard := errors.Is(err, jetstream.ErrNoStreamResponse) && js.Conn().ConnectedClusterName() != ""
		return unheard || leaderless(err) || hasCode(err, errCodeDuplicatePending)
	}
	ack, others, err := repeat(ctx, writeAgainAfter, passing, func(ctx context.Context) (*jetstream.PubAck, error) {
		for pause := time.Millisecond; ; pause = min(pause+pause/4, refusedPause) {
			ack, err := js.PublishMsg(ctx, &nats.Msg{Subject: message.Subject, Header: maps.Clone(message.Header), Data: message.Data}, options...)
			if !hasCode(err, jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
				return ack, err
			}
			time.Sleep(pause) // Another write to the subject is still being replicated, and may yet fail.
		}
	})
	switch {
	case err == nil:
		return ack.Sequence, nil
	case !hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence):
		return 0, err
	case others: // It may have lost to itself.
		return 0, errOvertaken
	}
	return 0, ErrChanged
}
