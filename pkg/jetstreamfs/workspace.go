package jetstreamfs

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/bucket"
)

// Info describes a workspace.
type Info struct {
	Name string
	// ID is never used again, though a name may be.
	ID               string
	Revision         uint64
	Created, Updated time.Time
	Usage            Usage
	Settings         Settings
	// MachineBytes sums the latest saves of its machines. MachineRoom is the most that one may have: what the files leave of the quota, up to 8 GiB.
	MachineBytes, MachineRoom int64
}

func (h header) info() Info {
	h.Settings.Labels = maps.Clone(h.Settings.Labels)
	return Info{h.Name, h.ID, h.Revision, h.Created, h.Updated, h.Usage, h.Settings, h.MachineBytes, h.machineRoom()}
}

func missing(name string) error { return fmt.Errorf("%w %q", ErrNoWorkspace, name) }

func newID() string {
	var id [12]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// A Workspace is a workspace as it stood when it was opened. Until Close, garbage collection
// spares all that it can read and all that its Edits write. It is safe for concurrent use.
type Workspace struct {
	store *Store
	key   headKey
	state *state
	src   *source
	files Tree
	pin   *pin
	// epoch is that of the oldest state whose content the Workspace may refer to.
	epoch uint32
}

// An OpenMode says what to do about a workspace that does not exist.
type OpenMode int

// The modes.
const (
	// Existing gives ErrNoWorkspace.
	Existing OpenMode = iota
	// Create creates an empty one, at revision 0.
	Create
	// CreateOnCommit gives an empty one that exists for others only once something is committed to it.
	CreateOnCommit
)

// Workspace opens a workspace at its latest revision.
func (s *Store) Workspace(ctx context.Context, name Key, mode OpenMode) (*Workspace, error) {
	key, err := name.head()
	if err != nil {
		return nil, err
	}
	current, err := s.read(ctx, key)
	if err == nil && current.Stage != live {
		if mode == Existing {
			return nil, missing(name.Name)
		}
		current, err = s.create(ctx, key, name, mode)
	}
	if err != nil {
		return nil, err
	}
	return s.handle(ctx, key, current)
}

func (s *Store) handle(ctx context.Context, key headKey, current *state) (_ *Workspace, err error) {
	if current.damage != nil {
		return nil, current.damage
	}
	w := &Workspace{store: s, key: key, state: current, src: s.source(key.tenant, current.header), epoch: current.Epoch}
	if w.files, err = current.files(ctx, w.src); err != nil {
		return nil, err
	}
	w.pin = s.newPin(key.tenant, current.header)
	return w, nil
}

func (s *Store) create(ctx context.Context, key headKey, name Key, mode OpenMode) (*state, error) {
	stage := live
	if mode == CreateOnCommit {
		stage = unborn
	}
	return s.swap(ctx, key, func(current *state) (head, error) {
		h := current.head
		switch h.Stage {
		case live, stage:
			return head{}, errKeep
		case unborn:
			h.Stage = live
			return h, nil
		}
		id, now := newID(), time.Now().UTC()
		var u update
		for _, dir := range []string{filesDir, logDir, snapshotsDir, marksDir, basesDir, receiptsDir, notesDir} {
			u.put(dir, emptyRoot(now.UnixNano()))
		}
		u.keep(filesDir, logPath(0), Revision{Time: now, Command: "create"})
		h = head{header: header{Name: name.Name, Image: name.Image, ID: id, Family: id, Stage: stage, Created: now, Updated: now}}
		return h.with(&u), s.bury(ctx, key, current)
	})
}

// bury moves the head of a workspace that does not show out of its name's way. Garbage collection needs
// it, since a head that is merely missing might have been lost.
func (s *Store) bury(ctx context.Context, key headKey, current *state) error {
	if current.ID == "" {
		return nil
	}
	h := current.head
	h.Stage = deleted
	h.Serial++
	value, err := h.encode()
	if err != nil {
		return err
	}
	if _, err := s.heads[key.shard].Swap(ctx, key.grave(h.ID).key, value, 0); err != nil && !errors.Is(err, bucket.ErrChanged) {
		return storageError{err}
	}
	s.backups.add(key.grave(h.ID))
	return nil
}

// Close ends the use of the Workspace, its Trees and its Edits.
func (w *Workspace) Close() { w.pin.release() }

// Latest returns the workspace as it stands now. Content written for an Edit of either can be put in an
// Edit of the other. The two are closed together.
func (w *Workspace) Latest(ctx context.Context) (*Workspace, error) {
	current, err := w.store.read(ctx, w.key)
	if err == nil {
		err = w.continuedBy(current)
	}
	if err != nil {
		return nil, err
	}
	latest := *w
	latest.state = current
	latest.files, err = current.files(ctx, w.src)
	return &latest, err
}

func (w *Workspace) continuedBy(current *state) error {
	if current.ID != w.state.ID || current.Stage == deleted {
		return missing(w.state.Name)
	}
	return current.damage
}

// Info describes the workspace as it was opened.
func (w *Workspace) Info() Info { return w.state.info() }

// Tree returns the revision that the workspace was opened at.
func (w *Workspace) Tree() Tree { return w.files }

// Edit starts a change of that revision.
func (w *Workspace) Edit() *Edit { return newEdit(w.files) }

// Stat describes a workspace without opening it.
func (s *Store) Stat(ctx context.Context, name Key) (Info, error) {
	key, err := name.head()
	if err != nil {
		return Info{}, err
	}
	current, err := s.read(ctx, key)
	if err != nil {
		return Info{}, err
	} else if current.Stage != live {
		return Info{}, missing(name.Name)
	}
	return current.info(), nil
}

// List yields, in order, the workspaces or images of a key's tenant whose names sort after the key's, which may be empty.
// One whose head is damaged has only a name.
func (s *Store) List(ctx context.Context, after Key) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		names, err := s.names(ctx, after)
		if err != nil {
			yield(Info{}, err)
			return
		}
		for _, name := range names {
			if name <= after.Name {
				continue
			}
			key, _ := Key{after.Tenant, name, after.Image}.head()
			entry, err := s.heads[key.shard].Get(ctx, key.key)
			if err != nil {
				yield(Info{}, storageError{err})
				return
			}
			h, damage := decodeHead(entry.Value)
			if h.Name = name; (h.Stage == live || (damage != nil && entry.Sequence != 0)) && !yield(h.info(), nil) {
				return
			}
		}
	}
}

