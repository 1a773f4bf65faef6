package e2e

import (
	"os"
	"os/exec"
	"testing"

	"github.com/berth/berth/internal/testenv"
)

// nodeTest runs a file of Node's tests against an all-in-one server of its own.
func nodeTest(t *testing.T, file string, env ...string) {
	t.Parallel()
	node := testenv.Need(t, "node")
	if _, err := os.Stat("node_modules"); err != nil {
		testenv.Missing(t, "run npm ci --prefix e2e")
	}
	u, _ := newHome(t, env...)
	u.berth("up")
	u.needLinux()
	tests := exec.CommandContext(t.Context(), node, "--test", file)
	tests.Env = append(u.env, "BERTH="+bin+"/berth")
	if output, err := tests.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestMCPWithTheOfficialClient(t *testing.T) { nodeTest(t, "mcp/client.test.js") }

func TestTheConsoleInChromium(t *testing.T) {
	nodeTest(t, "console/console.test.js", "CHROMIUM="+testenv.Need(t, "chromium"), "HOME="+t.TempDir(), "BERTH_POLICY=console/policy.rego", "BERTH_LINUX_SLOTS=8")
}
