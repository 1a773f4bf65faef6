package chunks_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/testenv/servers"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/chunks/s3"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestDiskStore(t *testing.T) { testStore(t, must(chunks.NewDiskStore(t.TempDir()))) }

func TestMinIO(t *testing.T) {
	config := servers.MinIO(t, testenv.Need(t, "minio"))
	t.Run("direct", func(t *testing.T) { testStore(t, must(s3.Open(t.Context(), config))) })
	config.Prefix = "some/prefix"
	t.Run("cached", func(t *testing.T) {
		testStore(t, must(chunks.NewCachedStore(must(s3.Open(t.Context(), config)), t.TempDir(), 2<<20)))
	})
	config.SecretKey = "not-the-secret"
	if _, err := s3.Open(t.Context(), config); err == nil {
		t.Error("a wrong secret opened the store")
	}
}

// testStore is the one suite that every store passes.
func testStore(t *testing.T, store chunks.Store) {
	ctx, data := t.Context(), make([]byte, 3<<20)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	var puts sync.WaitGroup
	want := map[string]int64{}
	for i, name := range []string{"a/one", "a/deep/two", "a/three", "ab/other"} {
		if strings.HasPrefix(name, "a/") {
			want[name] = int64(len(data) - i)
		}
		puts.Go(func() {
			if err := store.Put(ctx, name, data[:len(data)-i]); err != nil {
				t.Error(err)
			}
		})
	}
	puts.Wait()
	for _, r := range [][2]int{{0, 1}, {5, 100}, {1<<20 - 3, 7}, {1, 2<<20 + 9}, {len(data) - 2, 10}, {len(data), 4}, {len(data) + 5, 4}, {9, 0}} {
		got, err := store.Get(ctx, "a/one", int64(r[0]), r[1])
		if want := data[min(r[0], len(data)):min(r[0]+r[1], len(data))]; err != nil || !bytes.Equal(got, want) {
			t.Errorf("Get%v gave %d bytes, %v; want %d", r, len(got), err, len(want))
		}
	}
	list := func(folder string) map[string]int64 {
		found := map[string]int64{}
		for object, err := range store.List(ctx, folder) {
			found[must(object, err).Name] = object.Size
		}
		return found
	}
	if got := list("a"); !maps.Equal(got, want) {
		t.Errorf("List gave %v, want %v", got, want)
	}
	if got := list("nothing"); len(got) != 0 {
		t.Errorf("an empty folder lists %v", got)
	}
	for range 2 {
		if err := store.Delete(ctx, "a/one"); err != nil {
			t.Error(err)
		}
	}
	if _, err := store.Get(ctx, "a/one", 0, 1); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a deleted object gave %v", err)
	}
	if err := store.Put(ctx, "../escape", data[:1]); !errors.Is(err, fs.ErrInvalid) {
		t.Errorf("a name that leaves the store gave %v", err)
	}
}

func TestS3ThatStallsOrRefusesFailsInBoundedTime(t *testing.T) {
	for name, misbehave := range map[string]http.HandlerFunc{
		"503":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"stall": func(_ http.ResponseWriter, r *http.Request) { must(io.Copy(io.Discard, r.Body)); <-r.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodHead {
					misbehave(w, r)
				}
			}))
			defer service.Close()
			config := s3.Config{Endpoint: service.URL, Bucket: "berth", AccessKey: "a", SecretKey: "b", Timeout: 500 * time.Millisecond}
			store := must(s3.Open(t.Context(), config))
			_, getErr := store.Get(t.Context(), "x", 0, 1)
			var listErr error
			for _, listErr = range store.List(t.Context(), "x") { //nolint:revive // Only the last value matters.
			}
			for _, err := range []error{store.Put(t.Context(), "x", []byte("x")), getErr, listErr} {
				if err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "s3://berth/x") {
					t.Errorf("got %v, want an error that names the object", err)
				}
			}
		})
	}
}

func TestAReadOutlastsAnOutageOfS3(t *testing.T) {
	var reads atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		w.Header().Set("Content-Length", "5")
		switch {
		case r.Method == http.MethodHead:
		case reads.Add(1) == 1:
			fmt.Fprint(w, "cut")
		case reads.Load() <= 12: // That is more than minio-go tries.
			panic(http.ErrAbortHandler)
		default:
			fmt.Fprint(w, "whole")
		}
	}))
	defer service.Close()
	store := must(s3.Open(t.Context(), s3.Config{Endpoint: service.URL, Bucket: "berth", AccessKey: "a", SecretKey: "b"}))
	if data, err := store.Get(t.Context(), "x", 0, 5); string(data) != "whole" {
		t.Errorf("got %q, %v", data, err)
	}
}
