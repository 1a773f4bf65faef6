// Package object parses and builds git's trees, commits and tags. What is unusual is an error.
package object

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

type (
	// An ID is an object's SHA-1.
	ID = plumbing.Hash
	// A Type is a kind of object.
	Type = plumbing.ObjectType
	// A Mode is the mode of a tree's entry. Zero means that there is no entry.
	Mode = filemode.FileMode
)

// The types of objects.
const (
	BlobType   = plumbing.BlobObject
	TreeType   = plumbing.TreeObject
	CommitType = plumbing.CommitObject
	TagType    = plumbing.TagObject
)

// The modes of entries.
const (
	Dir        = filemode.Dir
	Regular    = filemode.Regular
	Executable = filemode.Executable
	Symlink    = filemode.Symlink
	Submodule  = filemode.Submodule
)

// HexSize is the length of an ID in full.
const HexSize = 40

// The objects without content.
var (
	EmptyTree = plumbing.ComputeHash(TreeType, nil)
	EmptyBlob = plumbing.ComputeHash(BlobType, nil)
)

// ErrMalformed says that an object is not as git itself writes it.
var ErrMalformed = errors.New("malformed object")

// ParseID reads an ID in full.
func ParseID(text string) (id ID, ok bool) {
	if len(text) != HexSize {
		return id, false
	}
	_, err := hex.Decode(id[:], []byte(text))
	return id, err == nil
}

// ParseType reads the name of a type.
func ParseType(name string) (Type, bool) {
	t, err := plumbing.ParseObjectType(name)
	return t, err == nil && !t.IsDelta()
}

// IsFile reports whether m is the mode of a regular file, executable or not.
func IsFile(m Mode) bool { return m == Regular || m == Executable }

// Octal returns m in six digits.
func Octal(m Mode) string { return fmt.Sprintf("%06o", uint32(m)) }

// IsBinary applies git's test for content that is not text.
func IsBinary(data []byte) bool { return bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0 }

// A TreeEntry is a name in a tree.
type TreeEntry struct {
	Name string
	Mode Mode
	ID   ID
}

// Key is what orders the entries of a tree: a directory's name has a final slash.
func (e TreeEntry) Key() string {
	if e.Mode == Dir {
		return e.Name + "/"
	}
	return e.Name
}

// SafeName reports whether git would take name as a part of a tracked path. It errs on the side
// of refusing the spellings of ".git" on other filesystems.
func SafeName(name string) bool {
	if name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
		return false
	}
	if name[0] != '.' && name[0]|0x20 != 'g' && !strings.Contains(name, `\`) {
		return true
	}
	for part := range strings.SplitSeq(name, `\`) {
		part, _, _ = strings.Cut(part, ":")
		if part = strings.TrimRight(part, ". "); strings.EqualFold(part, ".git") || strings.EqualFold(part, "git~1") {
			return false
		}
	}
	return true
}

var treeModes = map[string]Mode{
	"40000": Dir, "040000": Dir, "100644": Regular, "100664": Regular, "100755": Executable, "120000": Symlink, "160000": Submodule,
}

// ParseTree parses a tree. Its names are safe and in order.
func ParseTree(data []byte) ([]TreeEntry, error) {
	entries := make([]TreeEntry, 0, len(data)/36)
	previous := ""
	for text := string(data); text != ""; {
		head, rest, _ := strings.Cut(text, "\x00")
		mode, name, _ := strings.Cut(head, " ")
		e := TreeEntry{Name: name, Mode: treeModes[mode]}
		key := e.Key()
		if e.Mode == 0 || len(rest) < len(e.ID) || !SafeName(name) || key <= previous {
			return nil, ErrMalformed
		}
		text, previous = rest[copy(e.ID[:], rest):], key
		entries = append(entries, e)
	}
	return entries, nil
}

// AppendTreeEntry appends e to the content of a tree.
func AppendTreeEntry(tree []byte, e TreeEntry) []byte {
	tree = append(strconv.AppendUint(tree, uint64(e.Mode), 8), ' ')
	return append(append(append(tree, e.Name...), 0), e.ID[:]...)
}
