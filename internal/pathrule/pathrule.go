// Package pathrule matches the patterns with which policy hides and protects paths.
//
// A pattern without a slash matches a name at any depth, and one with a slash starts at the top. Each name
// of it is a glob, and "**" stands for any number of names. A pattern covers all below what it matches.
package pathrule

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// A position has a bit for each name of a pattern that may come next.
type position uint64

const maxNames = 60

type pattern struct {
	text  string
	globs []string
}

// A Set is some patterns. The zero Set covers nothing.
type Set []pattern

// Compile refuses a pattern that could never match, since the path that it was meant for would lie open.
func Compile(texts ...[]string) (set Set, err error) {
	for _, text := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(texts...)))) {
		trimmed := strings.TrimSuffix(text, "/")
		anchored := strings.Contains(trimmed, "/")
		for _, top := range []string{"/workspace/", "./", "/"} {
			if rest, ok := strings.CutPrefix(trimmed, top); ok {
				trimmed = rest
				break
			}
		}
		globs := strings.Split(trimmed, "/")
		malformed := func(glob string) bool {
			_, err := path.Match(glob, "")
			return err != nil || glob == "" || glob == "." || glob == ".."
		}
		// A comma is a list or a pair of braces, which a pattern cannot be. Nor could a label keep one, or an outer space.
		if len(globs) > maxNames || strings.HasPrefix(text, "!") || strings.Contains(text, ",") || strings.TrimSpace(text) != text || slices.ContainsFunc(globs, malformed) {
			return nil, fmt.Errorf("the path pattern %.200q is malformed", text)
		}
		if !anchored {
			globs = slices.Insert(globs, 0, "**")
		}
		set = append(set, pattern{text, globs})
	}
	return set, nil
}

// Texts returns the patterns, sorted.
func (s Set) Texts() (texts []string) {
	for _, p := range s {
		texts = append(texts, p.text)
	}
	return texts
}

// skip adds the places that follow a "**" which matches no name.
func (p pattern) skip(at position) position {
	for i, glob := range p.globs {
		if glob == "**" && at&(1<<i) != 0 {
			at |= 1 << (i + 1)
		}
	}
	return at
}

func (p pattern) step(at position, name string) (next position) {
	for i, glob := range p.globs {
		if at&(1<<i) == 0 {
			continue
		} else if glob == "**" {
			next |= 1 << i
		} else if matched, _ := path.Match(glob, name); matched {
			next |= 1 << (i + 1)
		}
	}
	return p.skip(next)
}

// follow reports whether the pattern covers a literal path, and if not, whether it could match below it.
func (p pattern) follow(literal string) (covered, below bool) {
	at := p.skip(1)
	for name := range strings.SplitSeq(literal, "/") {
		if at = p.step(at, name); at>>len(p.globs) != 0 || at == 0 {
			return at != 0, false
		}
	}
	return false, true
}

// Covering returns a pattern that matches a literal path or a directory above it, or the empty string.
func (s Set) Covering(literal string) string {
	for _, p := range s {
		if covered, _ := p.follow(literal); covered && literal != "" {
			return p.text
		}
	}
	return ""
}

// Covers reports whether any pattern covers a literal path.
func (s Set) Covers(literal string) bool { return s.Covering(literal) != "" }

// MayMatchBelow reports whether a walk must enter a directory that is not covered.
func (s Set) MayMatchBelow(dir string) bool {
	return slices.ContainsFunc(s, func(p pattern) bool {
		_, below := p.follow(dir)
		return below
	})
}

// Through returns a pattern that spells out a literal path as a directory on its way. A symlink put there would lead round the rule.
func (s Set) Through(literal string) string {
	names := strings.Split(literal, "/")
	for _, p := range s {
		at := p.skip(1)
		for _, name := range names[:len(names)-1] {
			at = p.step(at, name)
		}
		for i, glob := range p.globs[:len(p.globs)-1] {
			if at&(1<<i) != 0 && glob == names[len(names)-1] {
				return p.text
			}
		}
	}
	return ""
}
