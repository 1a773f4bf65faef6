// Package sniff tells archives apart by their first bytes.
package sniff

import "bytes"

// Bytes is how much of an archive's start is needed.
const Bytes = 512

// IsTar reports whether an archive has the mark of a plain tar. It goes before any other, since a tar starts with a name.
func IsTar(start []byte) bool {
	return len(start) >= Bytes && bytes.HasPrefix(start[257:], []byte("ustar"))
}

// IsZip reports whether an archive is a zip.
func IsZip(start []byte) bool { return !IsTar(start) && bytes.HasPrefix(start, []byte("PK")) }
