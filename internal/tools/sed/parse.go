package sed

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/tools/regex"
)

const (
	endOfScript     = -1
	bytesPerCommand = 256
)

// A failure ends sed with a message.
type failure struct {
	status  int
	message string
}

func (f *failure) Error() string { return f.message }

// A parser reads the pieces of a script, one for each -e or -f. GNU's messages count the
// characters that it has taken, so how far each step reads shows in them.
type parser struct {
	script
	regexOptions regex.Options
	separator    byte

	position
	started   bool
	multiline bool

	blocks []openBlock
	labels map[string]int
	// continued is the a, i or c command whose text goes on in the next piece.
	continued int
	pending   []byte
}

// A position is a place in one of the script's pieces.
type position struct {
	src         string
	pos         int
	file        string
	expressions int
}

type openBlock struct {
	index int
	position
}

func newParser(opts regex.Options) *parser {
	return &parser{regexOptions: opts, separator: '\n', labels: map[string]int{}, continued: -1}
}

// add parses one piece. file is empty for an expression. An error is a *failure or an *abandon.Declined.
func (p *parser) add(src, file string) (err error) {
	defer func() {
		switch stop := recover().(type) {
		case nil:
		case *failure:
			err = stop
		case *abandon.Declined:
			err = stop
		default:
			panic(stop)
		}
	}()
	p.src, p.pos, p.file = src, 0, file
	if file == "" {
		p.expressions++
	}
	p.quiet = p.quiet || !p.started && (src == "#n" || strings.HasPrefix(src, "#n\n"))
	p.started = true
	if p.continued >= 0 {
		p.readText()
	}
	for {
		for p.peek() == ';' || isSpace(p.peek()) {
			p.pos++
		}
		if p.peek() == endOfScript {
			return nil
		}
		p.command()
	}
}

// finish resolves what only the whole script shows.
func (p *parser) finish() error {
	if len(p.blocks) > 0 {
		where := p.blocks[len(p.blocks)-1].where(0)
		return &failure{exitUsage, where + ": unmatched `{'"}
	}
	if p.continued >= 0 {
		p.commands[p.continued].text = string(p.pending)
	}
	for i := len(p.commands) - 1; i >= 0; i-- {
		c := &p.commands[i]
		if c.name != 'b' && c.name != 't' && c.name != 'T' {
			continue
		}
		target, found := p.labels[c.text]
		if c.text == "" {
			target = len(p.commands)
		} else if !found {
			return &failure{exitFault, "can't find label for jump to `" + c.text + "'"}
		}
		c.number = target
	}
	return nil
}

func (p *position) where(char int) string {
	if p.file != "" {
		return fmt.Sprintf("file %s line %d", p.file, 1+strings.Count(p.src[:p.pos], "\n"))
	}
	return fmt.Sprintf("-e expression #%d, char %d", p.expressions, char)
}

func (p *parser) fail(message string) {
	panic(&failure{exitUsage, p.where(p.pos) + ": " + message})
}

func decline(what string) { panic(abandon.Decline(abandon.Flag, "sed with %s", what)) }

func isSpace(c int) bool { return c == ' ' || '\t' <= c && c <= '\r' }
func isDigit(c int) bool { return '0' <= c && c <= '9' }

func (p *parser) peek() int {
	if p.pos == len(p.src) {
		return endOfScript
	}
	return int(p.src[p.pos])
}

func (p *parser) next() int {
	c := p.peek()
	if c != endOfScript {
		p.pos++
	}
	return c
}

// skipBlanks returns what follows them, without taking it.
func (p *parser) skipBlanks() int {
	for p.peek() == ' ' || p.peek() == '\t' {
		p.pos++
	}
	return p.peek()
}

func (p *parser) accept(c int) bool {
	found := p.skipBlanks() == c
	if found {
		p.pos++
	}
	return found
}

func (p *parser) integer() (n int64) {
	for p.skipBlanks(); isDigit(p.peek()); {
		if n = n*10 + int64(p.next()-'0'); n > 1<<56 {
			decline("a huge number")
		}
	}
	return n
}

// until takes the text before the first of the stops.
func (p *parser) until(stops string) string {
	p.skipBlanks()
	rest := p.src[p.pos:]
	if i := strings.IndexAny(rest, stops); i >= 0 {
		rest = rest[:i]
	}
	p.pos += len(rest)
	return rest
}

func (p *parser) command() {
	if p.regexOptions.Charge != nil {
		p.regexOptions.Charge(bytesPerCommand)
	}
	var c command
	p.addresses(&c)
	if c.negated = p.accept('!'); c.negated && p.accept('!') {
		p.fail("multiple `!'s")
	}
	p.skipBlanks()
	name := p.next()
	if name == endOfScript {
		p.fail("missing command")
	}
	c.name = byte(name)
	if name == '#' {
		if c.from != nil {
			p.fail("comments don't accept any addresses")
		}
		p.until("\n")
		return
	}
	p.arguments(&c)
	p.commands = append(p.commands, c)
	if name == 'a' || name == 'i' || name == 'c' {
		p.startText()
	}
}

