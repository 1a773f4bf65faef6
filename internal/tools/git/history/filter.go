package history

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/dates"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/regex"
)

// A filter picks commits by what they say of themselves.
type filter struct {
	// Mailmap, if set, applies to the people that are searched.
	Mailmap *Mailmap

	since, until                 int64
	minParents, maxParents       int
	message, author, committer   patterns
	matching                     regex.Options
	allMatch, invert, isCompiled bool
}

type patterns struct {
	sources  []string
	compiled []*regex.Regexp
}

func (p *patterns) add(source string) { p.sources = append(p.sources, source) }

// Declare declares the options that select and order commits.
func (w *Walk) Declare(f *proc.Flags) {
	w.DeclareSets(f)
	f.Digits = func(digits string) { w.Limit = w.Number(digits) }
	f.Value("-n --max-count", f.Digits)
	f.Value("--skip", func(n string) { w.skip = w.Number(n) })
	f.Value("--since --after", func(text string) { w.since = w.parseDate(text) })
	f.Value("--until --before", func(text string) { w.until = w.parseDate(text) })
	f.On("--merges", func() { w.minParents = 2 })
	f.On("--no-merges", func() { w.maxParents = 1 })
	f.Optional("--min-parents", func(n string, _ bool) { w.minParents = w.Number(n) })
	f.Optional("--max-parents", func(n string, _ bool) { w.maxParents = w.Number(n) })
	f.On("--reverse", func() { w.Reverse = !w.Reverse })
	f.Bool("--first-parent", &w.FirstParent)
	f.On("--topo-order", func() { w.order = lineByLine })
	f.On("--date-order", func() { w.order = childrenFirst })
	f.Value("--grep", w.message.add)
	f.Value("--author", w.author.add)
	f.Value("--committer", w.committer.add)
	f.Bool("--all-match", &w.allMatch)
	f.Bool("--invert-grep", &w.invert)
	f.Bool("-i --regexp-ignore-case", &w.matching.IgnoreCase)
	f.On("-E --extended-regexp", func() { w.matching.Syntax = regex.Extended })
	f.On("-F --fixed-strings", func() { w.matching.Syntax = regex.Fixed })
}

func (w *Walk) parseDate(text string) int64 {
	limit, ok := dates.ParseLimit(text, w.Now)
	if !ok {
		w.Decline("with the date %q", text)
	}
	return limit
}

// IgnoresCase reports whether -i was given.
func (f *filter) IgnoresCase() bool { return f.matching.IgnoreCase }

func (f *filter) compile(r *repo.Repo) {
	if f.isCompiled {
		return
	}
	f.isCompiled = true
	r.DeclineIf(f.invert && f.allMatch, "--invert-grep with --all-match")
	for _, p := range []*patterns{&f.message, &f.author, &f.committer} {
		for _, source := range p.sources {
			r.DeclineIf(strings.Contains(source, "\n") || p == &f.message && strings.Trim(source, "^$.*") == "", "with that pattern")
			p.compiled = append(p.compiled, r.Regexp(source, f.matching))
		}
	}
	// The message is searched together with the empty line before it.
	r.DeclineIf(slices.ContainsFunc(f.message.compiled, func(re *regex.Regexp) bool { return re.Match(nil) }), "with a pattern that matches an empty line")
}

func (f *filter) accepts(c *object.Commit, parents int) bool {
	if dateOf(c) > f.until || parents < f.minParents || parents > f.maxParents ||
		!f.matchesPerson(f.author, c.Author) || !f.matchesPerson(f.committer, c.Committer) {
		return false
	}
	matches := 0
	for _, re := range f.message.compiled {
		for line := range strings.SplitSeq(c.Message, "\n") {
			if re.Match([]byte(line)) {
				matches++
				break
			}
		}
	}
	if f.allMatch || len(f.message.compiled) == 0 {
		return matches == len(f.message.compiled)
	}
	return matches > 0 != f.invert
}

func (f *filter) matchesPerson(p patterns, who object.Signature) bool {
	return len(p.compiled) == 0 || slices.ContainsFunc(p.compiled, func(re *regex.Regexp) bool { return re.Match([]byte(f.Mailmap.Map(who).Person())) })
}
