package api

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"
)

// A Ref names a workspace's tree.
type Ref struct {
	Workspace string `json:"workspace,omitempty"`
	// Revision is a number or a snapshot's name. Empty means the latest.
	Revision string `json:"revision,omitempty"`
}

// The types of an Entry.
const (
	TypeFile    = "file"
	TypeDir     = "dir"
	TypeSymlink = "symlink"
	// TypeNone is for a put that removes.
	TypeNone = "none"
)

// An Entry describes a file, directory or symlink.
type Entry struct {
	// Path is relative to the workspace, whose own is ".", and passes through no symlink.
	Path Text   `json:"path"`
	Type string `json:"type"`
	// Mode holds the low twelve bits of a Unix mode.
	Mode    uint32    `json:"mode"`
	Size    int64     `json:"size"`
	ModTime time.Time `json:"mtime"`
	Target  Text      `json:"target,omitempty"`
	// Version identifies a file's bytes.
	Version string `json:"version,omitempty"`
	// Attached counts the bytes of the file, from Offset, that are in the reply's attachment.
	Attached int   `json:"attached,omitempty"`
	Offset   int64 `json:"offset,omitempty"`
}

// A StatRequest asks about a path.
type StatRequest struct {
	Ref
	Path Text `json:"path"`
	// NoFollow asks about a symlink itself.
	NoFollow bool `json:"no_follow,omitempty"`
}

// A Stat is an entry, and the revision that it was found in.
type Stat struct {
	Entry
	Revision uint64 `json:"revision"`
}

// A ReadRequest asks for part of a file. The reply holds at most 768 KiB.
type ReadRequest struct {
	Ref
	Path   Text  `json:"path"`
	Offset int64 `json:"offset,omitempty"`
	// Length, if zero, is as much as fits.
	Length int64 `json:"length,omitempty"`
}

// A Filter picks paths by patterns as in .gitignore: one without a slash matches a name at any depth,
// one with a slash matches the path from where the walk starts, and ** crosses directories.
type Filter struct {
	// Include, if not empty, keeps only what matches one of its patterns.
	Include []Text `json:"include,omitempty"`
	// Exclude drops what matches, and all below it.
	Exclude []Text `json:"exclude,omitempty"`
}

// A FindRequest lists what is below a directory, depth first and in byte order. Any other path lists as itself.
type FindRequest struct {
	Ref
	Filter
	Path Text `json:"path,omitempty"`
	// Depth 1 lists a directory's own entries. Zero is no limit.
	Depth int    `json:"depth,omitempty"`
	Type  string `json:"type,omitempty"`
	// Contents attaches the files' bytes. A file that does not fit comes again on the next page.
	Contents bool `json:"contents,omitempty"`
	// Limit bounds the page further. Cursor is that of the page before; name its revision too.
	Limit  int  `json:"limit,omitempty"`
	Cursor Text `json:"cursor,omitempty"`
}

// A Listing is a page of entries. More follow if Cursor is set, even if this page is empty.
type Listing struct {
	Entries  []Entry `json:"entries"`
	Revision uint64  `json:"revision"`
	Cursor   Text    `json:"cursor,omitempty"`
}

// A GrepRequest searches the text files at or below a path.
type GrepRequest struct {
	Ref
	Filter
	Path Text `json:"path,omitempty"`
	// Pattern is in RE2's syntax, or, with Fixed, plain text.
	Pattern    Text `json:"pattern"`
	Fixed      bool `json:"fixed,omitempty"`
	IgnoreCase bool `json:"ignore_case,omitempty"`
	// Before and After are lines of context, at most 100 each.
	Before int  `json:"before,omitempty"`
	After  int  `json:"after,omitempty"`
	Cursor Text `json:"cursor,omitempty"`
}

// Matches is a page of lines. More follow if Cursor is set.
type Matches struct {
	Lines    []Line `json:"lines"`
	Revision uint64 `json:"revision"`
	Cursor   Text   `json:"cursor,omitempty"`
}

// A Line matches a pattern, or is context.
type Line struct {
	Path    Text  `json:"path"`
	Number  int64 `json:"number"`
	Text    Text  `json:"text"`
	Context bool  `json:"context,omitempty"`
	// Truncated says that Text is the first 4 KiB.
	Truncated bool `json:"truncated,omitempty"`
}

// A ChangeRequest makes its operations one commit, or changes nothing.
type ChangeRequest struct {
	Workspace string `json:"workspace,omitempty"`
	Ops       []Op   `json:"ops"`
	// Message goes in the history, in place of a summary of the operations.
	Message string `json:"message,omitempty"`
	// Checkout marks the commit as an import, and identifies the folder that it came from.
	Checkout string `json:"checkout,omitempty"`
	// More keeps the transaction open. The reply's Continue is the subject for its next request, which counts
	// its Part from 1 and is sent within a minute. Abort ends it with nothing changed.
	More  bool `json:"more,omitempty"`
	Part  int  `json:"part,omitempty"`
	Abort bool `json:"abort,omitempty"`
}

