package find

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/berth/berth/internal/tools/fileutil"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/tooltest"
)

var tools = tooltest.Tools{
	"find": proc.Buffered(Main), "rm": fileutil.Rm, "basename": fileutil.Basename, "realpath": fileutil.Realpath,
	"chmod": fileutil.Chmod, "readlink": fileutil.Readlink,
}

var unordered = tooltest.Case{Unordered: true}

func TestExpressions(t *testing.T) {
	h := tooltest.New(t, tools, tooltest.Sample)
	h.Each(t, unordered, `
		find
		find dir/ other// ./link dirlink/ /workspace/hollow nope '' a.txt/
		find -H dirlink dangling
		find -L . -type l -o -name y.txt
		find . -name '*.go' -o -iname '*.txt'
		find dir/ . -name dir -o -name .
		find . -type f '(' -name '*.go' -or -name 'a*' ')' -not -path './dir/*'
		find . -path ./dir -prune -o -type f -print
		find . -name dir -prune
		find . -depth -name dir -prune -o -print
		find . -mindepth 2 -maxdepth 2
		find . -maxdepth 0
		find . -depth -maxdepth 1
		find . -type d,l ! -empty
		find . -xtype l -o -xtype d
		find . -empty
		find . -lname '*other' -o -ilname 'A.*'
		find dir -name big -print -quit
		find dir -quit
		find . -regex '.*\.\(go\|sh\)'
		find . -regextype posix-extended -iregex '.*/[a-z]{1}\.(GO|txt)'
		find . -regextype sed -regex '.*/[a-z]\{3\}'
		find . -type f -size +10k
		find . -type f '(' -size -1M -o -size 6c -o -size 21 ')'
		find . -newer b.go
		find . -newermt 2020-06-01 ! -newermt '1 week ago'
		find . -mtime 3
		find . -mtime +2 -mtime -4
		find . -mtime +3
		find . -mmin -4500 -mmin +4400
		find . -perm 644
		find . -perm -u+x ! -perm /o=r
		find . -executable
		find . -user root -gid 0 -uid -1 -readable -samefile a.txt
		find . -newer nope
		find . -name a.txt b.go
		find . -name a.txt nope
		find . -exec rm {}`)
	h.Same(t, "find dir/sub/y.txt -print0", "find other -depth")
	h.Declines(t, "find . -inum 1", "find . -atime 1", "find . -ls", "find . -empty , -true", "find . -name", "find . '('", "find . -name a -o",
		"find / -name x", "find . -user nobody", "find . -ok rm {} ';'", "find . -printf %i", "find . -delete -prune",
		"find "+strings.Repeat("! ", 1000)+"-true")
}

func TestRandomExpressions(t *testing.T) {
	grammar := tooltest.Grammar{
		"FIND": {"find FOLLOW ROOT OPTION E"},
		"E": {
			"TEST", "ACTION", "E E", "E E", "E -o E", "E -o E", "! E", "'(' E ')'", "-name NAME", "-path NAME", "-type TYPE",
			"-size SIZE", "-perm PERM", "-printf '%p:%y:%d\\n'", "-exec readlink {} ';'", "-newer b.go",
		},
		"~FOLLOW": {"", "", "-H", "-L"},
		"~ROOT":   {"", ".", "dir/", "dirlink other", "./dir/sub/..", "dangling link"},
		"~OPTION": {"", "", "-depth", "-maxdepth 1", "-mindepth 2"},
		"~TEST":   strings.Fields("-true -false -empty -executable -prune"),
		"~ACTION": strings.Fields("-print -print -prune"),
		"~NAME":   strings.Fields("'*.txt' '*i*' dir sub '.*' '*/sub/*' .."),
		"~TYPE":   strings.Fields("f d l"),
		"~SIZE":   strings.Fields("0 1 -2 +3c -1k"),
		"~PERM":   strings.Fields("644 -111 /022 u=rwx,go=rx -a+X"),
	}
	h := tooltest.New(t, tools, tooltest.Sample)
	h.NeedExt4Sizes(t)
	h.Explore(t, unordered, 60, grammar.Sentences("FIND", 2000))
}

