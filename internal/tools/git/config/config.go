// Package config reads git's configuration files, and edits them in place as git does.
// go-git's codec rewrites a whole file and loses its comments, so it is not used.
package config

import (
	"errors"
	"strconv"
	"strings"
)

// MemoryPerByte bounds the memory that parsing takes for each byte of its input.
const MemoryPerByte = 128

// ErrSyntax says that a file is malformed, or uses a form that this package does not read.
var ErrSyntax = errors.New("unusual syntax")

// maxSection bounds a section's name, which every entry's key repeats.
const maxSection = 256

// An Entry is one setting.
type Entry struct {
	// Key is "section.name" or "section.subsection.name", in lower case but for the subsection.
	Key   string
	Value string
	// Bare says that there was no "=", which means true.
	Bare bool
}

// Bool reads the entry as a boolean.
func (e Entry) Bool() (value, ok bool) {
	switch strings.ToLower(e.Value) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0", "":
		return e.Bare, true
	}
	n, err := strconv.ParseInt(e.Value, 10, 32)
	return n != 0, err == nil && e.Value[0] != '0'
}

// An item is a section's header or an entry, with the rest of its line.
type item struct {
	Entry
	section    string
	start, end int
}

func (it item) isHeader() bool { return it.Key == "" }

// A File is a parsed configuration file.
type File struct {
	text        string
	items       []item
	hasComments bool
}

// Parse parses a file.
func Parse(text string) (*File, error) {
	if strings.ContainsAny(text, "\x00\r") {
		return nil, ErrSyntax
	}
	f, section := &File{text: text}, ""
	for rest := text; rest != ""; {
		it := item{start: len(text) - len(rest)}
		var ok bool
		switch rest = strings.TrimLeft(rest, " \t"); {
		case rest == "" || strings.IndexByte("\n#;", rest[0]) >= 0:
			rest, _ = f.endLine(rest)
			continue
		case rest[0] == '[':
			section, rest, ok = parseHeader(rest[1:])
		default:
			it.Entry, rest, ok = parseEntry(section, rest)
		}
		after, ended := f.endLine(rest)
		if !ok || !ended || section == "" || len(section) > maxSection {
			return nil, ErrSyntax
		}
		it.section, it.end = section, len(text)-len(after)
		f.items = append(f.items, it)
		rest = after
	}
	return f, nil
}

// endLine skips the rest of a line, and reports whether that was no more than a comment.
func (f *File) endLine(text string) (rest string, ok bool) {
	line, rest, _ := strings.Cut(text, "\n")
	if line = strings.TrimLeft(line, " \t"); line == "" {
		return rest, true
	}
	f.hasComments = true
	return rest, line[0] == '#' || line[0] == ';'
}

func cutName(text string) (name, rest string) {
	rest = strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-")
	return text[:len(text)-len(rest)], rest
}

func isVariable(name string) bool { return name != "" && name[0] > '9' }

func parseHeader(text string) (section, rest string, ok bool) {
	name, rest := cutName(text)
	section = strings.ToLower(name)
	if quoted, has := strings.CutPrefix(rest, ` "`); has {
		sub := []byte{'.'}
		for ; len(quoted) > 1 && quoted[0] != '"'; quoted = quoted[1:] {
			if quoted = strings.TrimPrefix(quoted, `\`); quoted[0] == '\n' {
				return "", "", false
			}
			sub = append(sub, quoted[0])
		}
		rest, ok = strings.CutPrefix(quoted, `"]`)
		return section + string(sub), rest, ok && name != ""
	}
	rest, ok = strings.CutPrefix(rest, "]")
	return section, rest, ok
}

func parseEntry(section, text string) (e Entry, rest string, ok bool) {
	name, rest := cutName(text)
	e.Key = section + "." + strings.ToLower(name)
	rest, assigned := strings.CutPrefix(strings.TrimLeft(rest, " \t"), "=")
	if !assigned {
		e.Bare = true
		return e, rest, isVariable(name) && (rest == "" || rest[0] == '\n')
	}
	e.Value, rest, ok = parseValue(rest)
	return e, rest, ok && isVariable(name)
}

func parseValue(text string) (value, rest string, ok bool) {
	var out []byte
	quoted, gap := false, 0
	for ; text != "" && text[0] != '\n' && (quoted || text[0] != '#' && text[0] != ';'); text = text[1:] {
		c := text[0]
		if !quoted && (c == ' ' || c == '\t') {
			gap += min(len(out), 1)
			continue
		}
		out, gap = append(out, strings.Repeat(" ", gap)...), 0
		switch {
		case c == '"':
			quoted = !quoted
		case c != '\\':
			out = append(out, c)
		case len(text) == 1 || strings.IndexByte("ntb\\\"\n", text[1]) < 0:
			return "", "", false
		default:
			if text = text[1:]; text[0] != '\n' {
				out = append(out, "\n\t\b\\\""[strings.IndexByte(`ntb\"`, text[0])])
			}
		}
	}
	return string(out), text, !quoted
}

// Entries returns the file's settings in order.
func (f *File) Entries() []Entry {
	var entries []Entry
	for _, it := range f.items {
		if !it.isHeader() {
			entries = append(entries, it.Entry)
		}
	}
	return entries
}

// SplitKey returns a key's parts. The subsection keeps its leading dot, so that an empty one shows.
func SplitKey(key string) (section, subsection, name string) {
	first, last := strings.IndexByte(key, '.'), strings.LastIndexByte(key, '.')
	if first < 0 {
		return key, "", ""
	}
	return key[:first], key[first:last], key[last+1:]
}

// Canonical returns key as an Entry would hold it, if it is valid.
func Canonical(key string) (string, bool) {
	section, subsection, name := SplitKey(key)
	_, stray := cutName(section + name)
	ok := section != "" && stray == "" && isVariable(name) && !strings.Contains(subsection, "\n")
	return strings.ToLower(section) + subsection + "." + strings.ToLower(name), ok
}
