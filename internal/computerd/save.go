//go:build linux

package computerd

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/computerd/harvest"
	"github.com/berth/berth/internal/computerd/thread"
	"github.com/berth/berth/internal/guestproto"
)

// obey answers one of the worker's requests, which come one at a time.
func (s *system) obey(message *nats.Msg) {
	var order guestproto.SystemOrder
	var reply guestproto.SystemReply
	err := guestproto.Decode(message.Data, &order)
	if order.Mount != nil {
		err = s.mount(*order.Mount)
	} else if order.Save != nil {
		err = thread.Apart(s.daemon.runtimeFiles, func() error { return s.save(*order.Save, &reply) })
	}
	if err != nil {
		reply.Failure = err.Error()
	}
	if err := message.Respond(guestproto.Encode(reply)); err != nil {
		s.daemon.end(err)
	}
}

func (s *system) harvester(maxBytes int64) harvest.Root {
	// The workspace keeps ~/.gitconfig itself.
	return harvest.Root{Overlays: s.overlays, Prefix: s.daemon.overlays.prefix, Skip: []string{"root/.gitconfig"}, MaxBytes: maxBytes}
}

func (s *system) save(order guestproto.Save, reply *guestproto.SystemReply) error {
	root := s.harvester(order.MaxBytes)
	survey := root.Survey()
	if reply.Unchanged = survey.Digest == s.digest && !order.Always; reply.Unchanged {
		return nil
	}
	if reply.Trimmed = survey.Bytes >= order.MaxBytes; reply.Trimmed {
		root.Skip = append(root.Skip, guestproto.Expendable...)
	}
	err := harvest.ErrTooLarge
	if !reply.Trimmed || root.Survey().Bytes < order.MaxBytes {
		reply.Warnings, err = root.Harvest(func(changes []guestproto.Change) error {
			return thread.Aside(func() error {
				_, err := s.daemon.ask(guestproto.Query{Ask: guestproto.AskKeep, Changes: changes})
				return err
			})
		})
	}
	if errors.Is(err, harvest.ErrTooLarge) {
		return fmt.Errorf("%w: there is room for %d bytes", err, order.MaxBytes-1)
	} else if err != nil {
		return err
	}
	s.digest = survey.Digest
	return thread.Aside(s.daemon.checkDisk)
}
