package diff

import (
	"bytes"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/glob"
	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/view"
)

const (
	// GNU diff looks for a NUL in a file's first block, which is at least this long.
	firstBlock    = 4096
	bytesPerEntry = 256
)

// A side is one of two files or directories to compare.
type side struct {
	name string
	// absent says that -N lets it stand for an empty one.
	absent bool
	in     *textutil.Input
	info   view.Info
	lines  [][]byte
}

func (d *differ) note(status int, format string, args ...any) {
	d.Out.Printf(format+"\n", args...)
	d.Status = max(d.Status, status)
}

// compare compares two names. ancestors holds the pairs of directories that they are in.
func (d *differ) compare(pair [2]*side, ancestors [][2]*side) {
	defer func() {
		for _, s := range pair {
			if s.in != nil {
				s.in.Close()
			}
		}
	}()
	if !d.open(pair, ancestors == nil) {
		return
	}
	a, b := pair[0], pair[1]
	switch {
	case a.info.IsDir() && b.info.IsDir() && ancestors != nil && !d.recursive:
		d.note(0, "Common subdirectories: %s and %s", a.name, b.name)
	case a.info.IsDir() && b.info.IsDir():
		d.compareDirs(pair, ancestors)
	case !a.info.IsDir() && !b.info.IsDir():
		d.Need(ancestors == nil || a.info.Kind == view.KindFile && b.info.Kind == view.KindFile, "on a link to a device")
		d.compareFiles(pair, ancestors != nil)
	case ancestors != nil:
		d.note(exitDifferent, "File %s is a %s while file %s is a %s", d.label(pair, 0), d.kind(a), d.label(pair, 1), d.kind(b))
	default:
		d.Need(a.name != "-" && b.name != "-" && !d.absentIsEmpty, "on a directory and something else")
		names := [2]*side{{name: a.name}, {name: b.name}}
		for i, s := range pair {
			if s.info.IsDir() {
				names[i].name = within(s.name, path.Base(pair[1-i].name))
				info, _ := d.FS.Stat(names[i].name)
				d.Need(!info.IsDir(), "on a file and a directory of its name")
			}
		}
		d.compare(names, nil)
	}
}

func within(dir, name string) string { return strings.TrimRight(dir, "/") + "/" + name }

func (d *differ) kind(s *side) string {
	switch {
	case s.info.IsDir():
		return "directory"
	case s.info.Size > 0:
		return "regular file"
	}
	d.Need(s.info.Kind == view.KindFile, "on a link to a device")
	return "regular empty file"
}

func (d *differ) open(pair [2]*side, areOperands bool) (ok bool) {
	var errs [2]error
	for i, s := range pair {
		if s.absent {
			continue
		}
		if s.in, errs[i] = d.Open(s.name); errs[i] == nil {
			s.info = s.in.Info
		}
	}
	ok = true
	for i, s := range pair {
		missing := errors.Is(errs[i], syscall.ENOENT)
		if s.absent = s.absent || missing && areOperands && d.absentIsEmpty && errs[1-i] == nil; s.absent {
			if s.info.Kind = view.KindFile; pair[1-i].info.IsDir() {
				s.info.Kind = view.KindDir
			}
		} else if errs[i] != nil {
			d.Warnf("%s: %v", s.name, errs[i])
			d.Status, ok = exitTrouble, false
		}
	}
	return ok
}

func (d *differ) compareDirs(pair [2]*side, ancestors [][2]*side) {
	if pair[0].info.Path == pair[1].info.Path {
		d.Need(!d.reportSame && d.recursive, "on one directory twice")
		return
	}
	present := map[string][2]bool{}
	for i, s := range pair {
		if s.absent {
			continue
		}
		d.Need(!slices.ContainsFunc(ancestors, func(above [2]*side) bool { return above[i].info.Path == s.info.Path }), "on a loop of directories")
		entries, err := d.FS.ReadDir(s.name)
		d.Need(err == nil, "on a directory that cannot be read")
		d.Charge(int64(len(entries)) * bytesPerEntry)
		defer d.Release(int64(len(entries)) * bytesPerEntry)
		for _, entry := range entries {
			if d.Check(); !slices.ContainsFunc(d.excluded, func(p *glob.Pattern) bool { return p.Match(entry.Name) }) {
				sides := present[entry.Name]
				sides[i] = true
				present[entry.Name] = sides
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(present)) {
		has := present[name]
		if lacking := slices.Index(has[:], false); lacking >= 0 && !d.absentIsEmpty {
			d.note(exitDifferent, "Only in %s: %s", pair[1-lacking].name, name)
			continue
		}
		d.compare([2]*side{
			{name: within(pair[0].name, name), absent: !has[0]}, {name: within(pair[1].name, name), absent: !has[1]},
		}, append(ancestors, pair))
	}
}

func (d *differ) compareFiles(pair [2]*side, inDirs bool) {
	var data [2][]byte
	a, b := pair[0].info, pair[1].info
	if known := a.Hash != (view.Info{}).Hash && a.Hash == b.Hash; !known || pair[0].name == "-" || pair[1].name == "-" {
		for i, s := range pair {
			if !s.absent {
				data[i] = s.in.All()
			}
		}
	}
	exact := d.spacing == exactSpace && !d.ignoreCase && !d.ignoreBlank && !d.stripCR
	different := !bytes.Equal(data[0], data[1])
	binary := different && (!d.brief || !exact) && (d.isBinary(data[0]) || d.isBinary(data[1]))
	for _, s := range pair {
		// In these cases GNU's may leave a shared file unread.
		d.Need(s.name != "-" || s.info.Kind != view.KindFile || a.Path != b.Path && !d.brief && !binary, "with this file on standard input")
	}
	if different && !binary && (!d.brief || !exact) {
		different = d.compareText(pair, data, inDirs)
	}
	switch nameA, nameB := d.label(pair, 0), d.label(pair, 1); {
	case different && d.brief:
		d.note(exitDifferent, "Files %s and %s differ", nameA, nameB)
	case binary:
		d.note(exitDifferent, "Binary files %s and %s differ", nameA, nameB)
	case different:
		d.Status = max(d.Status, exitDifferent)
	case d.reportSame:
		d.note(0, "Files %s and %s are identical", nameA, nameB)
	}
}

func (d *differ) isBinary(data []byte) bool {
	nul := bytes.IndexByte(data, 0)
	d.Need(d.text || nul < firstBlock, "on a file that turns binary late")
	return nul >= 0 && !d.text
}
