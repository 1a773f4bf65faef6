// Package packfile is how chunks lie in a chunks.Store: gathered in packs, and found by reference.
//
// A chunk is plain bytes, or linked: a body and references to other chunks. Linked chunks form
// the Merkle graphs that package jetstreamfs builds its trees from. docs/storage.md gives the format.
package packfile

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"github.com/berth/berth/pkg/chunks"
)

// FormatVersion is the version of the stored format. Each head carries it, for all that it refers to.
const FormatVersion = 1

// An ID names a pack: the epoch in which it was begun, then random bytes.
type ID [16]byte

func newID(epoch uint32) (id ID) {
	binary.BigEndian.PutUint32(id[:], epoch)
	rand.Read(id[4:])
	return id
}

// Epoch returns the epoch of the Writer that made the pack.
func (id ID) Epoch() uint32 { return binary.BigEndian.Uint32(id[:]) }

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// A Location is a range of a pack.
type Location struct {
	Pack           ID
	Offset, Length uint32
}

// A Ref names a chunk and says where it lies. The location is no part of any hash, so a chunk
// can move to another pack while everything above it keeps its identity.
type Ref struct {
	Hash   chunks.Hash
	Linked bool
	Location
}

const (
	identitySize = sha256.Size + 1
	locationSize = len(ID{}) + 8
)

// Same reports whether two references name the same chunk, wherever its copies lie.
func (r Ref) Same(other Ref) bool { return r.Hash == other.Hash && r.Linked == other.Linked }

// Stored reports whether the reference has a location.
func (r Ref) Stored() bool { return r.Length != 0 }

func (r Ref) appendIdentity(b []byte) []byte {
	b = append(b, r.Hash[:]...)
	if r.Linked {
		return append(b, 1)
	}
	return append(b, 0)
}

func (r Ref) appendLocation(b []byte) []byte {
	b = append(b, r.Pack[:]...)
	b = binary.BigEndian.AppendUint32(b, r.Offset)
	return binary.BigEndian.AppendUint32(b, r.Length)
}

func parseRef(identity, location []byte) Ref {
	return Ref{
		Hash:   chunks.Hash(identity),
		Linked: identity[sha256.Size] != 0,
		Location: Location{
			Pack:   ID(location),
			Offset: binary.BigEndian.Uint32(location[len(ID{}):]),
			Length: binary.BigEndian.Uint32(location[len(ID{})+4:]),
		},
	}
}
