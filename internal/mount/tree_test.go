package mount_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"testing"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/internal/mount/mounttest"
	"github.com/berth/berth/internal/pathrule"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func treeOf(buckets mount.Buckets, hidden ...string) *mount.Tree {
	return mount.NewService(buckets, "own").Tree(mount.Set{"m": "s3://bucket/p/"}, must(pathrule.Compile(hidden)))
}

func names(t *testing.T, tree *mount.Tree, dir string) string {
	var all []string
	for _, entry := range must(must(tree.Lookup(t.Context(), dir)).Entries(t.Context(), "")) {
		all = append(all, entry.Name+map[bool]string{true: "/"}[entry.IsDir()])
	}
	return strings.Join(all, " ")
}

func TestSourcesHaveOneSpelling(t *testing.T) {
	for value, want := range map[string]string{
		"s3://bucket": "s3://bucket/", "s3://bucket/": "s3://bucket/", "s3://bucket/a b/é": "s3://bucket/a b/é/",
		"bucket/a": "", "s3://": "", "s3:///a": "", "s3://Bucket": "", "s3://bucket//": "", "s3://bucket/a//b": "", "s3://bucket/a/../b": "", "s3://bucket/.": "",
		`s3://bucket/a/..\b`: "", "s3://bucket/a\n": "", "s3://host:9000/bucket": "", "s3://user@bucket": "", "https://bucket/a": "",
		"s3://bucket/" + strings.Repeat("a/", 512): "",
	} {
		if set, err := mount.FromLabels(map[string]string{"mount.m": value, "other": "x"}); set["m"] != want || (err == nil) != (want != "") {
			t.Errorf("%q gave %q, %v", value, set, err)
		}
	}
	for _, name := range []string{"", "..", "a/b", ".hidden"} {
		if _, err := mount.FromLabels(map[string]string{"mount." + name: "s3://bucket"}); err == nil {
			t.Errorf("the name %q was taken", name)
		}
	}
}

func TestKeysThatAreNoPaths(t *testing.T) {
	for _, padding := range []int{0, 1500} { // A large directory is looked into in another way.
		objects := map[string]string{"outside": "x", "p": "x", "pp": "x"}
		for _, key := range []string{"", "/x", "./x", "../outside", "..", "a", "a.txt", "a/in", "a//b", "empty/", "nul\x00", strings.Repeat("n", 256), "z.pem", "zz/key", "zz/open"} {
			objects["p/"+key] = "x"
		}
		for i := range padding {
			objects[fmt.Sprint("p/0pad", i)] = ""
		}
		tree := treeOf(&mounttest.Bucket{Objects: objects}, "*.pem", "/mnt/m/zz/key", "0pad*")
		for path, exists := range map[string]bool{"m/a/in": true, "m/a.txt": true, "m/a.": false, "m/..": false, "m/z.pem": false, "m/zz/key": false, "m/a.txt/x": false, "n": false} {
			if entry := must(tree.Lookup(t.Context(), path)); (entry != nil) != exists {
				t.Errorf("with %d more keys, %s is %v", padding, path, entry)
			}
		}
		for dir, want := range map[string]string{"": "m/", "m": "a/ a.txt empty/ zz/", "m/a": "in", "m/empty": "", "m/zz": "open"} {
			if got := names(t, tree, dir); got != want {
				t.Errorf("with %d more keys, %q holds %q, want %q", padding, dir, got, want)
			}
		}
	}
}

func TestATreeKeepsItsFirstAnswers(t *testing.T) {
	bucket := &mounttest.Bucket{Objects: map[string]string{"p/z": strings.Repeat("x", 3<<20)}}
	for i := range 3000 {
		bucket.Objects[fmt.Sprint("p/", i)] = ""
	}
	tree := treeOf(bucket, "[0-9]*")
	file := must(tree.Lookup(t.Context(), "m/z")).Open(t.Context())
	must(tree.Lookup(t.Context(), "m/later"))
	must(file.Read(make([]byte, 10)))
	if listed, fetched := bucket.Listed.Load(), bucket.Fetched.Load(); listed != 1001 || fetched != 1<<20 {
		t.Errorf("ten bytes took %d names and %d bytes", listed, fetched)
	}
	bucket.Objects["p/z"], bucket.Objects["p/later"] = strings.Repeat("y", 4<<20), ""
	if got, size := names(t, tree, "m"), must(tree.Lookup(t.Context(), "m/z")).Size; got != "z" || size != 3<<20 {
		t.Errorf("the directory now holds %q, of %d bytes", got, size)
	}
	if data, err := io.ReadAll(file); !errors.Is(err, mount.ErrChanged) || strings.Contains(string(data), "y") {
		t.Errorf("reading on gave %d bytes, %v", len(data), err)
	}
}

type endless struct{ mount.Buckets }

func (endless) List(_ context.Context, _, prefix string, _ int) iter.Seq2[mount.Object, error] {
	return func(yield func(mount.Object, error) bool) {
		for yield(mount.Object{Key: prefix + ".."}, nil) {
		}
	}
}

func TestAListingIsBounded(t *testing.T) {
	tree := treeOf(endless{})
	_, err := must(tree.Lookup(t.Context(), "m")).Entries(t.Context(), "")
	if !errors.As(err, new(*abandon.LimitError)) || tree.Names() != 0 {
		t.Errorf("it gave %v, and kept %d names", err, tree.Names())
	}
}

func TestTheFleetsBucketIsNeverRead(t *testing.T) {
	bucket, own := &mounttest.Bucket{Objects: map[string]string{"pack": "x"}}, mount.Set{"m": "s3://own/"}
	for want, service := range map[string]*mount.Service{"fleet's own data": mount.NewService(bucket, "own"), "BERTH_MOUNT_ENDPOINT": nil} {
		_, err := service.Tree(own, nil).Lookup(t.Context(), "m/pack")
		if veto := service.Veto(own); !strings.Contains(veto, want) || err == nil || err.Error() != veto || bucket.Listed.Load() > 0 {
			t.Errorf("the veto is %q, and a lookup gave %v", veto, err)
		}
	}
}
