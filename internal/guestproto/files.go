package guestproto

// A Hash is the SHA-256 of a chunk.
type Hash = [32]byte

// A Kind is a type of file.
type Kind uint8

// The kinds of file that a workspace holds.
const (
	File Kind = iota + 1
	Dir
	Symlink
)

// An Entry describes a file of a revision.
type Entry struct {
	_       struct{} `cbor:",toarray"`
	Name    string
	Kind    Kind
	Perm    uint32
	Owner   Owner
	ModTime int64 // in nanoseconds since 1970
	Size    int64
	Target  string
}

// A View is a directory of the guest that shows one revision at a time. While no job uses
// it, the worker may move it to another revision, and the guest's kernel then keeps all that
// it has cached of the paths that did not change.
type View struct {
	// ID is that of an earlier view, or else names a new one.
	ID   uint64
	Root Entry
	// Updates lead from the view's last revision to the job's.
	Updates []Update
	// Drop lists views that will not be used again.
	Drop []uint64
	// Reuse, if set, lets the guest show the files that an earlier job wrote in place of the view's own. No job uses the view then.
	Reuse *Reuse
}

// Reuse says how what a job left differs from a view's new revision.
type Reuse struct {
	Job     uint64
	Updates []Update
}

// WrittenShare is the part of the scratch limit, as a divisor, that a guest may spend on files to reuse.
// As much again may await a Reuse.
const WrittenShare = 16

// MountViews and a job's number add up to the view of its mounts, which ends with the job.
const MountViews uint64 = 1 << 63

// An Update gives a path's new entry, or nil if it is gone. A directory that stays one keeps
// its entries. Nothing is listed below one that appears or disappears.
type Update struct {
	_     struct{} `cbor:",toarray"`
	Path  string
	Entry *Entry
}

// A Question is a kind of query.
type Question uint8

// The questions. Content is asked for by path, never by hash, so knowing a hash grants nothing.
const (
	// AskList asks for the entries of the directory Path that sort after After. As far as
	// is quick, the worker adds listings of the directories below it, then of those in Ahead and
	// below them, up to Budget entries.
	AskList Question = iota + 1
	// AskEntry asks for the entry at Path, if there is one.
	AskEntry
	// AskBytes asks for the bytes of the first of Spans, and of as many more as is quick.
	AskBytes
	// AskHashes asks for the hashes of the chunks of the file Path, but for the first Skip.
	AskHashes
	// AskHoles asks for the first runs of holes in the file Path, up to MaxHoles.
	AskHoles
	// AskKeep hands over Changes of the save that the worker has ordered. It names no view.
	AskKeep
)

// MaxHoles is how many holes of a file the guest learns of. Later ones read as zeros all the same.
const MaxHoles = 1024

// A Query asks about a view that a running job uses, or about a layer of the root.
type Query struct {
	_       struct{} `cbor:",toarray"`
	View    uint64
	Ask     Question
	Path    string
	After   string
	Ahead   []string
	Budget  int
	Skip    int
	Spans   []Span
	Changes []Change
}

// A Span is a range within a file.
type Span struct {
	_              struct{} `cbor:",toarray"`
	Path           string
	Offset, Length int64
}

// A Listing is all the entries of a directory. It comes after that of its parent.
type Listing struct {
	_       struct{} `cbor:",toarray"`
	Path    string
	Entries []Entry
}

// An Answer answers a Query.
type Answer struct {
	_        struct{} `cbor:",toarray"`
	Entries  []Entry
	Listings []Listing
	Bytes    []Bytes
	Hashes   []Hash
	Holes    []Span
	// More says that the entries or hashes go on.
	More  bool
	Error string
}
