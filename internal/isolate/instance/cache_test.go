package instance

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCacheKeepsOnlyRecentGuests(t *testing.T) {
	root := t.TempDir()
	if err := os.Mkdir(filepath.Join(root, "unrelated"), 0o755); err != nil {
		t.Fatal(err)
	}
	for version := range byte(2 * cachedGuests) {
		cache, err := OpenCache(root, "guest", []byte{version})
		if err != nil {
			t.Fatal(err)
		}
		defer cache.Close(t.Context())
	}
	entries, _ := os.ReadDir(root)
	if len(entries) != cachedGuests+1 || entries[cachedGuests].Name() != "unrelated" {
		t.Errorf("the cache holds %v", entries)
	}
}
