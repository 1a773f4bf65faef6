package jq

import (
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/shell/program"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/tools/tooltest"
)

const document = `{"name": "demo", "version": "1.20.3", "scripts": {"test": "go test", "build": "make"},
 "users": [{"name": "Ann", "age": 41, "admin": true, "tags": ["A", "B"]}, {"name": "Bo \"B\"", "age": 29, "admin": false, "tags": []},
   {"name": "Cy's", "age": 35.5, "admin": true, "tags": ["C"]}],
 "numbers": [1.0, 1.50, 1e2, 100000000000000000000, 1e15, 1e17, 12345678901234567890, 0.0001, 0.00001, -1.5e-9],
 "text": "a\té\u0001\u007f\ud83d\ude00\/", "empty": [{}, []]}
`

func harness(t *testing.T) *tooltest.Harness {
	t.Parallel()
	testenv.Need(t, "jq")
	h := tooltest.New(t, tooltest.Tools{"jq": tooltest.Guest(Main)}, tooltest.Fixture{Files: map[string]string{
		"doc.json": document, "lines.json": "1\n\"two\"\n\n[3,\n4] {}\n", "bare": "5", "filter.jq": "# why\n.name\n",
	}})
	if version := h.Real(t, tooltest.Case{Args: []string{"jq", "--version"}}).Stdout; version != "jq-1.6\n" {
		testenv.Missing(t, "jq is %s, not 1.6", version)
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
		h.Check(t, tooltest.Case{Args: []string{"jq", source, "doc.json"}, Merged: true})
	}
}

func TestCommandLine(t *testing.T) {
	h := harness(t)
	h.Each(t, tooltest.Case{Stdin: "null\n\"é\" 3", Merged: true}, `
		jq
		jq -a .
		jq -j .
		jq -cS . doc.json
		jq --tab . lines.json
		jq --indent 1 . lines.json
		jq -s . lines.json -
		jq -sc '. + 1' lines.json
		jq -R .
		jq -Rs . lines.json bare
		jq '. + 1' lines.json -
		jq -e 'select(. == null)'
		jq -e '. == 4'
		jq -e . /dev/null
		jq -n 'error("x")'
		jq -nc 'input, [inputs]'
		jq -nR '[inputs]' lines.json
		jq -rf filter.jq doc.json
		jq -n --arg a 1 --argjson b '{"c": 2}' --slurpfile d lines.json --rawfile e bare '$a, $b, $d, {$e}, $ARGS' --args x y
		jq . nope`)
	h.Each(t, tooltest.Case{Stdin: `["` + strings.Repeat(`x\"`, 20_000) + "\"]\n1 " + strings.Repeat(" ", chunkSize) + "\n"}, "jq '.[0] | length'")
	h.Declines(t, `
		jq --stream . doc.json
		jq -C . doc.json
		jq . filter.jq
		jq . bare bare
		jq -n '{'
		jq -n 'if . then 1 end'
		jq -n '.a.[0]'
		jq -n '{a: 1 + 2}'
		jq -n '1 + 2 as $x | $x'
		jq -n '1 as $end | 2'
		jq -n abs
		jq -nra '"é"'
		jq -n '[1, 2, 3] | .[2.5:1]'
		jq -n '"\f1" | tonumber?'
		jq -n --arg __loc__ 1 '$__loc__'
		jq -n 'try (1)? catch 2'
		jq -n '(try 1 catch 2) | error'
		jq -n 'range((1)?) | error'
		jq -n env
		jq -n '1 / 0'
		jq -n '"a" | tonumber'
		jq -n 'def f: 1 + f; f'
		jq -n 'reduce range(300) as $i (0; [.])'`)
	h.Each(t, tooltest.Case{Stdin: strings.Repeat("[", 1<<20), Expect: tooltest.Declined}, "jq .")
}

