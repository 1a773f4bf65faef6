package fleet

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/pkg/api"
)

// A MachineOrder asks the holder of a workspace's machines to save them or, with Discard, to destroy them unsaved.
type MachineOrder struct {
	Workspace string `json:"workspace"`
	Discard   bool   `json:"discard,omitempty"`
}

func machineSubject(worker string) string { return internalPrefix + "machine." + token(worker) }

// OrderMachines gives an order to each worker that holds a machine of the workspace, and waits for them.
func (f *Fleet) OrderMachines(ctx context.Context, tenant string, order MachineOrder) error {
	message, err := json.Marshal(order)
	if err != nil {
		return err
	}
	var faults []error
	for _, backend := range []string{api.BackendVM, api.BackendContainer} {
		holder, err := f.Leases.Holder(ctx, Machine{Tenant: tenant, Workspace: order.Workspace, Backend: backend})
		if err != nil {
			return err
		} else if holder == "" {
			continue
		}
		reply, err := f.Conn.RequestWithContext(ctx, machineSubject(holder), message)
		if err == nil && len(reply.Data) > 0 {
			err = errors.New(string(reply.Data))
		}
		if err != nil && !errors.Is(err, nats.ErrNoResponders) { // A worker that is gone has no machines.
			faults = append(faults, err)
		}
	}
	return errors.Join(faults...)
}

// OnMachineOrder has obey carry out the orders for a worker, each in a goroutine of its own.
func (f *Fleet) OnMachineOrder(worker string, obey func(MachineOrder) error) (*nats.Subscription, error) {
	return f.Conn.Subscribe(machineSubject(worker), func(message *nats.Msg) {
		go func() {
			var order MachineOrder
			err := json.Unmarshal(message.Data, &order)
			if err == nil {
				err = obey(order)
			}
			var reply []byte
			if err != nil {
				reply = []byte(err.Error())
			}
			_ = message.Respond(reply) // The coordinator gives up by itself.
		}()
	})
}
