package find

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/tools/date"
	"github.com/berth/berth/internal/tools/glob"
	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/tools/walk"
	"github.com/berth/berth/internal/view"
)

var regexTypes = map[string]regex.Syntax{
	"findutils-default": regex.Emacs, "posix-basic": regex.Basic, "sed": regex.Basic, "ed": regex.Basic,
	"posix-extended": regex.Extended, "egrep": regex.Extended, "posix-egrep": regex.Extended,
}

// option parses a setting, or a test of root's access. Like its siblings, it returns nil for another primary.
func (f *finder) option(name string) predicate {
	switch name {
	case "-maxdepth":
		f.maxDepth = int(f.number(f.argument(), 31))
	case "-mindepth":
		f.minDepth = int(f.number(f.argument(), 31))
	case "-depth":
		f.depthFirst = true
	case "-regextype":
		var ok bool
		kind := f.argument()
		if f.syntax, ok = regexTypes[kind]; !ok {
			f.Decline("-regextype %s", kind)
		}
	case "-writable":
		return func(e *walk.Entry) bool {
			if e.Kind == view.KindSymlink { // It may lead to a mount, or nowhere.
				target, err := f.FS.Stat(e.Path)
				return err == nil && !target.ReadOnly
			}
			return !e.ReadOnly
		}
	case "-xdev", "-mount":
		if f.walker.Follow == walk.Always { // A link may lead to a mount, or to /tmp.
			f.Decline("%s while following symlinks", name)
		}
	case "-noleaf", "-nowarn", "-true", "-readable":
	default:
		return nil
	}
	return always
}

func (f *finder) number(digits string, bits int) int64 {
	n, err := strconv.ParseUint(digits, 10, bits)
	if err != nil {
		f.Decline("%s %s", f.previous, digits)
	}
	return int64(n)
}

func (f *finder) nameTest(name string) predicate {
	bare, folds := strings.CutPrefix(name, "-i")
	switch strings.TrimPrefix(bare, "-") {
	case "name":
		pattern := f.glob(f.argument(), folds)
		return func(e *walk.Entry) bool { return pattern.Match(baseName(e)) }
	case "path", "wholename":
		source := f.argument()
		if strings.HasSuffix(source, "/") {
			f.Decline("%s with a final slash", name)
		}
		pattern := f.glob(source, folds)
		return func(e *walk.Entry) bool { return pattern.Match(e.Shown) }
	case "lname":
		pattern := f.glob(f.argument(), folds)
		return func(e *walk.Entry) bool { return e.Kind == view.KindSymlink && pattern.Match(e.Target) }
	case "regex":
		return f.regexTest(f.argument(), folds)
	}
	return nil
}

func (f *finder) glob(source string, folds bool) *glob.Pattern {
	if folds {
		return f.Glob(source, glob.CaseFold)
	}
	return f.Glob(source, 0)
}

func (f *finder) regexTest(source string, folds bool) predicate {
	re, err := regex.Compile(source, regex.Options{
		Syntax: f.syntax, IgnoreCase: folds, Whole: true, Poll: f.Check, Charge: func(n int) { f.Charge(int64(n)) },
	})
	if err != nil || strings.Contains(source, "\n") {
		f.Decline("with the regular expression %s", source)
	}
	return func(e *walk.Entry) bool {
		if strings.Contains(e.Shown, "\n") { // The dialects differ in what matches one.
			f.Decline("-regex on a name with a newline")
		}
		return re.Match([]byte(e.Shown))
	}
}

func (f *finder) metadataTest(name string) predicate {
	switch name {
	case "-false", "-nouser", "-nogroup":
		return never
	case "-type", "-xtype":
		return f.typeTest(f.argument(), name == "-xtype")
	case "-user", "-group":
		if owner := f.argument(); owner != "root" && owner != "0" {
			f.Decline("%s %s", name, owner)
		}
		return always
	case "-uid", "-gid":
		return f.countTest(f.argument(), func(*walk.Entry) int64 { return 0 })
	case "-links":
		return f.countTest(f.argument(), func(e *walk.Entry) int64 { return int64(meta.Links(f.Proc, e.Info)) })
	case "-size":
		return f.sizeTest(f.argument())
	case "-empty":
		return f.isEmpty
	case "-executable":
		return func(e *walk.Entry) bool {
			info, err := f.FS.Stat(e.Path)
			return err == nil && (info.IsDir() || info.Perm&0o111 != 0)
		}
	case "-perm":
		return f.permTest(f.argument())
	case "-samefile":
		path := f.reference(f.argument()).Path
		return func(e *walk.Entry) bool { return e.Path == path }
	case "-newer", "-newermm":
		return f.newerTest(f.reference(f.argument()).ModTime)
	case "-newermt":
		return f.newerTest(date.ParseStamp(f.Proc, f.argument(), f.start))
	case "-mtime":
		return f.ageTest(f.argument(), 24*time.Hour)
	case "-mmin":
		return f.ageTest(f.argument(), time.Minute)
	}
	return nil
}

