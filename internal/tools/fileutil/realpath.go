package fileutil

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

// An existence says how much of a path must exist for it to have a canonical form.
type existence int

const (
	allButLast existence = iota
	mustExist
	mayBeMissing
)

func canonical(p *proc.Proc, name string, need existence) (string, error) {
	resolved, err := p.FS.RealPath(name)
	switch {
	case err == nil && need == mustExist:
		_, err = p.FS.Stat(resolved)
	case err != nil && need == mayBeMissing && name != "":
		return canonicalPastErrors(p, name), nil
	}
	return resolved, err
}

// canonicalPastErrors resolves what exists of a path, and takes the other names as they are.
func canonicalPastErrors(p *proc.Proc, name string) string {
	resolved := p.FS.Cwd()
	if path.IsAbs(name) {
		resolved = "/"
	}
	for component := range strings.SplitSeq(name, "/") {
		p.Check()
		resolved = path.Join(resolved, component)
		if info, _ := p.FS.Lstat(resolved); info.Kind == view.KindSymlink {
			var err error
			if resolved, err = p.FS.RealPath(resolved); err != nil {
				p.Decline("on the broken symlink %s", info.Path)
			}
		}
	}
	return resolved
}

func relativePath(from, to string) string {
	relative, _ := filepath.Rel(from, to) // Both are absolute.
	return relative
}

// Readlink prints the targets of symlinks, or canonical paths.
func Readlink(p *proc.Proc) int {
	r := &run{Proc: p}
	read := p.FS.Readlink
	resolves := func(need existence) func() {
		return func() { read = func(name string) (string, error) { return canonical(p, name, need) } }
	}
	var noNewline bool
	flags := p.Flags()
	flags.On("-f --canonicalize", resolves(allButLast))
	flags.On("-e --canonicalize-existing", resolves(mustExist))
	flags.On("-m --canonicalize-missing", resolves(mayBeMissing))
	flags.Bool("-n --no-newline", &noNewline)
	flags.Bool("-v --verbose", &r.verbose)
	flags.On("-q -s --quiet --silent", func() { r.verbose = false })
	end := terminator(flags, "-z --zero")
	names := needOperands(p, flags, "operand")
	if noNewline && len(names) > 1 {
		p.Errorf("ignoring --no-newline with multiple arguments")
	} else if noNewline {
		*end = ""
	}
	for _, name := range names {
		if target, err := read(name); err == nil {
			fmt.Fprint(p.Stdout, target+*end)
		} else if r.status = 1; r.verbose {
			p.Errorf("%s: %v", p.QuoteNameIfNeeded(name), err)
		}
	}
	return r.status
}

// Realpath prints canonical paths.
func Realpath(p *proc.Proc) int {
	r := &run{Proc: p, verbose: true}
	var need existence
	var lexical bool
	var relativeTo []string
	flags := p.Flags()
	flags.On("-e --canonicalize-existing", func() { need = mustExist })
	flags.On("-m --canonicalize-missing", func() { need = mayBeMissing })
	flags.Bool("-s --strip --no-symlinks", &lexical)
	flags.On("-P --physical", func() { lexical = false })
	flags.On("-q --quiet", func() { r.verbose = false })
	flags.Value("--relative-to", func(dir string) { relativeTo = []string{dir} })
	end := terminator(flags, "-z --zero")
	names := needOperands(p, flags, "operand")
	resolve := func(name string) (string, error) {
		if lexical {
			return absolute(p, name, need)
		}
		return canonical(p, name, need)
	}
	var base string
	for _, dir := range relativeTo {
		var err error
		if base, err = resolve(dir); err == nil && need == mustExist {
			_, err = p.FS.Chdir(base)
		}
		if err != nil {
			p.Fatalf(1, "%s: %v", p.QuoteNameIfNeeded(dir), err)
		}
	}
	for _, name := range names {
		resolved, err := resolve(name)
		if err != nil {
			if r.status = 1; r.verbose {
				p.Errorf("%s: %v", p.QuoteNameIfNeeded(name), err)
			}
			continue
		}
		if base != "" {
			resolved = relativePath(base, resolved)
		}
		fmt.Fprint(p.Stdout, resolved+*end)
	}
	return r.status
}

// absolute cleans a path without following its symlinks. It declines one whose errors would matter.
func absolute(p *proc.Proc, name string, need existence) (string, error) {
	if name == "" {
		return "", syscall.ENOENT
	}
	cleaned := path.Clean(name)
	if !path.IsAbs(name) {
		cleaned = path.Join(p.FS.Cwd(), name)
	}
	if need != mayBeMissing {
		for _, form := range []string{name, cleaned} {
			if _, err := canonical(p, form, need); err != nil {
				p.Decline("-s on %s", name)
			}
		}
	}
	return cleaned, nil
}
