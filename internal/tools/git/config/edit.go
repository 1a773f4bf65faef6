package config

import (
	"slices"
	"strings"
)

// Each edit returns the file's new text. Keys must be valid, and are written as they are spelled.

// Add adds an entry to the last section that fits it, or to a new one.
func (f *File) Add(key, value string) string {
	canonical, _ := Canonical(key)
	section, subsection, _ := SplitKey(canonical)
	for _, it := range slices.Backward(f.items) {
		if it.section == section+subsection {
			return endingInNewline(f.text[:it.end]) + entryLine(key, value) + f.text[it.end:]
		}
	}
	return endingInNewline(f.text) + headerLine(key[:strings.LastIndexByte(key, '.')]) + entryLine(key, value)
}

// Set replaces the last entry of key, or adds one.
func (f *File) Set(key, value string) string {
	canonical, _ := Canonical(key)
	for _, it := range slices.Backward(f.items) {
		if it.Key == canonical {
			return f.text[:it.start] + entryLine(key, value) + f.text[it.end:]
		}
	}
	return f.Add(key, value)
}

// Unset removes every entry of key, and a section that this leaves empty. It fails if a comment
// or a second header might make git keep that section.
func (f *File) Unset(key string) (string, bool) {
	canonical, _ := Canonical(key)
	section, subsection, _ := SplitKey(canonical)
	var doomed []item
	first, last, headers, survivors := -1, -1, 0, 0
	for i, it := range f.items {
		switch {
		case it.section != section+subsection:
		case it.isHeader():
			first = i
			headers++
		case it.Key == canonical:
			doomed, last = append(doomed, it), i
		default:
			survivors++
		}
	}
	if survivors == 0 && last > first {
		doomed = []item{{end: f.startOf(last + 1)}}
		if first > 0 {
			doomed[0].start = f.items[first-1].end
		}
	}
	var out strings.Builder
	at := 0
	for _, it := range doomed {
		out.WriteString(f.text[at:it.start])
		at = it.end
	}
	return out.String() + f.text[at:], headers <= 1 && (survivors > 0 || !f.hasComments)
}

// RenameSection renames the section "name" or "name.subsection". An empty new name removes it.
func (f *File) RenameSection(from, to string) string {
	var out strings.Builder
	at := 0
	for i, it := range f.items {
		if it.section != from {
			continue
		}
		if it.isHeader() {
			out.WriteString(f.text[at:it.start])
		}
		if to == "" {
			at = f.startOf(i + 1)
		} else if it.isHeader() {
			out.WriteString(headerLine(to))
			at = it.end
		}
	}
	return out.String() + f.text[at:]
}

func (f *File) startOf(i int) int {
	if i < len(f.items) {
		return f.items[i].start
	}
	return len(f.text)
}

func endingInNewline(text string) string {
	if text == "" || text[len(text)-1] == '\n' {
		return text
	}
	return text + "\n"
}

var (
	subsectionEscaper = strings.NewReplacer(`"`, `\"`, `\`, `\\`)
	valueEscaper      = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", `\n`, "\t", `\t`)
)

func headerLine(section string) string {
	if name, subsection, ok := strings.Cut(section, "."); ok {
		return "[" + name + ` "` + subsectionEscaper.Replace(subsection) + "\"]\n"
	}
	return "[" + section + "]\n"
}

func entryLine(key, value string) string {
	_, _, name := SplitKey(key)
	quote := ""
	if strings.ContainsAny(value, ";#") || strings.Trim(value, " ") != value {
		quote = `"`
	}
	return "\t" + name + " = " + quote + valueEscaper.Replace(value) + quote + "\n"
}
