package gateway_test

import (
	"archive/zip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func zipOf(names ...string) string {
	var archive strings.Builder
	w := zip.NewWriter(&archive)
	for _, name := range names {
		must(w.Create(name))
	}
	check(w.Close())
	return archive.String()
}

func TestAZipsIndexIsBounded(t *testing.T) {
	u := newUser(t)
	var names []string
	for i := range 300 {
		names = append(names, fmt.Sprintf("%060000d", i))
	}
	u.refused(413, "too_large", "list of files", "POST ~/archive", zipOf(names...))
	u.has(u.ok("POST ~/archive", zipOf("small")), "small")
}

func TestZipsWaitTheirTurnAndTarsDoNot(t *testing.T) {
	u := newUser(t)
	status := func(body io.Reader) int {
		request := must(http.NewRequest(http.MethodPost, u.base+"/v1/workspaces/"+u.workspace+"/archive", body))
		request.Header.Set("Authorization", "Bearer "+u.token)
		response := must(web.Do(request))
		defer response.Body.Close()
		return response.StatusCode
	}
	archive, statuses := zipOf(strings.Repeat("long/", 200)+"name"), make(chan int, 3)
	var finishes []func() error
	for range 3 {
		rest, stall := io.Pipe()
		finishes = append(finishes, stall.Close)
		go func() { statuses <- status(io.MultiReader(strings.NewReader(archive), rest)) }()
	}
	select {
	case got := <-statuses:
		if got != http.StatusTooManyRequests {
			t.Errorf("the third zip got %d", got)
		}
	case <-time.After(20 * time.Second):
		t.Fatal("no zip was refused")
	}
	u.has(u.ok("POST ~/archive", tarOf("PKG-INFO")), "PKG-INFO") // It starts as a zip does.
	for _, finish := range finishes {
		check(finish())
	}
	if first, second := <-statuses, <-statuses; first != http.StatusOK || second != http.StatusOK {
		t.Errorf("the other two got %d and %d", first, second)
	}
}
