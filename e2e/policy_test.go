package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestTheExamplePolicies(t *testing.T) {
	t.Parallel()
	u, _ := newHome(t)
	examples := must(filepath.Glob("../examples/policies/*"))
	if len(examples) == 0 {
		t.Fatal("there are no examples")
	}
	for _, example := range examples {
		u.berth("policy", "test", example)
	}
	u.berth("policy", "push", "../examples/policies/deletion-cap", "../examples/policies/protected-paths", "../examples/policies/read-only-reviewers")
	u.berth("exec", "touch {1..51} .env")
	reviewer := user{t, append(u.env, "NATS_TOKEN="+strings.TrimSpace(u.berth("token", "create", "review-1")))}
	reviewer.expect("51\n", "exec", "--dry-run", "ls -A | wc -l; rm 1")
	reviewer.berth("exec", "--shell", "main", "export PLANTED=1")
	u.expect("\n", "exec", "--shell", "main", "echo $PLANTED")
	if r := reviewer.result("exec", "rm 1"); !strings.Contains(r.Reason, "reviewers cannot") {
		t.Errorf("a reviewer's job gave %+v", r)
	}
	if r := u.result("exec", "rm *"); !strings.Contains(r.Reason, "the cap is 50") {
		t.Errorf("51 deletions gave %+v", r)
	}
}
