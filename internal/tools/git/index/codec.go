package index

import (
	"bytes"
	"cmp"
	"crypto/sha1" //nolint:gosec // The format's checksum.
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
)

// MemoryPerByte bounds the memory that a parsed index takes for each byte of its file.
const MemoryPerByte = 4

const (
	signature       = "DIRC"
	headerSize      = 12
	fixedEntrySize  = 62
	nameLengthMask  = 0x0fff
	stageMask       = 0x3000
	extendedFlag    = 0x4000
	intentToAddFlag = 0x2000
)

var (
	order        = binary.BigEndian
	errMalformed = errors.New("a malformed index")
)

// Decode parses an index of version 2 or 3. What we cannot act on exactly is an error that names it.
func Decode(data []byte) (*Index, error) {
	if len(data) < headerSize+sha1.Size || string(data[:4]) != signature {
		return nil, errMalformed
	}
	if version := order.Uint32(data[4:]); version != 2 && version != 3 {
		return nil, fmt.Errorf("index version %d", version)
	}
	count := int(order.Uint32(data[8:]))
	if data = data[headerSize : len(data)-sha1.Size]; count > len(data)/fixedEntrySize {
		return nil, errMalformed
	}
	x := &Index{Entries: make([]Entry, count), Trees: map[string]object.ID{}}
	for i := range x.Entries {
		size, err := x.Entries[i].decode(data)
		if err != nil {
			return nil, err
		}
		if i > 0 && x.Entries[i-1].Path >= x.Entries[i].Path {
			return nil, errMalformed
		}
		data = data[size:]
	}
	if x.hasFileAsDirectory() {
		return nil, errMalformed
	}
	return x, x.decodeExtensions(data)
}

func (e *Entry) decode(data []byte) (size int, err error) {
	if len(data) < fixedEntrySize+2 {
		return 0, errMalformed
	}
	word := func(i int) uint32 { return order.Uint32(data[4*i:]) }
	e.Stat = Stat{word(2), word(3), word(9), [2]uint32{word(0), word(1)}, [2]uint32{word(4), word(5)}, [2]uint32{word(7), word(8)}}
	e.Mode, e.ID = object.Mode(word(6)), object.ID(data[40:60])
	flags, start := order.Uint16(data[60:]), fixedEntrySize
	if e.IntentToAdd = flags&extendedFlag != 0; e.IntentToAdd {
		start += 2
	}
	length := int(flags & nameLengthMask)
	size = (start + length + 8) &^ 7
	switch {
	case flags&stageMask != 0:
		return 0, errors.New("unmerged paths")
	case flags&^(nameLengthMask|extendedFlag) != 0 || e.IntentToAdd && order.Uint16(data[62:]) != intentToAddFlag:
		return 0, errors.New("paths that are skipped or assumed unchanged")
	case e.Mode == object.Submodule:
		return 0, errors.New("submodules")
	case size > len(data) || !object.IsFile(e.Mode) && e.Mode != object.Symlink:
		return 0, errMalformed
	}
	if e.Path = string(data[start : start+length]); !SafePath(e.Path) {
		return 0, errMalformed
	}
	return size, nil
}

// SafePath reports whether path may be tracked.
func SafePath(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if !object.SafeName(name) {
			return false
		}
	}
	return len(path) <= MaxPath && !strings.Contains(path, "\x00")
}

func (x *Index) hasFileAsDirectory() bool {
	for i := 1; i < len(x.Entries); i++ {
		if path := x.Entries[i-1].Path; strings.HasPrefix(x.Entries[i].Path, path) && len(x.Under(path+"/")) > 0 {
			return true
		}
	}
	return false
}

func (x *Index) decodeExtensions(data []byte) error {
	for len(data) > 0 {
		if len(data) < 8 || int(order.Uint32(data[4:])) > len(data)-8 {
			return errMalformed
		}
		name, body := string(data[:4]), data[8:8+int(order.Uint32(data[4:]))]
		switch name {
		case "TREE":
			x.Trees = make(map[string]object.ID, min(len(body)/32, len(x.Entries)))
			budget := 16 * len(body)
			if rest, ok := x.decodeTrees("", body, &budget); !ok || len(rest) > 0 {
				return errMalformed
			}
		case "REUC":
			x.ResolveUndo = bytes.Clone(body)
		case "EOIE", "IEOT": // offsets for parallel loading
		default:
			return fmt.Errorf("the index extension %q", name)
		}
		data = data[8+len(body):]
	}
	return nil
}

