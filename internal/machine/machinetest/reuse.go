package machinetest

import (
	"testing"

	"github.com/berth/berth/internal/job"
)

// reuse is about the files that a machine keeps from one job for the next.
var reuse = []scenario{
	{"what a job wrote does not travel back", func(t *testing.T, w *Workspace) {
		const sums = "md5sum d/* | md5sum"
		w.Run("mkdir d; head -c 3M /dev/urandom >d/large")
		want := w.Run("for i in {1..50}; do echo $RANDOM >d/$i; done; " + sums)
		equal(t, "bytes fetched by the second job", want.Usage.SyncedInBytes, 0)
		w.edit("d/outside", "edit")
		r := w.Expect("cat d/outside; rm d/outside; "+sums, "edit"+want.Stdout)
		equal(t, "bytes fetched by the third", r.Usage.SyncedInBytes, int64(len("edit")))
		w.moveOn()
		w.Expect(sums, want.Stdout)
	}},
	{"what a job wrote gives way to later edits", func(t *testing.T, w *Workspace) {
		const write = "mkdir -p d/sub e/sub; for f in d/{same,edited,gone,sub/f} e/sub/f; do printf old >$f; done; touch -d @1600000000.123456789 d/edited"
		for _, between := range []string{"", "true"} { // Before the machine has taken the files in, and after.
			w.Run("rm -rf d e")
			if w.Run(write); between != "" {
				w.Run(between)
			}
			w.edit("d/edited", "new", "d/gone", "", "d/sub", "flat", "e", "", "e", "/", "e/sub", "/")
			w.Expect("grep -r . d e | sort", "d/edited:new\nd/same:old\nd/sub:flat\n")
			warm := w.Run(describeTree).Stdout
			w.moveOn()
			w.Expect(describeTree, warm)
		}
		w.Run("echo first >d/same")
		first := w.Head
		w.Run("echo second >d/same; chmod 700 d")
		w.Expect("cat d/same", "second\n")
		w.Head = first
		w.Expect("cat d/same; stat -c %a d", "first\n755\n")
	}},
	{"what a job wrote follows renamed and replaced directories", func(t *testing.T, w *Workspace) {
		w.edit("d", "/", "d/sub", "/", "d/sub/unwritten", "1", "e", "/", "e/unwritten", "2")
		w.change("echo 3 >d/sub/f; echo 4 >e/f")
		w.change("mv d swap; mv e d; mv swap e; echo 5 >e/sub/g; rm d/f")
		w.change("mv e/sub d/sub; rm -r e; mkdir -p e/sub; echo 6 >e/sub/g")
		w.edit("e/sub/unwritten", "7") // The directories that the last job replaced must not hide it.
		w.Expect("grep -r . d e | sort", "d/sub/f:3\nd/sub/g:5\nd/sub/unwritten:1\nd/unwritten:2\ne/sub/g:6\ne/sub/unwritten:7\n")
		w.Run("mv d moved; echo 8 >moved/f")
		w.edit("moved/sub/f", "", "d", "/", "d/f", "9") // Nor may a renamed one still lead to its old name.
		w.Expect("grep -r . d moved | sort", "d/f:9\nmoved/f:8\nmoved/sub/g:5\nmoved/sub/unwritten:1\nmoved/unwritten:2\n")
	}},
	{"what a job wrote has only what a commit keeps", func(t *testing.T, w *Workspace) {
		w.need("python3")
		w.Run(`mkdir d; echo 1 >d/one; ln d/one d/two; echo 2 >d/owned; chown 1:1 d/owned 2>/dev/null; echo 3 >d/marked
			python3 -c 'import os; [os.setxattr(p, "user.mark", b"x") for p in ("d", "d/marked")]'`)
		w.Expect(`stat -c '%h %u' d/*; python3 -c 'import os
for p in "d", "d/marked":
	try: print(os.getxattr(p, "user.mark"))
	except OSError: pass'`, "1 0\n1 0\n1 0\n1 0\n")
	}},
	{"what a job wrote is not kept if another could still change it", func(t *testing.T, w *Workspace) {
		writerInput, endWriter := gate(t)
		holderInput, tamper := gate(t)
		writer := w.Start("printf honest >f; echo $$ >/tmp/writer; echo ready; read", writerInput)
		writer.Await("ready")
		holder := w.Start("exec 3<>/proc/$(</tmp/writer)/root/workspace/f; echo ready; read; printf forged >&3", holderInput)
		holder.Await("ready")
		endWriter()
		w.Head = writer.Wait().Edit
		w.Expect("cat f", "honest")
		tamper()
		equal(t, "the late write's exit code", holder.Wait().ExitCode, 0)
		w.Expect("cat f", "honest")
	}},
	{"what jobs wrote takes a bounded part of the scratch space", func(t *testing.T, w *Workspace) {
		small := limit(job.Limits{ScratchBytes: 64 << 20}) // A sixteenth holds one of these files.
		w.Run("head -c 3M /dev/urandom >first", small)
		w.Run("head -c 3M /dev/urandom >second", small)
		equal(t, "bytes fetched of the last", w.Run("cat second >/dev/null", small).Usage.SyncedInBytes, 0)
		equal(t, "bytes fetched of the first", w.Run("cat first >/dev/null", small).Usage.SyncedInBytes, 3<<20)
		w.Run("head -c 5M /dev/urandom >third", small)
		equal(t, "bytes fetched of too large a file", w.Run("cat third >/dev/null", small).Usage.SyncedInBytes, 5<<20)
	}},
}
