// Package dump holds the utilities that show, encode and digest bytes.
package dump

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/textutil"
)

const maxColumns = 1 << 12

var (
	odTypePattern = regexp.MustCompile(`^(?:([ac])|([doux])(\d+|[CSIL])?)(z?)`)
	odSizes       = map[string]int{"": 4, "1": 1, "2": 2, "4": 4, "8": 8, "C": 1, "S": 2, "I": 4, "L": 8}
	odOldTypes    = map[string]string{"-a": "a", "-b": "o1", "-c": "c", "-d": "u2", "-i": "d4", "-l": "d8", "-o": "o2", "-s": "d2", "-x -h": "x2"}
	odAddresses   = map[string]string{"o": "%07o", "d": "%07d", "x": "%06x", "n": ""}
	controlNames  = strings.Fields("nul soh stx etx eot enq ack bel bs ht nl vt ff cr so si dle dc1 dc2 dc3 dc4 nak syn etb can em sub esc fs gs rs us sp")
)

// An odType is one row of od's output for each block of input.
type odType struct {
	kind     byte
	size     int
	withText bool
}

type od struct {
	*textutil.Tool
	types         []odType
	addressFormat string
	blockSize     int
	all           bool

	offset   int64
	previous []byte
	starred  bool
}

// Od is od, for characters and integers.
func Od(t *textutil.Tool) {
	o := &od{Tool: t, addressFormat: odAddresses["o"], blockSize: 16}
	skip, limit := int64(0), int64(math.MaxInt64)
	flags := t.Flags()
	for names, spec := range odOldTypes {
		flags.On(names, func() { o.addTypes(spec) })
	}
	flags.Value("-t --format", o.addTypes)
	flags.Value("-A --address-radix", func(radix string) {
		var known bool
		o.addressFormat, known = odAddresses[radix]
		t.Need(known, "-A "+radix)
	})
	flags.Value("-j --skip-bytes", func(value string) { skip = t.CSize(value) })
	flags.Value("-N --read-bytes", func(value string) { limit = t.CSize(value) })
	flags.Optional("-w --width", func(value string, given bool) {
		if o.blockSize = 32; given {
			o.blockSize = t.Count(value, 1)
		}
	})
	flags.Bool("-v --output-duplicates", &o.all)
	names := textutil.OrStdin(flags.Parse(t.Args[1:]))
	last := names[len(names)-1]
	t.Need(last != "" && last[0] != '+' && (len(names) != 2 || !textutil.IsDigit(last[0])), "with an offset as an operand")
	if len(o.types) == 0 {
		o.addTypes("o2")
	}
	for _, typ := range o.types {
		t.Need(o.blockSize%typ.size == 0 && o.blockSize <= maxColumns, "with this width")
	}
	o.dump(names, skip, limit)
}

func (o *od) addTypes(spec string) {
	for spec != "" {
		parts := odTypePattern.FindStringSubmatch(spec)
		if parts == nil || odSizes[parts[3]] == 0 {
			o.Decline("-t %s", spec)
		}
		typ := odType{spec[0], odSizes[parts[3]], parts[4] != ""}
		if parts[1] != "" {
			typ.size = 1
		}
		o.types, spec = append(o.types, typ), spec[len(parts[0]):]
	}
}

func (o *od) dump(names []string, skip, limit int64) {
	var block []byte
	for _, name := range names {
		in, err := o.Open(name)
		if err != nil {
			o.Need(len(names) == 1, "with a missing file among others")
			o.FailOn(name, err)
			return
		}
		o.offset += in.Skip(max(skip-o.offset, 0))
		for {
			more := in.AtMost(min(limit, 1<<16))
			if limit -= int64(len(more)); more == nil {
				break
			}
			for block = append(block, more...); len(block) >= o.blockSize; block = block[o.blockSize:] {
				o.block(block[:o.blockSize])
			}
		}
		in.GiveBack(0)
		in.Close()
	}
	if o.offset < skip {
		o.Fatalf(1, "cannot skip past end of combined input")
	}
	if len(block) > 0 {
		o.block(block)
	}
	if o.addressFormat != "" {
		o.Out.Printf(o.addressFormat+"\n", o.offset)
	}
}

func (o *od) block(block []byte) {
	repeated := !o.all && bytes.Equal(block, o.previous)
	if repeated && !o.starred {
		o.Out.Text("*\n")
	}
	if o.starred = repeated; !repeated {
		widest := 0
		for _, typ := range o.types {
			widest = max(widest, (typ.width()+1)*(o.blockSize/typ.size))
		}
		for i, typ := range o.types {
			if o.addressFormat != "" && i == 0 {
				o.Out.Printf(o.addressFormat, o.offset)
			} else if o.addressFormat != "" {
				o.Out.Repeat(' ', len(fmt.Sprintf(o.addressFormat, 0)))
			}
			o.row(typ, block, widest)
		}
		o.previous = append(o.previous[:0], block...)
	}
	o.offset += int64(len(block))
}

// row spreads its fields over the width of the widest row.
func (o *od) row(typ odType, block []byte, width int) {
	fields, column := o.blockSize/typ.size, 0
	for i := 0; i*typ.size < len(block); i++ {
		var word [8]byte
		copy(word[:typ.size], block[i*typ.size:])
		text, end := typ.format(binary.LittleEndian.Uint64(word[:])), width-width*(fields-1-i)/fields
		o.Out.Repeat(' ', end-column-len(text))
		o.Out.Text(text)
		column = end
	}
	if typ.withText {
		// Only the fields that are wholly missing are padded for.
		o.Out.Repeat(' ', width*((o.blockSize-len(block))/typ.size)/fields)
		o.Out.Text("  >")
		putDotted(o.Out, block)
		o.Out.Byte('<')
	}
	o.Out.Byte('\n')
}

func putDotted(out *textutil.Writer, block []byte) {
	for _, b := range block {
		if b < ' ' || b > '~' {
			b = '.'
		}
		out.Byte(b)
	}
}

func (typ odType) width() int {
	switch typ.kind {
	case 'a', 'c':
		return 3
	case 'd':
		return len(typ.format(1 << (8*typ.size - 1)))
	}
	return len(typ.format(math.MaxUint64 >> (64 - 8*typ.size)))
}

func (typ odType) format(n uint64) string {
	bits := 8 * typ.size
	switch typ.kind {
	case 'd':
		return strconv.FormatInt(int64(n<<(64-bits))>>(64-bits), 10)
	case 'u':
		return strconv.FormatUint(n, 10)
	case 'o':
		return fmt.Sprintf("%0*o", (bits+2)/3, n)
	case 'x':
		return fmt.Sprintf("%0*x", bits/4, n)
	case 'a':
		if n &= 0x7f; n <= ' ' {
			return controlNames[n]
		} else if n == 0x7f {
			return "del"
		}
	}
	if i := strings.IndexByte("\x00\a\b\f\n\r\t\v", byte(n)); i >= 0 {
		return `\` + "0abfnrtv"[i:i+1]
	} else if n < ' ' || n > '~' {
		return fmt.Sprintf("%03o", n)
	}
	return string(rune(n))
}
