package lines

import (
	"io"
	"strings"

	"github.com/berth/berth/internal/tools/textutil"
)

// Tail is tail, without following.
func Tail(t *textutil.Tool) {
	e, flags := newEnds(t, "+")
	flags.Digits = func(digits string) { t.Fatalf(1, "option used in invalid context -- %c", digits[0]) }
	args := t.Args[1:]
	if takesOldCount(args) {
		if e.oldCount(args[0][1:]) {
			e.inverse, args = args[0][0] == '+', args[1:]
		} else {
			t.Need(args[0][0] == '-', args[0])
		}
	}
	operands := flags.Parse(args)
	if e.count > 0 || e.inverse {
		e.each(operands, e.tail)
	}
}

// takesOldCount reports whether the first argument may be -5 or +5, which allows one file and no option.
func takesOldCount(args []string) bool {
	if len(args) == 0 || !strings.HasPrefix(args[0], "-") && !strings.HasPrefix(args[0], "+") {
		return false
	}
	rest := args[1:]
	if len(rest) > 0 && rest[0] == "--" {
		return len(rest) <= 2
	}
	return len(rest) == 0 || len(rest) == 1 && (rest[0] == "-" || !strings.HasPrefix(rest[0], "-"))
}

func (e *ends) tail(in *textutil.Input) {
	switch {
	case e.inverse:
		e.tailFrom(in)
	case in.Regular() && e.bytes:
		in.Skip(in.Info.Size - in.Offset() - e.count)
		e.copyRest(in, 0)
	case in.Regular():
		e.tailOfFile(in)
	default:
		e.split(in, func([]byte) {}, e.Out.Put)
	}
}

func (e *ends) tailFrom(in *textutil.Input) {
	skip := max(e.count-1, 0)
	if e.bytes {
		in.Skip(skip)
		skip = 0
	}
	e.copyRest(in, skip)
}

func (e *ends) copyRest(in *textutil.Input, skipLines int64) {
	for block := in.Block(); block != nil; block = in.Block() {
		var length int
		length, skipLines = e.front(block, skipLines)
		e.Out.Put(block[length:])
	}
}

// tailOfFile reads ever more of the file's end, until that holds enough lines.
func (e *ends) tailOfFile(in *textutil.Input) {
	floor := in.Offset()
	for window := int64(64 << 10); ; window *= 4 {
		from := max(floor, in.Info.Size-window)
		_, _ = in.Seek(from, io.SeekStart) // It is a regular file.
		text := in.All()
		if start := e.back(text); start > 0 || from == floor {
			e.Out.Put(text[start:])
			return
		}
	}
}
