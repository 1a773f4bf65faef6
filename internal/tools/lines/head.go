package lines

import (
	"strings"

	"github.com/berth/berth/internal/tools/textutil"
)

// headRead is how much head takes from a pipe at a time, and so from the pipe's next reader.
const headRead = 8192

// Head is head.
func Head(t *textutil.Tool) {
	e, flags := newEnds(t, "-")
	flags.Digits = func(digits string) { t.UsageErrorf(1, "invalid trailing option -- %c", digits[0]) }
	args := t.Args[1:]
	if len(args) > 0 && strings.HasPrefix(args[0], "-") && e.oldCount(args[0][1:]) {
		args = args[1:]
	}
	e.each(flags.Parse(args), e.head)
}

func (e *ends) head(in *textutil.Input) {
	if e.inverse {
		e.split(in, e.Out.Put, func(rest []byte) { in.GiveBack(len(rest)) })
		return
	}
	for left := e.count; left > 0; {
		size := int64(headRead)
		if e.bytes {
			size = left
		}
		block := in.AtMost(size)
		if block == nil {
			break
		}
		length := len(block)
		if e.bytes {
			left -= int64(length)
		} else {
			length, left = e.front(block, left)
		}
		if e.Out.Put(block[:length]); left == 0 {
			in.GiveBack(len(block) - length)
		}
	}
}
