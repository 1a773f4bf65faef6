package view_test

import (
	"errors"
	"os"
	"testing"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/budget"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/view"
)

func errorOf[T any](_ T, err error) error { return err }

func TestWhatOnlyTheMachineKnowsAbandonsTheAttempt(t *testing.T) {
	x := []byte("x")
	for name, c := range map[string]struct {
		act   func(*view.FS) error
		cause abandon.Cause
	}{
		"a host file":       {func(fs *view.FS) error { return errorOf(fs.ReadFile("/etc/passwd")) }, abandon.Path},
		"up and out":        {func(fs *view.FS) error { return errorOf(fs.Stat("../etc")) }, abandon.Path},
		"through a symlink": {func(fs *view.FS) error { return errors.Join(fs.Symlink("/usr", "l"), errorOf(fs.Stat("l/bin"))) }, abandon.Path},
		"listing the root":  {func(fs *view.FS) error { return errorOf(fs.ReadDir("..")) }, abandon.Path},
		"another's /tmp":    {func(fs *view.FS) error { return errorOf(fs.Stat("/tmp/x")) }, abandon.Path},
		"appending in /tmp": {func(fs *view.FS) error {
			return errorOf(fs.OpenFile("/tmp/x", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666))
		}, abandon.Path},
		"leaving /tmp used": {func(fs *view.FS) error { return fs.WriteFile("/tmp/x", x, 0o666) }, abandon.Path},
		"removing a device": {func(fs *view.FS) error { return fs.Remove("/dev/null") }, abandon.Path},
		"a replaced cwd": {func(fs *view.FS) error {
			_ = fs.Mkdir("d", 0o777)
			inside, _ := fs.Chdir("d")
			return errors.Join(fs.Rename("d", "e"), fs.Mkdir("d", 0o777), inside.WriteFile("f", x, 0o666))
		}, abandon.Path},
		"an endless device": {func(fs *view.FS) error { return errorOf(fs.ReadFile("/dev/zero")) }, abandon.Size},
		"a large write":     {func(fs *view.FS) error { return fs.WriteFile("f", make([]byte, 2<<20), 0o666) }, abandon.Size},
		"a tidy use of /tmp": {func(fs *view.FS) error {
			return errors.Join(fs.WriteFile("/tmp/x", x, 0o666), errorOf(fs.ReadFile("/tmp/x")), fs.Remove("/tmp/x"))
		}, ""},
		"out and back in": {func(fs *view.FS) error { return fs.WriteFile("../../workspace/f", x, 0o666) }, ""},
	} {
		v := view.New(t.Context(), testenv.Edit(t), view.Options{Budget: budget.New(1 << 20)})
		actErr := c.act(v.FS("/workspace"))
		err := v.Flush(t.Context())
		if declined, _ := errors.AsType[*abandon.Declined](err); (declined == nil) != (c.cause == "") || (declined != nil && declined.Cause != c.cause) {
			t.Errorf("%s: got %v, want a decline for %q", name, err, c.cause)
		} else if c.cause == "" && actErr != nil {
			t.Errorf("%s: %v", name, actErr)
		}
	}
}
