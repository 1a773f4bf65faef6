package git_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/abandon"
)

var seed = flag.Uint64("seed", 1, "seed of the random tests")

// isCleanDecline reports whether an attempt was given up on purpose, and not over a panic.
func isCleanDecline(err error) bool {
	var declined *abandon.Declined
	return errors.As(err, &declined) && declined.Cause != abandon.Fault
}

// TestScripts runs the files in testdata. A line that starts with "git" must be served, and give
// what real git gives. One that starts with "! git" must decline. Any other is for the real shell,
// where "real" is real git; "source NAME" includes NAME.inc. Those named online-* can reach gittest.Server.
func TestScripts(t *testing.T) {
	names, err := filepath.Glob("testdata/*.txt")
	check(t, err)
	for _, name := range names {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".txt"), func(t *testing.T) {
			t.Parallel()
			b := startBench(t, strings.HasPrefix(name, "testdata/online-"))
			b.runScript(name)
			b.fsck()
		})
	}
}

func (b *bench) runScript(name string) {
	text, err := os.ReadFile(name)
	check(b.t, err)
	for line := range strings.SplitSeq(string(text), "\n") {
		switch word, rest, _ := strings.Cut(line, " "); word {
		case "", "#":
		case "source":
			b.runScript("testdata/" + rest + ".inc")
		case "git":
			if err := b.compare(line); err != nil {
				b.t.Errorf("%s\ndeclined: %v", line, err)
				b.shell(line)
			}
		case "!":
			if err := b.compare(rest); !isCleanDecline(err) {
				b.t.Errorf("%s\nwant a decline, got %v", rest, err)
			}
		default:
			if r := b.shell(line); r.status != 0 {
				b.t.Fatalf("%s\n%s", line, r.stdout)
			}
		}
	}
}
