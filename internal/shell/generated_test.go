package shell_test

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testenv"
)

var (
	seed    = flag.Uint64("seed", 1, "seed of the generated scripts")
	scripts = flag.Int("scripts", 60, "how many scripts each grammar generates")
)

// A grammar maps a symbol to its alternatives, which ¦ separates. «symbol» refers to another.
// The first alternative of each leads to an end.
type grammar map[string]string

var symbol = regexp.MustCompile(`«\w+»`)

func (g grammar) generate(random *rand.Rand, name string, depth int) string {
	choices := strings.Split(g[name], "¦")
	if depth > 7 {
		choices = choices[:1]
	}
	return symbol.ReplaceAllStringFunc(choices[random.IntN(len(choices))], func(ref string) string {
		return g.generate(random, strings.Trim(ref, "«»"), depth+1)
	})
}

var grammars = map[string]grammar{
	"words": {
		"script": `p() { printf %s $#; printf '[%s]' "$@"; }; >ab; x=abc e= s=' a:b  c:' g='*' a=(a 'b c' '') n=('' '') z=() r=s; ` +
			`set -- «args»; «ifs»; «use»`,
		"args":    `¦''¦'a b' c¦'' ''¦a '' :b`,
		"ifs":     `:¦:¦IFS=¦IFS=:¦IFS=': '¦unset IFS¦set -u`,
		"use":     `p «word»¦p «word»¦v=«word»; p "$v"¦v=(«word»); p "${v[@]}"¦cat <<< «word»¦[[ $s == «word» ]]`,
		"word":    `«part»¦«part»«part»`,
		"part":    `«text»¦«param»¦«param»¦"«param»"¦"«param»«param»"`,
		"text":    `a¦:¦*¦\ ¦''¦'a:b'¦""¦~¦[ab]¦{a,b}¦$(echo 'a b')`,
		"operand": `¦«text»¦«text»¦$s¦"$@"¦$*¦a b`,
		"param":   `${«name»}¦${«name»«test»«operand»}¦${«name»«trim»«operand»}¦${«name»/«operand»/«operand»}¦${«name»«other»}`,
		"name":    `x¦e¦u¦s¦g¦@¦*¦1¦a¦a[@]¦a[*]¦n[@]¦n[*]¦z[@]¦!r`,
		"test":    `-¦:-¦+¦:+`,
		"trim":    `#¦##¦%¦%%`,
		"other":   `:1¦: -1¦:0:2¦^^¦@Q¦//?/<&>`,
	},
	"variables": {
		"script": "show() { echo $?; declare -p x y 2>&-; printenv x y; }\n«step»\n«step»\n«step»\nshow",
		"step":   `«change»¦«change»¦f() { «change»; «change»; show; }; «prefix» f`,
		"prefix": `¦¦«name»=t`,
		"change": `«name»«set»¦«name»[«index»]=b¦declare «flag» «name»«set»¦local «flag» «name»¦export «name»«set»¦readonly «name»¦` +
			`unset «name»¦unset '«name»[«index»]'¦read «name» <<< 3¦((«name»++))¦: ${«name»:=d}¦mapfile «name» <<< 4`,
		"name":  `x¦x¦y`,
		"set":   `=1¦=y¦+=1+1¦=(1 2)¦+=([2]=b)¦='(1 2)'¦=()`,
		"index": `0¦1¦-1¦k`,
		"flag":  `¦-a¦-A¦-i¦-r¦-x¦-n¦-g¦-u¦+x`,
	},
	"control": {
		"script": "readonly ro; «option»; «option»\n«stmt»\n«stmt»\necho end $?",
		"option": `:¦set -e¦set -e¦set -o pipefail¦set -E¦trap 'echo ERR $? $LINENO' ERR¦trap 'echo EXIT $?' EXIT¦shopt -s inherit_errexit`,
		"stmt":   `«command»¦«command»¦! «command»¦«command» && «command»¦«command» || «command»¦«simple» | { cat; «simple»; }`,
		"list":   "«stmt»¦«stmt»; «stmt»¦«stmt»\n«stmt»",
		"command": `«simple»¦«simple»¦«simple»¦«simple»¦{ «list»; }¦( «list» )¦if «list»; then «list»; fi¦for i in 1 2; do «list»; done¦` +
			`{ f() { «simple»; «simple»; }; f; }¦x=$( «list» )¦eval '«simple»'¦{ «list»; } < nope`,
		"simple": `false¦true¦echo $? ${PIPESTATUS[@]}¦(exit 3)¦[[ a == b ]]¦((0))¦break¦continue¦return 4¦exit 5¦: $((1/0))¦: ${u?}¦ro=1`,
	},
	"arithmetic": {
		"script": `x=3 y=x a=(1 2); echo $(( «tokens» )) $x ${a[@]}`,
		"tokens": `«value»¦«value»«op»«tokens»¦«value» «op» «tokens»¦«op»«tokens»`,
		"value":  `1¦0¦x¦y¦u¦a[1]¦a[x-3]¦(x=2)¦010¦x++`,
		"op":     `+¦-¦*¦/¦%¦**¦--¦=¦+=¦<¦<<¦&&¦||¦?¦:¦,¦!¦~¦==`,
	},
	"patterns": {
		"script":  `shopt -s extglob; p='«pattern»'; >a; >ab; >.a; >é; echo $p; for s in a ab aab '*' é a.b; do echo "${s#$p} ${s%%$p} ${s//$p/X}"; done`,
		"pattern": `«atom»¦«atom»«pattern»`,
		"atom":    `a¦b¦*¦?¦[ab]¦[!a]¦[]a]¦\*¦[[:alpha:]]¦é¦.¦«kind»(«atom»|«atom»)`,
		"kind":    `@¦*¦+¦?¦!`,
	},
	"read": {
		"script": `printf %b '«input»«input»' | { IFS=«ifs» read «flag» «names»; echo $?; declare -p a b REPLY 2>&-; cat; }`,
		"input":  `«char»«char»¦«char»«char»«char»«char»`,
		"char":   `a¦b¦ ¦ ¦:¦:¦\\¦\n¦\t¦é`,
		"ifs":    `$' \t\n'¦:¦': '¦`,
		"flag":   `¦¦-r¦-n 3¦-N 4¦-d :`,
		"names":  `¦a¦a b¦a b¦-a a`,
	},
}

func TestGeneratedScriptsAgreeWithBash(t *testing.T) {
	testenv.Need(t, "bwrap")
	for name, g := range grammars {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random, served := rand.New(rand.NewPCG(*seed, 0)), 0
			for range *scripts {
				if compare(t, g.generate(random, "script", 0)) == nil {
					served++
				}
			}
			if served*10 < *scripts*7 {
				t.Errorf("only %d of %d scripts were served", served, *scripts)
			}
		})
	}
}
