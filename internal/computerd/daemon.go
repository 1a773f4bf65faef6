//go:build linux

package computerd

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/computerd/container"
	"github.com/berth/berth/internal/computerd/lower"
	"github.com/berth/berth/internal/computerd/written"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/mux"
)

// A daemon is the state that a machine's jobs share.
type daemon struct {
	layout       container.Layout
	runtimeFiles []int
	revisions    *lower.FS
	written      *written.Layer
	overlays     overlayMode
	processes    *processTable
	scratch      *scratchMeter
	system       *system
	gitConfig    *gitConfigFile
	trust        trustFiles

	conn    *nats.Conn
	streams *mux.Session
	// proxyPorts is the set of those on which jobs reach their proxies.
	proxyPorts sync.Map
	ended      chan error
	queries    chan struct{} // holds a token for each query that awaits its answer

	mu   sync.Mutex
	jobs map[uint64]*task
}

func newDaemon(layout container.Layout, runtimeFiles []int) (*daemon, error) {
	d := &daemon{
		layout: layout, runtimeFiles: runtimeFiles,
		processes: newProcessTable(),
		scratch:   newScratchMeter(layout),
		queries:   make(chan struct{}, guestproto.MaxQueries),
		ended:     make(chan error, 1),
		jobs:      map[uint64]*task{},
	}
	var err error
	if d.revisions, err = lower.Mount(layout.Lower, layout.Fuse, d.ask); err != nil {
		return nil, err
	}
	if d.written, err = written.New(filepath.Join(layout.Scratch, "written")); err != nil {
		return nil, err
	}
	if err := d.probeOverlays(); err != nil {
		return nil, err
	}
	d.system, err = newSystem(d)
	d.gitConfig = &gitConfigFile{system: d.system}
	return d, err
}

// serve takes orders until the channel closes.
func (d *daemon) serve(channel string) error {
	var err error
	if d.conn, err = connect(channel, func() { d.end(nil) }); err != nil {
		return err
	}
	if err := d.serveStreams(); err != nil {
		return err
	}
	orders, err := d.conn.Subscribe(guestproto.SubjectOrders, func(message *nats.Msg) {
		var order guestproto.Order
		err := guestproto.Decode(message.Data, &order)
		if err == nil {
			err = d.obey(order)
		}
		if err != nil {
			d.end(err)
		}
	})
	if err == nil {
		err = orders.SetPendingLimits(-1, -1) // The worker keeps to its windows, and no order may be dropped.
	}
	if err == nil {
		_, err = d.conn.Subscribe(guestproto.SubjectSystem, d.system.obey)
	}
	if err == nil {
		err = d.conn.Publish(guestproto.SubjectHello, guestproto.Encode(guestproto.Hello{Version: guestproto.Version}))
	}
	for pulse := time.Tick(guestproto.PulseInterval); err == nil; {
		select {
		case <-pulse:
			err = d.conn.Publish(guestproto.SubjectPulse, nil)
		case err := <-d.ended:
			return err
		}
	}
	return err
}

// end makes serve return, which ends the machine.
func (d *daemon) end(err error) {
	select {
	case d.ended <- err:
	default:
	}
}

// obey handles one order. It changes views itself, so that those changes keep their order.
func (d *daemon) obey(order guestproto.Order) error {
	var above string
	if order.Start != nil {
		d.setClock(order.Start.Now)
		above = d.written.Show(order.Start.View)
		err := d.revisions.Show(order.Start.View)
		if top := order.Start.Mounts; err == nil && top != nil {
			err = d.revisions.Show(guestproto.View{ID: guestproto.MountViews + order.Job, Root: *top})
		}
		if err != nil {
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if order.Start != nil {
		t := newTask(d, order.Job, order.Start)
		t.written, d.jobs[order.Job] = above, t
		go func() {
			t.run()
			d.mu.Lock()
			defer d.mu.Unlock()
			delete(d.jobs, order.Job)
		}()
	}
	if t := d.jobs[order.Job]; t != nil {
		t.obey(order)
	}
	return nil
}

func (d *daemon) ask(query guestproto.Query) (guestproto.Answer, error) {
	var answer guestproto.Answer
	if d.conn == nil {
		return answer, errors.New("there is no worker to ask")
	}
	d.queries <- struct{}{}
	reply, err := d.conn.RequestWithContext(context.Background(), guestproto.SubjectQueries, guestproto.Encode(query))
	<-d.queries
	if err == nil {
		err = guestproto.Decode(reply.Data, &answer)
	}
	if err == nil && answer.Error != "" {
		err = errors.New(answer.Error)
	}
	if err != nil {
		return answer, fmt.Errorf("ask the worker: %w", err)
	}
	return answer, nil
}
