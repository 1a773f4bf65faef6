package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/internal/isolate/quickjs"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/pkg/api"
)

var packEngine = sync.OnceValues(func() ([]byte, error) {
	pack := exec.Command("npm", "pack", quickjs.Package, "--prefer-offline", "--no-update-notifier", "--loglevel=error")
	pack.Dir, pack.Stderr = bin, os.Stderr
	return pack.Output()
})

// jsEngine returns the engine's file. The servers cannot ask npm themselves, since they are given none of the developer's settings.
func jsEngine(t *testing.T) string {
	t.Helper()
	testenv.Need(t, "npm")
	return filepath.Join(bin, strings.TrimSpace(string(must(packEngine()))))
}

func TestTheEngineIsKeptForTheFleet(t *testing.T) {
	t.Parallel()
	u, home := newHome(t, "BERTH_JS_ENGINE=/nowhere")
	if r := u.result("exec", "--lang", "js", "export default 1"); r.Status != api.StatusFailed || !strings.Contains(r.Reason, "--js-engine") {
		t.Errorf("without the engine: %+v", r)
	}
	if got := u.berth("exec", "echo the shell works"); got != "the shell works\n" {
		t.Errorf("the shell gave %q", got)
	}
	for _, setting := range []string{"BERTH_JS_ENGINE=" + jsEngine(t), "PATH=" + bin} { // The second has neither a file nor npm.
		u.berth("down")
		u = user{t, environment("BERTH_HOME="+home, setting)}
		if r := u.result("exec", "--lang", "js", "export default 1"); string(r.Value) != "1" {
			t.Errorf("with %s: %+v", setting, r)
		}
	}
}

// The server changes a file while a job that also changes it is waiting for its answer.
func TestOnlyAJobWithoutEffectsIsRunAgain(t *testing.T) {
	t.Parallel()
	u, _ := newHome(t, "BERTH_JS_ENGINE="+jsEngine(t))
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			u.berth("exec", "echo theirs >> counter")
		}
		fmt.Fprint(w, r.Method)
	}))
	defer server.Close()
	const source = `import fs from "node:fs"; export default async ({ url, method }) => {
		fs.writeFileSync("counter", "ours"); return (await fetch(url, { method })).text() }`
	run := func(method string, flags ...string) api.Result {
		requests.Store(0)
		return u.result(append([]string{"exec", "--lang", "js", "--input", fmt.Sprintf(`{"url": %q, "method": %q}`, server.URL, method)}, append(flags, source)...)...)
	}
	if r := run("GET"); !strings.Contains(r.Stderr, "--net") || requests.Load() != 0 {
		t.Errorf("a job that asked for no host gave %+v", r)
	}
	u.berth("policy", "push", regoFile(t, "private_networks contains \"127.0.0.1\""))
	host := server.Listener.Addr().String()
	// On a slow machine the job outlasts the holding of its output, but it has none, and so may still be run again.
	if r := run("GET", "--net", host); r.Status != api.StatusExited || string(r.Value) != `"GET"` || requests.Load() != 2 {
		t.Errorf("after %d requests, a GET gave %+v", requests.Load(), r)
	}
	if r := run("POST", "--net", host); r.Status != api.StatusConflict || requests.Load() != 1 {
		t.Errorf("after %d requests, a POST gave %+v", requests.Load(), r)
	}
}
