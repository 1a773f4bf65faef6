package guestproto

// SubjectSystem carries the worker's requests about what a machine has outside /workspace: a
// SystemOrder, answered with a SystemReply.
const SubjectSystem = "system"

// The views that are the layers of a machine's root. They never change, and can be read for as
// long as the machine lives.
const (
	ImageView uint64 = 1<<62 + iota
	SavedView
)

// Whiteout is the target of a symlink in a saved layer that says that the image's file at that
// path was removed. No link that leads anywhere has it.
const Whiteout = "/dev/null/whiteout"

// Expendable is what a save leaves out if the whole would be too large.
var Expendable = []string{"tmp", "var/tmp", "var/cache", "root/.cache", "root/.npm"}

// An Owner is a user and a group.
type Owner struct {
	_           struct{} `cbor:",toarray"`
	User, Group uint16
}

// A SystemOrder holds one request.
type SystemOrder struct {
	Mount *Mount
	Save  *Save
}

// Mount gives the machine its root, before its first job. A container that is not told has the
// host's software, and nothing saved.
type Mount struct {
	// Image and Saved are the top directories of the two views, or nil.
	Image, Saved *Entry
}

// Save asks for the changes that lead from the mounted saved layer to one that holds all that
// the root now differs in from the image. They come as queries with AskKeep, before the reply.
type Save struct {
	// MaxBytes is what the sizes of the files that were written on this machine must stay below.
	MaxBytes int64
	// Always asks for the changes even if no file's times have moved since they were last sent.
	Always bool
}

// A SystemReply answers a SystemOrder.
type SystemReply struct {
	Failure string
	// Unchanged says that no change was sent, since the last save still holds.
	Unchanged bool
	// Trimmed says that what is Expendable was left out.
	Trimmed  bool
	Warnings []string
}
