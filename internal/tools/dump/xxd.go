package dump

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/textutil"
)

type xxd struct {
	*textutil.Tool
	plain, bits, upper, revert bool
	// numbers holds the values of -c, -g, -l and -s by their letter.
	numbers map[byte]int64
}

// Xxd is vim's xxd.
func Xxd(t *textutil.Tool) {
	x := &xxd{Tool: t, numbers: map[byte]int64{}}
	names := textutil.OrStdin(x.parse(t.Args[1:]))
	t.Need(len(names) <= 2 && (!x.plain || !x.bits), "with these arguments")
	in, err := t.Open(names[0])
	if err != nil {
		t.Fatalf(2, "%s: %v", names[0], err)
	}
	defer in.Close()
	if len(names) == 2 && names[1] != "-" {
		t.Need(!x.revert, "-r into a file")
		done, err := t.Redirect(names[1])
		t.Need(err == nil, "with an output that cannot be written")
		defer done()
		t.Need(!t.IsOutput(in.Info), "writing over its input")
	}
	if x.revert {
		t.Need(!x.bits && len(x.numbers) == 0, "-r with these options")
		x.undump(in)
	} else {
		x.dump(in)
	}
}

// parse cannot use the common parser: xxd's options are words, and do not cluster.
func (x *xxd) parse(args []string) []string {
	for ; len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-'; args = args[1:] {
		switch option := args[0]; option {
		case "-p", "-ps", "-plain":
			x.plain = true
		case "-b":
			x.bits = true
		case "-u":
			x.upper = true
		case "-r":
			x.revert = true
		default:
			value := option[2:]
			if value == "" && len(args) > 1 {
				args, value = args[1:], args[1]
			}
			n, err := strconv.ParseUint(value, 0, 31)
			x.Need(err == nil && strings.ContainsAny(option[1:2], "cgls") && !strings.ContainsAny(value, "_oO") &&
				!strings.HasPrefix(strings.ToLower(value), "0b"), option)
			x.numbers[option[1]] = int64(n)
		}
	}
	return args
}

func (x *xxd) number(letter byte, usual int64) int64 {
	if n, given := x.numbers[letter]; given {
		return n
	}
	return usual
}

func (x *xxd) dump(in *textutil.Input) {
	columns, group, format := x.number('c', 16), x.number('g', 2), "%02x"
	switch {
	case x.bits:
		columns, group, format = x.number('c', 6), x.number('g', 1), "%08b"
	case x.plain:
		columns = x.number('c', 30)
	}
	if x.upper {
		format = strings.ReplaceAll(format, "x", "X")
	}
	x.Need(columns > 0 && columns <= 256, "with this number of columns")
	var shown [256]string
	for b := range shown {
		shown[b] = fmt.Sprintf(format, b)
	}
	group = min(cmp.Or(group, columns), columns)
	offset, left := x.number('s', 0), x.number('l', math.MaxInt64)
	x.Need(offset == 0 || !in.Regular() || in.Offset() == 0, "-s on a file that is partly read")
	x.Need(in.Skip(offset) == offset || in.Regular(), "-s past the end of a pipe")
	for block := in.Exactly(int(min(columns, left))); len(block) > 0; block = in.Exactly(int(min(columns, left))) {
		if x.plain {
			for _, b := range block {
				x.Out.Text(shown[b])
			}
		} else {
			x.Out.Printf("%08x:", offset)
			x.columns(block, &shown, int(columns), int(group))
		}
		x.Out.Byte('\n')
		offset, left = offset+int64(len(block)), left-int64(len(block))
	}
}

func (x *xxd) columns(block []byte, shown *[256]string, columns, group int) {
	for i := range columns {
		if i%group == 0 {
			x.Out.Byte(' ')
		}
		if i < len(block) {
			x.Out.Text(shown[block[i]])
		} else {
			x.Out.Repeat(' ', len(shown[0]))
		}
	}
	x.Out.Text("  ")
	putDotted(x.Out, block)
}

// undump reverts a well-formed dump without gaps. How xxd skips over anything else is not imitated.
func (x *xxd) undump(in *textutil.Input) {
	x.Need(x.OutputIsFresh(), "-r into a file that has content")
	written := 0
	for line := in.Line('\n'); line != nil; line = in.Line('\n') {
		x.Need(len(line) < 1<<20, "-r on so long a line")
		digits := string(line)
		if !x.plain {
			rest, placed := strings.CutPrefix(digits, fmt.Sprintf("%08x: ", written))
			x.Need(placed, "-r with a gap")
			digits, _, _ = strings.Cut(rest, "  ")
		}
		start := written
		for word := range strings.FieldsFuncSeq(digits, func(r rune) bool { return strings.ContainsRune(" \t\r\n", r) }) {
			data, err := hex.DecodeString(word)
			written += len(data)
			x.Need(err == nil && (x.plain || written-start <= 16), "-r on what is no dump")
			x.Out.Put(data)
		}
	}
}
