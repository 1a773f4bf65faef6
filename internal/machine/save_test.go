package machine

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	proto "github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/testenv/servers"
	"github.com/berth/berth/pkg/jetstreamfs"
)

func TestHostileSaveIsRefused(t *testing.T) {
	js, _ := servers.JetStream(t, t.TempDir())
	store, err := jetstreamfs.Open(t.Context(), js, testenv.ChunkStore(t), jetstreamfs.Options{})
	must(t, err)
	defer store.Close()
	open := func(ctx context.Context) (*jetstreamfs.Workspace, error) {
		return store.Workspace(ctx, jetstreamfs.Key{Tenant: "t", Name: "w"}, jetstreamfs.Create)
	}
	for want, change := range map[string]proto.Change{
		"bad path":      file("../x", "x"),
		"do not match":  with(file("x", "x"), func(c *proto.Change) { c.Chunks[0].Hash[0]++ }),
		"impossible":    reusing("x", "d/f", "content"),
		"larger":        with(file("x", "x"), func(c *proto.Change) { c.Size = 8<<30 + 1 }),
		"within a file": with(file("x", "x"), func(c *proto.Change) { c.More = true }),
	} {
		pool, _ := standInPool(t, Options{}, func(j *standInJob) {
			_, _ = j.conn.Subscribe(proto.SubjectSystem, func(order *nats.Msg) {
				query := proto.Query{Ask: proto.AskKeep, Changes: []proto.Change{file("good", "x"), change}}
				_, _ = j.conn.Request(proto.SubjectQueries, proto.Encode(query), time.Minute)
				_ = order.Respond(proto.Encode(proto.SystemReply{}))
			})
			j.end()
		})
		attempt := newAttempt("w", "", fixture(t))
		attempt.System = job.System{OpenWorkspace: open, SavedAs: "m"}
		_, err := pool.Run(t.Context(), attempt)
		must(t, err)
		if err := pool.Save(t.Context(), "w"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		must(t, pool.Close())
	}
	workspace, err := open(t.Context())
	must(t, err)
	defer workspace.Close()
	if saved, err := workspace.Machine(t.Context(), "m", ""); err != nil || saved.ID != "" {
		t.Errorf("the workspace has the save %q: %v", saved.ID, err)
	}
}

func TestGuestReadsNoLayerThatItLacks(t *testing.T) {
	for _, view := range []uint64{proto.ImageView, proto.SavedView} {
		pool, _ := standInPool(t, Options{}, asks(proto.Query{View: view, Ask: proto.AskList}))
		if _, err := pool.Run(t.Context(), newAttempt("w", "", fixture(t))); !errors.Is(err, job.ErrLost) || !strings.Contains(err.Error(), "layer") {
			t.Errorf("got %v", err)
		}
	}
}
