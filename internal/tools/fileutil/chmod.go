package fileutil

import (
	"fmt"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/walk"
	"github.com/berth/berth/internal/view"
)

type modeChanger struct {
	run
	mode                      meta.Mode
	recursive, changes, quiet bool
	// warnsOfUmask is set for a mode such as -w, of which the umask may spare a part.
	warnsOfUmask bool
}

// Chmod changes modes.
func Chmod(p *proc.Proc) int {
	c := &modeChanger{run: run{Proc: p}}
	var sources, references []string
	flags := p.Flags()
	flags.Bool("-R --recursive", &c.recursive)
	flags.On("-v --verbose", func() { c.verbose, c.changes = true, true })
	flags.On("-c --changes", func() { c.verbose, c.changes = false, true })
	flags.Bool("-f --silent --quiet", &c.quiet)
	flags.Value("--reference", func(name string) { references = []string{name} })
	for _, letter := range "rwxXstugoa01234567" {
		flags.Optional("-"+string(letter), func(rest string, _ bool) {
			sources, c.warnsOfUmask = append(sources, "-"+string(letter)+rest), true
		})
	}
	files := needOperands(p, flags, "operand")
	if c.warnsOfUmask && (len(references) > 0 || hasModeInCluster(p.Args[1:])) {
		p.Decline("with a mode among other options")
	}
	if len(sources)+len(references) == 0 {
		if sources, files = files[:1], files[1:]; len(files) == 0 {
			p.UsageErrorf(1, "missing operand after %s", p.Quote(sources[0]))
		}
	}
	for _, name := range references {
		info, err := p.FS.Stat(name)
		if err != nil {
			p.Fatalf(1, "failed to get attributes of %s: %v", p.QuoteName(name), err)
		}
		sources = []string{fmt.Sprintf("=%o", info.Perm)}
	}
	var ok bool
	source := strings.Join(sources, ",")
	if c.mode, ok = meta.ParseMode(source); !ok {
		p.UsageErrorf(1, "invalid mode: %s", p.Quote(source))
	}
	walker := walk.Walker{Proc: p, Follow: walk.Roots, Enter: c.change, Fail: func(name string, err error) {
		c.fail(name, "cannot access %s: %v", p.QuoteName(name), err)
	}}
	for _, name := range files {
		walker.Walk(walk.OneSlash(name))
	}
	return c.status
}

// hasModeInCluster reports an argument such as -Rw, the whole of which GNU takes for the mode.
func hasModeInCluster(args []string) bool {
	for _, arg := range args {
		if len(arg) > 2 && arg[0] == '-' && strings.ContainsAny(arg[1:2], "Rvcf") && strings.Trim(arg, "-Rvcf") != "" {
			return true
		}
	}
	return false
}

func (c *modeChanger) fail(name, format string, args ...any) {
	if c.status = 1; !c.quiet {
		c.Errorf(format, args...)
	}
	c.narrate("%s could not be accessed", name)
}

func (c *modeChanger) change(e *walk.Entry) bool {
	if e.Kind == view.KindSymlink {
		if e.Depth == 0 {
			c.fail(e.Shown, "cannot operate on dangling symlink %s", c.QuoteName(e.Shown))
		} else {
			c.narrate("neither symbolic link %s nor referent has been changed", e.Shown)
		}
		return false
	}
	perm := c.mode.Apply(e.Perm, e.IsDir(), c.FS.Umask)
	if e.ReadOnly && !c.verbose && !c.quiet {
		c.failf("changing permissions of %s: %v", c.QuoteName(e.Shown), syscall.EROFS)
		return c.recursive
	} else if perm != e.Perm || e.Kind == view.KindPipe || e.ReadOnly {
		_ = c.FS.Chmod(e.Path, perm) // It is there.
	}
	show := func(perm uint32) string { return fmt.Sprintf("%04o (%s)", perm, meta.PermString(perm)) }
	if c.changes && perm != e.Perm {
		fmt.Fprintf(c.Stdout, "mode of %s changed from %s to %s\n", c.QuoteName(e.Shown), show(e.Perm), show(perm))
	} else if c.verbose {
		fmt.Fprintf(c.Stdout, "mode of %s retained as %s\n", c.QuoteName(e.Shown), show(perm))
	}
	if expected := c.mode.Apply(e.Perm, e.IsDir(), 0); c.warnsOfUmask && perm&^expected != 0 {
		c.failf("%s: new permissions are %s, not %s", c.QuoteNameIfNeeded(e.Shown), meta.PermString(perm), meta.PermString(expected))
	}
	return c.recursive
}
