package fileutil

import (
	"regexp"
	"strings"
	"testing"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/tooltest"
)

var tools = tooltest.Tools{
	"basename": Basename, "chmod": Chmod, "cp": Cp, "dirname": Dirname, "du": Du, "ln": Ln, "mkdir": Mkdir, "mktemp": Mktemp,
	"mv": Mv, "readlink": Readlink, "realpath": Realpath, "rm": Rm, "rmdir": Rmdir, "stat": Stat, "touch": Touch,
	"truncate": Truncate, "sh": runEach,
}

// runEach stands in for sh -c with plain commands that are separated by semicolons.
func runEach(p *proc.Proc) (status int) {
	for command := range strings.SplitSeq(p.Args[2], ";") {
		status = p.Spawn(proc.Child{Args: strings.Fields(command)})
	}
	return status
}

var (
	unordered = tooltest.Case{Unordered: true}
	// paths are the ways in which a path can be odd.
	paths = strings.Fields(`a.txt a.txt/ a.txt/x dir dir/ dir/. dir/sub/.. hollow hollow// other link link/ dirlink dirlink/
		dirlink/new dangling dangling/ dangling/x new new/ new/deeper new/../x . ''`)
)

func sample(t *testing.T) *tooltest.Harness {
	t.Parallel()
	return tooltest.New(t, tools, tooltest.Sample)
}

func TestMkdirAndRmdir(t *testing.T) {
	h := sample(t)
	h.Same(t, `
		mkdir
		mkdir new dir 'no such/x'
		mkdir -pv new/a//b/ /workspace/dir/z dirlink
		mkdir -p -m 700 new/a
		mkdir -m go-w,o= new
		mkdir -m 1777 new
		mkdir -m nope new
		rmdir hollow dir a.txt nope
		rmdir --ignore-fail-on-non-empty dir
		sh -c 'mkdir -p dir/n/o; rmdir -pv dir/n/o/'`)
	h.Explore(t, tooltest.Case{}, 20, tooltest.Combine("", []string{"mkdir", "mkdir -pv", "rmdir -v", "rmdir -p"}, paths))
}

func TestRm(t *testing.T) {
	h := sample(t)
	h.Each(t, unordered, "rm", "rm -f", "rm a.txt link nope dir", "rm -rf dir nope dirlink", "rm -rv dir/", "rm -d hollow dir", "rm -r . dir/..")
	h.Declines(t, "rm -i a.txt", "rm -rf /workspace", "rm -rf /", "rm -r dirlink/")
	h.Explore(t, unordered, 20, tooltest.Combine("rm", []string{"", "-f", "-rv", "-rf", "-dv"}, paths))
}

func TestCp(t *testing.T) {
	h := sample(t)
	h.Each(t, unordered, `
		cp
		cp a.txt
		cp run.sh new
		cp -v run.sh b.go
		cp a.txt a.txt
		cp a.txt link
		cp a.txt b.go dir/ hollow
		cp a.txt b.go nope
		cp a.txt b.go empty
		cp -t hollow a.txt link
		cp -t nope a.txt
		cp -T a.txt b.go c
		cp -rv dir new
		cp -a dir/. other
		cp -rL dir/ hollow/
		cp -p a.txt b.go
		cp --preserve=timestamps a.txt new
		cp -n a.txt b.go
		cp -u b.go a.txt
		cp -u a.txt b.go
		cp --parents dir/sub/y.txt other/a.txt hollow
		cp /dev/null a.txt
		cp a.txt /dev/null
		cp a.txt /dev/stdout`)
	h.Each(t, tooltest.Case{Stdin: "piped\n"}, "cp /dev/stdin new")
	h.Each(t, tooltest.Case{Memory: 1 << 20, Expect: tooltest.Declined}, "cp /dev/zero new")
	h.Declines(t, "cp -r dir dir/sub", "cp -l a.txt new", "cp a.txt other/a.txt hollow", "cp /etc/passwd .")
	h.Explore(t, unordered, 60, tooltest.Combine("cp", []string{"-v", "-rv", "-aT", "-nr", "-Hru", "--remove-destination -v"}, paths, paths))
}

func TestMv(t *testing.T) {
	h := sample(t)
	h.Same(t, `
		mv a.txt new
		mv -v a.txt b.go dir nope hollow
		mv a.txt ./a.txt
		mv dir dir/sub
		mv -T dir other
		mv -T dir hollow
		mv dir a.txt
		mv -n a.txt b.go
		mv -nf a.txt b.go
		mv a.txt new/
		sh -c 'mkdir /tmp/t; mv dir a.txt /tmp/t; mv /tmp/t/a.txt b.go; mv /tmp/t back'`)
	h.Explore(t, tooltest.Case{}, 50, tooltest.Combine("mv", []string{"-v", "-T", "-n", "-u"}, paths, paths))
}

func TestLn(t *testing.T) {
	h := sample(t)
	h.Same(t, `
		ln -s a.txt new
		ln -sv /usr/bin/python3 dir
		ln -s dir/x.go
		ln -s a.txt b.go
		ln -sf b.go link
		ln -sfn other dirlink
		ln -sf a.txt a.txt
		ln -sfT a.txt dir
		ln -sr a.txt dir/sub/back
		ln -st hollow a.txt b.go`)
	h.Declines(t, "ln a.txt hard")
	h.Explore(t, tooltest.Case{}, 30, tooltest.Combine("ln", []string{"-sv", "-sf", "-sfn", "-srT"}, paths, paths))
}

