package repo

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/berth/berth/internal/tools/git/object"
)

const (
	packSignature  = "PACK\x00\x00\x00\x02"
	packHeaderSize = len(packSignature) + 4
	// A fetch of fewer objects than this stores them loose, as git's does.
	unpackLimit = 100
	// memoryPerReceived covers an entry, its place in the maps and in the index.
	memoryPerReceived = 400
)

// A received object is an entry of a pack that came from a server.
type received struct {
	packEntry
	id       object.ID
	checksum uint32
}

// A receiver checks a pack, and finds the ids of its objects.
type receiver struct {
	*Repo
	pack    []byte
	entries []received
	loose   bool
	// The deltas that wait for their base, by its offset or by its id.
	byOffset map[int64][]*received
	byID     map[object.ID][]*received
	// found holds the objects so far, and needed all that they name.
	found, needed map[object.ID]object.Type
}

// Receive adds the objects of a pack, which must be sound and leave nothing missing that they name.
// The pack itself is kept if keep says so, or if it is large.
func (r *Repo) Receive(pack []byte, keep bool) {
	defer r.Scope()()
	end := len(pack) - idSize
	if end < packHeaderSize || string(pack[:len(packSignature)]) != packSignature || sha1.Sum(pack[:end]) != [idSize]byte(pack[end:]) {
		r.Must(errDamaged)
	}
	count := int(binary.BigEndian.Uint32(pack[len(packSignature):]))
	r.Borrow(count * memoryPerReceived)
	v := &receiver{
		Repo: r, pack: pack, entries: make([]received, count), loose: !keep && count < unpackLimit,
		byOffset: map[int64][]*received{}, byID: map[object.ID][]*received{}, found: map[object.ID]object.Type{}, needed: map[object.ID]object.Type{},
	}
	v.scan()
	for i := range v.entries {
		if e := &v.entries[i]; !e.kind.IsDelta() {
			v.resolveDeltas(e, func() []byte { data, _ := v.inflateEntry(e); return data })
		}
	}
	v.addBases()
	// An object is missing here if it came twice, or if its base never came.
	r.DeclineIf(len(v.found) != len(v.entries), "with an unusual pack")
	for id, kind := range v.needed {
		if r.Check(); v.found[id] != kind && (v.found[id] != 0 || !r.HasObject(id)) {
			r.Must(errDamaged)
		}
	}
	if !v.loose {
		v.keep()
	}
}

// scan finds the entries, since only inflating one shows where the next starts.
func (v *receiver) scan() {
	offset := int64(packHeaderSize)
	for i := range v.entries {
		v.Check()
		end, e := v.Scope(), &v.entries[i]
		e.packEntry = v.parseEntry(v.pack[offset:], offset)
		data, next := v.inflateEntry(e)
		switch e.checksum, offset = crc32.ChecksumIEEE(v.pack[offset:next]), next; e.kind {
		case plumbing.OFSDeltaObject:
			v.byOffset[e.base] = append(v.byOffset[e.base], e)
		case plumbing.REFDeltaObject:
			v.byID[e.baseID] = append(v.byID[e.baseID], e)
		default:
			v.accept(e, e.kind, data)
		}
		end()
	}
	if offset != int64(len(v.pack)-idSize) {
		v.Must(errDamaged)
	}
}

// inflateEntry borrows an entry's data, and says where it ends.
func (v *receiver) inflateEntry(e *received) (data []byte, end int64) {
	rest := bytes.NewReader(v.pack[e.dataOffset:])
	data = v.inflate(v.startInflating(rest), e.size)
	return data, int64(len(v.pack) - rest.Len())
}

func (v *receiver) takeDeltas(base *received) []*received {
	deltas := append(v.byOffset[base.offset], v.byID[base.id]...)
	delete(v.byOffset, base.offset)
	delete(v.byID, base.id)
	return deltas
}

// resolveDeltas resolves all that descend from a whole object.
func (v *receiver) resolveDeltas(root *received, read func() []byte) {
	var descend func(base []byte, deltas []*received, depth int)
	descend = func(base []byte, deltas []*received, depth int) {
		for _, e := range deltas {
			v.DeclineIf(depth >= maxDeltaChain, "with an endless chain of deltas")
			end := v.Scope()
			delta, _ := v.inflateEntry(e)
			data := applyDelta(base, delta, v.allocate)
			if data == nil {
				v.Must(errDamaged)
			}
			v.accept(e, root.kind, data)
			descend(data, v.takeDeltas(e), depth+1)
			end()
		}
	}
	if deltas := v.takeDeltas(root); len(deltas) > 0 {
		defer v.Scope()()
		descend(read(), deltas, 0)
	}
}

