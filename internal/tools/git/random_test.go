package git_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var rounds = flag.Int("rounds", 1, "how many workspaces each random test tries")

// A grammar writes random command lines. A capitalised word names a rule, whose choices are
// separated by commas; the word N is a number that is new each time.
type grammar struct {
	*rand.Rand
	rules  map[string]string
	serial int
}

func (g *grammar) expand(template string) string {
	words := strings.Fields(template)
	for i, word := range words {
		if rule, ok := g.rules[word]; ok {
			choices := strings.Split(rule, ",")
			words[i] = g.expand(choices[g.IntN(len(choices))])
		} else if word == "N" {
			g.serial++
			words[i] = fmt.Sprint(g.serial)
		} else if word == "Size" {
			words[i] = fmt.Sprint(g.IntN(1 << g.IntN(9)))
		}
	}
	return strings.Join(words, " ")
}

// walkRandomly runs lines from the rule Step. Ours may decline, but not too often.
func walkRandomly(t *testing.T, setup string, steps int, rules map[string]string) {
	for round := range uint64(*rounds) {
		t.Run(fmt.Sprint("seed", *seed+round), func(t *testing.T) {
			t.Parallel()
			g, b := grammar{Rand: rand.New(rand.NewPCG(*seed+round, 0)), rules: rules}, newBench(t)
			b.shell(g.expand("real init -q -b main; " + setup))
			served, declined := 0, 0
			for range steps {
				line := g.expand("Step")
				if !strings.HasPrefix(line, "git ") {
					b.shell(line)
				} else if err := b.compare(line); err == nil {
					served++
				} else if declined++; !isCleanDecline(err) {
					t.Errorf("%s: %v", line, err)
				} else if testing.Verbose() {
					t.Log("declined:", err)
				}
				if t.Failed() {
					t.Fatalf("after:\n%s", strings.Join(b.history, "\n"))
				}
			}
			if b.fsck(); served < 2*declined {
				t.Errorf("served %d and declined %d", served, declined)
			}
		})
	}
}

func TestRandomWork(t *testing.T) {
	t.Parallel()
	const setup = `put() { (cd /workspace; rm -rf "$1"; rm -f "${1%/*}"; mkdir -p "$(dirname "$1")"; seq $2 $(($2 + $3)) >"$1"); };
		at() { (cd /workspace; "$@"); };
		put File Size Size ; put File Size Size ; put File Size Size ; put File Size Size ; put File Size Size ;
		printf '*.o\nign/\n' >.gitignore; mkdir -p d; real add -A; real commit -qm Start; real branch one; real branch two`
	walkRandomly(t, setup, 150, map[string]string{
		"Step": "Edit,Edit,Edit,git Look,git Look,git Change,git Change,git Change",
		"File": "a,b.txt,c.txt,d/a,d/b.txt,d/e/f,d/e/g.o,d.x,d-x/a,h/i/j,h/k.o,x.o,ign/a,d/ign/b,'s p',h,d/e",
		"Edit": `put File Size Size,put File Size Size,put File Size Size,at rm -rf File,at mv -T File File,at chmod +x File,
			at sed -i 2d File,at sed -i s/1/2/ File,at sed -i 3ax File,at cp -T File File,at ln -sfT a File,at touch -hcd 2020-01-01 File,
			cd /workspace,cd /workspace,cd /workspace; mkdir -p d; cd d,at mkdir -p h/empty,tick`,
		"Path": "File,File,File,.,.,d,d/,h,d/e,'*.txt','d/*',:/,ign,a,e,h/i",
		"Ref":  "main,one,two,HEAD,HEAD~,HEAD~2",
		"Look": `status,status -s,status -s -uall,status -s --ignored,status -s --ignored -uall,status -s Path,status -s -uall Path Path,
			diff Form,diff --cached Form,diff Form Ref,diff Form Ref Ref,diff Form -- Path,diff Form Ref Path,show Form,log Form --oneline -- Path,
			ls-files -o --exclude-standard Path,ls-files -md,ls-files -oi --exclude-standard,ls-tree Tree Ref Path,grep -c 1 Path,check-ignore -v Path,stash list,
			clean -nd,clean -nx,clean -ndx,blame -s File,blame Ref -- File`,
		"Form": ",,--stat,--name-status,--summary --numstat,-R --stat,-U1",
		"Tree": ",-r,-d,-rt,-t",
		"Change": `add -A,add -A,add -v Path,add Path Path,add -u,add -u Path,add -f Path,add -N Path,commit -m N,commit -m N,commit -am N,
			commit -m N Path,commit --amend --no-edit,checkout Ref,checkout Ref,checkout -f Ref,checkout -B Branch,checkout -B Branch Ref,switch Branch,checkout Path,
			checkout Ref Path,checkout Ref -- Path,restore Path,restore --staged Path,restore -s Ref Path,restore -SW -s Ref Path,
			reset,reset Ref,reset Ref -- Path,reset Path,reset --hard Ref,reset --soft Ref,rm Path,rm -r Path,rm -rf Path,rm -r --cached Path,
			mv Path Path,mv File File,mv -f File File,stash,stash -u,stash pop,stash pop,clean -f,clean -fd`,
		"Branch": "main,one,two",
	})
}

func TestRandomHistories(t *testing.T) {
	t.Parallel()
	// Each commit takes one or two earlier ones as parents, and its date may tie with or precede theirs.
	const setup = `all=(); RANDOM=$(( Size + Size )); for i in {1..40}; do
		parents=(); n=${#all[@]};
		if ((n && RANDOM % 20)); then parents=(-p ${all[n - 1 - RANDOM % (n < 6 ? n : 6)]}); real read-tree ${parents[1]};
			if ((RANDOM % 5 < 2)); then parents+=(-p ${all[RANDOM % n]}); ((RANDOM % 2)) || real read-tree ${parents[3]}; fi; fi;
		name=f$((RANDOM % 3)); ((RANDOM % 3 == 0)) || { { real show :$name | sed $((RANDOM % 9 + 1))d; echo $i; echo; } >$name; real add $name; };
		tick $((RANDOM % 9 ? RANDOM % 3 * 60 : -200));
		all+=($(real commit-tree "${parents[@]}" -m "c$i" -m body $(real write-tree))); done;
		for name in a b c d e; do real branch $name ${all[39 - RANDOM % 20]}; done; real tag -m t t ${all[20]}; real reset -q --hard ${all[39]};
		((RANDOM % 2)) || real gc -q`
	walkRandomly(t, setup, 80, map[string]string{
		"Step": `git log --oneline Order Filter Tips,git log --oneline Order Filter Tips -- Path,git log --graph Format Filter Tips,
			git log --graph --oneline --all,git log --graph --oneline --date-order Tips,git merge-base -a Ref Ref,git rev-list --count Tips,
			git show --stat Format Ref,git branch --contains Ref,git rev-list --left-right --count a...b,git log -3 Format --stat Tips,
			git blame Ref f0,git blame Ref f1`,
		"Ref":    "a,b,c,d,e,t,main,a~2,main^",
		"Tips":   "Ref,Ref Ref,--all,--branches,a..b,c...d,main..e,Ref Ref --not Ref,e...main",
		"Order":  ",,,--topo-order,--date-order,--reverse,--skip=2 -5",
		"Filter": ",,,,--first-parent,--no-merges,--merges,--grep=1,-7,--since=1700004500,--until=1700005000",
		"Path":   "f0,f1,f2,f0 f1,.",
		"Format": ",--oneline,--oneline --decorate,--format=%s%n%b,--pretty=format:%s,--pretty=format:%s%n,--pretty=short",
	})
}
