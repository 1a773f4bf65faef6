package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/testenv/cluster"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/chunks/s3"
)

const (
	collectEvery = 5 * time.Second
	// A collection whose reply may have been lost is waited for this long. It may then go on, beside the next.
	collectWithin = 15 * time.Second
	deletedPacks  = "packs that vanished from MinIO"
)

// collectUntil collects garbage again and again. It takes no coordinator's word for what was deleted, but looks.
func (r *run) collectUntil(done context.Context) {
	var store chunks.Store
	r.insist("open MinIO", time.Minute, func(ctx context.Context) (err error) {
		store, err = s3.Open(ctx, r.cluster.S3)
		return err
	})
	var known []string
	look := func() {
		if packs, err := listPacks(done, store); err == nil {
			r.count(deletedPacks, len(slices.DeleteFunc(known, func(name string) bool {
				_, found := slices.BinarySearch(packs, name)
				return found
			})))
			known = packs
		}
	}
	for done.Err() == nil {
		look()
		report, err := r.collect(done)
		if err == nil {
			r.count("collections", 1)
			r.count("bytes that collections deleted", int(report.DeletedBytes))
			r.count("bytes that collections rewrote", int(report.RewrittenBytes))
		}
		r.note("collected %+v: %v", report, err)
		look()
		select {
		case <-time.After(collectEvery):
		case <-done.Done():
		}
	}
}

// collect does not give up on a collection that is merely slow, or they would pile up on a busy machine.
func (r *run) collect(ctx context.Context) (api.GC, error) {
	ctx, cancel := context.WithTimeout(ctx, cluster.Patience/2)
	defer cancel()
	before := r.mutings.Load()
	go func() {
		for r.sleep(collectWithin); ctx.Err() == nil && r.mutings.Load() == before; {
			r.sleep(time.Second)
		}
		cancel()
	}()
	return r.operator.GC(ctx)
}

func listPacks(ctx context.Context, store chunks.Store) (names []string, _ error) {
	for object, err := range store.List(ctx, "packs") {
		if err != nil {
			return nil, err
		}
		names = append(names, object.Name)
	}
	slices.Sort(names)
	return names, nil
}

// retireForksUntil reads and deletes the oldest fork whenever there are many. Each has outlived some collections by then.
func (r *run) retireForksUntil(done context.Context) {
	const kept = 20
	for ; done.Err() == nil; r.sleep(100 * time.Millisecond) {
		r.mu.Lock()
		if len(r.forks) <= kept {
			r.mu.Unlock()
			continue
		}
		fork := r.forks[0]
		r.forks = r.forks[1:]
		r.mu.Unlock()
		r.read(fork, 30*time.Second)
		r.insist(fmt.Sprint("delete ", fork.name), replyWithin, func(ctx context.Context) error {
			if err := r.operator.Workspace(fork.name).Delete(ctx); !hasCode(err, api.CodeNoWorkspace) {
				return err
			}
			return nil
		})
	}
}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && refusal.Code == code
}
