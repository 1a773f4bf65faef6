package diff

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/textdiff"
	"github.com/berth/berth/internal/tools/git/worktree"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/regex"
)

// A Format is a set of ways to show changes.
type Format uint

// The formats. Each from NameOnly on excludes all others.
const (
	Patch Format = 1 << iota
	Raw
	Numstat
	Stat
	Shortstat
	Summary
	NameOnly
	NameStatus
	Check
	Nothing
)

// A Printer selects and shows changes.
type Printer struct {
	*worktree.Tree
	Format Format
	// Digits is the least length of an abbreviated id, or zero for the default.
	Digits int
	// NUL ends names with a zero byte and does not quote them.
	NUL bool
	// FoldCase applies to -S and -G.
	FoldCase bool

	text                 textdiff.Options
	renameScore          int
	oldPrefix, newPrefix string
	fullIndex, forceText bool
	reverse              bool
	statWidth, nameWidth int
	statuses             string
	needle, pattern      string
	search               *regex.Regexp
}

// NewPrinter returns a Printer with git's defaults and no format.
func NewPrinter(t *worktree.Tree) *Printer {
	return &Printer{Tree: t, text: textdiff.Options{Context: 3, Check: t.Check}, renameScore: DefaultRenameScore, oldPrefix: "a/", newPrefix: "b/"}
}

// Declare declares the options that diff, log and show share.
func (p *Printer) Declare(f *proc.Flags) {
	for names, format := range map[string]Format{
		"--raw": Raw, "--numstat": Numstat, "--shortstat": Shortstat, "--summary": Summary, "--name-only": NameOnly,
		"--name-status": NameStatus, "--check": Check, "-s --no-patch": Nothing,
	} {
		f.On(names, func() { p.Format |= format })
	}
	patch := func() { p.Format = p.Format&^Nothing | Patch }
	f.On("-p -u --patch", patch)
	f.On("--patch-with-stat", func() { p.Format = p.Format&^Nothing | Patch | Stat })
	f.Optional("-U --unified", func(lines string, given bool) {
		if patch(); given {
			p.text.Context = p.Number(lines)
		}
	})
	f.Optional("--stat", p.setStat)
	f.Optional("-M --find-renames", p.setRenames)
	f.On("--no-renames", func() { p.renameScore = 0 })
	for names, level := range map[string]textdiff.Whitespace{
		"-w --ignore-all-space": textdiff.IgnoreAll, "-b --ignore-space-change": textdiff.IgnoreAmount, "--ignore-space-at-eol": textdiff.IgnoreTrailing,
	} {
		f.On(names, func() { p.text.Whitespace = max(p.text.Whitespace, level) })
	}
	f.Bool("--minimal", &p.text.Minimal)
	f.Bool("--no-indent-heuristic", &p.text.IgnoreIndent)
	f.Bool("--full-index", &p.fullIndex)
	f.Bool("-a --text", &p.forceText)
	f.Bool("-R", &p.reverse)
	f.Bool("-z", &p.NUL)
	f.On("--no-prefix", func() { p.oldPrefix, p.newPrefix = "", "" })
	f.String("--src-prefix", &p.oldPrefix)
	f.String("--dst-prefix", &p.newPrefix)
	f.Value("--diff-filter", func(letters string) {
		p.DeclineIf(p.statuses != "" || strings.Trim(letters, "ACDMRTUXB") != "" && strings.Trim(letters, "acdmrtuxb") != "", "with that --diff-filter")
		p.statuses = letters
	})
	f.Value("-S", func(text string) { p.setSearch(&p.needle, text) })
	f.Value("-G", func(text string) { p.setSearch(&p.pattern, text) })
	f.Optional("--abbrev", func(digits string, given bool) {
		if p.Digits = 0; given {
			p.Digits = min(max(p.Number(digits), 4), object.HexSize)
		}
	})
	f.Ignore("--no-ext-diff --no-textconv")
	DeclareNoColor(p.Tree, f)
}

// DeclareNoColor declares the options that turn off colour, which a pipe never gets anyway.
func DeclareNoColor(t *worktree.Tree, f *proc.Flags) {
	f.Ignore("--no-color")
	f.Optional("--color", func(when string, _ bool) { t.DeclineIf(when != "never" && when != "auto", "--color") })
}

