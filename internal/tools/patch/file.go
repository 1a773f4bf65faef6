package patch

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

// A file is the patching of one file.
type file struct {
	*patcher
	*header
	name  string
	found bool
	perm  uint32
	// old holds the file's lines, of which the first settled are dealt with in result.
	old, result []string
	settled     int
	// offset is how far the last hunk lay from its place, and growth what the hunks have added.
	offset, growth int

	reversed, skipping, mismatched bool
	hunks, failed                  int
	rejects                        strings.Builder
}

func (p *patcher) patchFile(h *header) {
	f := &file{patcher: p, header: h, perm: 0o666 &^ p.FS.Umask}
	for side, name := range h.names {
		h.names[side] = p.stripped(name)
	}
	if p.reverse {
		f.turnRound()
	}
	if f.name = p.choose(h); f.name == "" {
		f.explainMissing()
	} else {
		defer p.Release(f.load())
	}
	for {
		next, err := p.hunk()
		if p.check(err); next == nil {
			break
		}
		if f.hunks++; f.reversed {
			next.reverse()
		}
		f.apply(next)
	}
	if !f.skipping {
		f.save()
	}
	if f.failed > 0 {
		f.reportFailure()
	}
}

func (f *file) turnRound() {
	f.reversed = !f.reversed
	slices.Reverse(f.names[:])
	slices.Reverse(f.stamps[:])
	slices.Reverse(f.absent[:])
	slices.Reverse(f.empty[:])
	slices.Reverse(f.modes[:])
}

func (f *file) explainMissing() {
	f.skipping = true
	f.Need(!f.silent, "-s without a file to patch")
	advice := "used the wrong"
	if f.strip == baseName {
		advice = "should have used the"
	}
	f.Out.Printf("can't find file to patch at input line %d\nPerhaps you %s -p or --strip option?\n", f.line, advice)
	const rule = "--------------------------\n"
	f.Out.Text("The text leading up to this was:\n" + rule + "|" + strings.Join(f.preamble, "|") + rule)
	if f.force || f.batch {
		f.Out.Text("No file to patch.  Skipping patch.\n")
	} else {
		f.Out.Text("File to patch: \nSkip this patch? [y] \nSkipping patch.\n")
	}
}

// load reads the file, and returns what it has charged.
func (f *file) load() (charged int64) {
	f.Need(!f.patched[path.Clean(f.name)], "on one file twice")
	f.patched[path.Clean(f.name)] = true
	if f.found = f.exists(f.name); f.found {
		in, err := f.OpenFile(f.name)
		f.check(err)
		defer in.Close()
		f.old, charged = f.split(in.All())
		if f.perm = in.Info.Perm; !f.dryRun {
			// GNU patch makes its temporary file there, whatever becomes of it.
			f.check(f.FS.Chtimes(path.Dir(f.name), time.Now().UnixNano()))
		}
	}
	creates := f.absent[before] || f.empty[before]
	f.Need(f.found || creates, "on a missing file")
	f.Need(!f.absent[before] || !f.found, "creating a file that exists")
	f.Need(len(f.old) > 0 || creates || !f.absent[after] && !f.empty[after], "emptying a file that is empty")
	f.Need(f.absent[before] != f.absent[after] || !f.absent[before], "with no file on either side")
	f.Need(!f.git || f.names[before] == f.names[after] || f.absent[before] || f.absent[after], "renaming a file")
	if verb := "patching"; !f.silent {
		if f.dryRun {
			verb = "checking"
		}
		f.Out.Printf("%s file %s\n", verb, f.quote(f.name))
	}
	return charged
}

func (f *file) save() {
	f.keep(len(f.old))
	content := strings.Join(f.result, "")
	f.Need(!f.absent[after] || content == "", "removing a file that differs")
	f.Need(f.found || f.failed == 0, "failing to create a file")
	if f.dryRun {
		return
	}
	f.check(f.FS.MkdirAll(path.Dir(f.name), 0o777))
	if f.backup || f.backupMismatch && (f.mismatched || f.failed > 0) {
		f.Need(f.found, "backing up a new file")
		f.backUp()
	}
	remove := content == "" && (f.noEmpty || f.absent[after])
	if f.failed == f.hunks && !remove {
		return
	}
	if f.exists(f.name) {
		f.check(f.FS.Remove(f.name))
	}
	if !remove {
		f.write(f.name, content, cmp.Or(f.modes[after], f.perm))
		return
	}
	for dir := path.Dir(f.name); dir != "." && f.FS.Rmdir(dir) == nil; {
		dir = path.Dir(dir)
	}
}

// backUp moves the file aside, or copies it if it stays as it is.
func (f *file) backUp() {
	backup := f.name + ".orig"
	entries, err := f.FS.ReadDir(path.Dir(f.name))
	f.check(err)
	for _, entry := range entries {
		f.Need(!strings.HasPrefix(entry.Name, path.Base(f.name)+".~"), "with numbered backups")
	}
	if f.exists(backup); f.failed < f.hunks {
		f.check(f.FS.Rename(f.name, backup))
		return
	}
	f.write(backup, strings.Join(f.old, ""), f.perm)
}

// write replaces a file, as patch does by renaming a temporary one.
func (f *file) write(name, content string, perm uint32) {
	if f.exists(name) {
		f.check(f.FS.Remove(name))
	}
	f.check(f.FS.WriteFile(name, []byte(content), perm))
	f.check(f.FS.Chmod(name, perm))
}

func (f *file) reportFailure() {
	f.Status = 1
	outcome, plural := "FAILED", "s"
	if f.skipping {
		outcome = "ignored"
	}
	if f.hunks == 1 {
		plural = ""
	}
	f.Out.Printf("%d out of %d hunk%s %s", f.failed, f.hunks, plural, outcome)
	if f.name != "" && !f.dryRun {
		f.Out.Printf(" -- saving rejects to file %s", f.quote(f.name+".rej"))
		f.write(f.name+".rej", f.rejects.String(), 0o666&^f.FS.Umask)
	}
	f.Out.Byte('\n')
}

func (f *file) reject(h *hunk) {
	if f.failed++; f.failed == 1 {
		for side, mark := range []string{"---", "+++"} {
			fmt.Fprintf(&f.rejects, "%s %s%s\n", mark, cmp.Or(f.names[side], "/dev/null"), f.stamps[side])
		}
	}
	var ranges [2]string
	for side, lines := range h.lines {
		switch first := h.first[side] + f.growth; len(lines) {
		case 0:
			ranges[side] = fmt.Sprintf("%d,0", first-1)
		case 1:
			ranges[side] = fmt.Sprint(first)
		default:
			ranges[side] = fmt.Sprintf("%d,%d", first, len(lines))
		}
	}
	fmt.Fprintf(&f.rejects, "@@ -%s +%s @@%s\n", ranges[before], ranges[after], h.function)
	for _, line := range h.merged() {
		f.rejects.WriteString(string(line.kind) + line.text)
	}
}
