package shell

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/shell/pattern"
	"github.com/berth/berth/internal/shell/sys"
)

// compile compiles a pattern for matching against text.
func (sh *Shell) compile(source, text string, fold, extended bool) *pattern.Pattern {
	if strings.Contains(source, "[^") {
		sh.notInDash("[^…]")
	}
	bytes := sh.bytewise(source) && sh.bytewise(text)
	return pattern.Compile(source, pattern.Options{Extended: extended || sh.has(extglob), FoldCase: fold, Bytes: bytes})
}

// appendPathnames appends what a field matches, or else the field.
func (sh *Shell) appendPathnames(fields []string, field []piece) []string {
	source, text := join(field, patternSpecials), join(field, "")
	if !pattern.HasWildcards(source, sh.has(extglob)) {
		return append(fields, text)
	}
	for i, p := range field {
		if p.origin != quoted && strings.HasSuffix(p.text, `\`) && i+1 < len(field) && field[i+1].origin == quoted {
			decline("a backslash before quotes in a pattern")
		}
	}
	g := globber{sh: sh, components: strings.Split(source, "/")}
	if g.components[0] == "" {
		g.walk("/", 1)
	} else {
		g.walk("", 0)
	}
	matches := sh.withoutIgnored(g.matches)
	slices.Sort(matches)
	switch {
	case len(matches) > 0:
		return append(fields, matches...)
	case sh.has(failglob):
		sh.abortf("no match: %s", text)
	case sh.has(nullglob):
		return fields
	}
	return append(fields, text)
}

func (sh *Shell) withoutIgnored(paths []string) []string {
	ignored := sh.text("GLOBIGNORE")
	if ignored == "" || sh.dash {
		return paths
	}
	for _, source := range splitPatternList(ignored) {
		if strings.Contains(source, "(") {
			decline("GLOBIGNORE with a group")
		}
		components := strings.Split(source, "/")
		paths = slices.DeleteFunc(paths, func(path string) bool {
			names := strings.Split(path, "/")
			if last := names[len(names)-1]; last == "." || last == ".." {
				return true
			}
			// A star that ends the pattern takes the rest of the path, slashes and all.
			if n := len(components); len(names) > n && strings.HasSuffix(source, "*") {
				names = names[:n]
			}
			return slices.EqualFunc(components, names, func(component, name string) bool {
				return sh.compile(component, name, sh.has(nocaseglob), false).Match(name)
			})
		})
	}
	return paths
}

// splitPatternList splits at the colons outside brackets.
func splitPatternList(list string) []string {
	var patterns []string
	start, open := 0, 0
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '\\':
			i++
		case c == '[':
			open++
		case c == ']' && open > 0:
			open--
		case c == ':' && open == 0:
			patterns, start = append(patterns, list[start:i]), i+1
		}
	}
	return append(patterns, list[start:])
}

// A globber matches a pathname pattern, component by component.
type globber struct {
	sh         *Shell
	components []string
	matches    []string
}

// walk matches the components from i on, below dir, which is empty or ends in a slash.
func (g *globber) walk(dir string, i int) {
	sh, component, last := g.sh, g.components[i], i == len(g.components)-1
	sh.Descend()
	defer sh.Ascend()
	switch {
	case component == "" && !last:
		decline("a doubled slash in a pattern")
	case component == "":
		if dir != "" && sh.isDir(dir) {
			g.matches = append(g.matches, dir)
		}
	case component == "**" && sh.has(globstar):
		g.walkTree(dir, i)
	case pattern.HasWildcards(component, sh.has(extglob)):
		g.walkMatches(dir, i)
	case !last:
		g.walk(dir+pattern.Unescape(component)+"/", i+1)
	default:
		path := dir + pattern.Unescape(component)
		if _, err := sh.machine.Stat(sh.dir, path, false); err == nil {
			g.matches = append(g.matches, path)
		}
	}
}

func (g *globber) entries(dir string) ([]sys.Entry, bool) {
	g.sh.machine.Tick()
	entries, err := g.sh.machine.ReadDir(g.sh.dir, dir+".")
	return entries, err == nil
}

func (g *globber) walkMatches(dir string, i int) {
	sh := g.sh
	entries, ok := g.entries(dir)
	if !ok {
		return
	}
	if !sh.has(globskipdots) {
		entries = append(entries, sys.Entry{Name: ".", Kind: sys.Directory}, sys.Entry{Name: "..", Kind: sys.Directory})
	}
	var sample string
	if n := slices.IndexFunc(entries, func(e sys.Entry) bool { return !isASCII(e.Name) }); n >= 0 {
		sample = entries[n].Name
	}
	p := sh.compile(g.components[i], sample, sh.has(nocaseglob), false)
	for _, e := range entries {
		hidden := e.Name[0] == '.' && (!sh.has(dotglob) || e.Name == "." || e.Name == "..")
		switch {
		case !p.Match(e.Name), hidden && !p.MatchesDot():
		case i == len(g.components)-1:
			g.matches = append(g.matches, dir+e.Name)
		case e.Kind != sys.Regular:
			g.walk(dir+e.Name+"/", i+1)
		}
	}
}

// walkTree matches **.
func (g *globber) walkTree(dir string, i int) {
	rest := g.components[i+1:]
	if slices.Contains(rest, "**") || len(rest) == 0 && pattern.HasWildcards(strings.Join(g.components[:i], "/"), true) {
		decline("** after another wildcard")
	}
	if len(rest) == 0 && dir != "" && g.sh.isDir(dir) {
		g.matches = append(g.matches, dir)
	}
	for pending := []string{dir}; len(pending) > 0; pending = pending[1:] {
		dir = pending[0]
		entries, _ := g.entries(dir)
		if len(rest) > 0 {
			g.walk(dir, i+1)
		}
		for _, e := range entries {
			if e.Name[0] == '.' && !g.sh.has(dotglob) {
				continue
			}
			if len(rest) == 0 {
				g.matches = append(g.matches, dir+e.Name)
			}
			if e.Kind == sys.Directory {
				pending = append(pending, dir+e.Name+"/")
			} else if e.Kind == sys.Symlink && len(rest) > 0 && g.sh.isDir(dir+e.Name) {
				decline("** over a link to a directory")
			}
		}
	}
}
