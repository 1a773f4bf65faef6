// Package jetstreamfs keeps workspaces: durable, versioned file trees.
//
// A workspace is one JetStream KV key, its head, over an immutable Merkle tree in a chunk store.
// Open one, change an Edit of it, and Commit: chunks are stored first, and then one compare-and-swap
// of the head lands the change, whole or not at all. docs/storage.md gives the format and the promises.
//
// This package is for programs that hold the fleet's storage credentials, and it asks no policy.
// Other programs use package client.
package jetstreamfs

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/berth/berth/internal/bucket"
	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/internal/packfile"
	"github.com/berth/berth/pkg/chunks"
)

// One stream takes about one write per fsync, so heads are spread over several. The count is part of the format.
const shards = 8

// Options configure a Store. The zero value is usable.
type Options struct {
	// Replicas applies to the buckets that Open creates.
	Replicas int
	// CacheBytes bounds the nodes and content kept in memory. The default is 256 MiB.
	CacheBytes int64
	// Logger hears of background work that failed and will be tried again.
	Logger *slog.Logger
}

// A Store holds workspaces. Any number of Stores, in any number of processes, may share
// one JetStream and one chunk store. It is safe for concurrent use.
type Store struct {
	heads  [shards]*bucket.Bucket
	pins   *bucket.Bucket
	chunks chunks.Store
	caches caches
	log    *slog.Logger

	slotsMu sync.Mutex
	slots   *lru.Cache[headKey, *slot]
	backups backupQueue

	background context.Context
	stop       context.CancelFunc
	tasks      sync.WaitGroup

	// fault, in tests, can fail the step that a label names.
	fault func(label string) error
}

// Open returns a Store, and creates its buckets if need be.
func Open(ctx context.Context, js jetstream.JetStream, store chunks.Store, opts Options) (*Store, error) {
	const slotBytes = 32 << 20
	s := &Store{
		chunks: store, caches: newCaches(cmp.Or(opts.CacheBytes, defaultCacheBytes)),
		log: cmp.Or(opts.Logger, slog.Default()), slots: lru.New[headKey, *slot](slotBytes),
		fault: func(string) error { return nil },
	}
	var err error
	for shard := range s.heads {
		config := bucket.Config{Name: fmt.Sprintf("BERTH_HEADS_%d", shard), Replicas: opts.Replicas}
		if s.heads[shard], err = bucket.Open(ctx, js, config); err != nil {
			return nil, storageError{err}
		}
	}
	if s.pins, err = bucket.Open(ctx, js, bucket.Config{Name: "BERTH_PINS", Replicas: opts.Replicas, TTL: pinLifetime}); err != nil {
		return nil, storageError{err}
	}
	s.background, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.tasks.Go(s.backUpRegularly)
	return s, nil
}

// Close ends background work, and backs up the heads that this Store changed.
func (s *Store) Close() error {
	s.slotsMu.Lock()
	s.stop()
	s.slotsMu.Unlock()
	s.tasks.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return s.backUpQueued(ctx)
}

// spawn runs background work, unless the Store is closed.
func (s *Store) spawn(task func()) {
	s.slotsMu.Lock()
	defer s.slotsMu.Unlock()
	if s.background.Err() == nil {
		s.tasks.Go(task)
	}
}

// A Key names a workspace.
type Key struct {
	Tenant, Name string
	// Image picks a second set of names, for the root filesystems of machines.
	Image bool
}

// prefix is how the keys of a tenant's workspaces, or of its images, begin.
func (k Key) prefix() string {
	if k.Image {
		return token(k.Tenant) + ".image."
	}
	return token(k.Tenant) + ".name."
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

// CheckName refuses what cannot be the name of a workspace, a tenant, a snapshot or the like. What says which it is.
func CheckName(what, name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%w %s name %.120q: use up to 100 letters, digits, dots, dashes and underscores, and start with a letter or a digit",
			ErrInvalidName, what, name)
	}
	return nil
}

// A headKey locates a head: that of a name, or that of a deleted workspace whose name was taken again.
type headKey struct {
	tenant string
	shard  int
	key    string
}

// token fits a checked name into one token of a subject.
func token(name string) string { return strings.ReplaceAll(name, ".", "=") }

// nameIn reverses token for a key's last part.
func nameIn(key string) string {
	return strings.ReplaceAll(key[strings.LastIndexByte(key, '.')+1:], "=", ".")
}

func (k Key) head() (headKey, error) {
	if err := cmp.Or(CheckName("tenant", k.Tenant), CheckName("workspace", k.Name)); err != nil {
		return headKey{}, err
	}
	key := k.prefix() + token(k.Name)
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(key))
	return headKey{k.Tenant, int(hash.Sum32() % shards), key}, nil
}

func (k headKey) grave(id string) headKey {
	return headKey{k.tenant, k.shard, token(k.tenant) + ".gone." + id}
}

func (s *Store) packs(tenant, family string) packfile.Folder {
	return packfile.Folder{Store: s.chunks, Path: "packs/" + tenant + "/" + family}
}

func (s *Store) source(tenant string, h header) *source {
	return &source{s.caches, s.packs(tenant, h.Family).NewWriter(h.Epoch)}
}

// scan visits the head of every workspace of a tenant, deleted ones too. A head that cannot be decoded comes as its error.
func (s *Store) scan(ctx context.Context, tenant string, visit func(headKey, head, error) error) error {
	if err := CheckName("tenant", tenant); err != nil {
		return err
	}
	for shard, heads := range s.heads {
		for entry, err := range heads.Census(ctx, token(tenant)) {
			if err != nil {
				return storageError{err}
			}
			h, damage := decodeHead(entry.Value)
			if damage != nil {
				h.Name, h.Image = nameIn(entry.Key), strings.Contains(entry.Key, ".image.")
			}
			if err := visit(headKey{tenant, shard, entry.Key}, h, damage); err != nil {
				return err
			}
		}
	}
	return nil
}
