package machine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	mountTimeout = time.Minute
	// A workspace that is open this briefly needs no pin, so a machine never holds back its collection.
	savedTreeLifetime = 500 * time.Millisecond
)

// A system is the worker's record of what a machine has outside /workspace.
type system struct {
	// layers is set once, before the guest is told of them.
	layers atomic.Pointer[layers]
	keeper atomic.Pointer[keeper]
	// jobs counts those that are running, and used says that one has ended since the last save began.
	jobs atomic.Int32
	used atomic.Bool

	// The rest belongs to the slot's keeper. latest is the ID of the last save.
	latest string
	// unconfirmed is that of a save that failed, but may have landed.
	unconfirmed string
	// always says that the guest cannot tell whether the last save still holds.
	always bool
}

func (s *system) jobEnded() {
	s.used.Store(true)
	s.jobs.Add(-1)
}

// layers are the trees that a machine's root is made of.
type layers struct {
	job.System
	image   jetstreamfs.Tree
	release func()
	// mounted is the ID of the save that the machine started from, if any.
	mounted string

	mu    sync.Mutex
	saved *jetstreamfs.Tree
}

// mount gives a machine its root. It returns what the first job should be told.
func (g *guest) mount(spec job.System) (warnings []string, err error) {
	ctx, cancel := context.WithTimeout(g.life, mountTimeout)
	defer cancel()
	// A job that waited while its image was replaced must not take the saved machine back to the old one.
	if spec.Latest != nil {
		if spec, err = spec.Latest(ctx); err != nil {
			return nil, err
		}
	}
	l := &layers{System: spec, release: func() {}}
	var order guestproto.Mount
	if spec.OpenImage != nil {
		if l.image, l.release, err = spec.OpenImage(ctx); err != nil {
			return nil, fmt.Errorf("open the image: %w", err)
		}
		order.Image = new(wireEntry(l.image.Root()))
	}
	context.AfterFunc(g.life, l.release)
	if spec.OpenWorkspace != nil {
		var root *guestproto.Entry
		if l.mounted, root, warnings, err = chooseSave(ctx, spec); err != nil {
			return nil, fmt.Errorf("read the workspace's saved machine: %w", err)
		}
		order.Saved = root
	}
	g.system.latest = l.mounted
	g.system.layers.Store(l)
	if order != (guestproto.Mount{}) {
		_, err = g.request(ctx, guestproto.SystemOrder{Mount: &order})
	}
	return warnings, err
}

// request returns a reply that names no failure.
func (g *guest) request(ctx context.Context, order guestproto.SystemOrder) (reply guestproto.SystemReply, err error) {
	data, err := g.channel.request(ctx, guestproto.SubjectSystem, guestproto.Encode(order))
	if g.life.Err() != nil {
		return reply, fmt.Errorf("the machine ended: %w", g.causeOfDeath())
	} else if err != nil {
		return reply, fmt.Errorf("the machine did not answer: %w", err)
	}
	if guestproto.Decode(data, &reply) != nil || len(reply.Warnings) > guestproto.MaxWarnings {
		err = violation("a malformed reply")
		g.fail(err)
	} else if reply.Failure != "" {
		err = errors.New(printable(reply.Failure))
	}
	return reply, err
}

// answerAboutLayer returns an error only if the machine must end.
func (g *guest) answerAboutLayer(query guestproto.Query) (answer guestproto.Answer, err error) {
	l := g.system.layers.Load()
	if l == nil || (query.View == guestproto.ImageView && l.OpenImage == nil) || (query.View == guestproto.SavedView && l.mounted == "") {
		return answer, violation("a query about a layer that it lacks")
	}
	ctx, cancel := context.WithTimeout(g.life, queryTimeout)
	defer cancel()
	tree, what := l.image, "image"
	if query.View == guestproto.SavedView {
		tree, err = l.savedTree(ctx)
		what = "saved state (berth workspace reset-machine drops it)"
	}
	if err == nil {
		answer, err = reader{ctx, tree}.answer(query)
	}
	if err == nil || errors.As(err, new(violation)) {
		return answer, err
	} else if errors.Is(err, jetstreamfs.ErrMachineReplaced) { // It would fail every job from now on.
		return answer, err
	}
	for _, r := range g.views.allUsers() {
		r.spoil(fmt.Errorf("read the machine's %s: %w", what, err))
	}
	return guestproto.Answer{Error: "the machine's root could not be read"}, nil
}

// savedTree finds the mounted save anew every so often, since collection may have moved it.
func (l *layers) savedTree(ctx context.Context) (jetstreamfs.Tree, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.saved != nil {
		return *l.saved, nil
	}
	workspace, err := l.OpenWorkspace(ctx)
	if err != nil {
		return jetstreamfs.Tree{}, err
	}
	saved, err := mountedSave(ctx, workspace, l.SavedAs, l.mounted)
	if err != nil {
		workspace.Close()
		return jetstreamfs.Tree{}, err
	}
	l.saved = &saved.Files
	time.AfterFunc(savedTreeLifetime, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.saved = nil
		workspace.Close()
	})
	return saved.Files, nil
}
