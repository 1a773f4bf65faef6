package fileutil

import (
	"errors"
	"syscall"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/walk"
	"github.com/berth/berth/internal/view"
)

type linker struct {
	run
	targets
	force, relative, noDereference bool
}

// Ln makes symlinks. A workspace keeps no hard links.
func Ln(p *proc.Proc) int {
	l := &linker{run: run{Proc: p}}
	var symbolic bool
	flags := p.Flags()
	l.declare(p, flags)
	flags.Bool("-s --symbolic", &symbolic)
	flags.Bool("-f --force", &l.force)
	flags.Bool("-n --no-dereference", &l.noDereference)
	flags.Bool("-r --relative", &l.relative)
	flags.Bool("-v --verbose", &l.verbose)
	operands := needOperands(p, flags, "file operand")
	if !symbolic {
		p.Decline("without -s")
	}
	for _, pair := range l.links(operands) {
		p.Check()
		l.link(pair.source, pair.dest)
	}
	return l.status
}

func (l *linker) links(operands []string) []pair {
	last := len(operands) - 1
	dir, sources := operands[last], operands[:last]
	switch {
	case l.exact && last == 1 && !l.hasDirectory:
		return []pair{{operands[0], operands[1]}}
	case l.exact:
		l.Decline("-T without two operands")
	case l.hasDirectory:
		dir, sources = l.directory, operands
	case last == 0:
		dir, sources = ".", operands
	}
	stat := l.FS.Stat
	if l.noDereference && !l.hasDirectory {
		stat = l.FS.Lstat
	}
	if info, _ := stat(dir); !info.IsDir() {
		if last != 1 || l.hasDirectory {
			l.Decline("into %s, which is no directory,", dir)
		}
		return []pair{{operands[0], operands[1]}}
	}
	for _, source := range sources {
		if base := walk.Base(source); base == ".." || base == "/" || base == "" {
			l.Decline("of %s into a directory", source)
		}
	}
	return into(l.Proc, dir, sources)
}

func (l *linker) link(source, dest string) {
	target := source
	if l.relative {
		from, _ := canonical(l.Proc, parentOf(dest), mayBeMissing)
		to, err := canonical(l.Proc, source, mayBeMissing)
		if err != nil {
			l.Decline("-r on %q", source)
		}
		target = relativePath(from, to)
	}
	err := l.FS.WithEROFS().Symlink(target, dest)
	if l.force && err != nil && !errors.Is(err, syscall.EEXIST) && (!isMissing(err) || source == "") {
		l.Decline("-f on %s", dest)
	}
	if l.force && errors.Is(err, syscall.EEXIST) {
		if !l.clear(source, dest) {
			return
		}
		err = l.FS.Symlink(target, dest)
	}
	switch {
	case err == nil:
		l.narrate("%s -> %s", dest, target)
	case source == "" || errors.Is(err, syscall.ENAMETOOLONG):
		l.failf("failed to create symbolic link %s -> %s: %v", l.QuoteName(dest), l.QuoteName(target), err)
	default:
		l.failf("failed to create symbolic link %s: %v", l.QuoteName(dest), err)
	}
}

// clear removes what is in a link's way, unless that is a directory or the link's own source.
func (l *linker) clear(source, dest string) bool {
	existing, err := l.FS.Lstat(dest)
	if err != nil {
		l.Decline("-f on %s", dest)
	}
	if existing.IsDir() {
		l.failf("%s: cannot overwrite directory", l.QuoteNameIfNeeded(dest))
		return false
	}
	if existing.Kind != view.KindSymlink {
		if info, _ := l.FS.Stat(source); info.Path == existing.Path {
			l.failf("%s and %s are the same file", l.QuoteName(source), l.QuoteName(dest))
			return false
		}
	}
	return l.FS.Remove(dest) == nil
}
