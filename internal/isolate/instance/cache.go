package instance

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
)

// cachedGuests bounds the cache, which takes tens of megabytes for each version of a guest.
const cachedGuests = 4

// OpenCache gives the compiled code of a guest a folder of its own, so that those of old versions can be removed.
// The name need not be unique: wazero checks what it finds there.
func OpenCache(root, kind string, module []byte) (wazero.CompilationCache, error) {
	dir := filepath.Join(root, fmt.Sprintf("%s-%08x", kind, crc32.ChecksumIEEE(module)))
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	if err != nil {
		return nil, err
	}
	// A cache that cannot be tidied still works.
	if os.Chtimes(dir, time.Time{}, time.Now()) == nil {
		pruneCache(root, kind+"-")
	}
	return cache, nil
}

// pruneCache removes all but the guests that were used last.
func pruneCache(root, prefix string) {
	entries, _ := os.ReadDir(root)
	var guests []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() && strings.HasPrefix(info.Name(), prefix) {
			guests = append(guests, info)
		}
	}
	slices.SortFunc(guests, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range guests[min(cachedGuests, len(guests)):] {
		_ = os.RemoveAll(filepath.Join(root, old.Name()))
	}
}
