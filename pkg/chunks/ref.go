// Package chunks stores immutable, SHA-256-addressed pieces of data in packs, on disk or on S3.
//
// A chunk is plain bytes, or linked: a body and references to other chunks. Linked chunks form
// the Merkle graphs that package jetstreamfs builds its trees from. docs/storage.md gives the format.
package chunks

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
)

// ErrCorrupt says that stored bytes are not the ones that their reference names.
var ErrCorrupt = errors.New("stored data is damaged")

// A Hash is a SHA-256 digest.
type Hash [sha256.Size]byte

// Sum returns the hash of a plain chunk.
func Sum(data []byte) Hash { return sha256.Sum256(data) }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// A PackID names a pack: the epoch in which it was begun, then random bytes.
type PackID [16]byte

func newPackID(epoch uint32) (id PackID) {
	binary.BigEndian.PutUint32(id[:], epoch)
	rand.Read(id[4:])
	return id
}

// Epoch returns the epoch of the Writer that made the pack.
func (id PackID) Epoch() uint32 { return binary.BigEndian.Uint32(id[:]) }

func (id PackID) String() string { return hex.EncodeToString(id[:]) }

// A Location is a range of a pack.
type Location struct {
	Pack           PackID
	Offset, Length uint32
}

// A Ref names a chunk and says where it lies. The location is no part of any hash, so a chunk
// can move to another pack while everything above it keeps its identity.
type Ref struct {
	Hash   Hash
	Linked bool
	Location
}

const (
	identitySize = sha256.Size + 1
	locationSize = len(PackID{}) + 8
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
		Hash:   Hash(identity),
		Linked: identity[sha256.Size] != 0,
		Location: Location{
			Pack:   PackID(location),
			Offset: binary.BigEndian.Uint32(location[len(PackID{}):]),
			Length: binary.BigEndian.Uint32(location[len(PackID{})+4:]),
		},
	}
}
