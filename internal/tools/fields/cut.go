package fields

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/textutil"
)

// A span is the bytes or fields from one number to another, both counted from 1 and included.
type span struct{ first, last int }

type cut struct {
	*textutil.Tool
	spans                    []span
	byFields, onlyDelimited  bool
	delimiter, outputBetween []byte
	eol                      *byte
}

// Cut is cut. As in GNU's, -c counts bytes.
func Cut(t *textutil.Tool) {
	flags := t.Flags()
	c := &cut{Tool: t, eol: textutil.LineEnd(flags)}
	var list *string
	var complement bool
	for names, byFields := range map[string]bool{"-b --bytes -c --characters": false, "-f --fields": true} {
		flags.Value(names, func(value string) {
			t.Need(list == nil, "with two lists")
			list, c.byFields = &value, byFields
		})
	}
	flags.Value("-d --delimiter", func(value string) {
		if len(value) > 1 {
			t.UsageErrorf(1, "the delimiter must be a single character")
		}
		c.delimiter = []byte(cmp.Or(value, "\x00"))
	})
	flags.Value("--output-delimiter", func(value string) { c.outputBetween = []byte(cmp.Or(value, "\x00")) })
	flags.Bool("-s --only-delimited", &c.onlyDelimited)
	flags.Bool("--complement", &complement)
	flags.Ignore("-n")
	operands := flags.Parse(t.Args[1:])
	if list == nil {
		t.UsageErrorf(1, "you must specify a list of bytes, characters, or fields")
	}
	t.Need(c.byFields || c.delimiter == nil && !c.onlyDelimited, "with -d or -s but no fields")
	if c.spans = c.parseList(*list); complement {
		c.spans = gaps(c.spans)
	}
	cutLine := c.cutBytes
	if c.byFields {
		if cutLine = c.cutFields; c.delimiter == nil {
			c.delimiter = []byte{'\t'}
		}
		if t.Need(c.delimiter[0] != *c.eol, "with lines as fields"); c.outputBetween == nil {
			c.outputBetween = c.delimiter
		}
	}
	t.EachInput(operands, func(in *textutil.Input) {
		for line := in.Line(*c.eol); line != nil; line = in.Line(*c.eol) {
			t.Need(*c.eol != 0 || !c.byFields || !bytes.HasSuffix(line, c.delimiter), "-z on input that ends in a delimiter")
			cutLine(textutil.Chomp(line, *c.eol))
		}
	})
}

// parseList returns the spans in order, with those that overlap joined.
func (c *cut) parseList(list string) (joined []span) {
	if list == "0" && c.byFields {
		c.UsageErrorf(1, "fields are numbered from 1")
	}
	var spans []span
	for item := range strings.SplitSeq(strings.ReplaceAll(list, " ", ","), ",") {
		first, last, isRange := strings.Cut(item, "-")
		if first+last == "" {
			c.Decline("with the list %s", list)
		}
		s := span{c.Count(cmp.Or(first, "1"), 1), math.MaxInt - 1}
		if !isRange {
			s.last = s.first
		} else if last != "" {
			s.last = c.Count(last, s.first)
		}
		spans = append(spans, s)
	}
	slices.SortFunc(spans, func(a, b span) int { return a.first - b.first })
	for _, s := range spans {
		if n := len(joined); n > 0 && s.first <= joined[n-1].last {
			joined[n-1].last = max(joined[n-1].last, s.last)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

func gaps(spans []span) (between []span) {
	next := 1
	for _, s := range append(spans, span{math.MaxInt, 0}) {
		if s.first > next {
			between = append(between, span{next, s.first - 1})
		}
		next = s.last + 1
	}
	return between
}

func (c *cut) cutBytes(line []byte) {
	for i, s := range c.spans {
		if s.first > len(line) {
			break
		}
		if i > 0 {
			c.Out.Put(c.outputBetween)
		}
		c.Out.Put(line[s.first-1 : min(s.last, len(line))])
	}
	c.Out.Byte(*c.eol)
}

func (c *cut) cutFields(line []byte) {
	if !bytes.Contains(line, c.delimiter) {
		if !c.onlyDelimited {
			c.Out.Line(line, *c.eol)
		}
		return
	}
	var between, field []byte
	for number, spans, more := 1, c.spans, true; more && len(spans) > 0; number++ {
		if field, line, more = bytes.Cut(line, c.delimiter); number >= spans[0].first {
			c.Out.Put(between)
			c.Out.Put(field)
			between = c.outputBetween
		}
		if number == spans[0].last {
			spans = spans[1:]
		}
	}
	c.Out.Byte(*c.eol)
}
