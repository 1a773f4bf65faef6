package s3

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/mount"
)

// These are services that misbehave. The tests in e2e use a real one.
func serve(t *testing.T, timeout time.Duration, handler http.HandlerFunc) (mount.Buckets, *httptest.Server) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	buckets, err := New(Config{Endpoint: server.URL, Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	return buckets, server
}

func TestAServiceThatStallsOrIsGone(t *testing.T) {
	stalled, _ := serve(t, 50*time.Millisecond, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	gone, server := serve(t, time.Minute, nil)
	server.Close()
	for want, buckets := range map[string]mount.Buckets{"S3 gave no answer within 50ms": stalled, "S3 cannot be reached: connection refused": gone} {
		listErr := mount.NewService(buckets, "").Probe(t.Context(), mount.Set{"m": "s3://bucket/"})
		readErr := buckets.Read(t.Context(), "bucket", "key", "etag", make([]byte, 1), 0)
		if listErr == nil || listErr.Error() != "list s3://bucket/: "+want || readErr == nil || readErr.Error() != want {
			t.Errorf("listing gave %v and reading %v, want %q", listErr, readErr, want)
		}
	}
}

func TestOnlyTheBytesAskedForAreTaken(t *testing.T) {
	var cuts atomic.Int32
	buckets, _ := serve(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
		etag, length, body := `"v1"`, "2", "cd"
		switch {
		case strings.HasSuffix(r.URL.Path, "/newer"):
			etag = `"v2"`
		case strings.HasSuffix(r.URL.Path, "/whole"):
			length, body = "4", "abcd"
		case cuts.Add(1) == 1:
			body = "c"
		}
		w.Header().Set("ETag", etag)
		w.Header().Set("Content-Length", length)
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		_, _ = w.Write([]byte(body))
	})
	data := make([]byte, 2)
	read := func(key string) error { return buckets.Read(t.Context(), "bucket", key, "v1", data, 2) }
	if err := read("newer"); !errors.Is(err, mount.ErrChanged) {
		t.Errorf("a service that ignores If-Match gave %v", err)
	}
	if err := read("whole"); err == nil || !strings.Contains(err.Error(), "another range") {
		t.Errorf("a service that ignores Range gave %v", err)
	}
	if err := read("cut"); err != nil || string(data) != "cd" {
		t.Errorf("a body that was cut once gave %q, %v", data, err)
	}
}

func TestBadSettings(t *testing.T) {
	for _, config := range []Config{{Endpoint: "s3.test"}, {Endpoint: "ftp://s3.test"}, {Endpoint: "https://s3.test/bucket"}, {Endpoint: "https://a:b@s3.test"}, {Endpoint: "https://s3.test", AccessKey: "a"}} {
		if _, err := New(config); err == nil {
			t.Errorf("%+v was taken", config)
		}
	}
}
