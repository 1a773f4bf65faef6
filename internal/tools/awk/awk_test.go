package awk

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/tooltest"
)

const fruit = "apple 10 a\n  pear\t2.50 é \n\nplum -7 0 0.0\napple 1e1"

func harness(t *testing.T) *tooltest.Harness {
	t.Parallel()
	testenv.Need(t, "mawk")
	tools := tooltest.Tools{"awk": tooltest.Guest(Main)}
	h := tooltest.New(t, tools, tooltest.Fixture{Files: map[string]string{
		"a.txt": "x:1\ny:2\n", "b.txt": "z:3", "dir/": "",
		"program.awk": "#!/usr/bin/awk -f\nfunction f(a,\n  b)\n{\n  if (a &&\n b) # why\n    return 1\n  else\n    return \\\n 2\n}\n\n{ print f($1) }",
	}})
	tools["sh"] = func(p *proc.Proc) int {
		stdin, _ := io.ReadAll(p.Stdin)
		result := h.Real(t, tooltest.Case{Args: p.Args, Stdin: string(stdin)})
		fmt.Fprint(p.Stdout, result.Stdout)
		return result.Status
	}
	return h
}

func programs(t testing.TB) []string {
	data, err := os.ReadFile("testdata/programs.txt")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(data)), "\n")
}

func TestPrograms(t *testing.T) {
	h := harness(t)
	for _, source := range programs(t) {
		h.Check(t, tooltest.Case{Args: []string{"awk", source}, Stdin: fruit, Merged: true})
	}
}

func TestCommandLine(t *testing.T) {
	h := harness(t)
	h.Each(t, tooltest.Case{Stdin: "in\tput\n", Merged: true}, `
		awk -F: '{ print FILENAME, FNR, NR, $2, v }' a.txt v=1 - '' 'v=\t' b.txt
		awk -F '\t' -v OFS=, -vn=010 -- '{ print $2, n, n == 10 }'
		awk -f program.awk a.txt
		awk 'BEGIN { ARGV[1] = "b.txt"; ARGV[ARGC++] = "a.txt" } 1' nope
		awk 'NR == FNR { seen[$0]; next } $0 in seen' a.txt a.txt b.txt
		awk '1; END { print "end" }' a.txt nope b.txt
		awk 1 dir
		awk ''
		awk 'BEGIN { print > 10; close(10); ARGV[ARGC++] = 10 } { print FILENAME < 9 }'
		awk 'BEGIN { print > 10; close(10) } { print FILENAME < 9 }' 10
		awk '{ $0 = 0.125; CONVFMT = "%.1f"; print $1 }'
		awk '{ OFS = ORS = 0.125; OFMT = "%.1f"; print 1, 2 }'
		awk 'END { print v }' v=2`)
	h.Declines(t, `
		awk
		awk -W version
		awk '{'
		awk 'BEGIN { print 2 ** 3 }'
		awk 'BEGIN { x = 1; x[1] = 1 }'
		awk 'BEGIN { print 0 / 0 }'
		awk 'BEGIN { printf "%d" }'
		awk 'BEGIN { print $-1 }'
		awk 'BEGIN { a[1] = split("x", a) }'
		awk 'BEGIN { print x++ / 2 }'
		awk '{ print x-- /a/ }'
		awk 'BEGIN { $1e9 = 1 }'
		awk 'BEGIN { NF = 2.7 }'
		awk 'BEGIN { RS = "(a" }'
		awk -F '[a' 1
		awk 'BEGIN { FS = 0.5 }'
		awk 'BEGIN { print > "cat"; print | "cat" }'
		awk 'BEGIN { "true" | getline; getline < "true" }'
		awk 'BEGIN { srand(1); print rand() }'
		awk 'function f() { f() } BEGIN { f() }'`,
		"awk 'BEGIN { print "+strings.Repeat("(", 100_000)+" }'")
	h.Each(t, tooltest.Case{Stdin: "a\x00b\n", Expect: tooltest.Declined}, "awk 1")
}

func TestRecordsThatCrossBuffers(t *testing.T) {
	h := harness(t)
	input := strings.Repeat("word, and more\n\n\n", 5000) + strings.Repeat("x", 5*readSize) + "\nlast\n"
	h.Each(t, tooltest.Case{Stdin: input}, tooltest.Combine("awk", []string{"", "-v RS=", "-v 'RS=, +'"}, []string{"'{ print length }'"})...)
}

