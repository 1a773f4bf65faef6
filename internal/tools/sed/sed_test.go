package sed

import (
	"errors"
	"strings"
	"testing"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/tools/textutil/texttest"
	"github.com/berth/berth/internal/tools/tooltest"
)

var tools = tooltest.Tools{"sed": textutil.Main(Main)}

func TestCommonUses(t *testing.T) {
	h := texttest.New(t, tools, map[string]string{"script": "#n\n2{\n  p\n}\n", "broken": "p\n\ns/a/b\n"})
	h.Each(t, tooltest.Case{Stdin: "in\nput", Merged: true}, `
		sed -n '2,4p;$=' poem missing cut
		sed -i 's/o/0/g' poem cut link
		sed -i.bak -n '$p' poem cut
		sed -i'old_*' 1d poem
		sed -i --follow-symlinks 1d link
		sed -i 2q ten cut
		sed -i '' s/a/b/ poem
		sed -i p dir
		sed -i p
		sed p dir
		sed -i '2i\    indented\n\tand "quoted" \\ \d' poem
		sed -i $'/fox/a \\\n  one\\\n\\\n  two' poem
		sed -i $'2,4c\\\nnew\nmore' poem
		sed -e '1a\' -e 'text\' -e 'more' -e p cut
		sed '$a\' cut
		sed '0r cut' ten
		sed -e 's/o+/0/' -E -e 's/e+/3/' poem
		sed -E 's/(\w)+\b|[a-z]/<\1>/g;s/[^a]+($|\w)/\1/' poem
		sed -i -n '2,~2R cut' cut poem
		sed G cut
		sed -f script ten
		sed -f broken ten
		sed -f missing ten
		sed -E 's/(\w+) (\w+)/\u\2 \U\1\E!/' poem utf8
		sed ':a;N;$!ba;s/\n/, /g' poem
		sed -n '1!G;h;$p' poem
		sed '$!N;/^\(.*\)\n\1$/!P;D' poem
		sed 's/[/]/x/;s|a\|b|&|' poem
		sed 'y/éo/eø/' utf8
		sed 's/^/> /g' utf8
		sed 's/\xc3\xa9/\x26/' utf8
		sed -n '/o/w new' poem
		sed 'w new' -e 'k' poem
		sed 's/[:space:]//' poem
		sed 'b nowhere' poem
		sed '//p' poem
		sed '2q7' poem
		bash -c 'exec <ten; sed 2q; sed -n "1{p;q}"; sed -n 1p'`)
	h.Declines(t, "sed", "sed --debug p", "sed 1e poem", "sed s/a/b/e poem", "sed 's/x*/-/g' utf8", "sed 'r /etc/passwd' poem")
	h.Each(t, tooltest.Case{Memory: 4 << 20, Expect: tooltest.Declined}, "sed ':a;s/.*/&&/;ba' cut", "sed -e :a -e 'a x' -e ba cut")
}

func TestLongInputs(t *testing.T) {
	long := texttest.Long(40000)
	h := texttest.New(t, tools, map[string]string{"long": long})
	h.Each(t, tooltest.Case{Stdin: long, Memory: 8 << 20, Merged: true}, "sed 's/xy/z/2g;$=' long missing -", "sed -i '$!N;P;D' long")
}

func TestGeneratedPrograms(t *testing.T) {
	const (
		addresses = "∅ ∅ ∅ 1 2 $ 2,3 3,1 2,+1 2,~2 3,~2 1~2 0~3 2,1~2 /o/ /o/,/e/ 0,/o/ 2,/o/ /e/,2 /1/,+1 /t/,$ /O/I /^t/M // $! 2,3! 1,+0"
		commands  = `p p d D g G h H x n N P z = l l␣5 F q q3 Q a␣x i␣y c␣z a\ i\␣␣w s/o/0/ s/e/&\n/gp s//X/2 s/^/>/Mg s/x*/-/g ` +
			`s/./\U&/w␣new y/ot/\nT/ r␣cut R␣cut r␣missing w␣new W␣new w␣/dev/stdout b tz Tz {n;p} {N;N;} {$!d}`
	)
	texttest.Generate(t, texttest.New(t, tools, nil), 160, 15, func(r texttest.Rand) tooltest.Case {
		var script []string
		for range 1 + r.IntN(4) {
			script = append(script, r.Pick(addresses)+r.Pick(commands))
		}
		text := strings.Join(script, "\n") + "\n:z"
		if strings.Contains(text, "D") && (strings.ContainsAny(text, "GHgx") || strings.Contains(text, `\n`)) {
			text = strings.ReplaceAll(text, "D", "P") // It might never end.
		}
		return texttest.Command("one\ntwo\nto", "sed", r.Some(2, "-n -s -i -z"), []string{text}, r.Some(3, "poem ten cut cut empty nul - missing"))
	})
}

func TestGeneratedMistakes(t *testing.T) {
	const pieces = `s s/ / / /a/ s/a/b/ y/ y/a/b/ a i c \ \ \n ␣ ␣ ; { } ! , 1 0 $ ~ + # :x p g w I M q l = [ ] [: & \1 \( \) * \t \x41 \cA | é` + " \n \n"
	texttest.Generate(t, texttest.New(t, tools, nil), 160, 15, func(r texttest.Rand) tooltest.Case {
		scripts := []string{"-e", r.Text(8, pieces)}
		if r.IntN(4) == 0 {
			scripts = append(scripts, "-e", r.Text(4, pieces))
		}
		return texttest.Command("a[b]\nAa/s\n", "sed", scripts)
	})
}

func TestGeneratedGroups(t *testing.T) {
	texttest.Generate(t, texttest.New(t, tools, nil), 120, 45, func(r texttest.Rand) tooltest.Case {
		pattern := r.Pattern(2, `a b a b ab . [ab] [^a] \w ␣ ^ $ \b \< \> (a|ab) (a|) (b*) \1`, "* + ? {2} {1,2} {,2}")
		replacement := "<&"
		for group := range min(strings.Count(pattern, "("), 9) {
			replacement += "," + r.Pick(`∅ ∅ ∅ ∅ \u \U \E`) + `\` + string(rune('1'+group))
		}
		script := r.Pick("∅ ∅ ∅ N;") + "s/" + pattern + "/" + replacement + ">/" + r.Pick("∅ g g 2 I Mg")
		c := texttest.Command(r.Lines(40, 7, r.Pick("a␣b␣A a␣b␣A a␣b␣é␣\xe9")+" a b ␣"), "sed", []string{"-E", script})
		c.Env = r.Some(1, "LC_ALL=C LC_ALL=C.UTF-8")
		return c
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1,/a/I!{s/[[:alpha:]/]\\(x\\)/\\U\\1&/2gw f\n}", "a\\\n x\\", "y/a\\n/\\x41é/;:a;ta", "\\,a,,+2l 3", "s/\\c/\\d9/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p := newParser(regex.Options{Syntax: regex.SedBasic})
		err := p.add(text, "")
		if err == nil {
			err = p.finish()
		}
		var stop *failure
		var declined *abandon.Declined
		if err != nil && !errors.As(err, &stop) && !errors.As(err, &declined) {
			t.Fatalf("unexpected error %v", err)
		}
		for _, c := range p.commands {
			if err == nil && strings.IndexByte("{btT", c.name) >= 0 && (c.number < 0 || c.number > len(p.commands)) {
				t.Fatalf("%c jumps to %d of %d commands", c.name, c.number, len(p.commands))
			}
		}
	})
}
