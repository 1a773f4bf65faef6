package chunker_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	cdc "github.com/PlakarKorp/go-cdc-chunkers"

	"github.com/berth/berth/internal/chunker"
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

func split(t *testing.T, data []byte) (hashes []chunks.Hash) {
	var joined []byte
	must(0, chunker.Split(bytes.NewReader(data), func(chunk []byte) error {
		if len(chunk) == 0 || len(chunk) > chunks.MaxSize {
			t.Errorf("a chunk has %d bytes", len(chunk))
		}
		joined, hashes = append(joined, chunk...), append(hashes, chunks.Sum(chunk))
		return nil
	}))
	if !bytes.Equal(joined, data) {
		t.Fatalf("the chunks of %d bytes do not add up to them", len(data))
	}
	return hashes
}

func TestBoundariesDependOnContentAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, chunks.MaxSize - 1, chunks.MaxSize, chunks.MaxSize + 1, 2 * chunks.MaxSize, 4 * chunks.MaxSize, 5 << 20} {
		data := randomBytes(3, size)
		var got []chunks.Hash
		splitter := chunker.Splitter{Emit: func(chunk []byte) error { got = append(got, chunks.Sum(chunk)); return nil }}
		for rest := data; len(rest) > 0; {
			rest = rest[must(splitter.Write(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(22)))])):]
		}
		must(0, splitter.Flush())
		if want := split(t, data); !slices.Equal(got, want) || (size <= chunks.MaxSize && len(want) > 1) {
			t.Errorf("%d bytes: uneven writes gave %d chunks, and Split %d", size, len(got), len(want))
		}
	}
}

func TestBoundariesAreFastCDCs(t *testing.T) {
	data := slices.Concat(randomBytes(5, 5<<20), make([]byte, 3<<20), randomBytes(6, 40<<20))
	reference := must(cdc.NewChunker("fastcdc-v1.0.0", bytes.NewReader(data), &cdc.ChunkerOpts{MinSize: 128 << 10, NormalSize: 256 << 10, MaxSize: chunks.MaxSize}))
	hashes := split(t, data)
	for i, hash := range hashes[:len(hashes)-1] { // The last is not cut further.
		if chunks.Sum(must(reference.Next())) != hash {
			t.Fatalf("chunk %d differs", i)
		}
	}
	if !slices.Contains(hashes, chunker.HoleHash()) {
		t.Error("the zeros made no hole")
	}
}

func TestAnInsertionChangesFewChunks(t *testing.T) {
	data := randomBytes(4, 16<<20)
	before := split(t, data)
	fresh := slices.DeleteFunc(split(t, append([]byte("a line\n"), data...)), func(h chunks.Hash) bool { return slices.Contains(before, h) })
	if len(before) < 30 || len(fresh) > 3 {
		t.Errorf("%d of %d chunks changed", len(fresh), len(before))
	}
}

func TestACutStreamIsNotAShortFile(t *testing.T) {
	cut := io.MultiReader(bytes.NewReader([]byte("half")), iotest.ErrReader(io.ErrUnexpectedEOF))
	if err := chunker.Split(cut, func([]byte) error { return nil }); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}
