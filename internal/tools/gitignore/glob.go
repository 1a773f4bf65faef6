package gitignore

import "strings"

// Flags change how a Glob matches.
type Flags uint8

const (
	// Pathname keeps *, ? and classes from matching a slash, and gives ** its meaning.
	Pathname Flags = 1 << iota
	// FoldCase ignores the case of ASCII letters.
	FoldCase
)

// A Glob is a compiled pattern in git's wildmatch dialect. It matches bytes, not characters.
// Matching never recurses and takes polynomial time, whatever the pattern.
type Glob struct {
	steps     []step
	fold      bool
	malformed bool
}

type stepKind uint8

const (
	literal     stepKind = iota
	oneOf                // ? or a class
	withinName           // *: any bytes but a slash
	anything             // any bytes
	directories          // **/: nothing, or any bytes that end in a slash
)

type step struct {
	kind stepKind
	char byte
	set  *byteSet
}

var (
	anyByte  = byteSet{^uint64(0), ^uint64(0), ^uint64(0), ^uint64(0)}
	nameByte = byteSet{^uint64(1 << '/'), ^uint64(0), ^uint64(0), ^uint64(0)}
)

// LiteralPrefix returns the length of the part of pattern that precedes its first special byte.
func LiteralPrefix(pattern string) int {
	if i := strings.IndexAny(pattern, `*?[\`); i >= 0 {
		return i
	}
	return len(pattern)
}

// Compile compiles pattern. As in git, a malformed pattern is no error: it matches nothing.
func Compile(pattern string, flags Flags) *Glob {
	g := &Glob{fold: flags&FoldCase != 0}
	allowed := &anyByte
	if flags&Pathname != 0 {
		allowed = &nameByte
	}
	for i := 0; i < len(pattern) && !g.malformed; {
		switch c := pattern[i]; c {
		case '*':
			i = g.addStars(pattern, i, flags)
		case '?':
			g.steps = append(g.steps, step{kind: oneOf, set: allowed})
			i++
		case '[':
			set, n := parseClass(pattern[i:], g.fold, allowed)
			g.steps = append(g.steps, step{kind: oneOf, set: set})
			g.malformed = set == nil
			i += n
		case '\\':
			if g.malformed = i+1 == len(pattern); !g.malformed {
				g.steps = append(g.steps, step{char: g.folded(pattern[i+1])})
			}
			i += 2
		default:
			g.steps = append(g.steps, step{char: g.folded(c)})
			i++
		}
	}
	return g
}

// addStars compiles the run of stars at start, and returns where the pattern goes on.
func (g *Glob) addStars(pattern string, start int, flags Flags) int {
	rest := strings.TrimLeft(pattern[start:], "*")
	end := len(pattern) - len(rest)
	spans := end-start > 1 && (start == 0 || pattern[start-1] == '/')
	kind := withinName
	switch {
	case flags&Pathname == 0, spans && (rest == "" || strings.HasPrefix(rest, `\/`)):
		kind = anything
	case spans && rest[0] == '/':
		kind = directories
		end++
	}
	if n := len(g.steps); n == 0 || g.steps[n-1].kind != kind {
		g.steps = append(g.steps, step{kind: kind})
	}
	return end
}

func (g *Glob) folded(c byte) byte {
	if g.fold && 'A' <= c && c <= 'Z' {
		return c | 0x20
	}
	return c
}

// Malformed reports an unclosed class, an unknown class name or a trailing backslash.
func (g *Glob) Malformed() bool { return g.malformed }

// A choice is a wildcard that could still take more of the text.
type choice struct{ step, at int }

// Match reports whether all of text matches.
func (g *Glob) Match(text string) bool {
	if g.malformed {
		return false
	}
	// Only the latest wildcard of each reach need ever be retried.
	near, far := choice{step: -1}, choice{step: -1}
	for i, at := 0, 0; ; {
		if i == len(g.steps) {
			if at == len(text) {
				return true
			}
		} else if s := g.steps[i]; s.kind == withinName {
			near = choice{i, at}
			i++
			continue
		} else if s.kind >= anything {
			near.step, far = -1, choice{i, at}
			i++
			continue
		} else if at < len(text) && g.accepts(s, text[at]) {
			i, at = i+1, at+1
			continue
		}
		if near.step >= 0 && near.at < len(text) && text[near.at] != '/' {
			near.at++
			i, at = near.step+1, near.at
			continue
		}
		if !g.extend(&far, text) {
			return false
		}
		near.step = -1
		i, at = far.step+1, far.at
	}
}

func (g *Glob) accepts(s step, c byte) bool {
	if s.kind == literal {
		return s.char == g.folded(c)
	}
	return s.set.has(c)
}

// extend lets a wildcard that crosses slashes take more of text, if it can.
func (g *Glob) extend(c *choice, text string) bool {
	if c.step < 0 || c.at == len(text) {
		return false
	}
	if g.steps[c.step].kind == anything {
		c.at++
		return true
	}
	slash := strings.IndexByte(text[c.at:], '/')
	c.at += slash + 1
	return slash >= 0
}
