// Package ls is GNU ls, for output that is not a terminal.
package ls

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/walk"
	"github.com/berth/berth/internal/view"
)

// A file is a line of a listing.
type file struct {
	view.Info
	shown string
	// target describes what a symlink leads to, if that matters and exists.
	target view.Info
}

type lister struct {
	*proc.Proc
	options
	status int
	// separate says that a blank line must come before the next directory.
	separate bool
	// ancestors holds the directories that are being listed.
	ancestors []string
}

// Main lists files.
func Main(p *proc.Proc) int {
	l := &lister{Proc: p}
	operands := l.parseOptions()
	if len(operands) == 0 {
		operands = []string{"."}
	}
	var all, dirs, others []*file
	for _, operand := range operands {
		info, err := l.statOperand(operand)
		if err != nil {
			l.Errorf("cannot access %s: %v", l.QuoteName(operand), err)
			l.status = 2
			continue
		}
		all = append(all, l.newFile(info, operand))
	}
	l.sort(all)
	for _, f := range all {
		if f.IsDir() && !l.directories {
			dirs = append(dirs, f)
		} else {
			others = append(others, f)
		}
	}
	l.print(others, all)
	l.separate = len(others) > 0
	for _, dir := range dirs {
		l.listDirectory(dir.shown, dir.Path, l.recurses || len(operands) > 1)
	}
	return l.status
}

func (l *lister) statOperand(name string) (view.Info, error) {
	if l.follow != walk.Never {
		return l.FS.Stat(name)
	}
	info, err := l.FS.Lstat(name)
	if err != nil || info.Kind != view.KindSymlink || l.directories || l.long || strings.Contains(l.indicators, "*") {
		return info, err
	}
	target, err := l.FS.Stat(name)
	if target.IsDir() || err != nil && !errors.Is(err, syscall.ENOENT) {
		return target, err
	}
	return info, nil
}

func (l *lister) newFile(info view.Info, shown string) *file {
	if l.long || l.blocks || l.indicators != "" || l.order == "time" {
		meta.Stored(l.Proc, info)
	}
	f := &file{Info: info, shown: shown}
	if info.Kind == view.KindSymlink && (l.dirsFirst || l.long && strings.Contains(l.indicators, "@")) {
		f.target, _ = l.FS.Stat(info.Path) // A dangling link has no type.
	}
	return f
}

func (l *lister) listDirectory(shown, path string, titled bool) {
	const maxPath = 4095
	if l.Check(); slices.Contains(l.ancestors, path) || len(shown) > maxPath {
		l.Decline("on a loop of symlinks or a path this long")
	}
	if l.separate {
		fmt.Fprintln(l.Stdout)
	}
	if l.separate = true; titled {
		fmt.Fprintf(l.Stdout, "%s:\n", shown)
	}
	entries, release, err := walk.List(l.Proc, path)
	if err != nil {
		l.Decline("on a directory that has gone")
	}
	defer release()
	files := l.shownFiles(path, entries)
	l.sort(files)
	if l.long || l.blocks {
		var total int64
		for _, f := range files {
			total += meta.DiskBytes(f.Info)
		}
		fmt.Fprintf(l.Stdout, "total %s\n", l.size(total, 1024))
	}
	l.print(files, files)

	l.ancestors = append(l.ancestors, path)
	for _, f := range files {
		if l.recurses && f.IsDir() && f.shown != "." && f.shown != ".." {
			l.listDirectory(walk.Join(strings.TrimRight(shown, "/"), f.shown), f.Path, true)
		}
	}
	l.ancestors = l.ancestors[:len(l.ancestors)-1]
}

func (l *lister) shownFiles(dir string, entries []view.Info) []*file {
	const costPerFile = 300
	l.Charge(int64(len(entries)) * costPerFile)
	defer l.Release(int64(len(entries)) * costPerFile)
	var files []*file
	add := func(info view.Info, name string, follow bool) {
		if l.Check(); !l.shows(name) {
			return
		}
		if follow {
			var err error
			if info, err = l.FS.Stat(dir + "/" + name); err != nil {
				l.Decline("-L on a broken symlink")
			}
		}
		files = append(files, l.newFile(info, name))
	}
	if l.dotDirs {
		add(view.Info{}, ".", true)
		add(view.Info{}, "..", true)
	}
	for _, info := range entries {
		add(info, info.Name, l.follow == walk.Always && info.Kind == view.KindSymlink)
	}
	return files
}

func (l *lister) sort(files []*file) {
	if l.order == "none" {
		return
	}
	slices.SortStableFunc(files, func(a, b *file) int {
		if aDir, bDir := a.IsDir() || a.target.IsDir(), b.IsDir() || b.target.IsDir(); l.dirsFirst && aDir != bDir {
			if aDir {
				return -1
			}
			return 1
		}
		if l.reversed {
			a, b = b, a
		}
		return cmp.Or(l.compareKeys(a, b), strings.Compare(a.shown, b.shown))
	})
}

func (l *lister) compareKeys(a, b *file) int {
	switch l.order {
	case "time":
		return cmp.Compare(b.ModTime, a.ModTime)
	case "size":
		return cmp.Compare(b.Size, a.Size)
	case "extension":
		return strings.Compare(extension(a.shown), extension(b.shown))
	}
	return 0
}

func extension(name string) string {
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return name[dot:]
	}
	return ""
}