// decodeTrees reads a directory's record and those below it. The budget bounds the bytes of their paths.
func (x *Index) decodeTrees(parent string, data []byte, budget *int) (rest []byte, ok bool) {
	name, rest, _ := bytes.Cut(data, []byte{0})
	counts, rest, _ := bytes.Cut(rest, []byte{'\n'})
	first, second, _ := strings.Cut(string(counts), " ")
	entries, entriesErr := strconv.Atoi(first)
	subtrees, subtreesErr := strconv.Atoi(second)
	dir := ""
	if len(name) > 0 {
		dir = parent + string(name) + "/"
	}
	*budget += len(name) + 1 - len(dir)
	if entriesErr != nil || subtreesErr != nil || len(dir) > MaxPath || *budget < 0 {
		return nil, false
	}
	if entries >= 0 {
		if len(rest) < sha1.Size || entries != len(x.Under(dir)) {
			return nil, false
		}
		x.Trees[dir], rest = object.ID(rest[:sha1.Size]), rest[sha1.Size:]
	}
	for range subtrees {
		if len(rest) == 0 || rest[0] == 0 {
			return nil, false
		}
		if rest, ok = x.decodeTrees(dir, rest, budget); !ok {
			return nil, false
		}
	}
	return rest, true
}

// Encode returns the index as a file.
func (x *Index) Encode() []byte {
	version := uint32(2)
	if slices.ContainsFunc(x.Entries, func(e Entry) bool { return e.IntentToAdd }) {
		version = 3
	}
	data := append(make([]byte, 0, 128*len(x.Entries)+256), signature...)
	data = order.AppendUint32(order.AppendUint32(data, version), uint32(len(x.Entries)))
	for i := range x.Entries {
		data = x.Entries[i].append(data)
	}
	if len(x.Trees) > 0 {
		data = appendExtension(data, "TREE", x.appendTrees(nil, "", "", x.Entries))
	}
	if len(x.ResolveUndo) > 0 {
		data = appendExtension(data, "REUC", x.ResolveUndo)
	}
	sum := sha1.Sum(data) //nolint:gosec // The format's checksum.
	return append(data, sum[:]...)
}

func (e *Entry) append(data []byte) []byte {
	start, s := len(data), &e.Stat
	for _, word := range [...]uint32{
		s.changed[0], s.changed[1], s.Seconds, s.Nanoseconds, s.device[0], s.device[1], uint32(e.Mode), s.owner[0], s.owner[1], s.Size,
	} {
		data = order.AppendUint32(data, word)
	}
	data = append(data, e.ID[:]...)
	if e.IntentToAdd {
		data = order.AppendUint16(order.AppendUint16(data, uint16(len(e.Path))|extendedFlag), intentToAddFlag)
	} else {
		data = order.AppendUint16(data, uint16(len(e.Path)))
	}
	data = append(data, e.Path...)
	return append(data, make([]byte, 8-(len(data)-start)%8)...)
}

func appendExtension(data []byte, name string, body []byte) []byte {
	return append(order.AppendUint32(append(data, name...), uint32(len(body))), body...)
}

func (x *Index) appendTrees(data []byte, dir, name string, entries []Entry) []byte {
	type subtree struct {
		dir     string
		entries []Entry
	}
	var subtrees []subtree
	for rest := entries; len(rest) > 0; {
		var s subtree
		if s.dir, s.entries, rest = NextChild(rest, dir); strings.HasSuffix(s.dir, "/") {
			subtrees = append(subtrees, s)
		}
	}
	slices.SortStableFunc(subtrees, func(a, b subtree) int { return cmp.Compare(len(a.dir), len(b.dir)) })
	id, known := x.Trees[dir]
	count := len(entries)
	if !known {
		count = -1
	}
	data = strconv.AppendInt(append(append(data, name...), 0), int64(count), 10)
	if data = append(strconv.AppendInt(append(data, ' '), int64(len(subtrees)), 10), '\n'); known {
		data = append(data, id[:]...)
	}
	for _, s := range subtrees {
		data = x.appendTrees(data, s.dir, s.dir[len(dir):len(s.dir)-1], s.entries)
	}
	return data
}
