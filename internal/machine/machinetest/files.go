package machinetest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// describeTree prints all that a workspace keeps.
const describeTree = `find . \( -type d -printf '%p d %m %T@\n' -o -printf '%p %y %m %T@ %s %l\n' \) | LC_ALL=C sort; find . -type f -print0 | LC_ALL=C sort -z | xargs -0r md5sum`

// change runs a script, and checks that the next job sees the tree that it left.
func (w *Workspace) change(script string) {
	w.t.Helper()
	w.Expect(describeTree, w.Run("set -e; "+script+"\n"+describeTree).Stdout)
}

// changeAndMoveOn is change, with a look from a new machine too.
func (w *Workspace) changeAndMoveOn(script string) {
	w.t.Helper()
	w.change(script)
	warm := w.Run(describeTree).Stdout
	w.moveOn()
	w.Expect(describeTree, warm)
}

var files = slices.Concat(changes, posix, systems)

var changes = []scenario{
	{"every kind of change is kept", func(t *testing.T, w *Workspace) {
		w.changeAndMoveOn(`mkdir -p a/b/c empty gone/deep opaque/old to-file; touch zero gone/deep/f opaque/old/f to-dir
			echo text >a/b/c/f; echo x >$'\xff\n odd'; echo x >$(printf %0255d 0); ln -s a/b link; ln -s $'/no\xfe' dangling
			echo linked >one; ln one two; head -c 3M /dev/urandom >large; truncate -s 2M sparse
			chmod 4711 one; chmod 0 zero; chmod 1700 empty; chmod 750 .
			touch -d @1234567890.123456789 a/b/c/f a; touch -hd @-5.5 link`)
		w.Expect(`stat -c '%n %a %.9Y' a/b/c/f a link; stat -c %a one zero empty .`,
			"a/b/c/f 644 1234567890.123456789\na 755 1234567890.123456789\nlink 777 -5.500000000\n4711\n0\n1700\n750\n")
		w.changeAndMoveOn(`rm -r gone opaque to-file to-dir; mkdir opaque to-dir; touch opaque/new to-dir/f; echo file >to-file
			echo more >>a/b/c/f; chmod 600 one; mv two three; ln -sfn a link; truncate -s 1000000 large; chmod 700 a/b`)
		w.Expect("ls opaque; cat one three", "new\nlinked\nlinked\n")
		w.changeAndMoveOn("find . -mindepth 1 -delete")
	}},
	{"directories can be renamed", func(t *testing.T, w *Workspace) {
		w.need("python3")
		w.change(`mkdir -p a/sub/deep b/in c empty x y; echo 1 >a/sub/deep/f; echo 2 >a/gone; echo 3 >b/in/f; echo 4 >c/f; ln -s f c/l
			touch x/1 y/2; chmod 700 a/sub; touch -d @1000 a/sub`)
		w.changeAndMoveOn(`rm a/gone; echo new >a/new; mv c c2; python3 -c '
import ctypes, os
os.rename("a", "a2/")
os.rename("in", "/workspace/a2/sub/deep/moved", src_dir_fd=os.open("b", os.O_RDONLY))
os.rename("c2", "empty")
assert ctypes.CDLL(None).renameat2(-100, b"x", -100, b"y", 2) == 0
try: os.rename("b", "a2")
except OSError as e: assert e.errno == 39, e'; echo edited >>a2/sub/deep/f`)
		w.Expect("find . ! -type d | sort; stat -c '%a %Y' a2/sub; cat a2/sub/deep/f; ls -A",
			"./a2/new\n./a2/sub/deep/f\n./a2/sub/deep/moved/f\n./empty/f\n./empty/l\n./x/2\n./y/1\n700 1000\n1\nedited\na2\nb\nempty\nx\ny\n")
	}},
	{"only what was written is a change", func(t *testing.T, w *Workspace) {
		w.need("python3")
		w.edit("d", "/", "d/opened", "same", "d/rewritten", "same", "d/mapped", "same", "d/large", string(randomBytes(2<<20)))
		r := w.Run("cat d/* >/dev/null; : <>d/opened; : >>d/large; chmod 644 d/opened; touch -a d/opened")
		equal(t, "changes by reading and opening", w.changed(r), "")
		equal(t, "the root's time", r.Edit.Tree().Root().ModTime, r.Edit.Base().Root().ModTime)
		equal(t, "changes by writing the same", w.changed(w.Run("printf same >d/rewritten")), "d/rewritten")
		r = w.Run(`python3 -c '
import mmap, os
before = os.stat("d/mapped")
mmap.mmap(os.open("d/mapped", os.O_RDWR), 4)[:] = b"else"
os.utime("d/mapped", ns=(before.st_atime_ns, before.st_mtime_ns))'`)
		equal(t, "changes that keep size and time", w.changed(r), "d/mapped")
	}},
	{"what a workspace cannot hold is named", func(t *testing.T, w *Workspace) {
		w.need("python3")
		w.edit("pipe", "a file")
		r := w.Run(`rm pipe; mkfifo pipe; touch kept; python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'`)
		equal(t, "warnings", strings.Join(r.Warnings, "\n"),
			`"pipe" was left out: a workspace cannot hold a named pipe`+"\n"+`"socket" was left out: a workspace cannot hold a socket`)
		w.Expect("ls", "kept\n")
		r = w.Run(`n=$(printf %0200d 0); for i in {1..25}; do mkdir $n; cd $n; done`)
		equal(t, "a warning of a long path", len(r.Warnings) == 1 && strings.Contains(r.Warnings[0], "too long"), true)
		w.Expect("find . -mindepth 1 -type d | wc -l", "20\n")
	}},
	{"only new chunks travel", func(t *testing.T, w *Workspace) {
		w.edit("large", string(randomBytes(24<<20)))
		sent := w.pool.driver.sent.Load()
		w.Run("dd if=large of=/dev/null bs=1 skip=10M count=1 status=none")
		if sent = w.pool.driver.sent.Load() - sent; sent > 3<<20 {
			t.Errorf("reading one byte moved %d", sent)
		}
		received := w.pool.driver.received.Load()
		sum := w.Run("{ head -c 9M large; echo inserted; tail -c +9M large; } >new; mv new large; md5sum large").Stdout
		if received = w.pool.driver.received.Load() - received; received > 3<<20 {
			t.Errorf("inserting a line moved %d bytes", received)
		}
		w.Expect("md5sum large", sum)
	}},
	{"random changes are kept", func(t *testing.T, w *Workspace) {
		random := rand.New(rand.NewPCG(1, 2))
		path := func() string { return "a/b/c/a/b"[2*random.IntN(3):][:1+2*random.IntN(3)] }
		steps := []string{
			"mkdir -p %[1]s", "mkdir -p %[1]s", "echo $RANDOM >%[1]s/f", "echo $RANDOM >>%[1]s", "rm -rf %[1]s", "mv -T %[1]s %[2]s",
			"mv %[1]s %[2]s", "ln -sT f %[1]s", "chmod 7$((RANDOM%%8))0 %[1]s", "cp -aT %[1]s %[2]s", "touch -d @$RANDOM %[1]s",
		}
		for range 25 {
			var script strings.Builder
			for range 8 {
				step := fmt.Sprintf(steps[random.IntN(len(steps))]+"%.0[2]s", path(), path())
				fmt.Fprintf(&script, "{ %s; } 2>/dev/null || true\n", step)
			}
			w.change(script.String())
		}
		w.changeAndMoveOn("true")
	}},
}