func (p *parser) arguments(c *command) {
	switch c.name {
	case 'a', 'i', 'c':
	case '{':
		p.openBlock()
	case '}':
		p.closeBlock(c)
	case ':':
		if c.from != nil {
			p.fail(": doesn't want any addresses")
		}
		if c.text = p.label(); c.text == "" {
			p.fail(`":" lacks a label`)
		}
		p.labels[c.text] = len(p.commands)
	case 'b', 't', 'T':
		c.text = p.label()
	case 'q', 'Q', 'l':
		p.numberArgument(c)
	case '=', 'd', 'D', 'F', 'g', 'G', 'h', 'H', 'n', 'N', 'p', 'P', 'x', 'z':
		p.endOfCommand()
	case 'r', 'R':
		c.text = p.fileName()
	case 'w', 'W':
		c.text = p.outputName()
	case 's':
		c.substitution = p.substitution()
	case 'y':
		c.mapping = p.mapping()
		p.endOfCommand()
	case 'e', 'v', 'L', 0:
		decline(fmt.Sprintf("the command %q", c.name))
	default:
		p.fail("unknown command: `" + string([]byte{c.name}) + "'")
	}
}

func (p *parser) openBlock() {
	if len(p.blocks) > 1000 {
		decline("so many nested blocks")
	}
	p.blocks = append(p.blocks, openBlock{len(p.commands), p.position})
}

func (p *parser) closeBlock(c *command) {
	if len(p.blocks) == 0 {
		p.fail("unexpected `}'")
	}
	if c.from != nil {
		p.fail("`}' doesn't want any addresses")
	}
	p.endOfCommand()
	p.commands[p.blocks[len(p.blocks)-1].index].number = len(p.commands)
	p.blocks = p.blocks[:len(p.blocks)-1]
}

func (p *parser) numberArgument(c *command) {
	if c.name != 'l' && c.to != nil {
		p.fail("command only uses one address")
	}
	c.number = -1
	if isDigit(p.skipBlanks()) {
		n := p.integer()
		if n > 1<<30 {
			decline("a huge number")
		}
		c.number = int(n)
	}
	p.endOfCommand()
}

func (p *parser) label() string { return p.until("\n \t;}#") }

func (p *parser) fileName() string {
	name := p.until("\n")
	if p.next(); name == "" {
		p.fail("missing filename in r/R/w/W commands")
	}
	return name
}

func (p *parser) outputName() string {
	name := p.fileName()
	p.outputs = append(p.outputs, name)
	return name
}

// endsCommand takes the end of a command, if that comes next.
func (p *parser) endsCommand() bool {
	c := p.skipBlanks()
	return c == '}' || c == '#' || c == endOfScript || p.accept('\n') || p.accept(';')
}

func (p *parser) endOfCommand() {
	if !p.endsCommand() {
		p.next()
		p.fail("extra characters after command")
	}
}

func (p *parser) addresses(c *command) {
	if c.from = p.address(); c.from == nil {
		return
	}
	if c.from.kind == addressPlus || c.from.kind == addressMultiple {
		if c.from.step == 0 {
			decline("an address of +0")
		}
		p.fail("invalid usage of +N or ~N as first address")
	}
	if p.accept(',') {
		if c.to = p.address(); c.to == nil {
			p.next()
			p.fail("unexpected `,'")
		}
	}
	if c.from.kind == addressLine && c.from.line == 0 && (c.to == nil || c.to.kind != addressRegex) {
		if p.skipBlanks(); p.next() == 'r' && c.to == nil {
			p.pos--
			return
		}
		p.fail("invalid usage of line address 0")
	}
}

func (p *parser) address() *address {
	switch c := p.skipBlanks(); {
	case isDigit(c):
		a := &address{line: p.integer()}
		if p.accept('~') {
			if a.step = p.integer(); a.step > 0 {
				a.kind = addressEvery
			}
		}
		return a
	case p.accept('+'):
		return &address{kind: addressPlus, step: p.integer()}
	case p.accept('~'):
		return &address{kind: addressMultiple, step: p.integer()}
	case p.accept('$'):
		return &address{kind: addressLast}
	case c == '/' || c == '\\':
		p.accept('\\')
		pattern := p.delimited(p.next(), true, "unterminated address regex")
		opts := p.regexOptions
		for {
			switch {
			case p.accept('I'):
				opts.IgnoreCase = true
			case p.accept('M'):
				opts.Multiline = true
			default:
				return &address{kind: addressRegex, re: p.compile(pattern, opts)}
			}
		}
	}
	return nil
}

// startText reads the text of the last command, in any of the forms "a text", "a\text" and "a\" newline.
func (p *parser) startText() {
	if p.skipBlanks() == endOfScript {
		p.fail("expected \\ after `a', `c' or `i'")
	}
	p.continued, p.pending = len(p.commands)-1, nil
	if p.accept('\\') {
		first := p.next()
		if first == endOfScript {
			return
		}
		if first != '\n' {
			p.pending = append(p.pending, byte(first))
		}
	}
	p.readText()
}

func (p *parser) readText() {
	for c := p.next(); c != endOfScript && c != '\n'; c = p.next() {
		if c == '\\' {
			if c = p.next(); c == endOfScript {
				p.pending = append(p.pending, '\n')
				return
			}
			p.pending = append(p.pending, '\\')
		}
		p.pending = append(p.pending, byte(c))
	}
	p.commands[p.continued].text = p.unescape(string(p.pending)+"\n", inText)
	p.continued = -1
}
