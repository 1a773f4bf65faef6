package rg

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/gitignore"
)

const maxAlternatives = 256

type verdict uint8

const (
	noVerdict verdict = iota
	included
	excluded
)

func verdictOf(include bool) verdict {
	if include {
		return included
	}
	return excluded
}

type rule struct {
	glob             *gitignore.Glob
	verdict          verdict
	onlyDirs, byName bool
}

// A ruleList is an ignore file, or the -g options. ripgrep's globs are git's, with {a,b} added.
type ruleList struct{ rules []rule }

// oddGlob matches where the dialects part: named classes, escapes and braces within classes, and
// a ** that stands next to a brace or a third star.
var oddGlob = regexp.MustCompile(`\[[^\]]*[\[\\{},/]|\*\*[{},*]|[{},]\*\*|\\/|//`)

// add adds a line. Plain says what a match means if the line does not start with "!".
func (r *rg) add(list *ruleList, line string, plain verdict, flags gitignore.Flags) {
	if !strings.HasSuffix(line, `\ `) {
		line = strings.TrimRightFunc(line, unicode.IsSpace)
	}
	if line == "" || line[0] == '#' {
		return
	}
	r.Need(utf8.ValidString(line) && !oddGlob.MatchString(line), "with the glob "+line)
	glob, negated := strings.CutPrefix(line, "!")
	glob, anchored := strings.CutPrefix(glob, "/")
	glob, onlyDirs := strings.CutSuffix(glob, "/")
	r.Need(glob != "", "with the glob "+line)
	for _, alternative := range r.expandBraces(glob) {
		r.Charge(int64(len(alternative)+8) * gitignore.MemoryPerByte)
		compiled := gitignore.Compile(alternative, flags|gitignore.Pathname)
		r.Need(!compiled.Malformed(), "with the glob "+line)
		list.rules = append(list.rules, rule{compiled, verdictOf(negated == (plain == excluded)), onlyDirs, !anchored && !strings.Contains(glob, "/")})
	}
}

func (r *rg) expandBraces(glob string) []string {
	r.Need(!strings.ContainsAny(glob, "{}") || !strings.Contains(glob, `\`) && len(glob) < 4096, "with the glob "+glob)
	expanded := []string{""}
	for rest := glob; rest != ""; {
		plain, group, opened := strings.Cut(rest, "{")
		group, after, closed := strings.Cut(group, "}")
		choices := strings.Split(group, ",")
		r.Need(opened == closed && !strings.Contains(plain, "}") && !strings.Contains(group, "{") &&
			(!opened || !slices.Contains(choices, "")) && len(expanded)*len(choices) <= maxAlternatives, "with the glob "+glob)
		var longer []string
		for _, start := range expanded {
			for _, choice := range choices {
				longer = append(longer, start+plain+choice)
			}
		}
		expanded, rest = longer, after
	}
	return expanded
}

// match lets the last rule that applies decide.
func (l *ruleList) match(path string, isDir bool) verdict {
	if l == nil {
		return noVerdict
	}
	name := path[strings.LastIndexByte(path, '/')+1:]
	for _, rule := range slices.Backward(l.rules) {
		if (isDir || !rule.onlyDirs) && (rule.byName && rule.glob.Match(name) || !rule.byName && rule.glob.Match(path)) {
			return rule.verdict
		}
	}
	return noVerdict
}

func (r *rg) parseOverrides() *ruleList {
	list := &ruleList{}
	for _, glob := range r.globs {
		r.add(list, glob, included, 0)
	}
	for _, glob := range r.caseless {
		r.add(list, glob, included, gitignore.FoldCase)
	}
	return list
}

func (r *rg) overrideVerdict(path string, isDir bool) verdict {
	path = strings.TrimPrefix(path, withSlash(r.FS.Cwd()))
	v := r.overrides.match(path, isDir)
	if v == noVerdict && !isDir && slices.ContainsFunc(r.overrides.rules, func(rule rule) bool { return rule.verdict == included }) {
		return excluded
	}
	return v
}
