package repo

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/klauspost/compress/zlib"

	"github.com/berth/berth/internal/tools/git/object"
)

// maxObjectSize is below the size at which git starts to treat a file differently.
const maxObjectSize = 256 << 20

var errDamaged = errors.New("a damaged or missing object")

type objectStore struct {
	packs     []*pack
	packsRead bool
	// loose lists the loose objects by their first byte, for abbreviations.
	loose    map[byte][]object.ID
	source   *bufio.Reader
	inflater io.ReadCloser
}

func (r *Repo) loosePath(id object.ID) string {
	name := id.String()
	return r.Path("objects/" + name[:2] + "/" + name[2:])
}

// HasObject reports whether the repository has an object.
func (r *Repo) HasObject(id object.ID) bool {
	p, _ := r.findPacked(id)
	return p != nil || r.Exists(r.loosePath(id))
}

// Read returns an object, which it borrows. The bytes may be shared.
func (r *Repo) Read(id object.ID) (object.Type, []byte) {
	r.Check()
	if p, offset := r.findPacked(id); p != nil {
		o := r.readPacked(p, offset)
		r.Borrow(len(o.data))
		return o.kind, o.data
	}
	if id == object.EmptyTree {
		return object.TreeType, nil
	}
	file, ok := r.RegularFile(r.loosePath(id))
	if !ok {
		r.Must(errDamaged)
	}
	stream := r.startInflating(bytes.NewReader(r.ReadFile(file)))
	var header []byte
	for c := []byte{1}; c[0] != 0; header = append(header, c[0]) {
		if _, err := io.ReadFull(stream, c); err != nil || len(header) > 32 {
			r.Must(errDamaged)
		}
	}
	name, digits, _ := strings.Cut(string(header[:len(header)-1]), " ")
	kind, ok := object.ParseType(name)
	size, err := strconv.ParseUint(digits, 10, 63)
	if !ok || err != nil {
		r.Must(errDamaged)
	}
	return kind, r.inflate(stream, size)
}

func (r *Repo) startInflating(from io.Reader) io.Reader {
	o := &r.objects
	// Of bytes in memory, the inflater then takes no more than its stream.
	if _, inMemory := from.(*bytes.Reader); !inMemory {
		if o.source == nil {
			o.source = bufio.NewReaderSize(nil, 4096)
		}
		o.source.Reset(from)
		from = o.source
	}
	var err error
	if o.inflater == nil {
		o.inflater, err = zlib.NewReader(from)
	} else {
		err = o.inflater.(zlib.Resetter).Reset(from, nil)
	}
	if err != nil {
		r.Must(errDamaged)
	}
	return o.inflater
}

// allocate borrows the memory of an object whose size the repository claims.
func (r *Repo) allocate(size uint64) []byte {
	r.DeclineIf(size > maxObjectSize, "with a very large object")
	r.Borrow(int(size))
	return make([]byte, size)
}

// inflate reads a stream that must end after size bytes.
func (r *Repo) inflate(stream io.Reader, size uint64) []byte {
	data := r.allocate(size)
	_, err := io.ReadFull(stream, data)
	if _, end := io.ReadFull(stream, make([]byte, 1)); err != nil || !errors.Is(end, io.EOF) {
		r.Must(errDamaged)
	}
	return data
}

var deflaters = sync.Pool{New: func() any {
	w, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed)
	return w
}}

func deflate(to *bytes.Buffer, parts ...[]byte) {
	w := deflaters.Get().(*zlib.Writer)
	w.Reset(to)
	for _, part := range parts {
		_, _ = w.Write(part)
	}
	_ = w.Close()
	w.Reset(nil)
	deflaters.Put(w)
}

// Store writes an object, unless the repository has it.
func (r *Repo) Store(kind object.Type, data []byte) object.ID {
	defer r.Scope()()
	r.DeclineIf(len(data) > maxObjectSize, "with a very large file")
	id := plumbing.ComputeHash(kind, data)
	if r.HasObject(id) {
		return id
	}
	r.Borrow(2 * len(data))
	var file bytes.Buffer
	deflate(&file, fmt.Appendf(nil, "%s %d\x00", kind, len(data)), data)
	name := r.loosePath(id)
	r.Must(r.FS.MkdirAll(path.Dir(name), 0o777))
	r.writeWhole(name, file.Bytes())
	delete(r.objects.loose, id[0])
	return id
}

// writeWhole writes a file of objects. A job that is stopped keeps its changes, so one must never be there in part.
func (r *Repo) writeWhole(name string, data []byte) {
	partial := path.Dir(name) + "/tmp_obj_" + rand.Text()
	r.Must(r.FS.WriteFile(partial, data, 0o444))
	r.Must(r.FS.Rename(partial, name))
}

func (r *Repo) looseIDs(first byte) []object.ID {
	ids, known := r.objects.loose[first]
	if known {
		return ids
	}
	dir := hex.EncodeToString([]byte{first})
	for _, info := range r.ReadDir(r.Path("objects/" + dir)) {
		if id, ok := object.ParseID(dir + info.Name); ok {
			ids = append(ids, id)
		}
	}
	r.Charge(int64(len(ids)) * object.HexSize)
	if r.objects.loose == nil {
		r.objects.loose = map[byte][]object.ID{}
	}
	r.objects.loose[first] = ids
	return ids
}

// neighbours returns the objects that come closest to id in each place that holds objects.
func (r *Repo) neighbours(id object.ID) []object.ID {
	loose := r.looseIDs(id[0])
	at, _ := slices.BinarySearchFunc(loose, id, func(a, b object.ID) int { return bytes.Compare(a[:], b[:]) })
	near := slices.Clone(loose[max(at-1, 0):min(at+2, len(loose))])
	for _, p := range r.packs() {
		at := p.index.search(id)
		for i := max(at-1, 0); i < min(at+2, p.index.count); i++ {
			near = append(near, p.index.id(i))
		}
	}
	return near
}

// Abbrev returns the short name of an object.
func (r *Repo) Abbrev(id object.ID) string { return r.AbbrevTo(id, 0) }

// AbbrevTo returns a name of at least so many digits that no other object has. Zero digits mean
// git's default, which grows with the number of packed objects.
func (r *Repo) AbbrevTo(id object.ID, digits int) string {
	if digits == 0 {
		count := 0
		for _, p := range r.packs() {
			count += p.index.count
		}
		digits = max((bits.Len(uint(count))+1)/2, 7)
	}
	name := id.String()
	if id.IsZero() || digits == object.HexSize {
		return name[:digits]
	}
	for _, other := range r.neighbours(id) {
		for otherName := other.String(); other != id && otherName[:digits] == name[:digits]; {
			digits++
		}
	}
	return name[:digits]
}

// expand finds the object whose name starts with some digits.
func (r *Repo) expand(digits string) (found object.ID, ok bool) {
	start, valid := object.ParseID(digits + strings.Repeat("0", max(object.HexSize-len(digits), 0)))
	if !valid || len(digits) < 4 {
		return found, false
	}
	for _, id := range r.neighbours(start) {
		if strings.HasPrefix(id.String(), strings.ToLower(digits)) {
			r.DeclineIf(ok && id != found, "with an ambiguous object name")
			found, ok = id, true
		}
	}
	return found, ok
}

// NeedsRepacking reports whether git would start its automatic housekeeping after a commit.
func (r *Repo) NeedsRepacking() bool {
	const sampledDir, looseLimit, packLimit = 0x17, 27, 50
	return r.Text("gc.auto") == "" && r.Text("maintenance.auto") == "" &&
		(len(r.looseIDs(sampledDir)) > looseLimit || len(r.packs()) > packLimit)
}
