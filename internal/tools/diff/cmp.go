package diff

import (
	"bytes"
	"math"
	"strconv"

	"github.com/berth/berth/internal/tools/textutil"
)

const cmpBlock = 32 << 10

type byteComparer struct {
	*textutil.Tool
	inputs                  [2]*textutil.Input
	silent, list, showBytes bool
	limit                   int64
}

// Cmp is cmp.
func Cmp(t *textutil.Tool) {
	c := &byteComparer{Tool: t, limit: math.MaxInt64}
	flags := t.Flags()
	flags.Bool("-s --quiet --silent", &c.silent)
	flags.Bool("-l --verbose", &c.list)
	flags.Bool("-b --print-bytes", &c.showBytes)
	flags.Value("-n --bytes", func(value string) {
		t.Need(value == "0" || value != "" && value[0] != '0', "-n "+value)
		c.limit = min(c.limit, int64(t.Count(value, 0)))
	})
	names := flags.Parse(t.Args[1:])
	if len(names) == 1 {
		names = append(names, "-")
	}
	t.Need(len(names) == 2 && (!c.silent || !c.list), "with these arguments")
	// POSIX prescribes other words for the C locale.
	t.Need(c.silent || !t.Bytes && t.Getenv("LC_MESSAGES") == "" && t.Getenv("LC_CTYPE") == "", "in the C locale")
	for i, name := range names {
		in, err := t.Open(name)
		if err != nil && c.silent {
			t.Exit(exitTrouble)
		} else if err != nil {
			t.Fatalf(exitTrouble, "%s: %v", name, err)
		}
		defer in.Close()
		c.inputs[i] = in
	}
	if names[0] != names[1] {
		t.Need(c.inputs[0].Regular() || c.inputs[0].Info.Path != c.inputs[1].Info.Path, "on one device twice")
		for _, in := range c.inputs {
			// GNU's leaves a shared file unread if it can tell without reading, and else stops after a block.
			c.Need(in.Name != "-" || !in.Regular() || c.inputs[0].Info.Path != c.inputs[1].Info.Path &&
				!c.silent && c.limit >= in.Info.Size && in.Info.Size <= firstBlock, "with this file on standard input")
		}
		c.compare()
	}
}

func (c *byteComparer) compare() {
	largest := c.limit
	for _, in := range c.inputs {
		if in.Regular() {
			largest = min(largest, in.Info.Size-in.Offset())
		}
	}
	var offset, lines int64
	for midLine := false; ; {
		size := int(min(cmpBlock, c.limit-offset))
		a, b := c.inputs[0].Exactly(size), c.inputs[1].Exactly(size)
		common := min(len(a), len(b))
		for i, same := 0, bytes.Equal(a[:common], b[:common]); !same && i < common; i++ {
			if a[i] == b[i] {
				continue
			}
			if c.Status = exitDifferent; c.silent {
				return
			} else if !c.list {
				c.reportFirst(offset+int64(i)+1, lines+int64(bytes.Count(a[:i], []byte("\n")))+1, a[i], b[i])
				return
			}
			c.Out.Int(offset+int64(i)+1, len(strconv.FormatInt(largest, 10)))
			c.listPair(a[i], b[i])
		}
		if offset, lines = offset+int64(common), lines+int64(bytes.Count(a[:common], []byte("\n"))); common > 0 {
			midLine = a[common-1] != '\n'
		}
		if len(a) != len(b) {
			c.reportEnd(len(a) < len(b), offset, lines, midLine)
		}
		if len(a) != len(b) || common == 0 {
			return
		}
	}
}

func visible(b byte) []byte { return textutil.AppendVisible(nil, b) }

func (c *byteComparer) reportFirst(offset, line int64, a, b byte) {
	c.Out.Printf("%s %s differ: byte %d, line %d", c.inputs[0].Name, c.inputs[1].Name, offset, line)
	if c.showBytes {
		c.Out.Printf(" is %3o %s %3o %s", a, visible(a), b, visible(b))
	}
	c.Out.Byte('\n')
}

func (c *byteComparer) listPair(a, b byte) {
	if c.showBytes {
		c.Out.Printf(" %3o %-4s %3o %s\n", a, visible(a), b, visible(b))
	} else {
		c.Out.Printf(" %3o %3o\n", a, b)
	}
}

func (c *byteComparer) reportEnd(firstIsShorter bool, offset, lines int64, midLine bool) {
	name := c.inputs[1].Name
	if firstIsShorter {
		name = c.inputs[0].Name
	}
	c.Need(!c.OutputIsNull() || c.silent, "on a shorter file, with its output discarded,")
	switch c.Status = exitDifferent; {
	case c.silent:
	case offset == 0:
		c.Interjectf("EOF on %s which is empty", name)
	case c.list:
		c.Interjectf("EOF on %s after byte %d", name, offset)
	case midLine:
		c.Interjectf("EOF on %s after byte %d, in line %d", name, offset, lines+1)
	default:
		c.Interjectf("EOF on %s after byte %d, line %d", name, offset, lines)
	}
}