func (p *Printer) setSearch(field *string, text string) {
	p.DeclineIf(text == "" || p.needle+p.pattern != "", "with that -S or -G")
	*field = text
}

func (p *Printer) setStat(widths string, given bool) {
	if p.Format |= Stat; given {
		width, name, hasName := strings.Cut(widths, ",")
		if p.statWidth = p.Number(width); hasName {
			p.nameWidth = p.Number(name)
		}
		p.DeclineIf(p.statWidth == 0, "--stat=0")
	}
}

// setRenames reads a percentage, or the digits of a fraction.
func (p *Printer) setRenames(text string, given bool) {
	if p.renameScore = DefaultRenameScore; !given {
		return
	}
	digits, percent := strings.CutSuffix(text, "%")
	n, err := strconv.ParseUint(digits, 10, 16)
	p.DeclineIf(err != nil || n == 0 || len(digits) > 3, "with that threshold for renames")
	whole := []int{1, 10, 100, 1000}[len(digits)]
	if percent {
		whole = 100
	}
	p.renameScore = min(int(n)*maxScore/whole, maxScore)
}

// Settle resolves the options once all are read. The fallback is the format if none was asked for.
func (p *Printer) Settle(fallback Format) {
	if exclusive := p.Format &^ (NameOnly - 1); exclusive != 0 {
		p.DeclineIf(exclusive&(exclusive-1) != 0, "with formats that exclude each other")
		p.Format = exclusive
	} else if p.Format == 0 {
		p.Format = fallback
	}
	if p.reverse {
		p.oldPrefix, p.newPrefix = p.newPrefix, p.oldPrefix
	}
	p.DeclineIf(p.Format == Check && p.IgnoresSpace(), "--check while ignoring white space")
	p.DeclineIf(p.FoldCase && p.needle != "", "-i with -S")
	if p.pattern != "" {
		p.search = p.Regexp(p.pattern, regex.Options{Syntax: regex.Extended, Multiline: true, IgnoreCase: p.FoldCase})
	}
}

// IgnoresSpace reports whether some differences in white space are ignored.
func (p *Printer) IgnoresSpace() bool { return p.text.Whitespace != textdiff.Exact }

// Filters reports whether Select may drop changes.
func (p *Printer) Filters() bool { return p.statuses+p.needle+p.pattern != "" }

// Select finds the renames among changes, and keeps the changes that the options ask for.
func (p *Printer) Select(changes []Change) []Change {
	changes = Identify(p.Tree, changes)
	if p.reverse {
		for i := range changes {
			changes[i].Old, changes[i].New = changes[i].New, changes[i].Old
		}
	}
	if p.renameScore > 0 {
		changes = FindRenames(p.Tree, changes, p.renameScore)
	}
	return slices.DeleteFunc(changes, func(c Change) bool { return !p.wantsStatus(rune(c.Status())) || !p.wantsContent(c) })
}

func (p *Printer) wantsStatus(status rune) bool {
	if p.statuses == "" || p.statuses[0] >= 'a' {
		return !strings.ContainsRune(p.statuses, unicode.ToLower(status))
	}
	return strings.ContainsRune(p.statuses, status)
}

func (p *Printer) wantsContent(c Change) bool {
	if p.needle+p.pattern == "" {
		return true
	}
	defer p.Scope()()
	pair := p.load(c)
	if p.needle != "" {
		return bytes.Count(pair.old, []byte(p.needle)) != bytes.Count(pair.new, []byte(p.needle))
	}
	if pair.binary && !p.forceText {
		return false
	}
	d := p.compare(pair, textdiff.Options{Context: p.text.Context, IgnoreIndent: true, Check: p.Check})
	matches := func(line []byte) bool { return p.search.Match(line) }
	return slices.ContainsFunc(d.Edits, func(e textdiff.Edit) bool {
		return slices.ContainsFunc(d.Old[e.Old:e.OldEnd], matches) || slices.ContainsFunc(d.New[e.New:e.NewEnd], matches)
	})
}