var grammar = tooltest.Grammar{
	"PROGRAM": {"{ STMT ; STMT } END { print x, y, $0; for (k in a) print k, a[k] }", "EXPR", "EXPR , EXPR { STMT }", "{ print EXPR }", "{ print EXPR , EXPR ; print }"},
	"STMT": {
		"print EXPR", "EXPR", "PLACE = EXPR", "if ( EXPR ) STMT", "if ( EXPR ) STMT ; else STMT", "{ STMT }", "delete a[ EXPR ]",
		"printf FORMAT , EXPR", "FS = TEXT", "OFS = TEXT", "for (k in a) STMT",
	},
	"EXPR": {
		"ATOM", "ATOM", "EXPR OP EXPR", "EXPR OP EXPR", "EXPR EXPR", "( EXPR )", "SIGN EXPR", "PLACE ASSIGN EXPR", "PLACE ++", "-- PLACE",
		"EXPR ? EXPR : EXPR", "EXPR in a", "a[ EXPR ]", "substr( EXPR , EXPR , EXPR )", "substr( EXPR , EXPR )", "length( EXPR )",
		"index( EXPR , EXPR )", "int( EXPR )", "split( EXPR , a, REGEX )", "split( EXPR , a, TEXT )", "gsub( REGEX , TEXT , PLACE )",
		"sub( REGEX , TEXT )", "match( EXPR , REGEX ) RLENGTH", "sprintf( FORMAT , EXPR )", "EXPR ~ REGEX",
	},
	"~ATOM":   strings.Fields(`0 1 2 -3 0.5 1e10 x y $0 $1 $2 $3 $4 $NF NF NR "" "a" "10" "0" /p/`),
	"~PLACE":  strings.Fields(`x y $0 $1 $2 $5 a[1] a[x] a[$1] a[NR] NF`),
	"~OP":     strings.Fields(`+ - * / % ^ < <= == != >= && || ~ !~`),
	"~SIGN":   strings.Fields(`- + !`),
	"~ASSIGN": strings.Fields(`= += -= *=`),
	"~TEXT":   strings.Fields(`"p" "" "&&" "\\&" "\\\\&" "." "p+" "[0-9]" "\t" "\\"`),
	"~REGEX":  strings.Fields(`/p/ /p*/ /^./ /.$/ /^/ /$/ // /[^a-z]+/ /a|ap|pl/ /(p|l)*e?/ /^a|0$/ /\./ /[.\]]/ /x*$/ /^p*/`),
	"~FORMAT": strings.Fields(`"%d" "%5s|" "%-5.2s|" "%c" "%3c" "%x" "%+.3d" "%08.2f" "%g" "%.0e" "%#o" "%-+6i|" "%u" "%#.0f" "%.0g"`),
}

func TestRandomPrograms(t *testing.T) {
	harness(t).Explore(t, tooltest.Case{Stdin: fruit}, 200, grammar.Sentences("awk -- ' PROGRAM '", 5000))
}

func TestRandomRegexes(t *testing.T) {
	regexes := tooltest.Grammar{
		"R":      {"ATOM", "R R", "R R", "R | R", "( R )", "( R ) TIMES", "ATOM TIMES", ".*", ".+", "( ^ R )", "( R $ )"},
		"~ATOM":  strings.Fields(`a a b c . [ab] [^a] [a-] []a] [[:digit:]_] \. \/ \t { é \x61 \d`),
		"~TIMES": strings.Fields(`* + ?`),
	}
	var lines []string
	for _, re := range regexes.Sentences("R", 2000) {
		lines = append(lines, strings.ReplaceAll(`awk '{ s = t = $0; print RE, match(s, RE), RLENGTH, gsub(RE, "<&>", s), s, sub(RE, "", t), t }'`,
			"RE", "/"+strings.ReplaceAll(re, " ", "")+"/"))
	}
	harness(t).Explore(t, tooltest.Case{Stdin: "\na\nab\naab\nbaba\nabcabc\nc.a/1\téd{]-\nbbaacc\n"}, 40, lines)
}

// TestMutatedPrograms checks the edge of the grammar: what mawk rejects or reads otherwise must decline.
func TestMutatedPrograms(t *testing.T) {
	h := harness(t)
	h.Mutate(t, tooltest.Case{Stdin: fruit}, 40, "awk --", grammar.Sentences("PROGRAM", 5000),
		append(strings.Fields("; { } ( ) , else ! - ++ $ in a getline / < > ? : = length print BEGIN END"), "\n"))
}

// FuzzParse checks that the parser gives a program or declines, whatever it is fed.
func FuzzParse(f *testing.F) {
	for _, source := range append(programs(f), "/[", `/\`, `"\`, "$", "function f(", "{ getline <", "1e", `{ print "\400" }`) {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		defer func() {
			if cause := recover(); cause != nil {
				if _, declined := cause.(*abandon.Declined); !declined {
					panic(cause)
				}
			}
		}()
		if parse(source) == nil {
			t.Error("neither a program nor a decline")
		}
	})
}
