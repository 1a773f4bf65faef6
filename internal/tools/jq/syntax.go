package jq

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/itchyny/gojq"
)

// gojq's grammar is a later jq's. This file declines what 1.6 rejects or reads otherwise.

var keywords = strings.Fields("and as break catch def elif else end foreach if import include label module or reduce then try __loc__")

func parse(source string) *gojq.Query {
	const maxSource = 64 << 10
	need(len(source) <= maxSource, "a program this long")
	need(!strings.ContainsAny(source, "\r\x00") && !strings.Contains(source, "\\\n"), "odd line ends")
	need(!strings.Contains(source, "?//"), "?//")
	need(!hasDotBeforeBracket(source), "a dot before a bracket")
	if strings.Trim(source, " \t\n") == "" {
		source = "."
	}
	query, err := gojq.Parse(source)
	need(err == nil, "a syntax error")
	need(query.Meta == nil && len(query.Imports) == 0, "modules")
	return query
}

// hasDotBeforeBracket finds .a.[0], which gojq's tree does not tell from .a[0].
func hasDotBeforeBracket(source string) bool {
	const blanks, letters = " \t\n", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	for i, c := range source {
		if c != '.' || !strings.HasPrefix(strings.TrimLeft(source[i+1:], blanks), "[") {
			continue
		}
		before := strings.TrimRight(source[:i], blanks)
		rest := strings.TrimRight(before, letters)
		switch word := before[len(rest):]; {
		case word == "" && before != "" && strings.ContainsAny(before[len(before)-1:], `.)]}"?`):
			return true
		case word != "" && (word == "end" || !slices.Contains(keywords, word) || strings.HasSuffix(rest, ".")):
			return true
		}
	}
	return false
}

// isTerm reports whether 1.6 takes a query for a term, which alone may be indexed or bound.
func isTerm(q *gojq.Query) bool {
	return q.Term != nil && len(q.FuncDefs) == 0 && !isCompound(q.Term) && !endsInTry(q.Term)
}

func endsInTry(t *gojq.Term) bool { return len(t.SuffixList) > 0 && isTry(t, len(t.SuffixList)-1) }

func isCompound(t *gojq.Term) bool {
	return slices.Contains([]gojq.TermType{
		gojq.TermTypeIf, gojq.TermTypeTry, gojq.TermTypeReduce, gojq.TermTypeForeach, gojq.TermTypeLabel, gojq.TermTypeUnary,
	}, t.Type)
}

// isTry reports whether a suffix is a ? that stands for try, not one that belongs to an index.
func isTry(t *gojq.Term, i int) bool {
	if i == 0 {
		return t.SuffixList[0].Optional && t.Type != gojq.TermTypeIndex
	}
	return t.SuffixList[i].Optional && t.SuffixList[i-1].Optional
}

// isMemberValue reports whether 1.6 allows a query after a colon in an object.
func isMemberValue(q *gojq.Query) bool {
	switch {
	case q.Op == gojq.OpPipe && len(q.Patterns) == 0:
		return isMemberValue(q.Left) && isMemberValue(q.Right)
	case isNegation(q):
		return isTerm(&gojq.Query{Term: q.Term.Unary.Term})
	}
	return isTerm(q)
}

func isNegation(q *gojq.Query) bool {
	return q.Term != nil && q.Term.Type == gojq.TermTypeUnary && q.Term.Unary.Op == gojq.OpSub && len(q.Term.SuffixList) == 0
}

func isProduct(q *gojq.Query) bool {
	return q.Op == gojq.OpMul || q.Op == gojq.OpDiv || q.Op == gojq.OpMod
}

// withoutSign returns a product without the minus that it starts with, or nil.
// In 1.6 that minus applies to the whole product.
func withoutSign(q *gojq.Query) *gojq.Query {
	if isNegation(q) {
		return &gojq.Query{Term: q.Term.Unary.Term}
	}
	if !isProduct(q) {
		return nil
	}
	need(!isProduct(q.Left) || !isNegation(q.Left.Right), "a minus inside a product")
	if left := withoutSign(q.Left); left != nil {
		return &gojq.Query{Left: left, Op: q.Op, Right: q.Right}
	}
	return nil
}

func checkName(name string) string {
	need(!slices.Contains(keywords, strings.TrimPrefix(name, "$")) && !strings.Contains(name, "::"), "the name "+name)
	return name
}

func checkLiteral(s string) string {
	need(!strings.ContainsRune(s, utf8.RuneError), "a malformed string")
	return s
}
