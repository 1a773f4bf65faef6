package jetstreamfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/pkg/chunks"
)

// A changed head is copied to the chunk store within about this time.
const backupEvery = 10 * time.Second

// Each copy waits for an fsync or a PUT, so one at a time would fall behind a burst of new workspaces.
const parallelBackups = 16

// No head is larger than a NATS message.
const maxHeadBytes = 1 << 20

// A backup is named by its serial, so that a late writer cannot replace a newer copy with an older one.
type backup struct {
	tenant, family, id string
	serial             uint64
}

func (b backup) name() string {
	return fmt.Sprintf("heads/%s/%s.%s.%d", b.tenant, b.family, b.id, b.serial)
}

// backupQueue holds the heads that this process changed, each with its last copy if that is known.
type backupQueue struct {
	mu     sync.Mutex
	queued map[headKey]bool
	// written is the last round's, so that a busy head's copies replace one another. Garbage collection removes the rest.
	written map[headKey]backup
	// unchecked holds the copies that may have been stored too late: see withdrawIfLate.
	unchecked map[backup]headKey
}

func (q *backupQueue) checkLater(b backup, key headKey) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.unchecked == nil {
		q.unchecked = map[backup]headKey{}
	}
	q.unchecked[b] = key
}

func (q *backupQueue) add(key headKey) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.queued == nil {
		q.queued = map[headKey]bool{}
	}
	q.queued[key] = true
}

func (s *Store) backUpRegularly() {
	for ticks := time.Tick(backupEvery); ; {
		select {
		case <-s.background.Done():
			return
		case <-ticks:
		}
		if err := s.backUpQueued(s.background); err != nil && s.background.Err() == nil {
			s.log.Warn("backing up heads failed; trying again", "error", err)
		}
	}
}

// backUpQueued is never called concurrently.
func (s *Store) backUpQueued(ctx context.Context) error {
	q := &s.backups
	q.mu.Lock()
	queued, earlier, unchecked := q.queued, q.written, q.unchecked
	q.queued, q.written, q.unchecked = nil, map[headKey]backup{}, nil
	q.mu.Unlock()
	// After one failure the store is likely down, so the rest go back in the queue untried.
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBackups)
	for b, key := range unchecked {
		group.Go(func() error { return s.withdrawIfLate(ctx, key, b) })
	}
	for key := range queued {
		group.Go(func() error {
			written, err := s.backUpKey(ctx, key)
			if err != nil {
				q.add(key)
				return err
			}
			if old := earlier[key]; old.id == written.id && old.serial < written.serial {
				_ = s.chunks.Delete(ctx, old.name())
			}
			q.mu.Lock()
			defer q.mu.Unlock()
			q.written[key] = written
			return nil
		})
	}
	return group.Wait()
}

func (s *Store) backUpKey(ctx context.Context, key headKey) (backup, error) {
	entry, err := s.heads[key.shard].Get(ctx, key.key)
	if err != nil {
		return backup{}, storageError{err}
	}
	h, err := decodeHead(entry.Value)
	if err != nil { // The key is gone, or is not worth copying.
		return backup{}, nil
	}
	return s.backUp(ctx, key, h)
}

func (s *Store) backUp(ctx context.Context, key headKey, h head) (backup, error) {
	b := backup{key.tenant, h.Family, h.ID, h.Serial}
	value, err := h.encode()
	if err == nil {
		err = s.chunks.Put(ctx, b.name(), value)
	}
	if err != nil {
		s.backups.checkLater(b, key)
		return backup{}, storageError{err}
	} else if h.Stage == deleted {
		return b, nil
	}
	return b, s.withdrawIfLate(ctx, key, b)
}

// withdrawIfLate deletes a copy whose workspace was deleted while it was on its way. If garbage collection has been
// and gone, the copy would pass for that of a lost head, and stop its family from being collected for good.
func (s *Store) withdrawIfLate(ctx context.Context, key headKey, b backup) error {
	entry, err := s.heads[key.shard].Get(ctx, key.key)
	if err == nil {
		h, damage := decodeHead(entry.Value)
		if entry.Sequence != 0 && (damage != nil || (h.ID == b.id && (h.Stage != deleted || h.Serial == b.serial))) {
			return nil
		}
		s.backups.add(key) // The answer may have been a deposed leader's.
		err = s.chunks.Delete(ctx, b.name())
	}
	if err != nil {
		s.backups.checkLater(b, key)
		return storageError{err}
	}
	return nil
}

