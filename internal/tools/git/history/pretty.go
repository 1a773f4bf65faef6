package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/dates"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/proc"
)

// A Pretty formats commits.
type Pretty struct {
	*repo.Repo
	Mailmap *Mailmap
	// Digits is the least length of an abbreviated id, or zero for the default.
	Digits int
	// Parents lists each commit's parents after its id.
	Parents bool

	// style is the name of a built-in format, or "" for the template.
	style, template string
	terminated      bool
	abbreviate      bool
	dateStyle       string
	decorate        string
	labels          map[object.ID][]string
}

// NewPretty returns a Pretty for git's medium format.
func NewPretty(r *repo.Repo) *Pretty { return &Pretty{Repo: r, style: "medium"} }

// Declare declares the options that choose a format.
func (p *Pretty) Declare(f *proc.Flags) {
	f.On("--oneline", func() { p.style, p.terminated, p.abbreviate = "oneline", true, true })
	f.Optional("--pretty", func(format string, given bool) {
		if !given {
			format = "medium"
		}
		p.SetFormat(format)
	})
	f.Optional("--format", func(format string, given bool) {
		p.DeclineIf(!given, "--format without a value")
		p.SetFormat(format)
	})
	f.Bool("--abbrev-commit", &p.abbreviate)
	f.On("--no-abbrev-commit", func() { p.abbreviate = false })
	f.Bool("--parents", &p.Parents)
	f.Value("--date", func(style string) {
		p.dateStyle = style
		p.DeclineIf(style == "", "with an empty --date")
		p.Date(dates.Time{}, style)
	})
	f.On("--relative-date", func() { p.dateStyle = "relative" })
	f.On("--no-decorate", func() { p.decorate = "" })
	f.Optional("--decorate", func(style string, given bool) {
		p.DeclineIf(given && !slices.Contains([]string{"short", "full", "no", "auto"}, style), "with that --decorate")
		if p.decorate = cmp.Or(style, "short"); style == "no" || style == "auto" {
			p.decorate = ""
		}
	})
	f.Ignore("--no-show-signature")
}

// SetFormat takes the value of --pretty.
func (p *Pretty) SetFormat(format string) {
	kind, template, hasKind := strings.Cut(format, ":")
	switch {
	case hasKind && (kind == "format" || kind == "tformat"):
		p.style, p.template, p.terminated = "", template, kind == "tformat"
	case format == "" || strings.Contains(format, "%"):
		p.style, p.template, p.terminated = "", format, true
	case slices.Contains([]string{"oneline", "short", "medium", "full", "fuller", "reference"}, format):
		p.style, p.terminated = format, format == "oneline" || format == "reference"
	default:
		p.Decline("--pretty=%s", format)
	}
}

// Terminated reports whether a newline ends each commit, rather than separating them.
func (p *Pretty) Terminated() bool { return p.terminated }

// IsOneline reports whether the format is the built-in one of a line.
func (p *Pretty) IsOneline() bool { return p.style == "oneline" }

// IsEmpty reports whether the format prints nothing at all.
func (p *Pretty) IsEmpty() bool { return p.style == "" && p.template == "" }

// Date formats a date. An empty style is that of --date.
func (p *Pretty) Date(when dates.Time, style string) string {
	text, ok := when.Format(cmp.Or(style, p.dateStyle, "default"), p.Now)
	if !ok {
		p.Decline("--date=%s", p.dateStyle)
	}
	return text
}

func (p *Pretty) names(ids []object.ID, short bool) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		if names[i] = id.String(); short {
			names[i] = p.AbbrevTo(id, p.Digits)
		}
	}
	return strings.Join(names, " ")
}

// Format returns a commit's text, which it borrows, without a terminator.
func (p *Pretty) Format(c *object.Commit) string {
	switch p.style {
	case "":
		return p.expand(p.template, c)
	case "reference":
		return p.expand("%h (%s, ", c) + p.Date(c.Author.When, cmp.Or(p.dateStyle, "short")) + ")"
	}
	ids := []object.ID{c.ID}
	if p.Parents {
		ids = append(ids, c.Parents...)
	}
	title := p.names(ids, p.abbreviate)
	if p.decorate != "" {
		title += parenthesized(p.Decoration(c.ID))
	}
	if p.IsOneline() {
		return title + " " + c.Subject()
	}
	text := "commit " + title + "\n"
	if len(c.Parents) > 1 {
		text += "Merge: " + p.names(c.Parents, true) + "\n"
	}
	text += p.Person("Author", p.Mailmap.Map(c.Author))
	if p.style == "full" || p.style == "fuller" {
		text += p.Person("Commit", p.Mailmap.Map(c.Committer))
	}
	return strings.TrimRight(text+"\n"+p.indented(c.Message), object.Spaces) + "\n"
}

// Person returns the header lines about an author, a committer or a tagger.
func (p *Pretty) Person(role string, who object.Signature) string {
	switch p.style {
	case "oneline":
		return ""
	case "medium":
		return role + ": " + who.Person() + "\nDate:   " + p.Date(who.When, "") + "\n"
	case "fuller":
		return role + ":     " + who.Person() + "\n" + role + "Date: " + p.Date(who.When, "") + "\n"
	}
	return role + ": " + who.Person() + "\n"
}

func (p *Pretty) indented(message string) string {
	const tabStop = 8
	p.Borrow(2 * tabStop * len(message))
	var out strings.Builder
	for line := range strings.Lines(object.SkipBlankLines(message)) {
		if line = strings.TrimRight(line, object.Spaces); line == "" && p.style == "short" {
			break
		}
		out.WriteString("    ")
		for p.style != "short" && strings.Contains(line, "\t") {
			cell, rest, _ := strings.Cut(line, "\t")
			p.DeclineIf(!IsPlain(cell), "with a tab after text of unknown width")
			out.WriteString(cell + strings.Repeat(" ", tabStop-len(cell)%tabStop))
			line = rest
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}

// IsPlain reports whether each byte of text takes one column.
func IsPlain(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' })
}

func parenthesized(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

// Decoration lists the references that lead to a commit.
func (p *Pretty) Decoration(id object.ID) string {
	if p.labels == nil {
		p.loadLabels()
	}
	labels := slices.Clone(p.labels[id])
	if p.IsShallow(id) {
		labels = append(labels, "grafted")
	}
	slices.Reverse(labels)
	return strings.Join(labels, ", ")
}

func (p *Pretty) loadLabels() {
	p.labels = map[object.ID][]string{}
	head, headLabel := p.Head(), "HEAD"
	for _, ref := range p.Refs("refs/") {
		label := repo.StripRefPrefix(ref.Name)
		if label == ref.Name && ref.Name != repo.StashRef {
			continue
		}
		if p.decorate == "full" {
			label = ref.Name
		}
		if strings.HasPrefix(ref.Name, repo.TagPrefix) {
			label = "tag: " + label
		}
		if id, _ := p.Peel(ref.ID); ref.Name == head.Target {
			headLabel += " -> " + label
		} else {
			p.labels[id] = append(p.labels[id], label)
		}
	}
	p.labels[head.ID] = append(p.labels[head.ID], headLabel)
}
