package repo

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"sort"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/chunks"
)

const (
	idSize          = len(object.ID{})
	packIndexHeader = "\xfftOc\x00\x00\x00\x02"
	// maxDeltaChain is the longest chain that git makes.
	maxDeltaChain = 4095
	// Larger objects would sweep the cache clean.
	maxCachedObject = 4 << 20
)

// A packIndex is an index file of version 2, searched where it lies.
type packIndex struct {
	count               int
	ids, offsets, large []byte
}

func parsePackIndex(data []byte) *packIndex {
	const tableStart, perObject = len(packIndexHeader) + 256*4, idSize + 8
	if len(data) < tableStart+2*idSize || string(data[:len(packIndexHeader)]) != packIndexHeader {
		return nil
	}
	n, tables := int(binary.BigEndian.Uint32(data[tableStart-4:])), data[tableStart:len(data)-2*idSize]
	if n > len(tables)/perObject {
		return nil
	}
	return &packIndex{n, tables[:n*idSize], tables[n*(idSize+4) : n*perObject], tables[n*perObject:]}
}

func (x *packIndex) id(i int) object.ID { return object.ID(x.ids[i*idSize:]) }

func (x *packIndex) search(id object.ID) int {
	return sort.Search(x.count, func(i int) bool { return bytes.Compare(x.ids[i*idSize:][:idSize], id[:]) >= 0 })
}

// offset returns where an object starts, or zero.
func (x *packIndex) offset(id object.ID) int64 {
	i := x.search(id)
	if i == x.count || x.id(i) != id {
		return 0
	}
	const isLarge = 1 << 31
	offset := int64(binary.BigEndian.Uint32(x.offsets[4*i:]))
	if at := 8 * (offset - isLarge); at >= 0 && at+8 <= int64(len(x.large)) {
		return int64(binary.BigEndian.Uint64(x.large[at:]))
	}
	return offset
}

type pack struct {
	index   *packIndex
	file    view.Info
	content *io.SectionReader
	// identity covers the index too, since that says what a delta's base is.
	identity [2]chunks.Hash
}

type packedKey struct {
	pack   [2]chunks.Hash
	offset int64
}

type rawObject struct {
	kind object.Type
	data []byte
}

// packedObjects spares the walk down a delta chain, within a command and from one to the next.
var packedObjects = lru.New[packedKey, rawObject](96 << 20)

func (r *Repo) packs() []*pack {
	if r.objects.packsRead {
		return r.objects.packs
	}
	r.objects.packsRead = true
	for _, indexFile := range r.ReadDir(r.Path("objects/pack")) {
		base, isIndex := strings.CutSuffix(indexFile.Path, ".idx")
		if !isIndex {
			continue
		}
		file, indexFile := r.sealed(base+".pack"), r.sealed(indexFile.Path)
		index := Parsed(r.Session, indexFile, "pack index", 1, parsePackIndex)
		r.DeclineIf(index == nil, "with an unusual pack index")
		r.objects.packs = append(r.objects.packs, &pack{index: index, file: file, identity: [2]chunks.Hash{file.Hash, indexFile.Hash}})
	}
	return r.objects.packs
}

// sealed describes a file with the hash that the caches need, even if this job wrote it.
func (r *Repo) sealed(path string) view.Info {
	file, err := r.FS.Seal(path)
	r.DeclineIf(err != nil || file.Hash == chunks.Hash{}, "with a pack that is missing")
	return file
}

func (r *Repo) findPacked(id object.ID) (*pack, int64) {
	for _, p := range r.packs() {
		if offset := p.index.offset(id); offset != 0 {
			return p, offset
		}
	}
	return nil, 0
}

// A packEntry is the header of an object or a delta.
type packEntry struct {
	offset, dataOffset int64
	kind               object.Type
	size               uint64
	// A delta names its base by one of these.
	base   int64
	baseID object.ID
}

// maxEntryHeader is ten bytes of size and an id.
const maxEntryHeader = 10 + idSize

func (r *Repo) readEntry(p *pack, offset int64) packEntry {
	if p.content == nil {
		p.content = r.openStored(p.file)
	}
	var buffer [maxEntryHeader]byte
	n, _ := p.content.ReadAt(buffer[:], offset)
	e := r.parseEntry(buffer[:n], offset)
	if e.kind == plumbing.REFDeltaObject {
		e.base = p.index.offset(e.baseID)
	}
	if e.kind.IsDelta() && e.base <= 0 {
		r.Must(errDamaged)
	}
	return e
}