// current returns a file's metadata as of now, or as of the walk's arrival for a directory.
func (f *finder) current(e *walk.Entry) *view.Info {
	if !e.IsDir() {
		f.refresh(e)
	}
	return &e.Info
}

func typeLetter(kind view.Kind) string {
	switch kind {
	case view.KindDir:
		return "d"
	case view.KindSymlink:
		return "l"
	case view.KindDevice:
		return "c"
	case view.KindPipe:
		return "p"
	}
	return "f"
}

func (f *finder) typeTest(letters string, ofTarget bool) predicate {
	var seen string
	for letter := range strings.SplitSeq(letters, ",") {
		if len(letter) != 1 || !strings.ContainsAny(letter, "bcdflps") || strings.Contains(seen, letter) {
			f.Decline("%s %s", f.previous, letters)
		}
		seen += letter
	}
	if ofTarget && f.walker.Follow != walk.Never {
		f.Decline("-xtype while following symlinks")
	}
	return func(e *walk.Entry) bool {
		kind := e.Kind
		if ofTarget && kind == view.KindSymlink {
			if target, exists := f.target(e); exists {
				kind = target.Kind
			}
		}
		return strings.Contains(seen, typeLetter(kind))
	}
}

// target describes what a symlink leads to, unless it dangles.
func (f *finder) target(e *walk.Entry) (view.Info, bool) {
	info, err := f.FS.Stat(e.Path)
	if err != nil && !errors.Is(err, syscall.ENOENT) {
		f.Decline("on the broken symlink %s", e.Shown)
	}
	return info, err == nil
}

// cutSign splits +n, -n or n into the order that a value must have, and n.
func cutSign(s string) (order int, rest string) {
	if rest, ok := strings.CutPrefix(s, "+"); ok {
		return 1, rest
	} else if rest, ok := strings.CutPrefix(s, "-"); ok {
		return -1, rest
	}
	return 0, s
}

func (f *finder) countTest(argument string, count func(*walk.Entry) int64) predicate {
	order, digits := cutSign(argument)
	n := f.number(digits, 63)
	return func(e *walk.Entry) bool { return cmp.Compare(count(e), n) == order }
}

var sizeUnits = map[string]int64{"": 512, "b": 512, "c": 1, "w": 2, "k": 1 << 10, "M": 1 << 20, "G": 1 << 30}

func (f *finder) sizeTest(argument string) predicate {
	count := strings.TrimRight(argument, "bcwkMG")
	unit := sizeUnits[argument[len(count):]]
	if unit == 0 {
		f.Decline("-size %s", argument)
	}
	return f.countTest(count, func(e *walk.Entry) int64 { return meta.Units(f.current(e).Size, unit) })
}

func (f *finder) isEmpty(e *walk.Entry) bool {
	if !e.IsDir() {
		return e.Kind == view.KindFile && f.current(e).Size == 0
	}
	entries, err := f.FS.ReadDir(e.Path)
	if err != nil {
		f.Decline("-empty on a directory that has gone")
	}
	return len(entries) == 0
}

func (f *finder) permTest(argument string) predicate {
	source := argument
	if strings.IndexAny(source, "-/") == 0 {
		source = source[1:]
	}
	mode, ok := meta.ParseMode(source)
	if !ok || argument[0] == '+' || argument[0] == '/' && mode.Apply(0, false, 0) == 0 {
		f.Decline("-perm %s", argument)
	}
	return func(e *walk.Entry) bool {
		has, wanted := meta.Perm(*f.current(e)), mode.Apply(0, e.IsDir(), 0)
		switch argument[0] {
		case '-':
			return has&wanted == wanted
		case '/':
			return has&wanted != 0
		}
		return has == wanted
	}
}

func (f *finder) reference(name string) view.Info {
	info, err := f.FS.Lstat(name)
	if err != nil {
		f.Fatalf(1, "%s: %v", f.Quote(name), err)
	}
	if info.Kind == view.KindSymlink && f.walker.Follow != walk.Never {
		if target, exists := f.target(&walk.Entry{Info: info, Shown: name}); exists {
			info = target
		}
	}
	meta.Stored(f.Proc, info)
	return info
}

func (f *finder) newerTest(than int64) predicate {
	return func(e *walk.Entry) bool { return f.current(e).ModTime > than }
}

// ageTest follows GNU, which rounds an age down to days but up to minutes.
func (f *finder) ageTest(argument string, unit time.Duration) predicate {
	order, numeral := cutSign(argument)
	n, err := strconv.ParseFloat(numeral, 64)
	const century = 100 * 365 * 24 * time.Hour
	if err != nil || strings.Trim(numeral, "0123456789.") != "" || n > float64(century/unit) {
		f.Decline("%s %s", f.previous, argument)
	}
	limit := f.start.Add(-time.Duration(n * float64(unit)))
	switch {
	case unit == time.Minute:
	case order < 0:
		limit = limit.Add(-time.Second)
	default:
		limit = limit.Add(-unit)
	}
	return func(e *walk.Entry) bool {
		since := time.Unix(0, f.current(e).ModTime).Sub(limit)
		if order == 0 {
			return since > 0 && since <= unit
		}
		return cmp.Compare(0, since) == order
	}
}
