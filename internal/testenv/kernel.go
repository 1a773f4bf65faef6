package testenv

import (
	"cmp"
	"os"
	"testing"

	"github.com/berth/berth/internal/machine/kernel"
)

// KernelRoot returns the directory in which Debian's cloud kernel is installed or unpacked:
// that of BERTH_TEST_KERNEL, or else the host's root.
func KernelRoot(t testing.TB) string {
	t.Helper()
	root := cmp.Or(os.Getenv("BERTH_TEST_KERNEL"), "/")
	if err := kernel.Check(root); err != nil {
		Missing(t, "%v, or name another directory in BERTH_TEST_KERNEL", err)
	}
	return root
}