func TestTouchAndTruncate(t *testing.T) {
	h := sample(t)
	h.Same(t, `
		touch
		touch new a.txt dir dangling nope/x
		touch -c new
		touch -a a.txt new
		touch -h link
		touch -d '2001-02-03 04:05:06.7' new
		touch -r a.txt -d '1 hour ago' b.go
		touch -r nope b.go
		touch -t 200102030405.06 a.txt
		touch -t 6902030405 a.txt
		truncate -s 0 a.txt new dir
		truncate -cs 1K a.txt new
		truncate -s +3 a.txt
		truncate -s -100 a.txt
		truncate -s %4 a.txt
		truncate -s /4 a.txt
		truncate -s '<2' a.txt empty`)
	h.Declines(t, "touch -", "touch -t 2001 a", "touch -d 9999-01-01 a", "truncate -s 1G new", "truncate -s x new")
	h.Explore(t, tooltest.Case{}, 20, tooltest.Combine("", []string{"touch", "touch -c", "touch -h", "truncate -s 2", "truncate -cs 2"}, paths))
}

func TestChmod(t *testing.T) {
	h := sample(t)
	h.Each(t, unordered, `
		chmod
		chmod 644
		chmod +x a.txt link nope dangling
		chmod -x run.sh
		chmod -Rv go-rwx,u+X dir/ dangling nope
		chmod -c 644 a.txt b.go
		chmod -f 644 nope
		chmod --reference=run.sh a.txt
		chmod u+q a.txt
		chmod 888 a.txt
		sh -c 'chmod 666 a.txt; chmod -w a.txt'`)
	h = tooltest.New(t, tools, tooltest.Fixture{Setup: "touch f s; mkdir d g; chmod 6751 s; chmod 3775 g"})
	h.Explore(t, tooltest.Case{}, 30, tooltest.Combine("chmod -v --", append(strings.Fields(strings.ReplaceAll(strings.Join(
		tooltest.Combine("", []string{"", "u", "go", "a"}, []string{"+", "-", "="}, []string{"", "w", "rX", "s", "t", "u", "g+w", "x,o=g"}), "\n"), " ", "")),
		"755", "0755", "00755", "4700", "=700", "+111", "-6000", "u=7", "17777", "u", "+x,"), []string{"f s d g"}))
}

func TestPaths(t *testing.T) {
	h := sample(t)
	h.Same(t, `
		basename
		basename a/b.c/ .c
		basename .c .c
		basename a -z
		basename a b c
		basename -az / // '' a//
		basename -s .c a.c b.h
		dirname a a/ a/b a//b// / // /a //a/b '' ./a ..
		readlink link a.txt dangling
		readlink -n link
		readlink -nv link a.txt
		realpath --relative-to=dir/sub a.txt dir/sub dirlink/x.go
		realpath -s dirlink/../link
		realpath -ms --relative-to=/a/b /a/c/../d`)
	all := strings.Join(paths, " ") + " dir/sub/up/../x .. /workspace//dir"
	h.Same(t, tooltest.Combine("", []string{"readlink -v", "readlink -fv", "readlink -e", "readlink -m", "realpath", "realpath -e", "realpath -m"}, []string{all})...)
}

func TestStatAndDu(t *testing.T) {
	h := sample(t)
	h.NeedExt4Sizes(t)
	h.Each(t, unordered, `
		stat -c '%n %N %s %a %A %F %f %h %u %U %g %G %b %B %o %y %Y %%' a.txt empty dir link 'two words' nope
		stat -L -c '%-10n|%5s|%04a|%#a|%.3Y|%.10y' link dangling
		stat --printf '%s\t\101\n' a.txt
		stat nope
		du
		du -sh . nope
		du -ah dir/ a.txt dirlink
		du -cb dir/sub dir dir/big other//
		du -d 1 --exclude='*.go' --exclude=sub -a
		du --si --apparent-size -a dir
		du -sm dir ''`)
	h.Declines(t, "stat a.txt", "stat -c %i a.txt", "stat -c %X a.txt", "stat -f .", "du --inodes", "du /")
}

func TestMktemp(t *testing.T) {
	h := sample(t)
	h.Same(t, "mktemp XX", "mktemp a b", "mktemp nope/XXX", "mktemp -qd nope/XXX", "mktemp -d -p nope", "mktemp -t name")
	for line, want := range map[string]string{
		"mktemp aXXXX.txt":                `^a\w{4}\.txt\n=file 0600`,
		"mktemp -d -p dir/":               `^dir/tmp\.\w{10}\n=directory 0700`,
		"mktemp --suffix=.go --tmpdir=. ": `^\./tmp\.\w{10}\.go\n=file 0600`,
		"mktemp -t b.XXX":                 `^hollow/b\.\w{3}\n=file 0600`,
		"mktemp -u":                       `^hollow/tmp\.\w{10}\n=$`,
	} {
		c := tooltest.Case{Args: tooltest.Words(t, line), Env: []string{"TMPDIR=hollow"}}
		for _, result := range []tooltest.Result{h.Real(t, c), h.Ours(t, c)} {
			got := result.Stdout + "=" + result.Tree["./"+strings.TrimPrefix(strings.TrimSpace(result.Stdout), "./")]
			if !regexp.MustCompile(want).MatchString(got) {
				t.Errorf("%s gave %q", line, got)
			}
		}
	}
}
