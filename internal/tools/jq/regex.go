package jq

import (
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/regex"
)

// A search is a regular expression applied to a text.
type search struct {
	re   *regex.Regexp
	text string
	// names holds each group's name, or null.
	names  array
	global bool
}

// A dialect is what a scan of a pattern has found out.
type dialect struct {
	names array
	// classes and anchors are what Oniguruma reads otherwise than PCRE, beyond ASCII and around newlines.
	classes, anchors bool
}

// scanPattern declines a pattern unless Oniguruma and PCRE agree on its syntax.
func scanPattern(pattern string) (d dialect) {
	common := true
	for rest, inClass := pattern, false; rest != "" && common; rest = rest[1:] {
		switch c := rest[0]; {
		case c == '\\':
			if common = len(rest) > 1; common {
				rest = rest[1:]
				d.classes = d.classes || strings.IndexByte("dDwWsSbB", rest[0]) >= 0
				common = strings.IndexByte(`dDwWsSbBnrt.*+?()[]{}|^$\/- "'#:,=@_`, rest[0]) >= 0
			}
		case strings.HasPrefix(rest, "[:") && inClass:
			end := strings.Index(rest, ":]")
			common, d.classes, rest = end > 0 && !strings.HasPrefix(rest, "[:punct"), true, rest[max(0, end)+1:]
		case inClass:
			inClass, common = c != ']', c != '[' && !strings.HasPrefix(rest, "&&")
		case c == '[':
			inClass, common = true, !strings.HasPrefix(rest, "[]") && !strings.HasPrefix(rest, "[^]")
		case c == '^' || c == '$':
			d.anchors = true
		case c == '{':
			inside, after, closed := strings.Cut(rest[1:], "}")
			common = closed && inside != "" && inside[0] != ',' && strings.Trim(inside, "0123456789,") == "" && strings.IndexAny(after, "?+") != 0
		case c == '(':
			common = d.noteGroup(rest[1:])
		}
	}
	need(common, "the regular expression "+pattern)
	return d
}

func (d *dialect) noteGroup(rest string) (common bool) {
	for _, opening := range []string{"?:", "?=", "?!"} {
		if strings.HasPrefix(rest, opening) {
			return true
		}
	}
	if named, ok := strings.CutPrefix(rest, "?<"); ok {
		name, _, _ := strings.Cut(named, ">")
		d.names = append(d.names, name)
		return strings.IndexAny(name, "=!") != 0 && len(occurrences(d.names, array{name})) == 1
	}
	d.names = append(d.names, nil)
	return strings.IndexAny(rest, "?*") != 0
}

func isASCII(s string) bool { return utf8.RuneCountInString(s) == len(s) }

func (m *machine) newSearch(text string, pattern, modifiers value) *search {
	source, isText := pattern.(string)
	flags, hasFlags := modifiers.(string)
	need(isText && (hasFlags || modifiers == nil) && strings.Trim(flags, "gi") == "", "these arguments for a regular expression")
	d, folds := scanPattern(source), strings.Contains(flags, "i")
	need(isASCII(text) && isASCII(source) || !d.classes && !folds, "classes or cases beyond ASCII")
	need(!d.anchors || !strings.Contains(text, "\n"), "anchors on several lines")

	const maxCached = 64
	key := flags + "/" + source
	if m.regexes[key] == nil {
		re, err := regex.Compile(source, regex.Options{Syntax: regex.Perl, IgnoreCase: folds})
		need(err == nil && re.Groups() == len(d.names), "the regular expression "+source)
		if m.regexes == nil || len(m.regexes) == maxCached {
			m.regexes = map[string]*regex.Regexp{}
		}
		m.regexes[key] = re
	}
	return &search{re: m.regexes[key], text: text, names: d.names, global: strings.Contains(flags, "g")}
}

