package sed

import (
	"bytes"
	"strconv"

	"github.com/berth/berth/internal/tools/regex"
)

// A space is the pattern space or the hold space.
type space struct {
	text []byte
	// unterminated says that the text ended a file without a newline.
	unterminated bool
}

// An ending is how a pass over the script ends.
type ending uint8

const (
	goOn ending = iota
	printAndRead
	justRead
	startOver
	quit
)

func (s *sed) run() {
	s.resetSpans()
	for end := justRead; end != quit; {
		if end != startOver {
			if s.pattern.text = s.pattern.text[:0]; !s.readLine() {
				break
			}
		}
		if end = s.pass(); end == printAndRead {
			s.autoprint()
		}
	}
	s.closeInput()
}

func (s *sed) autoprint() {
	if !s.silent {
		s.write(s.out, s.pattern)
	}
}

func (s *sed) pass() ending {
	s.Tick()
	for pc := 0; pc < len(s.commands); pc++ {
		c := &s.commands[pc]
		if s.selects(c) == c.negated {
			if c.name == '{' {
				pc = c.number
			}
			continue
		}
		s.TickOver(len(s.pattern.text) + len(s.hold.text))
		switch c.name {
		case 'b', 't', 'T':
			if s.jumps(c.name) {
				pc = c.number - 1
			}
		default:
			if end := s.execute(c); end != goOn {
				return end
			}
		}
	}
	return printAndRead
}

func (s *sed) jumps(name byte) bool {
	if name == 'b' {
		return true
	}
	replaced := s.replaced
	s.replaced = false
	return replaced == (name == 't')
}

func (s *sed) execute(c *command) ending {
	switch c.name {
	case 's':
		s.substitute(c.substitution)
	case 'y':
		s.transliterate(c.mapping)
	case 'g':
		s.pattern = space{s.Append(s.pattern.text[:0], s.hold.text...), s.hold.unterminated}
	case 'h':
		s.hold = space{s.Append(s.hold.text[:0], s.pattern.text...), s.pattern.unterminated}
	case 'G':
		s.pattern = space{s.Append(s.Append(s.pattern.text, s.separator), s.hold.text...), s.hold.unterminated}
	case 'H':
		s.hold = space{s.Append(s.Append(s.hold.text, s.separator), s.pattern.text...), s.pattern.unterminated}
	case 'x':
		s.pattern, s.hold = s.hold, s.pattern
	case 'z':
		s.pattern.text = s.pattern.text[:0]
	case 'c', 'd', 'D', 'n', 'N', 'q', 'Q':
		return s.steer(c)
	default:
		s.output(c)
	}
	return goOn
}

// steer runs the commands that can end a pass.
func (s *sed) steer(c *command) ending {
	switch c.name {
	case 'c':
		if c.span != spanOpen {
			s.writeText(c.text)
		}
	case 'D':
		if i := bytes.IndexByte(s.pattern.text, s.separator); i >= 0 {
			s.pattern.text = s.pattern.text[:copy(s.pattern.text, s.pattern.text[i+1:])]
			return startOver
		}
	case 'n', 'N':
		if s.atLastLine() {
			return printAndRead
		}
		if c.name == 'n' {
			s.autoprint()
			s.pattern.text = s.pattern.text[:0]
		} else {
			s.pattern.text = s.Append(s.pattern.text, s.separator)
		}
		s.readLine()
		return goOn
	case 'q', 'Q':
		if c.name == 'q' {
			s.autoprint()
			s.resume(s.out)
			s.flushQueue()
		}
		if s.Status == 0 {
			s.Status = max(c.number, 0) & 0xff
		}
		return quit
	}
	return justRead
}

func (s *sed) output(c *command) {
	switch c.name {
	case 'p':
		s.write(s.out, s.pattern)
	case 'P':
		s.write(s.out, s.firstLine())
	case 'w':
		s.write(s.sinks[c.text], s.pattern)
	case 'W':
		s.write(s.sinks[c.text], s.firstLine())
	case 'a':
		s.enqueue(queued{text: c.text})
	case 'i':
		s.writeText(c.text)
	case 'r':
		if !c.prepends() {
			s.enqueue(queued{c.text, true})
		} else if s.line == 1 {
			s.copyFile(c.text)
		}
	case 'R':
		s.enqueueLineOf(c.text)
	case 'l':
		s.list(c.number)
	case '=':
		s.writeLine(strconv.FormatInt(s.line, 10))
	case 'F':
		s.writeLine(s.name)
	}
}

func (s *sed) firstLine() space {
	if first, _, found := bytes.Cut(s.pattern.text, []byte{s.separator}); found {
		return space{text: first}
	}
	return s.pattern
}

// startsAtZero reports an address of 0, which only 0,/re/ and 0r have.
func (c *command) startsAtZero() bool {
	return c.from != nil && c.from.kind == addressLine && c.from.line == 0
}

func (c *command) prepends() bool { return c.to == nil && c.startsAtZero() }

func (s *sed) resetSpans() {
	for i := range s.commands {
		c := &s.commands[i]
		if c.span = spanAhead; c.startsAtZero() {
			c.span = spanOpen
		}
	}
}

func (s *sed) selects(c *command) bool {
	switch {
	case c.from == nil:
		return true
	case c.to == nil:
		return s.matches(c.from) || c.prepends()
	case c.span != spanOpen:
		return s.opens(c)
	case c.to.kind == addressLine:
		if s.line >= c.to.line {
			c.span = spanClosed
		}
		return s.line <= c.to.line
	case s.matches(c.to):
		c.span = spanClosed
	}
	return true
}

// opens reports whether a range starts here. One that starts at a line which n or N has
// passed over starts late.
func (s *sed) opens(c *command) bool {
	if c.from.kind == addressLine {
		if c.span == spanClosed || s.line < c.from.line {
			return false
		}
	} else if !s.matches(c.from) {
		return false
	}
	c.span = spanOpen
	switch to := c.to; to.kind {
	case addressRegex:
		return true
	case addressLine:
		if s.line >= to.line {
			c.span = spanClosed
		}
		return s.line <= to.line || s.matches(c.from)
	case addressPlus:
		to.line = s.line + to.step
	case addressMultiple:
		if to.line = s.line; to.step > 0 {
			to.line += to.step - s.line%to.step
		}
	case addressEvery, addressLast:
	}
	if s.matches(c.to) {
		c.span = spanClosed
	}
	return true
}

func (s *sed) matches(a *address) bool {
	switch a.kind {
	case addressLine:
		return s.line == a.line
	case addressEvery:
		return s.line >= a.line && (s.line-a.line)%a.step == 0
	case addressPlus, addressMultiple:
		return s.line >= a.line
	case addressLast:
		return s.atLastLine()
	case addressRegex:
	}
	return s.use(a.re).Match(s.pattern.text)
}

// use returns re, or for nil the last one that was used.
func (s *sed) use(re *regex.Regexp) *regex.Regexp {
	if re != nil {
		s.lastRegexp = re
	} else if s.lastRegexp == nil {
		s.Need(s.file == "", "with // first in a script file")
		s.fatalf(exitUsage, "%s: no previous regular expression", s.where(0))
	}
	return s.lastRegexp
}