var grammar = tooltest.Grammar{
	"PROGRAM": {"VALUE | F", "VALUE | F | F", "[ VALUE | ( F )? ]", "VALUE | try ( F ) catch 0", "VALUE | PATH UPDATE F"},
	"F": {
		"LEAF", "VALUE", "PATH", "NULLARY", "NULLARY", "UNARY ( F )", "UNARY ( F )", "F OP F", "( F OP F )", "F | F", "F , F", "[ F ]", "( F )?",
		"{ a: ( F ), ( TEXT ): LEAF }", "if F then F else F end", "- F", "try F catch F", "( F ) as $x | F", "\"a\\( F )\"",
		"reduce ( F ) as $x ( VALUE ; F )", "foreach ( F ) as $x ( VALUE ; F ; F )", "( PATH UPDATE F )", "del( PATH )", "path( PATH )",
		"limit( 2 ; F )", "setpath( VALUE ; F )", "any( F ; F )", "( TEXT | MATCHER ( REGEX ) )", "( TEXT | gsub( REGEX ; TEXT ) )",
	},
	"PATH":  {"STEP", "STEP", "( PATH | PATH )", "( PATH , PATH )", ".[ F ]", ".[ VALUE : VALUE ]", "select( F )", "( PATH // PATH )", "first( PATH )"},
	"~STEP": strings.Fields(`. .a .b? .[0] .[-1] .[] .[]? .[1:] .[:1] .. .a.b .[2]? .a[0] empty`),
	"~LEAF": strings.Fields(`. . .a .[0] .[]? 1 "a" null`),
	"~VALUE": strings.Fields(`null true false 0 1 2 (-1) 1.5 "" "a" "a,é" "12" [] [0] ["a"] [3,1,2] [[1],[2,3]] [null,"b",1] [["a"],["b"]] {}
		{"b":1,"a":[2]} {"a":{"b":null}} [{"a":2},{"a":1},{"a":2,"b":0}] [{"key":"k","value":1}]`),
	"~OP":      strings.Fields(`+ - * / % == != < >= and or //`),
	"~UPDATE":  strings.Fields(`= |= |= += //=`),
	"~TEXT":    strings.Fields(`"" "a" "ab,a" "é-a1" "aa\nb"`),
	"~MATCHER": strings.Fields(`test match capture scan splits`),
	"~REGEX":   strings.Fields(`"a" "" "^a" "a*" "." "(a)(x)?" "(?<n>[^a])" "\\w+$" "a|ab" "(a|b)+?" "[,-]" "(b*),"`),
	"~NULLARY": strings.Fields(`not type tojson tostring keys keys_unsorted flatten length add reverse tonumber to_entries from_entries implode
		transpose fromjson utf8bytelength ascii_upcase explode floor round sqrt todate sort unique min max any all first last paths leaf_paths
		scalars iterables values nulls recurse error @csv @tsv @sh @uri @html @base64 @base64d`),
	"~UNARY": strings.Fields(`has in contains inside join split flatten indices index rindex startswith ltrimstr getpath delpaths select map
		map_values with_entries sort_by group_by unique_by min_by max_by any all IN walk first last nth isempty range paths error test`),
}

func TestRandomPrograms(t *testing.T) {
	harness(t).Explore(t, tooltest.Case{}, 60, grammar.Sentences("jq -nc ' PROGRAM '", 3000))
}

// TestMutatedPrograms checks the edge of the grammar: what only gojq accepts, or reads otherwise, must decline.
func TestMutatedPrograms(t *testing.T) {
	harness(t).Mutate(t, tooltest.Case{}, 20, "jq -nc", grammar.Sentences("( PROGRAM )", 6000),
		strings.Fields(`. ? ?// - .[0] .a ."a" [] .. | , ( ) $x as try catch @json "a" 1 : * // and`))
}

// FuzzCompile checks that a program and an input are each read or declined, whatever they are.
func FuzzCompile(f *testing.F) {
	for _, source := range programs(f) {
		f.Add(source)
	}
	f.Add(document)
	f.Fuzz(func(_ *testing.T, source string) {
		m := &machine{Proc: &program.Proc{}, options: options{named: newObject()}}
		for _, read := range []func(){func() { m.compile(source) }, func() { parseJSON(source) }} {
			func() {
				defer func() {
					if cause := recover(); cause != nil {
						_ = cause.(*abandon.Declined)
					}
				}()
				read()
			}()
		}
	})
}