// listBackups returns each workspace's backups by its ID, newest first.
func (s *Store) listBackups(ctx context.Context, tenant string) (map[string][]backup, error) {
	found := map[string][]backup{}
	for object, err := range s.chunks.List(ctx, "heads/"+tenant) {
		if err != nil {
			return nil, storageError{err}
		}
		if parts := strings.Split(path.Base(object.Name), "."); len(parts) == 3 {
			if serial, err := strconv.ParseUint(parts[2], 10, 64); err == nil {
				found[parts[1]] = append(found[parts[1]], backup{tenant, parts[0], parts[1], serial})
			}
		}
	}
	for _, copies := range found {
		slices.SortFunc(copies, func(a, b backup) int { return cmp.Compare(b.serial, a.serial) })
	}
	return found, nil
}

var errBackupGone = errors.New("its copies were deleted meanwhile")

// readBackup returns the newest of a workspace's copies that is whole.
func (s *Store) readBackup(ctx context.Context, copies []backup) (h head, err error) {
	for _, b := range copies {
		value, getErr := chunks.Origin(s.chunks).Get(ctx, b.name(), 0, maxHeadBytes)
		if getErr != nil && !errors.Is(getErr, fs.ErrNotExist) {
			return head{}, storageError{getErr}
		}
		if getErr != nil { // It has been replaced or collected since it was listed.
			err = cmp.Or(err, errBackupGone)
		} else if h, err = decodeHead(value); err == nil {
			break
		}
	}
	return h, err
}

// Recover puts back, from their backups in the chunk store, the heads that JetStream lacks or has damaged.
// Each one's Updated time says how recent its copy was. One whose name is in use comes back as NAME-recovered-ID.
// It leaves every other workspace as it is. It goes on past a backup that it cannot use, and reports it in the error.
func (s *Store) Recover(ctx context.Context, tenant string) (recovered []Info, err error) {
	backups, err := s.listBackups(ctx, tenant)
	if err != nil {
		return nil, err
	}
	if err := s.scan(ctx, tenant, func(_ headKey, h head, _ error) error {
		delete(backups, h.ID)
		return nil
	}); err != nil {
		return nil, err
	}
	var faults []error
	var heads []head
	for _, id := range slices.Sorted(maps.Keys(backups)) {
		if h, err := s.readBackup(ctx, backups[id]); err != nil {
			faults = append(faults, fmt.Errorf("the backup of workspace %s: %w", id, err))
		} else {
			heads = append(heads, h)
		}
	}
	slices.SortFunc(heads, func(a, b head) int { return b.Created.Compare(a.Created) }) // The newest gets a contested name.
	for _, h := range heads {
		restored, err := s.putBack(ctx, tenant, h)
		if err != nil {
			faults = append(faults, fmt.Errorf("workspace %q: %w", h.Name, err))
		} else if h.Stage == live {
			recovered = append(recovered, restored)
		}
	}
	slices.SortFunc(recovered, func(a, b Info) int { return cmp.Compare(a.Name, b.Name) })
	return recovered, errors.Join(faults...)
}

func (s *Store) putBack(ctx context.Context, tenant string, h head) (Info, error) {
	key, err := Key{tenant, h.Name, h.Image}.head()
	if err != nil {
		return Info{}, err
	}
	if h.Stage != live {
		return Info{}, s.bury(ctx, key, &state{head: h})
	}
	entry, err := s.heads[key.shard].Get(ctx, key.key)
	if err != nil {
		return Info{}, storageError{err}
	}
	if _, err := decodeHead(entry.Value); entry.Sequence != 0 && !errors.Is(err, chunks.ErrCorrupt) {
		h.Name = fmt.Sprintf("%.70s-recovered-%.8s", h.Name, h.ID)
		if key, err = (Key{tenant, h.Name, h.Image}).head(); err != nil {
			return Info{}, err
		}
		entry.Sequence = 0
	}
	h.Serial++
	value, err := h.encode()
	if err == nil {
		_, err = s.heads[key.shard].Swap(ctx, key.key, value, entry.Sequence)
	}
	if err != nil {
		return Info{}, storageError{err}
	}
	s.slots.Remove(key)
	s.backups.add(key)
	return h.info(), nil
}
