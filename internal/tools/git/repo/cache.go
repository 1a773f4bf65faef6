package repo

import (
	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/chunks"
)

// parsedFiles is shared by all jobs. Like every cache here it is keyed by the workspace's own hash
// of a file's bytes, never by a git object id: a repository can lie about those.
var parsedFiles = lru.New[parsedKey, any](128 << 20)

type parsedKey struct {
	content chunks.Hash
	format  string
}

// Parsed returns what parse makes of a file, which must depend only on its bytes and on format.
// The result is shared and must not be changed. It takes at most memoryPerByte times the file's size.
func Parsed[T any](s *Session, file view.Info, format string, memoryPerByte int64, parse func([]byte) T) T {
	key, cost := parsedKey{file.Hash, format}, file.Size*memoryPerByte+int64(len(format))+256
	s.Charge(cost)
	if value, ok := parsedFiles.Get(key); ok {
		return value.(T)
	}
	defer s.Scope()()
	value := parse(s.ReadFile(file))
	if file.Hash != (chunks.Hash{}) {
		parsedFiles.Put(key, value, cost)
	}
	return value
}