// addBases completes a thin pack, whose deltas lean on objects that the repository had already.
func (v *receiver) addBases() {
	var bases []received
	var tail bytes.Buffer
	body := v.pack[:len(v.pack)-idSize]
	for _, e := range v.entries {
		if e.kind != plumbing.REFDeltaObject || v.byID[e.baseID] == nil || !v.HasObject(e.baseID) {
			continue
		}
		end, start := v.Scope(), tail.Len()
		kind, data := v.Read(e.baseID)
		v.Charge(int64(2*len(data)) + memoryPerReceived)
		tail.Write(binary.AppendUvarint([]byte{0x80 | byte(kind)<<4 | byte(len(data)&15)}, uint64(len(data)>>4)))
		deflate(&tail, data)
		base := received{packEntry{offset: int64(len(body) + start), kind: kind}, e.baseID, crc32.ChecksumIEEE(tail.Bytes()[start:])}
		bases, v.found[base.id] = append(bases, base), kind
		v.resolveDeltas(&base, func() []byte { return data })
		end()
	}
	if len(bases) > 0 {
		v.Borrow(len(v.pack) + tail.Len())
		v.entries, v.pack = append(v.entries, bases...), slices.Concat(body, tail.Bytes(), make([]byte, idSize))
		binary.BigEndian.PutUint32(v.pack[len(packSignature):], uint32(len(v.entries)))
		sum := sha1.Sum(v.pack[:len(v.pack)-idSize])
		copy(v.pack[len(v.pack)-idSize:], sum[:])
	}
}

// accept notes an object, and what it names.
func (v *receiver) accept(e *received, kind object.Type, data []byte) {
	defer v.Scope()()
	if v.loose {
		e.id = v.Store(kind, data)
	} else {
		e.id = plumbing.ComputeHash(kind, data)
	}
	if v.found[e.id] = kind; kind != object.BlobType {
		v.Borrow(4 * len(data))
	}
	switch kind {
	case object.TreeType:
		entries, err := object.ParseTree(data)
		v.Must(err)
		for _, entry := range entries {
			if entry.Mode == object.Dir {
				v.need(entry.ID, object.TreeType)
			} else if entry.Mode != object.Submodule {
				v.need(entry.ID, object.BlobType)
			}
		}
	case object.CommitType:
		c, err := object.ParseCommit(e.id, data)
		v.Must(err)
		if v.need(c.Tree, object.TreeType); !v.IsShallow(e.id) {
			for _, parent := range c.Parents {
				v.need(parent, object.CommitType)
			}
		}
	case object.TagType:
		tag, err := object.ParseTag(data)
		v.Must(err)
		v.need(tag.Target, tag.TargetType)
	}
}

func (v *receiver) need(id object.ID, kind object.Type) {
	if before, known := v.needed[id]; !known {
		v.Charge(64)
		v.needed[id] = kind
	} else if before != kind {
		v.Must(errDamaged)
	}
}

// keep writes the pack, and then the index that makes git look into it.
func (v *receiver) keep() {
	v.DeclineIf(len(v.pack) > math.MaxInt32, "with a pack of over 2 GiB")
	name := v.Path(fmt.Sprintf("objects/pack/pack-%x", v.pack[len(v.pack)-idSize:]))
	if v.Exists(name + ".idx") {
		return
	}
	v.Must(v.FS.MkdirAll(v.Path("objects/pack"), 0o777))
	v.writeWhole(name+".pack", v.pack)
	v.writeWhole(name+".idx", v.encodeIndex())
	v.objects.packs, v.objects.packsRead = nil, false
	v.packs() // Storing them frees the job's memory.
}

func (v *receiver) encodeIndex() []byte {
	slices.SortFunc(v.entries, func(a, b received) int { return bytes.Compare(a.id[:], b.id[:]) })
	index, below := []byte(packIndexHeader), 0
	for first := range 256 {
		for below < len(v.entries) && int(v.entries[below].id[0]) == first {
			below++
		}
		index = binary.BigEndian.AppendUint32(index, uint32(below))
	}
	for _, e := range v.entries {
		index = append(index, e.id[:]...)
	}
	for _, e := range v.entries {
		index = binary.BigEndian.AppendUint32(index, e.checksum)
	}
	for _, e := range v.entries {
		index = binary.BigEndian.AppendUint32(index, uint32(e.offset))
	}
	index = append(index, v.pack[len(v.pack)-idSize:]...)
	sum := sha1.Sum(index)
	return append(index, sum[:]...)
}
