package isolate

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

const (
	cachePrefix = "guest-"
	// cachedGuests bounds the cache, which takes tens of megabytes for each version of the guest.
	cachedGuests = 4
)

// openCache gives a guest a folder of its own, so that those of old versions can be removed.
// The name need not be unique: wazero checks what it finds there.
func openCache(root string, module []byte) (wazero.CompilationCache, error) {
	dir := filepath.Join(root, fmt.Sprintf("%s%08x", cachePrefix, crc32.ChecksumIEEE(module)))
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	if err != nil {
		return nil, err
	}
	// A cache that cannot be tidied still works.
	if os.Chtimes(dir, time.Time{}, time.Now()) == nil {
		pruneCache(root)
	}
	return cache, nil
}

// pruneCache removes all but the guests that were used last.
func pruneCache(root string) {
	entries, _ := os.ReadDir(root)
	var guests []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() && strings.HasPrefix(info.Name(), cachePrefix) {
			guests = append(guests, info)
		}
	}
	slices.SortFunc(guests, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range guests[min(cachedGuests, len(guests)):] {
		_ = os.RemoveAll(filepath.Join(root, old.Name()))
	}
}
