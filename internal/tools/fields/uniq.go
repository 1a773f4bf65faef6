// Package fields holds the utilities that select, combine and translate parts of lines.
package fields

import (
	"bytes"
	"math"

	"github.com/berth/berth/internal/tools/textutil"
)

type uniq struct {
	*textutil.Tool
	skipFields, skipChars, checkChars int
	count, ignoreCase                 bool
	noSingles, noRepeats, allRepeats  bool
	eol                               *byte
}

// Uniq is uniq.
func Uniq(t *textutil.Tool) {
	flags := t.Flags()
	u := &uniq{Tool: t, checkChars: math.MaxInt32, eol: textutil.LineEnd(flags)}
	flags.Bool("-c --count", &u.count)
	flags.Bool("-d --repeated", &u.noSingles)
	flags.Bool("-u --unique", &u.noRepeats)
	flags.Bool("-i --ignore-case", &u.ignoreCase)
	flags.On("-D --all-repeated", func() { u.noSingles, u.allRepeats = true, true })
	flags.Value("-f --skip-fields", t.CountInto(&u.skipFields, 0))
	flags.Value("-s --skip-chars", t.CountInto(&u.skipChars, 0))
	flags.Value("-w --check-chars", t.CountInto(&u.checkChars, 0))
	names := textutil.OrStdin(flags.Parse(t.Args[1:]))
	t.Need(len(names) <= 2 && (!u.count || !u.allRepeats), "with these arguments")
	for _, name := range names {
		t.Need(name == "" || name[0] != '+', "with an operand in the form +N")
	}
	in := t.MustOpen(names[0])
	defer in.Close()
	if len(names) == 2 && names[1] != "-" {
		done, err := t.Redirect(names[1])
		t.Need(err == nil, "with an output that cannot be written")
		defer done()
		t.Need(!t.IsOutput(in.Info), "writing over its input")
	}
	u.filter(in)
}

func (u *uniq) filter(in *textutil.Input) {
	var held []byte
	var copies int64
	for line := in.Line(*u.eol); line != nil; line = in.Line(*u.eol) {
		line = textutil.Chomp(line, *u.eol)
		if copies == 0 || !u.same(held, line) {
			u.endGroup(held, copies)
			held, copies = u.Append(held[:0], line...), 0
		} else if u.allRepeats {
			u.Out.Line(held, *u.eol)
			held = u.Append(held[:0], line...)
		}
		copies++
	}
	u.endGroup(held, copies)
}

func (u *uniq) endGroup(line []byte, copies int64) {
	if copies == 0 || copies == 1 && u.noSingles || copies > 1 && u.noRepeats {
		return
	}
	if u.count {
		u.Out.Int(copies, 7)
		u.Out.Byte(' ')
	}
	u.Out.Line(line, *u.eol)
}

func (u *uniq) same(a, b []byte) bool {
	if u.ignoreCase {
		return textutil.CompareFolded(u.key(a), u.key(b)) == 0
	}
	return bytes.Equal(u.key(a), u.key(b))
}

func (u *uniq) key(line []byte) []byte {
	pos := 0
	for n := u.skipFields; n > 0 && pos < len(line); n-- {
		pos = textutil.SkipField(line, pos)
	}
	line = line[min(pos+u.skipChars, len(line)):]
	return line[:min(u.checkChars, len(line))]
}