var revisions = []scenario{
	{"a job sees edits from outside", func(t *testing.T, w *Workspace) {
		const look = `for p in d/f d/new d/gone to-dir/f to-file link absent/f; do echo "$p=$(cat $p 2>/dev/null)"; done; ls . d`
		w.edit("d", "/", "d/f", "old", "d/gone", "gone", "to-dir", "file", "to-file", "/", "to-file/f", "f", "link", "->d/gone")
		w.Expect(look, "d/f=old\nd/new=\nd/gone=gone\nto-dir/f=\nto-file=\nlink=gone\nabsent/f=\n.:\nd\nlink\nto-dir\nto-file\n\nd:\nf\ngone\n")
		before := w.Head
		w.edit("d/f", "new", "d/new", "added", "d/gone", "", "to-dir", "/", "to-dir/f", "in", "to-file", "flat", "link", "->d/new", "absent", "/", "absent/f", "here")
		w.Expect(look, "d/f=new\nd/new=added\nd/gone=\nto-dir/f=in\nto-file=flat\nlink=added\nabsent/f=here\n.:\nabsent\nd\nlink\nto-dir\nto-file\n\nd:\nf\nnew\n")
		w.Head = before
		w.Expect("cat d/f link; ls to-file", "oldgonef\n")
	}},
	{"a job that is not committed leaves no trace", func(t *testing.T, w *Workspace) {
		w.edit("f", "kept")
		equal(t, "changes", w.changed(w.Start("echo changed >f; touch new").Wait()), "f new")
		w.Expect("cat f; ls", "keptf\n")
	}},
	{"what did not change stays cached", func(t *testing.T, w *Workspace) {
		const readAll = "cat d/* | wc -c"
		contents := []string{"d", "/"}
		for i := range 2500 { // More than one page.
			contents = append(contents, fmt.Sprintf("d/%04d", i), strings.Repeat("x", 400))
		}
		w.edit(contents...)
		w.Expect("wc -c <d/2499; test -e d/2500 || echo absent", "400\nabsent\n")
		w.edit("d/2500", "x", "d/2400", "")
		w.Expect(readAll, "999601\n")
		w.edit("d/0007", "edited")
		sent := w.pool.driver.sent.Load()
		w.Expect(readAll, "999207\n")
		if sent = w.pool.driver.sent.Load() - sent; sent > 16<<10 {
			t.Errorf("after a one-line edit, %d bytes went to the machine", sent)
		}
	}},
	{"concurrent jobs keep their own revisions", func(t *testing.T, w *Workspace) {
		var jobs []*Job
		var opens []func()
		for i := range 6 {
			if i%2 == 0 {
				w.edit("f", fmt.Sprint("revision ", i/2))
			}
			input, open := gate(t)
			j := w.Start(fmt.Sprintf("touch own-%d; echo ready; read; ls; cat f", i), input)
			j.Await("ready")
			jobs, opens = append(jobs, j), append(opens, open)
		}
		for i, j := range jobs {
			opens[i]()
			equal(t, "stdout", j.Wait().Stdout, fmt.Sprintf("ready\nf\nown-%d\nrevision %d", i, i/2))
			equal(t, "changes", w.changed(j.Wait()), fmt.Sprint("own-", i))
		}
		w.Expect("cat f", "revision 2")
	}},
}
