package fields

import (
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/tools/textutil/texttest"
	"github.com/berth/berth/internal/tools/tooltest"
)

var tools = tooltest.Tools{
	"uniq": textutil.Main(Uniq), "cut": textutil.Main(Cut), "paste": textutil.Main(Paste),
	"comm": textutil.Main(Comm), "join": textutil.Main(Join), "tr": textutil.Main(Tr),
}

func TestCommonUses(t *testing.T) {
	h := texttest.New(t, tools, nil)
	h.Each(t, tooltest.Case{Stdin: "b  1\nb  1\nÉa:2\r\n\n\nc", Merged: true}, `
		uniq -c
		uniq - new
		uniq missing
		cut -d: -f2 - missing dir
		cut -d '\t' -f1
		cut -f0
		cut
		paste - ten -
		paste -sd, ten missing empty
		comm -12 poem cut
		tr a-z A-Z
		tr -d '\r'
		tr -cs '[:alnum:]' '\n'
		tr '[:upper:]' '[:lower:]'
		tr -dc 'a-zA-Z0-9'
		tr abc ''`)
	h.Declines(t, "join poem ten", "tr z-a x", "tr a", "uniq --group")
}

func TestGenerated(t *testing.T) {
	options := map[string]string{
		"uniq":  "-c -d -u -D -i -f1 -s1 -w1 -z",
		"cut":   "-d: -d␣ -s --complement --output-delimiter=<> -z",
		"paste": `-s -d, -d,: -d\n\0 -d∅\\ -z - - ten cut empty`,
	}
	texttest.Generate(t, texttest.New(t, tools, nil), 150, 30, func(r texttest.Rand) tooltest.Case {
		program := r.Pick("uniq cut paste")
		c := texttest.Command(r.Lines(12, 4, "a a A ␣ : \t")+r.Pick("∅ a a: \x00"), program, r.Some(3, options[program]))
		if program == "cut" {
			c.Args = append(c.Args, r.Pick("-f -f -c")+r.Pick("1 2 2- -2 1,3 3,1-2 1-2,2-3 2-3,5-"))
		}
		return c
	})
}

func TestGeneratedPairs(t *testing.T) {
	h := texttest.New(t, tools, map[string]string{"right": "\nA:a x\na 1\na 2 \na:b\nb  3 4\nc\n"})
	options := map[string]string{
		"comm": "-1 -2 -3 --check-order --nocheck-order --output-delimiter=|",
		"join": "-a1 -a2 -v1 -v2 -eX -t: -oauto -o0,1.2,2.3 --header -i -12",
	}
	texttest.Generate(t, h, 100, 35, func(r texttest.Rand) tooltest.Case {
		program, lines := r.Pick("comm join"), r.Some(6, "∅ a a␣1 a␣x␣y a:b b b␣z␣ c c␣1:2 d")
		if program == "join" || r.IntN(2) == 0 {
			slices.Sort(lines)
		}
		c := texttest.Command(strings.Join(lines, "\n"), program, r.Some(3, options[program]), strings.Fields(r.Pick("-␣right right␣-")))
		c.Merged = true
		return c
	})
}

func TestGeneratedSets(t *testing.T) {
	const pieces = `a b c x a-c A-Z - [ ] * : \n \\ \141 \- é [:upper:] [:lower:] [:space:] [:punct:] [x*] [y*2] [=a=]`
	texttest.Generate(t, texttest.New(t, tools, nil), 150, 60, func(r texttest.Rand) tooltest.Case {
		options, sets := r.Pick("-- -- -s -c -t -cs -ds -d -cd"), []string{r.Text(3, pieces), r.Text(3, pieces)}
		if strings.HasSuffix(options, "d") {
			sets = sets[:1]
		}
		return texttest.Command("aabbcc xxyy AB-[*]:\\ é\n\n", "tr", []string{options}, sets)
	})
}
