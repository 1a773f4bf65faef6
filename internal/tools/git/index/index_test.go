package index_test

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/berth/berth/internal/tools/git/gittest"
	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/object"
)

func TestGitsIndexIsWrittenBackByteForByte(t *testing.T) {
	dir := t.TempDir()
	gittest.Output(t, dir, `git init -q; mkdir -p long/b z a; touch long/b/f z/f a/f a.b; ln -s a link; git add .; git commit -qm x; touch z/new; git add -N z`)
	data, err := os.ReadFile(filepath.Join(dir, ".git/index"))
	if err != nil {
		t.Fatal(err)
	}
	x, err := index.Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	if got := x.Encode(); !bytes.Equal(got, data) {
		t.Errorf("got  %q\nwant %q", got, data)
	}
}

func FuzzWhatDecodesSurvivesEncoding(f *testing.F) {
	x := &index.Index{Entries: []index.Entry{{Path: "a/b", Mode: object.Regular}, {Path: "c", Mode: object.Symlink, IntentToAdd: true}}}
	_, x = x.WriteTrees(func([]byte) object.ID { return object.ID{1} })
	f.Add(x.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := index.Decode(data)
		if err != nil {
			t.Skip()
		}
		if second, err := index.Decode(first.Encode()); err != nil || !reflect.DeepEqual(first.Entries, second.Entries) {
			t.Fatalf("got %v and %v, want %v", second, err, first)
		}
	})
}
