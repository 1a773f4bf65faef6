package e2e

import (
	"strings"
	"testing"

	"github.com/berth/berth/internal/tools/git/gittest"
	"github.com/berth/berth/internal/tools/web/webtest"
	"github.com/berth/berth/pkg/api"
)

// The host is an address for documentation. It needs no lookup, and only the test's upstream proxy is dialled.
func TestDownloadsAreTheSameInTheIsolateAndOnLinux(t *testing.T) {
	t.Parallel()
	const host = "192.0.2.1"
	root, rules := t.TempDir(), regoFile(t, `private_networks contains "`+host+`/32"`)
	gittest.Output(t, root, "git init -q -b main r; cd r; echo a >a; git add a; git commit -qm one; git tag -am v1 v1; echo b >>a; git commit -qam two")
	_, upstream, _ := strings.Cut(webtest.New(t, gittest.Server(t, root)).Env[0], "=")
	u, _ := newHome(t, "BERTH_POLICY="+rules, "BERTH_UPSTREAM_PROXY="+upstream)
	u.berth("up")
	u.needLinux()

	script := strings.ReplaceAll(`set -e; exec 2>&1; curl -fsS URL/r/HEAD; curl -s -o /dev/null -w '%{http_code}\n' URL/none/HEAD
		git clone --depth 1 URL/r; cd r; git fetch --unshallow; git log --oneline --decorate
		cat a .git/{config,FETCH_HEAD,packed-refs,info/exclude}; ls .git .git/hooks`, "URL", "http://"+host)
	var outputs []string
	for _, backend := range []string{api.BackendIsolate, api.BackendContainer} {
		outputs = append(outputs, u.berth("exec", "-w", backend, "--backend", backend, "--net", host, script))
	}
	if outputs[0] != outputs[1] || !strings.Contains(outputs[0], "(tag: v1) one") {
		t.Errorf("the isolate printed\n%s\nand Linux\n%s", outputs[0], outputs[1])
	}
	u.expect("", "exec", "-w", api.BackendIsolate, "--backend", api.BackendContainer, "cd r; git fsck --strict 2>&1; git status -s")

	if r := u.result("exec", "--backend", api.BackendIsolate, "curl -s "+host); r.Status != api.StatusUnsupported || !strings.Contains(r.Reason, "--net "+host) {
		t.Errorf("without --net: %s, %s", r.Status, r.Reason)
	}
	u.berth("exec", "--backend", api.BackendContainer, "git init -q; touch a; mkdir -p ~/.config/git; echo a >~/.config/git/ignore")
	if r := u.result("exec", "git status -s"); r.Stdout != "" || r.Escalation == nil {
		t.Errorf("with an ignore file on the machine: %q on %s", r.Stdout, r.Backend)
	}
	u.berth("exec", "--backend", api.BackendContainer, "echo 'def length: 42;' >~/.jq")
	if r := u.result("exec", "jq -n '[] | length'"); r.Stdout != "42\n" {
		t.Errorf("with ~/.jq on the machine: %q on %s", r.Stdout, r.Backend)
	}
}