func (m *machine) regexFunction(key string, args []filter) filter {
	name, _, _ := strings.Cut(key, "/")
	var replacement filter
	switch key {
	case "sub/2", "sub/3", "gsub/2", "gsub/3":
		replacement, args = m.untried(args[1]), append([]filter{args[0]}, args[2:]...)
	case "test/1", "test/2", "match/1", "match/2", "capture/1", "capture/2", "scan/1", "split/2", "splits/1", "splits/2":
	default:
		return nil
	}
	return m.withValues(args, func(values array) filter {
		return computed(func(s *scope, in value, yield func(value) error) error {
			text, ok := in.(string)
			if !ok {
				return errUnworded
			}
			search := m.newSearch(text, values[0], append(values, nil)[1])
			if replacement == nil {
				return pipe(constant(search.outputs(name)), m.iterate(false)).each(s, nil, yield)
			}
			need(key != "sub/3" || values[1] != nil, "null for flags")
			search.global = search.global || name == "gsub"
			replaced, err := search.replace(func(captures value) (value, error) { return replacement.only(s, captures) })
			if err != nil {
				return err
			}
			return yield(replaced)
		})
	})
}

// outputs returns what one of the functions that only read would yield.
func (s *search) outputs(function string) (outputs array) {
	if function == "test" {
		return array{s.re.Match([]byte(s.text))}
	}
	s.global = s.global || function != "match" && function != "capture"
	done := 0
	for text := []byte(s.text); ; {
		spans := s.re.Submatch(text, done)
		if spans == nil {
			break
		}
		s.checkMatch(spans)
		outputs = append(outputs, s.output(function, spans, done))
		if done = spans[1]; !s.global || done == len(text) {
			break
		}
	}
	switch function {
	case "splits":
		return append(outputs, s.text[done:])
	case "split":
		return array{append(outputs, s.text[done:])}
	}
	return outputs
}

// checkMatch declines the matches that jq 1.6 gets wrong: it loses its place after an empty one,
// and drops its groups.
func (s *search) checkMatch(spans []int) {
	need(spans[0] < spans[1] || !s.global && len(s.names) == 0, "an empty match")
}

func (s *search) output(function string, spans []int, previousEnd int) value {
	switch function {
	case "capture":
		return s.captures(spans)
	case "scan":
		groups := array{}
		for i := range s.names {
			groups = append(groups, s.group(spans, i+1))
		}
		if len(groups) == 0 {
			return s.group(spans, 0)
		}
		return groups
	case "match":
		groups := array{}
		for i, name := range s.names {
			group := s.describe(spans, i+1)
			group.set("name", name)
			groups = append(groups, group)
		}
		match := s.describe(spans, 0)
		match.set("captures", groups)
		return match
	}
	return s.text[previousEnd:spans[0]]
}

func (s *search) group(spans []int, n int) value {
	if spans[2*n] < 0 {
		return nil
	}
	return s.text[spans[2*n]:spans[2*n+1]]
}

// describe orders its keys as jq does, which differs for an empty group.
func (s *search) describe(spans []int, n int) *object {
	text, offset := s.group(spans, n), -1.0
	if text != nil {
		offset = float64(utf8.RuneCountInString(s.text[:spans[2*n]]))
	}
	size, _ := length(text) // It is a string or null.
	if size == 0.0 && n > 0 {
		return objectOf("offset", offset, "string", text, "length", size)
	}
	return objectOf("offset", offset, "length", size, "string", text)
}

func (s *search) captures(spans []int) *object {
	named := newObject()
	for i, name := range s.names {
		if name, ok := name.(string); ok {
			named.set(name, s.group(spans, i+1))
		}
	}
	return named
}

// replace searches what follows each match afresh, as jq does, so that ^ matches there again.
// It then evaluates the replacements from the last to the first.
func (s *search) replace(replacement func(captures value) (value, error)) (string, error) {
	var pieces []string
	var captures array
	for text := []byte(s.text); ; {
		spans := s.re.Submatch(text, 0)
		if spans == nil {
			break
		}
		s.checkMatch(spans)
		pieces, captures = append(pieces, s.text[:spans[0]]), append(captures, s.captures(spans))
		if s.text, text = s.text[spans[1]:], text[spans[1]:]; !s.global || s.text == "" {
			break
		}
	}
	for i := len(pieces) - 1; i >= 0; i-- {
		v, err := replacement(captures[i])
		if err != nil {
			return "", err
		}
		if v, err = add(pieces[i], v); err != nil {
			return "", errUnworded
		}
		pieces[i] = toText(v)
	}
	return strings.Join(pieces, "") + s.text, nil
}
