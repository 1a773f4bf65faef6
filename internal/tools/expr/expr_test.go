package expr

import (
	"testing"

	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/tools/textutil/texttest"
	"github.com/berth/berth/internal/tools/tooltest"
)

func TestExpr(t *testing.T) {
	h := texttest.New(t, tooltest.Tools{"expr": textutil.Main(Main)}, nil)
	h.Same(t, `
		expr 99999999999999999999 '*' -7 / 2 % 1000
		expr dir/file.txt : '.*/\(.*\)\.'
		expr substr héllo 2 3
		expr 1 '|' 1 / 0
		expr`)
	h.Declines(t, "expr --help", `expr a : '\('`)
	const operands = `0 1 2 -3 007 -0 ∅ a abc é a* \(.\)b`
	texttest.Generate(t, h, 120, 5, func(r texttest.Rand) tooltest.Case {
		var args []string
		for range r.IntN(4) {
			args = append(args, r.Pick(operands), r.Pick("| & < <= = == != >= > + - * / % :"))
		}
		last := r.Some(4, operands+" length index substr match + ( ( ) )")
		if r.IntN(2) == 0 {
			last = []string{r.Pick(operands)}
		}
		return texttest.Command("", "expr", args, last)
	})
}
