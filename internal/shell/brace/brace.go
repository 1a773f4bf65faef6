// Package brace does brace expansion, on a word's source text as bash does.
package brace

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/shell/script"
)

const (
	// maxWords bounds what one word expands to.
	maxWords = 1 << 20
	// maxDepth bounds nested and adjacent braces.
	maxDepth = 1000
)

func bound(words uint64) {
	if words > maxWords {
		panic(&abandon.LimitError{Name: "brace expansion", Value: fmt.Sprint(maxWords, " words")})
	}
}

// Expand returns the texts that a word's text expands to. It panics with an *abandon.LimitError
// or an *abandon.Declined.
func Expand(text string) []string { return expand(text, 0) }

func expand(text string, depth int) []string {
	if depth > maxDepth {
		panic(&abandon.LimitError{Name: "brace nesting", Value: fmt.Sprint(maxDepth, " levels")})
	}
	for open := 0; open < len(text); open = script.Skip(text, open) {
		if text[open] != '{' || open == 0 && strings.HasPrefix(text, "{}") {
			continue
		}
		items, end := group(text, open)
		if end < 0 {
			continue
		}
		var middles []string
		switch inner := text[open+1 : end]; {
		case len(items) > 1:
			for _, item := range items {
				middles = append(middles, expand(item, depth+1)...)
				bound(uint64(len(middles)))
			}
		case strings.Contains(inner, ","):
			panic(abandon.Decline(abandon.Syntax, "a brace sequence that holds a comma"))
		default:
			if middles = sequence(inner); middles == nil {
				middles = []string{text[open : end+1]}
			}
		}
		return product(text[:open], middles, expand(text[end+1:], depth+1))
	}
	return []string{text}
}

// group splits the braces at open by their commas. end is -1 unless they hold a comma or "..".
func group(text string, open int) (items []string, end int) {
	start, level, dots := open+1, 0, false
	for i := start; i < len(text); i = script.Skip(text, i) {
		switch c := text[i]; {
		case c == '{':
			level++
		case c == '}' && level > 0:
			level--
		case level > 0:
		case c == '}' && (dots || len(items) > 0):
			return append(items, text[start:i]), i
		case c == ',':
			items, start = append(items, text[start:i]), i+1
		case strings.HasPrefix(text[i:], "..") && !strings.HasPrefix(text[i:], "..}"):
			dots = true
		}
	}
	return nil, -1
}

func product(before string, middles, afters []string) []string {
	bound(uint64(len(middles)) * uint64(len(afters)))
	words := make([]string, 0, len(middles)*len(afters))
	for _, middle := range middles {
		for _, after := range afters {
			words = append(words, before+middle+after)
		}
	}
	return words
}

func isLetter(text string) bool { return len(text) == 1 && text[0]|0x20 >= 'a' && text[0]|0x20 <= 'z' }

// sequence expands x..y or x..y..step, or returns nil.
func sequence(text string) []string {
	terms := append(strings.Split(text, ".."), "1")
	if len(terms) < 3 || len(terms) > 4 {
		return nil
	}
	step, stepErr := strconv.ParseInt(terms[2], 10, 64)
	from, fromErr := strconv.ParseInt(terms[0], 10, 64)
	to, toErr := strconv.ParseInt(terms[1], 10, 64)
	letters := isLetter(terms[0]) && isLetter(terms[1])
	if letters {
		from, to = int64(terms[0][0]), int64(terms[1][0])
	}
	if stepErr != nil || !letters && (fromErr != nil || toErr != nil) {
		return nil
	}
	width := 0
	for _, term := range terms[:2] {
		if digits := strings.TrimPrefix(term, "-"); len(digits) > 1 && digits[0] == '0' {
			width = max(len(terms[0]), len(terms[1]))
		}
	}
	const huge = 1 << 62 // From about here on, bash's own arithmetic overflows.
	if min(from, to, step) <= -huge || max(from, to, step) >= huge ||
		letters && (from^to)&0x20 != 0 || width > 0 && max(from, -from, to, -to) >= 1<<31 {
		panic(abandon.Decline(abandon.Syntax, "the brace sequence {%s}", text))
	}
	step = max(step, -step, 1)
	steps := (uint64(max(from, to)) - uint64(min(from, to))) / uint64(step)
	if bound(steps); from > to {
		step = -step
	}
	words := make([]string, steps+1)
	for i := range words {
		switch value := from + int64(i)*step; {
		case letters:
			words[i] = string(rune(value))
		case width > 0:
			words[i] = fmt.Sprintf("%0*d", width, value)
		default:
			words[i] = strconv.FormatInt(value, 10)
		}
	}
	return words
}
