// Package sort is GNU sort, for input that fits the job's memory. C.UTF-8 collates by bytes.
package sort

import (
	"bytes"
	"math"

	"github.com/berth/berth/internal/tools/textutil"
)

const (
	exitTrouble    = 2
	bytesPerRecord = 24
	noSeparator    = -1
)

type sorter struct {
	*textutil.Tool
	keys      []key
	separator int
	eol       byte

	reverse, unique, stable bool
	merge, check, quiet     bool
	output                  *string

	// text holds all the lines, each with its terminator.
	text    []byte
	scratch [2][]byte
}

// Main is sort.
func Main(t *textutil.Tool) {
	s := &sorter{Tool: t, separator: noSeparator}
	names := textutil.OrStdin(s.parse())
	if s.check {
		t.Need(len(names) == 1 && s.output == nil, "-c with several files")
		s.checkOrder(names[0])
		return
	}
	for _, name := range names {
		if name == "-" {
			continue
		}
		if _, err := t.FS.Stat(name); err != nil {
			t.Fatalf(exitTrouble, "cannot read: %s: %v", t.QuoteNameIfNeeded(name), err)
		}
	}
	for _, name := range names {
		start := len(s.text)
		s.read(name)
		// Merging sorted files gives what sorting them gives.
		t.Need(!s.merge || s.firstDisorder(s.split(start), 0) < 0, "-m on unsorted input")
	}
	records := s.split(0)
	s.sort(records)
	if s.output != nil {
		done, err := t.Redirect(*s.output)
		if err != nil {
			t.Fatalf(exitTrouble, "open failed: %s: %v", t.QuoteNameIfNeeded(*s.output), err)
		}
		defer done()
	}
	for i, r := range records {
		if !s.unique || i == 0 || s.compare(records[i-1], r) != 0 {
			t.Out.Put(s.text[r.start : r.end+1])
		}
	}
}

func (s *sorter) parse() []string {
	global := key{endField: toLineEnd}
	flags := s.Flags()
	for letter, names := range map[byte]string{
		'b': "-b --ignore-leading-blanks", 'd': "-d --dictionary-order", 'f': "-f --ignore-case",
		'g': "-g --general-numeric-sort", 'h': "-h --human-numeric-sort", 'i': "-i --ignore-nonprinting",
		'M': "-M --month-sort", 'n': "-n --numeric-sort", 'r': "-r --reverse", 'V': "-V --version-sort",
	} {
		flags.On(names, func() { s.modify(&global.ordering, letter, true, true) })
	}
	flags.Value("-k --key", func(spec string) { s.keys = append(s.keys, s.parseKey(spec)) })
	flags.Value("-t --field-separator", s.setSeparator)
	flags.Value("-o --output", func(name string) {
		s.Need(s.output == nil, "with several outputs")
		s.output = &name
	})
	flags.Bool("-u --unique", &s.unique)
	flags.Bool("-s --stable", &s.stable)
	flags.Bool("-m --merge", &s.merge)
	flags.Bool("-c --check", &s.check)
	flags.Bool("-C", &s.quiet)
	eol := textutil.LineEnd(flags)
	operands := flags.Parse(s.Args[1:])
	for _, operand := range operands {
		s.Need(len(operand) < 2 || operand[0] != '+', "with a key in the form +N")
	}
	s.Need(!s.check || !s.quiet, "-cC")
	s.eol, s.reverse, s.check = *eol, global.reverse, s.check || s.quiet
	for i := range s.keys {
		if s.keys[i].ordering == (ordering{}) {
			s.keys[i].ordering = global.ordering
		}
	}
	if len(s.keys) == 0 && global.ordering != (ordering{reverse: s.reverse}) {
		s.keys = []key{global}
	}
	return operands
}

func (s *sorter) setSeparator(value string) {
	switch {
	case value == "":
		s.Fatalf(exitTrouble, "empty tab")
	case value == `\0`:
		value = "\x00"
	case len(value) > 1:
		s.Fatalf(exitTrouble, "multi-character tab %s", s.Quote(value))
	}
	if s.separator != noSeparator && s.separator != int(value[0]) {
		s.Fatalf(exitTrouble, "incompatible tabs")
	}
	s.separator = int(value[0])
}

func (s *sorter) read(name string) {
	in, err := s.Open(name)
	if err != nil {
		s.Fatalf(exitTrouble, "open failed: %s: %v", s.QuoteNameIfNeeded(name), err)
	}
	defer in.Close()
	if in.Info.IsDir() {
		s.Need(s.output == nil && !s.merge, "on a directory")
		s.Fatalf(exitTrouble, "read failed: %s: Is a directory", s.QuoteNameIfNeeded(name))
	}
	s.text = s.Grow(s.text, int(in.Info.Size)+1)
	for block := in.Block(); block != nil; block = in.Block() {
		s.text = s.Append(s.text, block...)
	}
	if len(s.text) > 0 && s.text[len(s.text)-1] != s.eol {
		s.text = s.Append(s.text, s.eol)
	}
	if len(s.text) > math.MaxInt32 {
		s.TooLarge()
	}
}

// split returns a record for each line from an offset on.
func (s *sorter) split(start int) []record {
	count := bytes.Count(s.text[start:], []byte{s.eol})
	s.Charge(int64(count) * bytesPerRecord)
	records := make([]record, count)
	for i := range records {
		s.Tick()
		length := bytes.IndexByte(s.text[start:], s.eol)
		from, to := 0, length
		if len(s.keys) > 0 {
			from, to = s.bounds(&s.keys[0], s.text[start:start+length])
		}
		records[i] = record{0, uint32(start), uint32(start + length), uint32(start + from), uint32(start + to)}
		start += length + 1
	}
	return records
}

// firstDisorder returns the first record that compares to the one before it as less than least, or -1.
func (s *sorter) firstDisorder(records []record, least int) int {
	for i := 1; i < len(records); i++ {
		if s.compare(records[i], records[i-1]) < least {
			return i
		}
	}
	return -1
}

func (s *sorter) checkOrder(name string) {
	s.read(name)
	records, least := s.split(0), 0
	if s.unique {
		least = 1
	}
	if i := s.firstDisorder(records, least); i >= 0 {
		if s.Status = 1; !s.quiet {
			s.Need(s.eol == '\n', "-cz")
			s.Errorf("%s:%d: disorder: %s", name, i+1, s.line(records[i]))
		}
	}
}
