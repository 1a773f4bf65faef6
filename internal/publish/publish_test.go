package publish

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/testenv/servers"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/chunks/s3"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func get(link, span string) (*http.Response, []byte) {
	request := must(http.NewRequest(http.MethodGet, link, nil))
	if span != "" {
		request.Header.Set("Range", "bytes="+span)
	}
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return response, must(io.ReadAll(response.Body))
}

func TestOnDisk(t *testing.T) {
	routes := http.NewServeMux()
	server := httptest.NewServer(routes)
	defer server.Close()
	shelf := New(must(chunks.NewDiskStore(t.TempDir())), server.URL, "key")
	routes.Handle(Pattern, shelf)
	testShelf(t, shelf)
}

func TestOnS3(t *testing.T) {
	config := servers.MinIO(t, testenv.Need(t, "minio"))
	config.Prefix = "a/prefix"
	testShelf(t, New(must(chunks.NewCachedStore(must(s3.Open(t.Context(), config)), t.TempDir(), 1<<20)), "", ""))
}

func testShelf(t *testing.T, shelf *Shelf) {
	data := make([]byte, 2*partBytes+5)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	later := time.Now().Add(time.Hour)
	put := func(tenant, workspace, name string, size int, expires time.Time) (string, error) {
		return shelf.Put(t.Context(), File{tenant, workspace, name, io.NewSectionReader(bytes.NewReader(data), 0, int64(size)), expires.Truncate(time.Second)})
	}
	stored := func(tenant string) (objects int) {
		for _, err := range shelf.store.List(t.Context(), folder+"/"+tenant) {
			objects += must(1, err)
		}
		return objects
	}
	soon := time.Now().Add(time.Second)
	brief := must(put("brief", "w", "f", 1, soon))

	link := must(put("a", "w_1.x", "a \"page\"?#%\r\n.html", len(data), later))
	if response, body := get(link, ""); !bytes.Equal(body, data) || response.Header.Get("Content-Type") != "application/octet-stream" ||
		!strings.HasPrefix(response.Header.Get("Content-Disposition"), "attachment") {
		t.Errorf("got %s, %d bytes, %v", response.Status, len(body), response.Header)
	}
	if _, body := get(link, fmt.Sprint(partBytes-2, "-", partBytes+1)); !bytes.Equal(body, data[partBytes-2:partBytes+2]) {
		t.Errorf("a range across parts gives %x", body)
	}
	empty := must(put("a", "w", "empty.PNG", 0, later))
	if response, _ := get(empty, ""); response.StatusCode != http.StatusOK || response.Header.Get("Content-Type") != "image/png" {
		t.Errorf("an empty image gets %s, %v", response.Status, response.Header)
	}
	for _, forged := range []string{strings.Split(link, "?")[0], strings.Replace(link, "published/a/", "published/b/", 1), regexp.MustCompile(`/(\d+)_`).ReplaceAllString(link, "/9${1}_")} {
		if response, _ := get(forged, ""); response.StatusCode != http.StatusForbidden {
			t.Errorf("%s gets %s", forged, response.Status)
		}
	}

	refuses := func(limits Limits, want string) {
		shelf.Limits = limits
		_, err := put("a", "w", "f", 10, later)
		if refusal, ok := errors.AsType[*api.Error](err); !ok || refusal.Code != want {
			t.Errorf("within %v, a third file gets %v, want %s", limits, err, want)
		}
	}
	refuses(Limits{9, 1 << 30, 9}, api.CodeTooLarge)
	refuses(Limits{10, 1 << 30, 2}, api.CodeQuota)
	refuses(Limits{10, int64(len(data)) + 9, 9}, api.CodeQuota)
	// Another tenant has room within the limits that stopped this one.
	must(put("b", "w_1.x", "f", 10, later))
	if ended := must(shelf.Withdraw(t.Context(), "a", "w_1.x")); ended != 1 || stored("a") != 1 || stored("b") != 1 {
		t.Errorf("%d links ended, and %d and %d objects are left", ended, stored("a"), stored("b"))
	}

	time.Sleep(time.Until(soon))
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) { // S3 signs for at least a second.
		if response, _ := get(brief, ""); response.StatusCode != http.StatusOK {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("a link does not expire")
		}
	}
	defer shelf.Sweep(slog.Default())()
	for deadline := time.Now().Add(time.Minute); stored("brief") > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("an expired copy stays")
		}
	}
	if response, _ := get(link, ""); response.StatusCode == http.StatusOK || stored("a") != 1 {
		t.Errorf("a link that was withdrawn gets %s, and %d live objects are left", response.Status, stored("a"))
	}
}
