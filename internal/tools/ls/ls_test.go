package ls

import (
	"regexp"
	"testing"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/tooltest"
)

var tools = tooltest.Tools{"ls": proc.Buffered(Main)}

func TestNames(t *testing.T) {
	h := tooltest.New(t, tools, tooltest.Sample)
	h.Each(t, tooltest.Case{Merged: true}, `
		ls
		ls -a
		ls -A1
		ls -R
		ls -RF dir/ other
		ls -Rap dir//
		ls -RL dir
		ls nope
		ls nope dir
		ls '' a.txt/ dangling/
		ls dir a.txt nope other link dirlink dangling
		ls -d
		ls -dF dir dirlink dirlink/ run.sh
		ls -t
		ls -trX
		ls -r --group-directories-first
		ls -I '*.txt' -B --hide='d*'
		ls -A -I '*' --hide='.*'
		ls --color=auto /workspace/dir /dev/null
		ls -H dangling
		ls hollow hollow`)
	h.Declines(t, "ls -i", "ls -lu", "ls -C", "ls --color", "ls /", "ls -l /dev/null", "ls -L", "ls --time-style=x -l")
	h.Each(t, tooltest.Case{Env: []string{"TZ=Asia/Tokyo"}, Expect: tooltest.Declined}, "ls -l")
	h.Each(t, tooltest.Case{Env: []string{"LC_ALL=en_US.UTF-8"}, Expect: tooltest.Declined}, "ls")
}

func TestLongListings(t *testing.T) {
	h := tooltest.New(t, tools, tooltest.Sample)
	h.NeedExt4Sizes(t)
	h.Same(t, `
		ls -l
		ls -la dir
		ls -lhF
		ls -lsh dir
		ls -s --si dir
		ls -lSr
		ls -ln a.txt dir link dirlink
		ls -go --full-time
		ls -lp --group-directories-first
		ls -l --time-style=long-iso
		ls -lt --time-style=iso
		ls -l --time-style=+%s`)
	// The root directory is the machine's, and its line decides the total.
	machine := regexp.MustCompile(`(?m)^(total .*|.* \.\.)$`)
	h.Each(t, tooltest.Case{Filter: func(s string) string { return machine.ReplaceAllString(s, "") }}, "ls -la")
	h.Explore(t, tooltest.Case{Merged: true}, 40, tooltest.Combine("ls",
		[]string{"", "-l", "-s"}, []string{"", "-F", "-p", "--file-type"}, []string{"", "-d", "-RA", "-H", "-L", "-t"},
		[]string{"dir", "dirlink", "link dangling", "dirlink/ run.sh nope"}))
}

func TestSymlinkLoops(t *testing.T) {
	h := tooltest.New(t, tools, tooltest.Fixture{Setup: "ln -s self self; mkdir d; ln -s . d/again"})
	h.Same(t, "ls self", "ls -F self", "ls -H self", "ls self/", "ls -R")
	h.Declines(t, "ls -RL d")
}