// parseEntry reads the header at the start of data, which at least the pack's checksum follows.
func (r *Repo) parseEntry(data []byte, offset int64) packEntry {
	var buffer [maxEntryHeader]byte
	n := copy(buffer[:], data)
	e, rest := packEntry{offset: offset, kind: object.Type(buffer[0] >> 4 & 7), size: uint64(buffer[0] & 15)}, buffer[1:]
	if buffer[0]&0x80 != 0 {
		high, n := binary.Uvarint(rest[:8])
		if n <= 0 {
			r.Must(errDamaged)
		}
		e.size, rest = e.size|high<<4, rest[n:]
	}
	switch e.kind {
	case plumbing.REFDeltaObject:
		e.baseID, rest = object.ID(rest), rest[idSize:]
	case plumbing.OFSDeltaObject:
		distance := int64(-1)
		for more := true; more && distance < offset; rest = rest[1:] {
			distance, more = (distance+1)<<7|int64(rest[0]&0x7f), rest[0]&0x80 != 0
		}
		e.base = offset - distance
	}
	length := len(buffer) - len(rest)
	if e.dataOffset = offset + int64(length); n <= max(idSize, length) || !e.kind.Valid() || e.kind == 5 {
		r.Must(errDamaged)
	}
	return e
}

func (r *Repo) readPacked(p *pack, offset int64) rawObject {
	var chain []packEntry
	o, cached := packedObjects.Get(packedKey{p.identity, offset})
	for !cached {
		e := r.readEntry(p, offset)
		if chain = append(chain, e); !e.kind.IsDelta() {
			break
		}
		r.DeclineIf(len(chain) > maxDeltaChain, "with an endless chain of deltas")
		offset = e.base
		o, cached = packedObjects.Get(packedKey{p.identity, offset})
	}
	for _, e := range slices.Backward(chain) {
		end := r.Scope()
		r.Borrow(len(o.data))
		data := r.inflate(r.startInflating(io.NewSectionReader(p.content, e.dataOffset, p.file.Size)), e.size)
		if !e.kind.IsDelta() {
			o = rawObject{e.kind, data}
		} else if o.data = applyDelta(o.data, data, r.allocate); o.data == nil {
			r.Must(errDamaged)
		}
		if len(o.data) <= maxCachedObject {
			packedObjects.Put(packedKey{p.identity, e.offset}, o, int64(len(o.data))+256)
		}
		end()
	}
	return o
}

// applyDelta returns nil if the delta is malformed. Unlike go-git's, it asks before it allocates.
func applyDelta(base, delta []byte, allocate func(uint64) []byte) []byte {
	baseSize, n := binary.Uvarint(delta)
	if n <= 0 || baseSize != uint64(len(base)) {
		return nil
	}
	size, m := binary.Uvarint(delta[n:])
	if m <= 0 {
		return nil
	}
	result := allocate(size)
	room := result
	for delta = delta[n+m:]; len(delta) > 0; {
		var piece []byte
		if piece, delta = nextPiece(base, delta); len(piece) == 0 || len(piece) > len(room) {
			return nil
		}
		room = room[copy(room, piece):]
	}
	if len(room) > 0 {
		return nil
	}
	return result
}

// nextPiece follows a delta's first instruction. The piece is empty if that is malformed.
func nextPiece(base, delta []byte) (piece, rest []byte) {
	op, rest := int(delta[0]), delta[1:]
	if op < 0x80 {
		if op > len(rest) {
			return nil, nil
		}
		return rest[:op], rest[op:]
	}
	// Each low bit announces one byte: four of the offset, then three of the length.
	var operands uint64
	for bit := range 7 {
		if op&(1<<bit) != 0 {
			if len(rest) == 0 {
				return nil, nil
			}
			operands, rest = operands|uint64(rest[0])<<(8*bit), rest[1:]
		}
	}
	from, length := operands&0xffffffff, operands>>32
	if length == 0 {
		length = 1 << 16
	}
	if from+length > uint64(len(base)) {
		return nil, nil
	}
	return base[from : from+length], rest
}
