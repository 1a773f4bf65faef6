package fileutil

import (
	"errors"
	"syscall"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/walk"
	"github.com/berth/berth/internal/view"
)

type remover struct {
	run
	force, recursive, emptyDirs bool
}

// Rm removes files.
func Rm(p *proc.Proc) int {
	r := &remover{run: run{Proc: p}}
	flags := p.Flags()
	flags.Bool("-f --force", &r.force)
	flags.Bool("-r -R --recursive", &r.recursive)
	flags.Bool("-d --dir", &r.emptyDirs)
	flags.Bool("-v --verbose", &r.verbose)
	flags.Ignore("--one-file-system --preserve-root")
	operands := flags.Parse(p.Args[1:])
	if p.CheckLocale(true); len(operands) == 0 && !r.force {
		p.UsageErrorf(1, "missing operand")
	}
	for _, name := range operands {
		p.Check()
		name = walk.OneSlash(name)
		err := r.remove(name)
		if err != nil && (!r.force || !isMissing(err) && !errors.Is(err, syscall.ENOTDIR)) {
			r.cannot("remove", name, err)
		}
	}
	return r.status
}

func (r *remover) remove(name string) error {
	declineSlashedFile(r.Proc, name)
	info, err := r.FS.Lstat(name)
	switch {
	case err != nil:
		return err
	case !info.IsDir():
		if err = r.FS.WithEROFS().Remove(name); err == nil {
			r.narrate("removed %s", name)
		}
		return err
	case !r.recursive && !r.emptyDirs:
		return syscall.EISDIR
	}
	if base := walk.Base(name); (base == "." || base == "..") && r.recursive {
		r.failf("refusing to remove '.' or '..' directory: skipping %s", r.QuoteName(name))
		return nil
	} else if base == "." || base == ".." {
		r.Decline("on %s", name)
	}
	if r.recursive {
		r.narrateTree(name)
		return r.FS.RemoveAll(name)
	}
	if err = r.FS.Rmdir(name); err == nil {
		r.narrate("removed directory %s", name)
	}
	return err
}

// narrateTree says what is about to go. The tree itself then goes in one step.
func (r *remover) narrateTree(root string) {
	if !r.verbose {
		return
	}
	walker := walk.Walker{
		Proc: r.Proc,
		Enter: func(e *walk.Entry) bool {
			if e.Kind != view.KindDir {
				r.narrate("removed %s", e.Shown)
			}
			return true
		},
		Leave: func(e *walk.Entry) { r.narrate("removed directory %s", e.Shown) },
		Fail:  func(name string, err error) { r.cannot("remove", name, err) },
	}
	walker.Walk(root)
}
