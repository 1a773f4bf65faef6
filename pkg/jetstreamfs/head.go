package jetstreamfs

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/packfile"
	"github.com/berth/berth/pkg/chunks"
)

const headMagic = "BERTHHD"

// A workspace's whole state is one tree, so that saving, marking and moving it are each one walk.
// These are its top directories. All but files hold records: entries with JSON in their Target.
const (
	filesDir     = "files"     // the present revision
	logDir       = "log"       // each retained revision, by number
	snapshotsDir = "snapshots" // revisions kept by name
	marksDir     = "marks"     // trees that callers compare with later
	basesDir     = "bases"     // what the workspace has taken in of its relatives
	receiptsDir  = "receipts"  // how each job ended
	notesDir     = "notes"     // small files kept beside the workspace
	// These two are made when they are first needed.
	machinesDir         = "machines"          // what Linux machines had outside the workspace
	snapshotMachinesDir = "snapshot-machines" // machinesDir as it was for each snapshot
)

type lifeStage string

const (
	// An unborn workspace does not show yet. Its head is there so that its packs have an owner.
	unborn  lifeStage = "unborn"
	live    lifeStage = "live"
	deleted lifeStage = "deleted"
)

type header struct {
	Name  string `json:"name"`
	ID    string `json:"id"`
	Image bool   `json:"image,omitempty"`
	// Family is the ID of the workspace at the root of the forks. A family shares its packs.
	Family       string    `json:"family"`
	Stage        lifeStage `json:"stage"`
	Revision     uint64    `json:"revision"`
	Created      time.Time `json:"created"`
	Updated      time.Time `json:"updated"`
	Settings     Settings  `json:"settings"`
	Usage        Usage     `json:"usage"`
	MachineBytes int64     `json:"machine_bytes,omitempty"`
	// Serial counts the swaps, and so orders backups.
	Serial uint64 `json:"serial"`
	// Epoch and Fence belong to garbage collection: see gc.go.
	Epoch     uint32    `json:"epoch,omitempty"`
	Fence     uint32    `json:"fence,omitempty"`
	Collected time.Time `json:"collected,omitzero"`
}

// title names the head in a report.
func (h header) title() string {
	if h.Image {
		return "image " + h.Name
	}
	return h.Name
}

// A head is the value of a workspace's key: the stored state, and the updates since, which are inline.
type head struct {
	header
	root    *link
	pending [][]byte
}

func (h head) pendingBytes() (n int) {
	for _, update := range h.pending {
		n += len(update)
	}
	return n
}

func (h head) encode() ([]byte, error) {
	fields, err := json.Marshal(h.header)
	if err != nil {
		return nil, err
	}
	var e encoder
	e.Body = make([]byte, 0, len(fields)+h.pendingBytes()+4*len(h.pending)+64)
	e.string(string(fields))
	e.link(h.root)
	e.uint(uint64(len(h.pending)))
	for _, update := range h.pending {
		e.uint(uint64(len(update)))
		e.Body = append(e.Body, update...)
	}
	data, hash := e.Encode()
	return slices.Concat([]byte(headMagic), []byte{packfile.FormatVersion}, hash[:], data), nil
}

func decodeHead(value []byte) (head, error) {
	damaged := storageError{fmt.Errorf("the workspace's head: %w", chunks.ErrCorrupt)}
	value, ok := bytes.CutPrefix(value, []byte(headMagic))
	const hashEnd = 1 + len(chunks.Hash{})
	if !ok || len(value) < hashEnd {
		return head{}, damaged
	}
	if value[0] != packfile.FormatVersion {
		return head{}, storageError{fmt.Errorf("the workspace has format version %d and this program reads up to %d: %w", value[0], packfile.FormatVersion, errNewerFormat)}
	}
	chunk, hash, err := packfile.DecodeLinked(value[hashEnd:])
	if err != nil || hash != chunks.Hash(value[1:hashEnd]) {
		return head{}, damaged
	}
	d := decoder{Linked: chunk}
	fields := d.take(d.uint())
	h := head{root: d.link(), pending: make([][]byte, d.count())}
	for i := range h.pending {
		h.pending[i] = d.take(d.uint())
	}
	if d.finish() != nil || json.Unmarshal(fields, &h.header) != nil {
		return head{}, damaged
	}
	return h, nil
}

// A state is a head with its pending updates applied. It never changes.
type state struct {
	head
	// sequence is the key's in JetStream, or 0 if the key has no value.
	sequence uint64
	// top is the directory above filesDir and the others.
	top *Entry
	// damage says why top could not be built.
	damage error
}

// materialize applies a head's pending updates. It starts from an earlier state of the same root, if it is given one.
func (s *source) materialize(ctx context.Context, h head, earlier *state) (*state, error) {
	tree, applied := Tree{s, &Entry{Kind: Dir, children: h.root}}, 0
	if earlier != nil && earlier.top != nil && h.extends(earlier.head) {
		tree.root, applied = earlier.top, len(earlier.pending)
	}
	for _, update := range h.pending[applied:] {
		var err error
		if tree, err = applyUpdate(ctx, tree, update); err != nil {
			return nil, err
		}
	}
	return &state{head: h, top: tree.root}, nil
}

// extends reports whether h is an earlier head with nothing but more updates.
func (h head) extends(earlier head) bool {
	sameRoot := h.root == earlier.root || (h.root != nil && earlier.root != nil && h.root.ref == earlier.root.ref)
	return h.ID == earlier.ID && sameRoot && len(h.pending) >= len(earlier.pending) &&
		slices.EqualFunc(h.pending[:len(earlier.pending)], earlier.pending, bytes.Equal)
}

// with returns the head with one more update.
func (h head) with(u *update) head {
	data, _ := u.Encode()
	h.pending = append(slices.Clip(h.pending), data)
	return h
}

func (s *state) tree(src *source) Tree { return Tree{src, s.top} }

// files returns the present revision.
func (s *state) files(ctx context.Context, src *source) (Tree, error) {
	entry, err := s.tree(src).get(ctx, filesDir)
	if err == nil && !entry.isDir() {
		err = storageError{chunks.ErrCorrupt}
	}
	if err != nil {
		return Tree{}, err
	}
	return treeOf(src, entry), nil
}

// treeOf returns the file tree that a top directory or a record holds.
func treeOf(src *source, entry *Entry) Tree {
	return Tree{src, &Entry{Kind: Dir, Perm: entry.Perm, ModTime: entry.ModTime, children: entry.children}}
}

// record finds a record and decodes its JSON. It returns nil if there is none.
func (t Tree) record(ctx context.Context, path string, into any) (*Entry, error) {
	entry, err := t.get(ctx, path)
	if entry == nil {
		return nil, err
	}
	return entry, entry.decode(into)
}

func (e *Entry) decode(into any) error {
	if err := json.Unmarshal([]byte(e.Target), into); err != nil {
		return storageError{err}
	}
	return nil
}

// eachRecord visits the records of a top directory whose names sort after the given one.
func (t Tree) eachRecord(ctx context.Context, dir, after string, visit func(*Entry) error) error {
	entry, err := t.get(ctx, dir)
	if err != nil {
		return err
	}
	var visitErr error
	if _, err := t.src.each(ctx, entry.below(), after, func(e *Entry) bool {
		visitErr = visit(e)
		return visitErr == nil
	}); err != nil {
		return err
	}
	return visitErr
}
