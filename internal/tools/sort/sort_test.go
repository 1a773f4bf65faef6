package sort

import (
	"testing"

	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/tools/textutil/texttest"
	"github.com/berth/berth/internal/tools/tooltest"
)

var tools = tooltest.Tools{"sort": textutil.Main(Main)}

func TestCommonUses(t *testing.T) {
	h := texttest.New(t, tools, map[string]string{"long": texttest.Long(20000)})
	h.Same(t, `
		sort poem cut nul latin1 utf8
		sort -o poem -u poem
		sort -o dir poem
		sort poem missing
		sort dir
		sort -t '\t' poem
		sort -c ten
		sort -nc ten
		sort -nm ten ten
		sort long
		sort -rf long
		sort -k2,2nr long
		sort -u -k4 long
		sort -s -k3 long`)
	h.Declines(t, "sort -R ten", "sort -m poem ten", "sort -nh ten")
	h.Each(t, tooltest.Case{Memory: 1 << 20, Expect: tooltest.Declined}, "sort long", "sort /dev/zero")
}

func TestGenerated(t *testing.T) {
	const (
		options = "-n -r -u -s -f -b -d -i -h -V -V -g -M -z -c -t: -t␣ -k2 -k1,1 -k2,2n -k2,2r -k1.2,1.3 -k2b,2.2b -k3,2 -k2V -k1,2f -k2.2h"
		words   = "a b A B ␣ ␣ \t : : 0 1 2 10 - . . ~ K M e3 jan Feb é _ 12345678901234567"
	)
	texttest.Generate(t, texttest.New(t, tools, nil), 140, 25, func(r texttest.Rand) tooltest.Case {
		return texttest.Command(r.Lines(150, 6, words), "sort", r.Some(3, options))
	})
}