// names lists, in order, the names that have a head.
func (s *Store) names(ctx context.Context, like Key) (names []string, err error) {
	if err := CheckName("tenant", like.Tenant); err != nil {
		return nil, err
	}
	for _, heads := range s.heads {
		keys, err := heads.Keys(ctx, like.prefix()+"*")
		if err != nil {
			return nil, storageError{err}
		}
		for _, key := range keys {
			names = append(names, nameIn(key))
		}
	}
	slices.Sort(names)
	return names, nil
}

// Delete removes a workspace. Garbage collection then removes the content that no fork shares.
func (s *Store) Delete(ctx context.Context, name Key) error {
	key, err := name.head()
	if err != nil {
		return err
	}
	info, err := s.Stat(ctx, name)
	if err != nil {
		return err
	}
	return s.delete(ctx, key, func(h header) bool { return h.ID == info.ID })
}

func (s *Store) delete(ctx context.Context, key headKey, meant func(header) bool) error {
	_, err := s.swap(ctx, key, func(current *state) (head, error) {
		h := current.head
		if h.ID == "" || h.Stage == deleted || !meant(h.header) {
			return head{}, errKeep
		}
		h.Stage, h.Updated = deleted, time.Now().UTC()
		return h, nil
	})
	return err
}

// Wait returns once a workspace exists and is past a revision, or, having existed, is deleted.
func (s *Store) Wait(ctx context.Context, name Key, revision uint64) error {
	key, err := name.head()
	if err != nil {
		return err
	}
	changed := make(chan struct{}, 1)
	stop, err := s.heads[key.shard].Notify(key.key, func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return storageError{err}
	}
	defer stop()
	for id := ""; ; {
		current, err := s.read(ctx, key)
		switch {
		case err != nil:
			return err
		case id != "" && (current.ID != id || current.Stage != live):
			return missing(name.Name)
		case current.Stage == live && current.Revision > revision:
			return nil
		case current.Stage == live:
			id = current.ID
		}
		select {
		case <-changed:
		case <-time.After(2 * time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
