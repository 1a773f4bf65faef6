// Package pathspec selects paths as the path arguments of git's commands do.
package pathspec

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/gitignore"
)

// An Item is one argument.
type Item struct {
	// Original is the argument as it was given.
	Original string
	// Path is relative to the top of the work tree. It is "" for the top, and keeps a final slash.
	Path    string
	Exclude bool

	// literal is the part of Path before its first wildcard, and glob matches the rest.
	literal string
	glob    *gitignore.Glob
}

// A Spec is a list of items. An empty one selects everything.
type Spec []Item

// Parse reads args as given in the directory prefix of the work tree at top.
// An argument that leaves the tree, or has rare magic, is an error.
func Parse(top, prefix string, args []string) (Spec, error) {
	var spec Spec
	for _, arg := range args {
		it, ok := parseItem(top, prefix, arg)
		if !ok {
			return nil, fmt.Errorf("the pathspec %q", arg)
		}
		spec = append(spec, it)
	}
	if len(spec) > 0 && !slices.ContainsFunc(spec, func(it Item) bool { return !it.Exclude }) {
		spec = append(spec, Item{Original: ".", Path: prefix, literal: prefix})
	}
	return spec, nil
}

// cutMagic separates the words of an argument's magic from its pattern.
func cutMagic(arg string) (magic []string, pattern string, ok bool) {
	if long, isLong := strings.CutPrefix(arg, ":("); isLong {
		words, pattern, closed := strings.Cut(long, ")")
		return strings.Split(words, ","), pattern, closed
	}
	short, isShort := strings.CutPrefix(arg, ":")
	if !isShort {
		return nil, arg, arg != ""
	}
	pattern = strings.TrimLeft(short, "/!^")
	signs := short[:len(short)-len(pattern)]
	if strings.Contains(signs, "/") {
		magic = append(magic, "top")
	}
	if strings.ContainsAny(signs, "!^") {
		magic = append(magic, "exclude")
	}
	return magic, strings.TrimPrefix(pattern, ":"), signs != "" && strings.IndexAny(pattern, "\"#%&',-;<=>@_`~") != 0
}

func parseItem(top, prefix, arg string) (Item, bool) {
	magic, pattern, ok := cutMagic(arg)
	it, literal, fromTop, flags := Item{Original: arg}, false, false, gitignore.Flags(0)
	for _, word := range magic {
		switch word {
		case "top":
			prefix, fromTop = "", true
		case "exclude":
			it.Exclude = true
		case "literal":
			literal = true
		case "glob":
			flags = gitignore.Pathname
		default:
			ok = false
		}
	}
	var inside bool
	it.Path, inside = Resolve(top, prefix, pattern)
	if it.literal = it.Path; !literal {
		it.literal = it.Path[:gitignore.LiteralPrefix(it.Path)]
	}
	if it.literal != it.Path {
		it.glob = gitignore.Compile(it.Path[len(it.literal):], flags)
	}
	plainPrefix := gitignore.LiteralPrefix(prefix) == len(prefix)
	return it, ok && inside && plainPrefix && (!fromTop || it.Path == pattern) && (!literal || flags == 0)
}

// Resolve makes name relative to the top of the work tree, by its spelling alone.
// A name that can only be a directory keeps a final slash.
func Resolve(top, prefix, name string) (resolved string, inside bool) {
	if path.IsAbs(name) {
		if name, inside = strings.CutPrefix(name, top); !inside || name != "" && name[0] != '/' {
			return "", false
		}
		prefix = ""
	}
	resolved = path.Clean("./" + prefix + name)
	if resolved == "." {
		return "", true
	}
	if last := name[strings.LastIndexByte(name, '/')+1:]; last == "" || last == "." || last == ".." {
		resolved += "/"
	}
	return resolved, !strings.HasPrefix(resolved, "../")
}

// HasWildcard reports whether the item is a pattern.
func (it *Item) HasWildcard() bool { return it.glob != nil }

// Covers reports whether the item, taken literally, is name or a directory above it.
func (it *Item) Covers(name string) bool {
	rest, ok := strings.CutPrefix(name, it.Path)
	return ok && (rest == "" || rest[0] == '/' || it.Path == "" || it.Path[len(it.Path)-1] == '/')
}

// Match reports whether the item speaks of the file name.
func (it *Item) Match(name string) bool {
	return it.Covers(name) || it.glob != nil && strings.HasPrefix(name, it.literal) && it.glob.Match(name[len(it.literal):])
}

// Match reports whether the file name is selected.
func (s Spec) Match(name string) bool {
	selected := len(s) == 0
	for i := range s {
		if it := &s[i]; (it.Exclude || !selected) && it.Match(name) {
			if it.Exclude {
				return false
			}
			selected = true
		}
	}
	return selected
}

// Reaches reports whether anything below dir, which ends in a slash, may be selected.
func (s Spec) Reaches(dir string) bool {
	for i := range s {
		it := &s[i]
		if !it.Exclude && (it.Covers(dir) || strings.HasPrefix(it.Path, dir) || it.glob != nil && strings.HasPrefix(dir, it.literal)) {
			return true
		}
	}
	return len(s) == 0
}

// CommonDir returns the deepest directory that every included item spells out: "" or ending in a slash.
func (s Spec) CommonDir() string {
	common, first := "", true
	for _, it := range s {
		if it.Exclude {
			continue
		}
		if first {
			common, first = it.literal, false
		}
		for !strings.HasPrefix(it.literal, common) {
			common = common[:len(common)-1]
		}
	}
	return common[:strings.LastIndexByte(common, '/')+1]
}

// Plain reports whether every item is a literal path to include.
func (s Spec) Plain() bool {
	return !slices.ContainsFunc(s, func(it Item) bool { return it.Exclude || it.glob != nil })
}

// Literal returns the Spec that selects name and what is below it.
func Literal(name string) Spec { return Spec{{Original: name, Path: name, literal: name}} }

// Relative spells name, which is relative to the top, as seen from the directory prefix.
func Relative(prefix, name string) string {
	up := ""
	for !strings.HasPrefix(name, prefix) {
		prefix = prefix[:strings.LastIndexByte(prefix[:len(prefix)-1], '/')+1]
		up += "../"
	}
	if name = up + name[len(prefix):]; name == "" {
		return "./"
	}
	return name
}