// The kinds of Op.
const (
	// DoWrite sets a file's content to Data and the attached bytes. It makes missing parents.
	DoWrite = "write"
	// DoData adds more bytes to the write or put before it.
	DoData = "data"
	// DoEdit makes Replacements, all or none.
	DoEdit = "edit"
	// DoMkdir makes a directory; with Recursive, its parents too, and one that exists is no error.
	DoMkdir = "mkdir"
	// DoRemove removes a file or an empty directory; with Recursive, any directory.
	DoRemove = "remove"
	// DoMove is rename(2), from Path to To.
	DoMove = "move"
	// DoCopy copies Path, which may be a directory, to To in constant time.
	DoCopy = "copy"
	// DoSymlink makes Path a symlink to Target.
	DoSymlink = "symlink"
	// DoChmod sets Mode.
	DoChmod = "chmod"
	// DoPut is an import's: it gives Path exactly the Type, Mode, ModTime and content, and follows no symlink.
	// A file with a Target gets the bytes of the file at that path, as a hard link in an archive does.
	// TypeNone removes. Only with Recursive is a directory that is not empty replaced or removed.
	DoPut = "put"
	// DoLayer begins an image's next layer. In a layer, puts of names that start with ".wh." remove
	// what lower layers have, as the OCI image format has it.
	DoLayer = "layer"
)

// An Op is one step of a ChangeRequest.
type Op struct {
	Do     string `json:"op"`
	Path   Text   `json:"path,omitempty"`
	To     Text   `json:"to,omitempty"`
	Target Text   `json:"target,omitempty"`
	Type   string `json:"type,omitempty"`
	// Mode, where it is optional, defaults to the file's own, or to 0644 and 0755.
	Mode    *Mode     `json:"mode,omitempty"`
	ModTime time.Time `json:"mtime,omitzero"`
	// User and Group own what is put in an image. A workspace keeps no owners.
	User  int `json:"user,omitempty"`
	Group int `json:"group,omitempty"`

	Data Text `json:"data,omitempty"`
	// Attached counts the bytes that the operation takes from the request's attachment.
	Attached int `json:"attached,omitempty"`
	// Reuse has a put keep the bytes that the path had at this revision.
	Reuse        uint64        `json:"reuse,omitempty"`
	Replacements []Replacement `json:"replacements,omitempty"`

	Append bool `json:"append,omitempty"`
	// Exclusive refuses to replace anything. IfVersion refuses unless the file has that Entry.Version.
	Exclusive bool   `json:"exclusive,omitempty"`
	IfVersion string `json:"if_version,omitempty"`
	Recursive bool   `json:"recursive,omitempty"`
	// MissingOK lets a removal find nothing.
	MissingOK bool `json:"missing_ok,omitempty"`
}

// A Mode is the low twelve bits of a Unix mode. In JSON it is a number, 493, or a string in octal, "755".
type Mode uint32

// UnmarshalJSON implements json.Unmarshaler.
func (m *Mode) UnmarshalJSON(data []byte) error {
	var octal string
	if json.Unmarshal(data, &octal) != nil {
		return json.Unmarshal(data, (*uint32)(m))
	}
	mode, err := strconv.ParseUint(octal, 8, 12)
	if *m = Mode(mode); err != nil {
		return fmt.Errorf("the mode %.20q is not an octal number such as 644", octal)
	}
	return nil
}

// A Replacement swaps exact bytes. Old must occur once, or with All at least once, in the file as it was before the edit.
type Replacement struct {
	Old Text `json:"old"`
	New Text `json:"new"`
	All bool `json:"all,omitempty"`
}

// A Commit is the outcome of a write. Revision is durable. If nothing changed, it is the one that was seen.
type Commit struct {
	Revision         uint64   `json:"revision"`
	Changes          []Change `json:"changes"`
	ChangesTruncated bool     `json:"changes_truncated,omitempty"`
	// Continue is set, alone, in answer to More.
	Continue string `json:"continue,omitempty"`
}

// A WatchRequest waits up to ten seconds for revisions after the given one.
type WatchRequest struct {
	Workspace string `json:"workspace,omitempty"`
	After     uint64 `json:"after"`
	// Path, if set, keeps to changes at or below it.
	Path Text `json:"path,omitempty"`
}

// Events holds the next revisions. After is for the next request.
type Events struct {
	Events []Event `json:"events"`
	After  uint64  `json:"after"`
}

// An Event is a revision and what it changed.
type Event struct {
	Revision
	Changes          []Change `json:"changes"`
	ChangesTruncated bool     `json:"changes_truncated,omitempty"`
}
