package packfile_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/internal/packfile"
	"github.com/berth/berth/pkg/chunks"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func randomBytes(seed uint64, n int) []byte {
	data := make([]byte, n)
	must(rand.NewChaCha8([32]byte{byte(seed)}).Read(data))
	return data
}

func TestCacheIsBoundedAndHealsItself(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	const room = 3 << 20
	packs := packfile.Folder{Store: must(chunks.NewCachedStore(must(chunks.NewDiskStore(t.TempDir())), dir, room)), Path: "p"}
	writer, stored := packs.NewWriter(0), map[packfile.Ref][]byte{}
	var last packfile.Ref
	for i := range 20 {
		data := randomBytes(uint64(i), 500<<10)
		last = must(writer.Add(ctx, chunks.Sum(data), data))
		stored[last] = data
	}
	if err := writer.Flush(ctx); err != nil {
		t.Fatal(err)
	}
	for ref := range stored {
		must(packs.Read(ctx, ref))
	}
	must(packs.Read(ctx, last))
	var cached int64
	for _, block := range must(filepath.Glob(dir + "/blocks/*")) {
		size := must(os.Stat(block)).Size()
		cached += size
		must(0, os.WriteFile(block, make([]byte, size), 0o600))
	}
	if cached == 0 || cached > room {
		t.Errorf("the cache holds %d bytes, want 1 to %d", cached, room)
	}
	if got, err := packs.Read(ctx, last); err != nil || !bytes.Equal(got, stored[last]) {
		t.Errorf("a damaged cache gave %d bytes, %v", len(got), err)
	}
}

func TestEveryFlippedByteOfAPackIsNoticed(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	packs := packfile.Folder{Store: must(chunks.NewDiskStore(dir)), Path: "p"}
	writer := packs.NewWriter(7)
	plain := must(writer.Add(ctx, chunks.Sum([]byte("plain")), []byte("plain")))
	linked := must(writer.AddLinked(ctx, packfile.Linked{Body: []byte("body"), Refs: []packfile.Ref{plain}}))
	must(0, writer.Flush(ctx))
	if got := must(packs.ReadLinked(ctx, linked)); string(got.Body) != "body" || got.Refs[0] != plain || plain.Pack.Epoch() != 7 {
		t.Fatalf("read back %+v", got)
	}
	path := fmt.Sprintf("%s/p/%s", dir, plain.Pack)
	sound := must(os.ReadFile(path))
	for at := int(plain.Offset); at < len(sound); at++ {
		damaged := bytes.Clone(sound)
		damaged[at] ^= 1
		must(0, os.WriteFile(path, damaged, 0o600))
		_, plainErr := packs.Read(ctx, plain)
		_, linkedErr := packs.ReadLinked(ctx, linked)
		if !errors.Is(errors.Join(plainErr, linkedErr), chunks.ErrCorrupt) {
			t.Fatalf("a flip at byte %d went unnoticed", at)
		}
	}
}

type flakyStore struct {
	chunks.Store
	down atomic.Bool
}

func (s *flakyStore) Put(ctx context.Context, name string, data []byte) error {
	if s.down.Load() {
		return errors.New("down")
	}
	return s.Store.Put(ctx, name, data)
}

func TestAWriterKeepsItsPacksWhileTheStoreIsDown(t *testing.T) {
	ctx, store := t.Context(), &flakyStore{Store: must(chunks.NewDiskStore(t.TempDir()))}
	store.down.Store(true)
	packs := packfile.Folder{Store: store, Path: "p"}
	writer, added := packs.NewWriter(0), map[packfile.Ref][]byte{}
	for i := uint64(0); ; i++ {
		data := randomBytes(i, chunks.MaxSize)
		ref, err := writer.Add(ctx, chunks.Sum(data), data)
		if err != nil {
			break
		} else if added[ref] = data; i == 60 {
			t.Fatal("the writer holds packs without bound")
		}
	}
	if writer.Flush(ctx) == nil {
		t.Fatal("Flush succeeded while the store was down")
	}
	store.down.Store(false)
	for tries := 0; writer.Flush(ctx) != nil; tries++ { // Each pack reports its own failure once.
		if tries > 3 {
			t.Fatal("Flush keeps failing")
		}
	}
	for ref, data := range added {
		if !bytes.Equal(must(packs.Read(ctx, ref)), data) {
			t.Fatal("a chunk changed")
		}
	}
}
