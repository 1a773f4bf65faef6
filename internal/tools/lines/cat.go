// Package lines holds the utilities that copy, cut off, count and reorder whole lines.
package lines

import (
	"bytes"

	"github.com/berth/berth/internal/tools/textutil"
)

type cat struct {
	*textutil.Tool
	number, skipBlank, squeeze bool
	ends, tabs, visible        bool

	line      int64
	midLine   bool
	wasBlank  bool
	pendingCR bool
}

// Cat is cat.
func Cat(t *textutil.Tool) {
	c := &cat{Tool: t}
	flags := t.Flags()
	flags.On("-A --show-all", func() { c.visible, c.ends, c.tabs = true, true, true })
	flags.On("-b --number-nonblank", func() { c.number, c.skipBlank = true, true })
	flags.On("-e", func() { c.visible, c.ends = true, true })
	flags.On("-t", func() { c.visible, c.tabs = true, true })
	flags.Bool("-E --show-ends", &c.ends)
	flags.Bool("-n --number", &c.number)
	flags.Bool("-s --squeeze-blank", &c.squeeze)
	flags.Bool("-T --show-tabs", &c.tabs)
	flags.Bool("-v --show-nonprinting", &c.visible)
	flags.Ignore("-u")
	for _, name := range textutil.OrStdin(flags.Parse(t.Args[1:])) {
		in, err := t.OpenAny(name)
		if err != nil {
			t.FailOn(name, err)
			continue
		}
		switch {
		case in.Info.IsDir():
			t.Failf("%s: Is a directory", t.QuoteNameIfNeeded(name))
		case t.IsOutput(in.Info) && in.Offset() < in.Info.Size:
			t.Failf("%s: input file is output file", t.QuoteNameIfNeeded(name))
		default:
			c.copy(in)
		}
		in.Close()
	}
	c.releaseCR()
}

func (c *cat) copy(in *textutil.Input) {
	plain := !c.number && !c.squeeze && !c.ends && !c.tabs && !c.visible
	for block := in.Block(); block != nil; block = in.Block() {
		if plain {
			c.Out.Direct(block)
			continue
		}
		for line := range bytes.Lines(block) {
			c.piece(line)
		}
		c.Out.Flush()
	}
}

// piece writes a line, or a part of one.
func (c *cat) piece(line []byte) {
	if !c.midLine {
		blank := line[0] == '\n'
		if blank && c.wasBlank && c.squeeze {
			return
		}
		if c.wasBlank = blank; c.number && (!blank || !c.skipBlank) {
			c.line++
			c.Out.Int(c.line, 6)
			c.Out.Byte('\t')
		}
	}
	text := textutil.Chomp(line, '\n')
	if c.midLine = len(text) == len(line); len(text) > 0 {
		c.releaseCR()
		// -E shows the carriage return of a CRLF, whose newline may be in the next piece.
		if c.pendingCR = c.ends && !c.visible && text[len(text)-1] == '\r'; c.pendingCR {
			text = text[:len(text)-1]
		}
		c.show(text)
	}
	if c.midLine {
		return
	}
	if c.pendingCR {
		c.Out.Text("^M")
		c.pendingCR = false
	}
	if c.ends {
		c.Out.Byte('$')
	}
	c.Out.Byte('\n')
}

func (c *cat) releaseCR() {
	if c.pendingCR {
		c.Out.Byte('\r')
	}
}

func (c *cat) show(text []byte) {
	if !c.tabs && !c.visible {
		c.Out.Put(text)
		return
	}
	space := make([]byte, 0, 4)
	for _, b := range text {
		if b == '\t' && c.tabs || b != '\t' && c.visible {
			c.Out.Put(textutil.AppendVisible(space, b))
		} else {
			c.Out.Byte(b)
		}
	}
}