func TestPrintf(t *testing.T) {
	h := tooltest.New(t, tools, tooltest.Sample)
	h.NeedExt4Sizes(t)
	h.Each(t, unordered, `
		find . dir/ dir/sub// a.txt /workspace/other dirlink/ -printf '%p|%P|%H|%f|%h|%d|%y%Y|%l\n'
		find . -printf '%-12f|%8s|%.3p|%4m %M %u %g %U %G %n %k %b 100%%\t\101\\\n'
		find . -printf '%T@ %T+ %t %TY-%Tm-%Td %TH:%TM:%TS %TT %TF %Tb %p\n'
		find . -links +2`)
}

func TestActionsThatChangeFiles(t *testing.T) {
	h := tooltest.New(t, tools, tooltest.Sample)
	h.Each(t, unordered, `
		find . -name '*.go' -delete
		find . -delete
		find dir/ hollow -print -delete
		find . -type d -delete
		find . -empty -delete
		find . -name '*.txt' -exec basename -a x{}y {} ';'
		find . -name '*.txt' -print -exec rm -v {} +
		find . -exec readlink {} ';' -print
		find . -exec readlink {} +
		find . -name nothing -exec rm {} +
		find . -name sub -exec rm -r {} ';'
		find . -name sub -prune -exec rm -r {} ';'
		find . -depth -name sub -exec rm -r {} ';'
		find . -name a.txt -exec chmod 600 {} ';' -perm 600 -print
		find . dir/sub -execdir realpath -s {} ';'`)
	h.Each(t, tooltest.Case{Merged: true}, "find a.txt -print -exec basename {} .txt ';' -print -exec rm nope ';'")
	h.Declines(t, "find . -exec python3 {} ';'", "find . -name a.txt -exec rm b.go ';'")
}

func TestLoops(t *testing.T) {
	h := tooltest.New(t, tools, tooltest.Fixture{Setup: "mkdir -p d/e; ln -s .. d/e/up; ln -s self self"})
	h.Each(t, unordered, "find -L d", "find .")
	h.Declines(t, "find -L .")
}

func TestBatchesSplitWhereGNUDoes(t *testing.T) {
	files := map[string]string{}
	for i := range 700 {
		files[fmt.Sprintf("%0200d", i)] = ""
	}
	echo := func(p *proc.Proc) int {
		fmt.Fprintln(p.Stdout, strings.Join(p.Args[1:], " "))
		return 0
	}
	h := tooltest.New(t, tooltest.Tools{"find": Main, "echo": echo}, tooltest.Fixture{Files: files})
	lengths := func(output string) (summary string) {
		for line := range strings.Lines(output) {
			summary += fmt.Sprintln(len(line))
		}
		return summary
	}
	for _, padding := range []int{130, 131, 132, 133} {
		h.Each(t, tooltest.Case{Filter: lengths}, "find . -type f -exec echo "+strings.Repeat("x", padding)+" {} +")
	}
	h.Each(t, tooltest.Case{Memory: 100 << 10, Expect: tooltest.Declined}, "find .")
}

func TestRandomWildcards(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(n int, parts ...string) (s string) {
		for range 1 + random.IntN(n) {
			s += parts[random.IntN(len(parts))]
		}
		return s
	}
	files := map[string]string{}
	for range 100 {
		files[pick(3, "a", "b", "A", "[", "]", "!", "-", `\`, "é", "É", "ж", "\xff")] = ""
	}
	h := tooltest.New(t, tools, tooltest.Fixture{Files: files})
	for range 60 {
		pattern := pick(5, "a", "A", "*", "*", "?", "?", "[", "]", "[!", "[a-b]", "-", `\`, "é", "[[:upper:]]", "\xff")
		h.Check(t, tooltest.Case{
			Args: []string{"find", ".", pick(1, "-name", "-iname"), pattern}, Unordered: true, Expect: tooltest.ServedOrDecline,
		})
	}
}
