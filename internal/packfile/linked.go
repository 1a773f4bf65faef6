package packfile

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/berth/berth/pkg/chunks"
)

// Linked is a chunk that refers to others.
type Linked struct {
	Body []byte
	Refs []Ref
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Encode returns the chunk's stored form and its hash. The hash covers the body and the
// identities of the references; a checksum covers their locations.
func (l Linked) Encode() ([]byte, chunks.Hash) {
	data := make([]byte, 0, 8+len(l.Body)+len(l.Refs)*(identitySize+locationSize))
	data = binary.BigEndian.AppendUint32(data, uint32(len(l.Refs)))
	for _, ref := range l.Refs {
		data = ref.appendIdentity(data)
	}
	data = append(data, l.Body...)
	hashed := len(data)
	for _, ref := range l.Refs {
		data = ref.appendLocation(data)
	}
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data[hashed:], castagnoli)), chunks.Sum(data[:hashed])
}

// DecodeLinked reverses Encode. The body shares its memory with data.
func DecodeLinked(data []byte) (Linked, chunks.Hash, error) {
	if len(data) < 8 {
		return Linked{}, chunks.Hash{}, chunks.ErrCorrupt
	}
	count := int(binary.BigEndian.Uint32(data))
	if count < 0 || count > (len(data)-8)/(identitySize+locationSize) {
		return Linked{}, chunks.Hash{}, chunks.ErrCorrupt
	}
	end := len(data) - 4
	hashed := end - count*locationSize
	if crc32.Checksum(data[hashed:end], castagnoli) != binary.BigEndian.Uint32(data[end:]) {
		return Linked{}, chunks.Hash{}, chunks.ErrCorrupt
	}
	refs := make([]Ref, count)
	for i := range refs {
		refs[i] = parseRef(data[4+i*identitySize:], data[hashed+i*locationSize:])
	}
	return Linked{Body: data[4+count*identitySize : hashed], Refs: refs}, chunks.Sum(data[:hashed]), nil
}
