package fileutil

import (
	"errors"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/walk"
	"github.com/berth/berth/internal/view"
)

// Mv renames files.
func Mv(p *proc.Proc) int {
	c := &copier{run: run{Proc: p}, recursive: true, keepsMode: true, keepsTimes: true, force: true}
	var t targets
	flags := p.Flags()
	t.declare(p, flags)
	c.declare(flags)
	flags.On("-f --force", func() { c.noClobber = false })
	operands := needOperands(p, flags, "file operand")
	for _, pair := range t.pairs(p, operands) {
		p.Check()
		c.move(pair)
	}
	return c.status
}

func (c *copier) move(p pair) {
	declineSlashedFile(c.Proc, p.source)
	declineSlashedFile(c.Proc, p.dest)
	source, err := c.FS.Lstat(p.source)
	if err != nil {
		c.cannot("stat", p.source, err)
		return
	}
	if base := walk.Base(p.source); base == "." || base == ".." {
		c.Decline("on %s", p.source)
	}
	dest, err := c.FS.Lstat(p.dest)
	switch {
	case errors.Is(err, syscall.ELOOP):
		c.Decline("on a loop of symlinks")
	case err != nil && !isMissing(err):
		c.cannot("stat", p.dest, err)
		return
	case err == nil && (c.noClobber || !c.mayReplace(p, source, dest)):
		return
	}
	switch err = c.FS.WithEROFS().Rename(p.source, p.dest); {
	case err == nil:
		c.narrate("renamed %s -> %s", p.source, p.dest)
	case errors.Is(err, syscall.EXDEV):
		c.moveAcross(p, dest)
	case errors.Is(err, syscall.EINVAL):
		c.failf("cannot move %s to a subdirectory of itself, %s", c.QuoteName(p.source), c.QuoteName(p.dest))
	default:
		c.failf("cannot move %s to %s: %v", c.QuoteName(p.source), c.QuoteName(p.dest), err)
	}
}

// moveAcross moves between file systems.
func (c *copier) moveAcross(p pair, dest view.Info) {
	if c.verbose || dest.IsDir() || strings.HasSuffix(p.source, "/") {
		c.Decline("across file systems in this way")
	}
	if dest.Kind != 0 {
		_ = c.FS.Remove(p.dest) // It is there, and no directory.
	}
	before := c.status
	c.status = 0
	if c.copyTree(p); c.status == 0 {
		_ = c.FS.RemoveAll(p.source) // It was just copied.
	}
	c.status |= before
}
