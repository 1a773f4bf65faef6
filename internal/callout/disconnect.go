package callout

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	answerPatience = 5 * time.Second
	// Nothing says how many servers will answer, so the wait ends once none has for this long.
	lastAnswer = 500 * time.Millisecond
)

// disconnect has every server close a user's connections.
func disconnect(system *nats.Conn, user string) error {
	answers, err := system.SubscribeSync(system.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = answers.Unsubscribe() }()
	if err := system.PublishRequest("$SYS.REQ.SERVER.PING.CONNZ", answers.Subject, fmt.Appendf(nil, `{"auth": true, "user": %q, "limit": 5000}`, user)); err != nil {
		return err
	}
	for patience := answerPatience; ; patience = lastAnswer {
		answer, err := answers.NextMsg(patience)
		if errors.Is(err, nats.ErrTimeout) && patience == lastAnswer {
			return nil
		}
		var listing struct {
			Server struct{ ID string }
			Data   struct{ Connections []struct{ CID uint64 } }
		}
		if err == nil {
			err = json.Unmarshal(answer.Data, &listing)
		}
		for _, connection := range listing.Data.Connections {
			if err == nil { // The answer is a refusal only if the connection has gone by itself.
				_, err = system.Request("$SYS.REQ.SERVER."+listing.Server.ID+".KICK", fmt.Appendf(nil, `{"cid": %d}`, connection.CID), answerPatience)
			}
		}
		if err != nil {
			return err
		}
	}
}
