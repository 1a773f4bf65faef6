package jetstreamfs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/pkg/chunks"
)

// A directory grows to three levels and shrinks again, in and out of packs, and is held to a map throughout.
func TestLargeDirectoryAgainstAMap(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 1))
	models := []map[string]string{{}}
	for round := range 40 {
		model := maps.Clone(models[round])
		var steps []string
		for range 1 << random.IntN(13) {
			name := fmt.Sprintf("%05d", random.IntN(9000))
			if _, exists := model[name]; exists && (round > 25 || random.IntN(8) == 0) {
				steps = append(steps, "-"+name)
				delete(model, name)
			} else if round <= 25 {
				steps, model[name] = append(steps, fmt.Sprint(name, "=", round)), fmt.Sprint(round)
			}
		}
		model["round"] = fmt.Sprint(round)
		r.commit("w", append(steps, "round="+model["round"])...)
		models = append(models, model)
	}
	cold := r.another()
	w := cold.open("w")
	tree := func(number int) Tree {
		_, tree, err := w.At(r.ctx, uint64(number))
		return must(tree, err)
	}
	for number, model := range models {
		if got := must(cold.read(tree(number))); !maps.Equal(got, model) || tree(number).Root().Usage().Entries != int64(len(model)) {
			t.Fatalf("revision %d has %d files, want %d", number, len(got), len(model))
		}
		other, after := random.IntN(len(models)), fmt.Sprintf("%04d", random.IntN(900))
		union := maps.Clone(model)
		maps.Copy(union, models[other])
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(union)), func(name string) bool { return name <= after || model[name] == models[other][name] })
		var got, listed []string
		for change, err := range Diff(r.ctx, tree(other), tree(number), Scope{After: after}) {
			got = append(got, must(change, err).Path)
		}
		for entry, err := range tree(number).Entries(r.ctx, tree(number).Root(), after) {
			listed = append(listed, must(entry, err).Name)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the diff of revisions %d and %d has %d paths, want %d", other, number, len(got), len(want))
		}
		if want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(name string) bool { return name <= after }); !slices.Equal(listed, want) {
			t.Fatalf("revision %d lists %d names after %s, want %d", number, len(listed), after, len(want))
		}
	}
}

func TestContentReadsBackInAnyRange(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(2, 2))
	edit := r.open("w").Edit()
	for _, size := range []int{0, 1, maxInlineBytes + 1, chunks.MaxSize, chunks.MaxSize + 1, 6 << 20} {
		data := []byte(noise(3, size))
		half := must(edit.WriteContent(r.ctx, bytes.NewReader(data[:size/2]), Content{}))
		appended := edit.NewFile(r.ctx, half)
		check(appended.KeepPrevious())
		must(appended.Write(data[size/2:]))
		tiny := edit.NewFile(r.ctx, Content{}) // So many chunks need indexes of indexes.
		for part := range slices.Chunk(data, 2000) {
			check(tiny.AddChunk(part))
		}
		whole := must(edit.WriteContent(r.ctx, bytes.NewReader(data), Content{}))
		if whole.Hash() != must(HashContent(bytes.NewReader(data))) {
			t.Errorf("%d bytes: HashContent differs from the stored hash", size)
		}
		for _, content := range []Content{whole, must(appended.Finish()), must(tiny.Finish())} {
			if !bytes.Equal(must(edit.Tree().Bytes(r.ctx, content)), data) {
				t.Fatalf("%d bytes read back changed", size)
			}
			file := edit.Tree().Open(r.ctx, content)
			for range 20 {
				start := random.IntN(size + 1)
				got := make([]byte, random.IntN(1<<20)+1)
				n, err := file.ReadAt(got, int64(start))
				if want := data[start:min(size, start+len(got))]; !bytes.Equal(got[:n], want) || (err != nil && !errors.Is(err, io.EOF)) {
					t.Fatalf("%d bytes: a read at %d gave %d bytes, %v", size, start, n, err)
				}
			}
		}
	}
}

func TestOnlyNewChunksAreStored(t *testing.T) {
	r, text := newRig(t), noise(4, 20<<20)
	r.commit("w", "big="+text, "secret="+noise(5, 1000))
	_, before := r.stored("packs")
	r.commit("w", "big=a new first line\n"+text)
	if _, after := r.stored("packs"); after-before > 2<<20 {
		t.Errorf("one line stored %d bytes", after-before)
	}
	w := r.open("w")
	file := w.Edit().NewFile(r.ctx, must(w.Tree().Lookup(r.ctx, "big")).Content)
	if err := file.ReuseChunk(chunks.Sum([]byte(noise(5, 1000)))); !errors.Is(err, ErrInvalid) {
		t.Errorf("knowing another file's hash gave %v", err)
	}
}

func TestEditRefusesWhatATreeCannotHold(t *testing.T) {
	r := newRig(t)
	edit := r.apply(r.open("w").Edit(), "file=1", "a/"+strings.Repeat(strings.Repeat("d", 200)+"/", 20))
	deep := must(edit.Tree().Lookup(r.ctx, "a"))
	for path, want := range map[string]error{
		"": syscall.EINVAL, "..": syscall.EINVAL, "a//b": syscall.EINVAL, "a\x00": syscall.EINVAL, "missing/x": syscall.ENOENT, "file/x": syscall.ENOTDIR,
		strings.Repeat("n", 256): syscall.ENAMETOOLONG, strings.Repeat("n", 100): syscall.ENAMETOOLONG, "\xff\n ok": nil,
	} {
		if err := edit.Put(r.ctx, path, deep); !errors.Is(err, want) {
			t.Errorf("Put(%.20q) gave %v, want %v", path, err, want)
		}
	}
	var err error
	edit = r.apply(r.open("w").Edit(), "file=1")
	for i := 0; err == nil && i < 40; i++ { // Copies cost nothing, so each of these doubles the tree.
		err = edit.Put(r.ctx, fmt.Sprint(i), edit.Tree().Root())
	}
	if !errors.Is(err, ErrQuota) {
		t.Errorf("a tree of billions of entries gave %v", err)
	}
}
