// Package patch is GNU patch 2.7, for unified diffs of regular files.
package patch

import (
	"errors"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/view"
)

const (
	exitTrouble  = 2
	bytesPerLine = 128
	// maxPatch keeps the parser, which cannot be interrupted, within a second.
	maxPatch = 8 << 20
	// baseName is the strip count without -p: it keeps only the last part of a name.
	baseName = -1
)

type patcher struct {
	*textutil.Tool
	parser
	strip, maxFuzz                  int
	reverse, forward, force, batch  bool
	dryRun, silent, looseSpace      bool
	backup, backupMismatch, noEmpty bool
	// target is the file that the command line names.
	target string
	// patched holds the files that earlier parts of the input were for.
	patched map[string]bool
}

// Main is patch.
func Main(t *textutil.Tool) {
	p := &patcher{Tool: t, strip: baseName, maxFuzz: 2, backupMismatch: true, patched: map[string]bool{}}
	source := p.parseOptions()
	in, err := t.OpenReadable(source)
	if err != nil {
		t.Need(errors.Is(err, syscall.ENOENT), "on a directory")
		p.check(fatal("Can't open patch file " + p.quote(source) + " : No such file or directory"))
	}
	defer in.Close()
	text := in.All()
	if len(text) > maxPatch {
		t.TooLarge()
	}
	t.Need(len(text) == 0 || text[len(text)-1] == '\n', "on input that ends in the middle of a line")
	p.lines, _ = p.split(text)
	for first := true; ; first = false {
		h, err := p.header()
		if p.check(err); h == nil {
			if first && len(text) > 0 {
				p.check(fatal("Only garbage was found in the patch input."))
			}
			return
		}
		p.patchFile(h)
	}
}

func (p *patcher) parseOptions() (source string) {
	source = "-"
	flags := p.Flags()
	flags.Value("-p --strip", p.CountInto(&p.strip, 0))
	flags.Value("-F --fuzz", p.CountInto(&p.maxFuzz, 0))
	flags.String("-i --input", &source)
	flags.Value("-d --directory", func(dir string) {
		moved, err := p.FS.Chdir(dir)
		p.Need(err == nil, "-d "+dir)
		p.FS = moved
	})
	flags.Bool("-R --reverse", &p.reverse)
	flags.Bool("-N --forward", &p.forward)
	flags.Bool("-f --force", &p.force)
	flags.Bool("-t --batch", &p.batch)
	flags.Bool("--dry-run", &p.dryRun)
	flags.Bool("-s --quiet --silent", &p.silent)
	flags.Bool("-l --ignore-whitespace", &p.looseSpace)
	flags.Bool("-b --backup", &p.backup)
	flags.Bool("-E --remove-empty-files", &p.noEmpty)
	flags.On("--no-backup-if-mismatch", func() { p.backupMismatch = false })
	flags.Ignore("-u --unified")
	operands := flags.Parse(p.Args[1:])
	p.Need(len(operands) <= 2 && !slices.Contains(operands, ""), "with these operands")
	if len(operands) > 0 {
		p.target = operands[0]
	}
	if len(operands) > 1 {
		source = operands[1]
	}
	for _, name := range []string{"PATCH_GET", "PATCH_VERSION_CONTROL", "QUOTING_STYLE", "SIMPLE_BACKUP_SUFFIX", "TMPDIR", "VERSION_CONTROL"} {
		_, set := p.LookupEnv(name)
		p.Need(!set, "with "+name)
	}
	return source
}

func (p *patcher) check(err error) {
	p.AbandonIfDeclined(err)
	if stop, ok := errors.AsType[fatal](err); ok {
		p.Fatalf(exitTrouble, "**** %s", string(stop))
	} else if err != nil {
		p.Check()
		p.Decline("after the error %q", err)
	}
}

// split returns the lines of a text, and what it has charged for them.
func (p *patcher) split(text []byte) (lines []string, charged int64) {
	charged = 3 * int64(len(text))
	p.Charge(charged)
	for line := range strings.Lines(string(text)) {
		p.Charge(bytesPerLine)
		lines, charged = append(lines, line), charged+bytesPerLine
	}
	return lines, charged
}

func (p *patcher) quote(name string) string {
	p.Need(!strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == 0x7f || r == ':' || r == 0xfffd }), "on an unusual name")
	return p.QuoteNameIfNeeded(name)
}

// stripped applies -p to a name. It returns "" if that leaves nothing.
func (p *patcher) stripped(name string) string {
	for n := p.strip; n != 0; n-- {
		_, rest, found := strings.Cut(name, "/")
		if !found && n > 0 {
			return ""
		} else if !found {
			break
		}
		name = strings.TrimLeft(rest, "/")
	}
	p.Need(!path.IsAbs(name) && !slices.Contains(strings.Split(name, "/"), ".."), "on a name outside its directory")
	return name
}

// exists declines anything but a regular file that no symlink leads to.
func (p *patcher) exists(name string) bool {
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		info, err := p.FS.Lstat(dir)
		p.Need(err != nil || info.IsDir(), "through a symlink or a file")
	}
	info, err := p.FS.Lstat(name)
	p.Need(err != nil || info.Kind == view.KindFile && info.Perm&0o200 != 0, "on a file that is not regular and writable")
	return err == nil
}

// choose returns the file that a header is for, or "".
func (p *patcher) choose(h *header) string {
	if p.target != "" {
		return p.target
	}
	var named, existing []string
	for _, name := range h.names {
		if name == "" || slices.Contains(named, name) {
			continue
		}
		if named = append(named, name); p.exists(name) {
			existing = append(existing, name)
		}
	}
	if len(existing) == 0 && (h.empty[before] || h.absent[before]) {
		existing = named
	}
	if len(existing) == 0 {
		p.Need(!h.empty[after] && !h.absent[after], "removing a file that is missing")
		return ""
	}
	// Of two names, one must be the better in depth and length both.
	best := slices.MinFunc(existing, func(a, b string) int { return len(a) - len(b) })
	for _, other := range existing {
		p.Need(other == best || !h.git && path.Dir(other) == path.Dir(best) && len(other) > len(best), "with two files to choose from")
	}
	return best
}
