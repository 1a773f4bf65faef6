package fileutil

import (
	"errors"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/walk"
	"github.com/berth/berth/internal/view"
)

// A copier is cp, and the part of mv that cp shares.
type copier struct {
	run
	recursive, keepsMode, keepsTimes bool
	noClobber, update, removesFirst  bool
	force                            bool
	follow                           walk.Following
}

// Cp copies files. A copy shares its content with the original, so size costs nothing.
func Cp(p *proc.Proc) int {
	c := &copier{run: run{Proc: p}}
	var t targets
	var followChosen, parents, oneFileSystem bool
	follows := func(follow walk.Following) func() {
		return func() { c.follow, followChosen = follow, true }
	}
	flags := p.Flags()
	t.declare(p, flags)
	c.declare(flags)
	flags.Bool("-r -R --recursive", &c.recursive)
	flags.On("-P -d --no-dereference", follows(walk.Never))
	flags.On("-H", follows(walk.Roots))
	flags.On("-L --dereference", follows(walk.Always))
	flags.On("-p", func() { c.keepsMode, c.keepsTimes = true, true })
	flags.Optional("--preserve", c.preserve)
	flags.On("-a --archive", func() {
		c.recursive, c.keepsMode, c.keepsTimes, c.follow, followChosen = true, true, true, walk.Never, true
	})
	flags.Bool("--remove-destination", &c.removesFirst)
	flags.Bool("--parents", &parents)
	flags.Bool("-f --force", &c.force)
	flags.Bool("-x --one-file-system", &oneFileSystem)
	operands := needOperands(p, flags, "file operand")
	if oneFileSystem && c.follow == walk.Always { // A link may lead to a mount, or to /tmp.
		p.Decline("-x with -L")
	}
	if !followChosen && !c.recursive {
		c.follow = walk.Always
	}
	if parents {
		c.copyWithParents(t, operands)
		return c.status
	}
	for _, pair := range t.pairs(p, operands) {
		c.copyTree(pair)
	}
	return c.status
}

func (c *copier) declare(flags *proc.Flags) {
	flags.Bool("-v --verbose", &c.verbose)
	flags.Bool("-n --no-clobber", &c.noClobber)
	flags.Bool("-u --update", &c.update)
}

func (c *copier) preserve(attributes string, given bool) {
	if !given {
		attributes = "mode,timestamps"
	}
	for attribute := range strings.SplitSeq(attributes, ",") {
		if attribute != "mode" && attribute != "timestamps" {
			c.Decline("--preserve=%s", attribute)
		}
		c.keepsMode, c.keepsTimes = c.keepsMode || attribute == "mode", c.keepsTimes || attribute == "timestamps"
	}
}

// copyWithParents serves --parents where nothing is in the way and nothing is preserved.
func (c *copier) copyWithParents(t targets, sources []string) {
	if !t.hasDirectory {
		t.directory, sources = sources[len(sources)-1], sources[:len(sources)-1]
	}
	if _, err := c.FS.Chdir(t.directory); err != nil || len(sources) == 0 || t.exact || c.verbose || c.keepsMode || c.keepsTimes {
		c.Decline("with this use of --parents")
	}
	seen := map[string]bool{}
	for _, source := range sources {
		info, err := c.FS.Lstat(source)
		if err != nil || seen[info.Path] || strings.HasPrefix(source, "/") {
			c.Decline("--parents on %s", source)
		}
		seen[info.Path] = true
		for end, char := range strings.TrimRight(source, "/") {
			if char != '/' {
				continue
			}
			parent, _ := c.FS.Stat(source[:end]) // It leads to the source.
			dest := walk.Join(t.directory, source[:end])
			_ = c.FS.Mkdir(dest, parent.Perm) // It may exist.
			if _, err := c.FS.Chdir(dest); err != nil || parent.Perm&^0o077 != 0o700 {
				c.Decline("--parents on %s", source)
			}
		}
		c.copyTree(pair{source, walk.Join(t.directory, source)})
	}
}

func (c *copier) copyTree(root pair) {
	stat := c.FS.Stat
	if c.follow == walk.Never {
		stat = c.FS.Lstat
	}
	source, err := stat(root.source)
	if err != nil {
		c.cannot("stat", root.source, err)
		return
	}
	if !source.IsDir() {
		c.copyOne(root, source)
		return
	}
	if !c.recursive {
		c.failf("-r not specified; omitting directory %s", c.QuoteName(root.source))
		return
	}
	destOf := func(e *walk.Entry) string {
		if e.Depth == 0 {
			return root.dest
		}
		return walk.Join(strings.TrimRight(root.dest, "/"), strings.TrimPrefix(e.Shown[len(root.source):], "/"))
	}
	if strings.HasSuffix(root.source, "//") {
		c.Decline("on %s", root.source)
	}
	walker := walk.Walker{
		Proc: c.Proc, Follow: c.follow,
		Enter: func(e *walk.Entry) bool {
			if e.Kind == view.KindSymlink && c.follow == walk.Always {
				c.cannot("stat", e.Shown, syscall.ENOENT)
				return false
			}
			return c.copyOne(pair{e.Shown, destOf(e)}, e.Info)
		},
		Leave: func(e *walk.Entry) { c.keepAttributes(destOf(e), e.Info) },
		Fail:  func(name string, err error) { c.cannot("access", name, err) },
	}
	walker.Walk(root.source)
}

