package awk

import (
	"slices"
	"strings"
)

// maxFields bounds what one assignment to a field can allocate.
const maxFields = 1 << 20

// A record is $0 and its fields. Each is made from the other only when it is asked for, with
// the settings that held when it changed.
type record struct {
	whole  value
	fields []value
	parts  []string

	isSplit bool
	fs      value

	isStale      bool
	ofs, convfmt string
}

func (r *record) set(m *machine, whole value) {
	r.whole, r.fs, r.isSplit, r.isStale = whole, *m.fs, false, false
}

func (r *record) text(m *machine) string { return m.text(r.field(m, 0)) }

func (r *record) count(m *machine) int {
	if !r.isSplit {
		r.parts = m.split(r.parts[:0], m.text(r.whole), m.text(r.fs))
		r.fields, r.isSplit = r.fields[:0], true
		for _, part := range r.parts {
			r.fields = append(r.fields, input(part))
		}
	}
	return len(r.fields)
}

func (r *record) field(m *machine, i int) value {
	switch {
	case i == 0 && r.isStale:
		r.join()
		return r.whole
	case i == 0:
		return r.whole
	case i > r.count(m):
		return text("")
	}
	return r.fields[i-1]
}

func (r *record) join() {
	r.parts, r.isStale = r.parts[:0], false
	for _, f := range r.fields {
		if f.kind == numberKind {
			f.s = formatNumber(f.n, r.convfmt)
		}
		r.parts = append(r.parts, f.s)
	}
	if r.whole = text(strings.Join(r.parts, r.ofs)); len(r.fields) == 1 {
		r.whole = r.fields[0]
	}
}

func (r *record) setField(m *machine, i int, v value) {
	if i == 0 {
		if r.set(m, v); v.kind == numberKind {
			r.count(m) // CONVFMT may change before a field is asked for.
		}
		return
	}
	r.resize(m, max(i, r.count(m)))
	r.fields[i-1] = v
}

func (r *record) resize(m *machine, n int) {
	if n < 0 || n > maxFields {
		decline("with NF set to %d", n)
	}
	for r.count(m) < n {
		r.fields = append(r.fields, text(""))
	}
	r.fields = r.fields[:n]
	r.isStale, r.ofs, r.convfmt = true, m.text(*m.ofs), m.convfmt.s
}

// split appends the fields of s, cut as FS would cut them.
func (m *machine) split(parts []string, s, separator string) []string {
	switch {
	case s == "":
		return parts
	case separator == " ":
		return splitBlanks(parts, s)
	case len(separator) == 1:
		return slices.AppendSeq(parts, strings.SplitSeq(s, separator))
	}
	return splitRegex(parts, s, m.compile(separator))
}

func splitBlanks(parts []string, s string) []string {
	start := 0
	for i := 0; i <= len(s); i++ {
		if i == len(s) || s[i] <= ' ' && (s[i] == ' ' || s[i] == '\t' || s[i] == '\n') {
			if i > start {
				parts = append(parts, s[start:i])
			}
			start = i + 1
		}
	}
	return parts
}

func splitRegex(parts []string, s string, re *pattern) []string {
	switch {
	case s == "":
		return parts
	case re.mayAnchor():
		decline("with an anchor in a field separator")
	case re.source == "":
		for i := range len(s) {
			parts = append(parts, s[i:i+1])
		}
		return parts
	}
	done := 0
	for start, end := range re.all(s) {
		if start < end {
			parts, done = append(parts, s[done:start]), end
		}
	}
	return append(parts, s[done:])
}
