package seq

import (
	"testing"

	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/tools/textutil/texttest"
	"github.com/berth/berth/internal/tools/tooltest"
)

func TestSeq(t *testing.T) {
	h := texttest.New(t, tooltest.Tools{"seq": textutil.Main(Main)}, nil)
	h.Same(t, "seq 100000", "seq -w 8 11", "seq -s, 5 -2 -3", "seq 0 0.1 1", "seq -f file%03g.txt 3", "seq", "seq x", "seq 1 0 2",
		"seq 1 2 3 4", "seq -f %g 999999 1000001", "seq 999999999999999997 999999999999999999")
	h.Declines(t, "seq inf", "seq 1e3", "seq -0.3 0.1 0.3", "seq -f %.1f 0.05 0.1 1")
	const numbers = "0 1 2 3 10 -1 -3 -12 007 +4 0.5 .25 1.50 -0.7 2.9 0.1 100"
	texttest.Generate(t, h, 100, 40, func(r texttest.Rand) tooltest.Case {
		options := r.Some(1, "-w -w -s: -f%g -f%05.2f -f%-6g| -f%+.3e -f%%%␣f")
		return texttest.Command("", "seq", options, r.Some(2, numbers), []string{r.Pick(numbers)})
	})
}