// copyOne copies a file, or makes a directory, and reports whether its contents should follow.
func (c *copier) copyOne(p pair, source view.Info) bool {
	c.Check()
	stat := c.FS.Stat
	if source.Kind == view.KindSymlink || source.IsDir() || c.removesFirst {
		stat = c.FS.Lstat
	}
	dest, err := stat(p.dest)
	if isMissing(err) {
		if _, err := c.FS.Lstat(p.dest); err == nil {
			if c.noClobber {
				c.Decline("-n onto a dangling symlink")
			}
			c.narrate("%s -> %s", p.source, p.dest)
			c.failf("not writing through dangling symlink %s", c.QuoteName(p.dest))
			return false
		}
	}
	switch {
	case errors.Is(err, syscall.ELOOP):
		c.Decline("on a loop of symlinks")
	case err != nil && !isMissing(err):
		c.cannot("stat", p.dest, err)
		return false
	case err == nil && !c.mayReplace(p, source, dest):
		return false
	}
	if source.IsDir() {
		return c.copyDirectory(p, source, err == nil)
	}
	if err == nil && (c.removesFirst || source.Kind == view.KindSymlink) {
		_ = c.FS.Remove(p.dest) // It is there, and no directory.
		c.narrate("removed %s", p.dest)
	}
	if c.narrate("%s -> %s", p.source, p.dest); source.Kind != view.KindSymlink {
		c.copyFile(p, source)
	} else if err := c.FS.Symlink(source.Target, p.dest); err != nil {
		c.cannot("create symbolic link", p.dest, err)
	} else {
		c.keepAttributes(p.dest, source)
	}
	return false
}

// mayReplace says whether to go on with a destination that exists, and reports why not.
func (c *copier) mayReplace(p pair, source, dest view.Info) bool {
	if c.noClobber && !source.IsDir() {
		return false
	}
	c.declineAliases(p, source, dest)
	switch {
	case source.Path == dest.Path:
		c.failf("%s and %s are the same file", c.QuoteName(p.source), c.QuoteName(p.dest))
	case c.update && !source.IsDir() && source.ModTime <= dest.ModTime:
	case source.IsDir() && !dest.IsDir():
		c.failf("cannot overwrite non-directory %s with directory %s", c.QuoteName(p.dest), c.QuoteName(p.source))
	case !source.IsDir() && dest.IsDir():
		c.failf("cannot overwrite directory %s with non-directory", c.QuoteName(p.dest))
	default:
		return true
	}
	return false
}

// declineAliases declines two names that a symlink makes one file, where GNU's rules are many.
func (c *copier) declineAliases(p pair, source, dest view.Info) {
	if source.Path == dest.Path && (source.Kind != view.KindFile && !source.IsDir() || c.removesFirst || c.noClobber) {
		c.Decline("of %s onto itself", p.source)
	}
	if (source.Kind == view.KindSymlink) == (dest.Kind == view.KindSymlink) {
		return
	}
	from, err := c.FS.Stat(p.source)
	if to, _ := c.FS.Stat(p.dest); err == nil && from.Path == to.Path {
		c.Decline("between a symlink and its target")
	}
}

func (c *copier) copyDirectory(p pair, source view.Info, exists bool) bool {
	if !exists {
		if err := c.FS.Mkdir(p.dest, source.Perm); err != nil {
			c.cannot("create directory", p.dest, err)
			return false
		}
		c.narrate("%s -> %s", p.source, p.dest)
	}
	// GNU copies a part of a tree into itself, and which part depends on the order of inodes.
	if dest, _ := c.FS.Stat(p.dest); isWithin(dest.Path, source.Path) {
		c.Decline("of a directory into itself")
	}
	return true
}

func (c *copier) copyFile(p pair, source view.Info) {
	if c.recursive || c.keepsMode || c.keepsTimes || c.update {
		meta.Stored(c.Proc, source)
	}
	from, err := c.FS.Open(p.source)
	if err != nil {
		c.failf("cannot open %s for reading: %v", c.QuoteName(p.source), err)
		return
	}
	defer from.Close()
	files := c.FS
	if !c.force { // With it, GNU goes on to try a removal.
		files = files.WithEROFS()
	}
	to, err := files.OpenFile(p.dest, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, source.Perm&0o777)
	if errors.Is(err, syscall.EISDIR) {
		err = syscall.ENOTDIR
	}
	if err != nil {
		c.cannot("create regular file", p.dest, err)
		return
	}
	defer to.Close()
	if source.Kind == view.KindFile && to.Stat().Kind == view.KindFile {
		err = c.FS.CopyContent(to, from)
	} else {
		err = c.stream(to, from)
	}
	if err != nil {
		c.Decline("with a write that fails")
	}
	c.keepAttributes(p.dest, source)
}

func (c *copier) stream(to io.Writer, from io.Reader) error {
	for {
		c.Check()
		if _, err := io.CopyN(to, from, 1<<20); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// keepAttributes cannot fail on what was just made, except by abandoning the attempt.
func (c *copier) keepAttributes(dest string, source view.Info) {
	if source.Kind == view.KindSymlink {
		if c.keepsTimes {
			_ = c.FS.Lchtimes(dest, source.ModTime)
		}
		return
	}
	if c.keepsTimes {
		_ = c.FS.Chtimes(dest, source.ModTime)
	}
	if c.keepsMode {
		_ = c.FS.Chmod(dest, source.Perm)
	}
}
