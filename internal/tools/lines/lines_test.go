package lines

import (
	"testing"

	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/tools/textutil/texttest"
	"github.com/berth/berth/internal/tools/tooltest"
)

var tools = tooltest.Tools{
	"cat": textutil.Main(Cat), "head": textutil.Main(Head), "tail": textutil.Main(Tail), "wc": textutil.Main(Wc),
	"nl": textutil.Main(Nl), "tac": textutil.Main(Tac), "rev": textutil.Main(Rev), "tee": textutil.Main(Tee),
}

func TestCommonUses(t *testing.T) {
	h := texttest.New(t, tools, nil)
	h.Each(t, tooltest.Case{Stdin: "a\n\\:\\:\\:\nb\n\\:\\:\nc\n\n\\:\nd", Merged: true}, `
		cat poem missing dir 'a b' 'no such' -
		cat -A crlf latin1 utf8
		head -3 poem dir missing cut
		head poem -3
		head -n x poem
		tail -3 poem
		tail +3 poem
		tail -3 poem cut
		tail -n 2 dir cut
		tail -c 1x poem
		wc poem dir missing
		wc -l
		wc
		nl -ba poem cut
		nl -ha -fa
		tac poem cut missing
		rev utf8 missing cut
		tee new dir poem
		tee -a link /dev/stderr`)
	h.Declines(t, "tail -f poem", "cat --help", "wc -L utf8", "rev latin1", "tac -r poem")
}

func TestSharedDescriptors(t *testing.T) {
	texttest.New(t, tools, nil).Same(t, `
		bash -c 'exec <ten; head -n2; head -c3; wc -c; wc -l - -; cat'
		bash -c 'exec <ten; head -n -4; head -1; tail -n 9'
		bash -c 'exec <ten; head -1; tail -c 99'
		bash -c 'exec <ten; wc'
		bash -c 'exec >>cut; cat ten cut'
		bash -c 'exec >cut; cat cut ten cut'`)
}

func TestLongInputs(t *testing.T) {
	long := texttest.Long(40000)
	h := texttest.New(t, tools, map[string]string{"long": long})
	h.Each(t, tooltest.Case{Stdin: long}, `
		cat -n long -
		head -n 30000 long -
		head -n -9000 long -
		head -c -200000 long -
		tail -n 9000 long -
		tail -n +39000 long -
		tail -c 200000 long -
		wc -lwm long -
		tac long -`)
	h.Each(t, tooltest.Case{Stdin: long, Memory: 1 << 20}, "tail -n 3", "wc", "nl long")
	h.Each(t, tooltest.Case{Memory: 1 << 20, Expect: tooltest.Declined}, "tac long", "nl /dev/zero", "tail -n 1 /dev/zero")
}

func TestGenerated(t *testing.T) {
	h := texttest.New(t, tools, nil)
	const counts = "-n0 -n1 -n3 -n-2 -n+2 -n+0 -n-0 -n99 -c0 -c5 -c-5 -c+5 -c1K -q -v -z -2 +2 -3c"
	options := map[string]string{
		"cat": "-A -b -e -E -n -s -t -T -v -u", "head": counts, "tail": counts, "wc": "-l -w -c -m -L",
		"nl":  "-ba -bn -bt -bpo -ha -fa -v-2 -v10 -i3 -l2 -nln -nrz -w2 -s: -p -da -d\\:",
		"tac": "-b -so -saa", "rev": "poem",
	}
	texttest.Generate(t, h, 180, 15, func(r texttest.Rand) tooltest.Case {
		program := r.Pick("cat head tail wc nl tac rev")
		c := texttest.Command(r.Text(14, "a a ␣ \n \n \r \t é \\: a: \x00"), program, r.Some(3, options[program]), r.Some(3, texttest.Files))
		c.Env = r.Some(1, "LC_ALL=C LC_ALL=C.UTF-8")
		return c
	})
}
