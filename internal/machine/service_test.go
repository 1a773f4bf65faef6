package machine

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	proto "github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mux"
)

var stays = proto.Report{Done: &proto.Done{Stays: true}}

// stay ends the job's shell, and then answers each step as the test says, or else honestly.
func (j *standInJob) stay(answers map[proto.StepKind][]proto.Report) {
	_, _ = j.conn.Subscribe(proto.SubjectOrders, func(message *nats.Msg) {
		var order proto.Order
		switch _ = proto.Decode(message.Data, &order); {
		case order.Job != j.id || order.Step == nil:
		case answers[order.Step.Do] != nil:
			j.report(answers[order.Step.Do]...)
		case order.Step.Do == proto.StepClose:
			j.report(proto.Report{Done: &proto.Done{}})
		default:
			j.report(stays)
		}
	})
	j.report(proto.Report{Exit: &proto.Exit{}}, stays)
}

func TestServiceThatBreaksTheProtocolIsDestroyed(t *testing.T) {
	change := proto.Report{Changes: []proto.Change{file("x", "x")}}
	cases := map[string]struct {
		answers map[proto.StepKind][]proto.Report
		want    string
	}{
		"staying without leave":      {nil, "without leave"},
		"changes as it resumes":      {map[proto.StepKind][]proto.Report{proto.StepResume: {change, stays}}, "out of order"},
		"changes unasked":            {map[proto.StepKind][]proto.Report{proto.StepResume: {stays, change}}, "out of order"},
		"an answer to no step":       {map[proto.StepKind][]proto.Report{proto.StepResume: {stays, stays}}, "out of order"},
		"an end in place of a step":  {map[proto.StepKind][]proto.Report{proto.StepResume: {{Done: &proto.Done{}}}}, "out of turn"},
		"a chunk that it never sent": {map[proto.StepKind][]proto.Report{proto.StepPause: {{Changes: []proto.Change{reusing("d/f", "d/f", removed)}}, stays}}, "impossible"},
	}
	base := fixture(t)
	pool, _ := standInPool(t, Options{}, func(j *standInJob) { j.stay(cases[j.Command].answers) })
	for name, c := range cases {
		attempt := newAttempt(name, name, base)
		attempt.MayServe = c.answers != nil
		outcome, err := pool.Run(t.Context(), attempt)
		if s := outcome.Service; s != nil {
			if err = s.Resume(base.Tree(), base.Tree()); err == nil && c.answers[proto.StepPause] != nil {
				_, err = s.Pause(base.Tree().Edit(), true)
			} else if err == nil {
				_, err = s.Wait(t.Context())
			}
			s.Close()
		}
		if !errors.Is(err, job.ErrLost) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v, want a lost machine and %q", name, err, c.want)
		}
	}
}

func TestServiceKeepsItsMachineUntilAnotherWorkspaceNeedsIt(t *testing.T) {
	pool, driver := standInPool(t, Options{MaxMachines: 1, IdleTimeout: time.Millisecond, ServiceGrace: 20 * time.Millisecond}, func(j *standInJob) {
		if j.MayStay {
			j.stay(nil)
		} else {
			j.end()
		}
	})
	base := fixture(t)
	attempt := newAttempt("serves", "", base)
	attempt.MayServe = true
	outcome, err := pool.Run(t.Context(), attempt)
	must(t, err)
	if time.Sleep(50 * time.Millisecond); driver.destroyed.Load() > 0 {
		t.Error("the machine idled out under its service")
	}
	go func() {
		if _, err := outcome.Service.Wait(t.Context()); !errors.Is(err, job.ErrEvicted) {
			t.Errorf("the service's wait gave %v", err)
		}
		outcome.Service.Close()
	}()
	_, err = pool.Run(t.Context(), newAttempt("waits", "", base))
	must(t, err)
}

func TestGuestGetsOnlyTheProxyOfItsRunningJob(t *testing.T) {
	var heard journal
	pool, _ := standInPool(t, Options{}, func(j *standInJob) {
		streams := mux.New(false, func(frame []byte) error { return j.conn.PublishRequest(proto.SubjectStreams, "own", frame) }, nil)
		_, _ = j.conn.Subscribe(proto.SubjectStreams, func(message *nats.Msg) {
			if message.Reply == "" { // The stand-in hears its own frames too.
				_ = streams.Receive(message.Data)
			}
		})
		for _, id := range []uint64{j.id + 1, j.id} {
			stream, _ := streams.Open(t.Context(), proto.Encode(proto.Purpose{Job: id}))
			greeting, _ := io.ReadAll(stream)
			heard.add(fmt.Sprintf("%q", greeting))
		}
		_ = j.conn.Publish(proto.SubjectStreams, []byte("bad"))
	})
	attempt := newAttempt("w", "", fixture(t))
	attempt.Net = &job.Network{Serve: func(conn net.Conn) { _, _ = conn.Write([]byte("proxy")) }}
	if _, err := pool.Run(t.Context(), attempt); !errors.Is(err, job.ErrLost) || !strings.Contains(err.Error(), "short frame") || heard.String() != `"" "proxy"` {
		t.Errorf("the guest heard %s, and its bad frame gave %v", &heard, err)
	}
}
