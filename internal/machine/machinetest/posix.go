package machinetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/testenv"
)

var posix = []scenario{
	{"go-fuse's posixtest", func(t *testing.T, w *Workspace) {
		program := filepath.Join(t.TempDir(), "posixtest")
		build := exec.CommandContext(t.Context(), testenv.Need(t, "go"), "test", "-c", "-ldflags=-s -w", "-o", program, "github.com/hanwen/go-fuse/v2/posixtest")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		data, err := os.ReadFile(program)
		equal(t, "reading the program", err, nil)
		w.edit("posixtest", string(data), "older", "/", "older/f", "f")
		for _, dir := range []string{"/workspace/older", "/tmp"} {
			r := w.Try("chmod +x posixtest; ./posixtest -test.v -posixdir " + dir)
			if passed := strings.Count(r.Stdout, "--- PASS: TestAll/"); r.Err != nil || r.ExitCode != 0 || passed < 28 {
				t.Errorf("in %s, %d passed: %v\n%s%s", dir, passed, r.Err, r.Stdout, r.Stderr)
			}
		}
	}},
	{"files of the base take links, locks, maps and syncs", func(t *testing.T, w *Workspace) {
		w.need("python3")
		w.edit("linked", "old", "locked", "old", "mapped", "old", "held", "old")
		w.Expect(`ln linked other; printf new >other; cat linked; stat -c ' %h' linked; test linked -ef other
			exec 3<locked; flock 3; echo >>locked; flock -n locked true || echo excluded
			exec 4<held; before=$(stat -c %i held); printf new >held; cat <&4; test $before = $(stat -c %i held) && echo ' same'
			python3 -c '
import fcntl, mmap, os
fd = os.open("mapped", os.O_RDWR)
fcntl.lockf(fd, fcntl.LOCK_EX, 1, 1)
shared = mmap.mmap(fd, 3)
if os.fork() == 0:
    try: fcntl.lockf(os.open("mapped", os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB, 2, 0)
    except BlockingIOError: shared[:] = b"new"
    os._exit(0)
os.wait()
shared.flush(); os.fsync(fd); os.fsync(os.open(".", os.O_RDONLY))'`, "new 2\nexcluded\nnew same\n")
		w.moveOn()
		w.Expect("cat linked other mapped held", "newnewnewnew")
	}},
	{"holes neither travel nor fill the disk", func(t *testing.T, w *Workspace) {
		const look = "for at in 0 100 255; do dd if=sparse bs=1M skip=$at count=1 status=none | tr -d '\\0'; done; stat -c ' %s' sparse"
		moved := func() int64 { return w.pool.driver.received.Load() + w.pool.driver.sent.Load() }
		before := moved()
		w.Run("printf a >sparse; printf b | dd of=sparse bs=1M seek=100 status=none; truncate -s 256M sparse")
		w.moveOn()
		w.Expect("printf c >>sparse; test $(du -m sparse | cut -f1) -lt 16 && echo sparse", "sparse\n")
		if moved := moved() - before; moved > 24<<20 {
			t.Errorf("%d bytes travelled", moved)
		}
		w.Expect(look+"; tail -c1 sparse", "ab 268435457\nc")
	}},
}

// RunTools has whole toolchains do their work, on a driver whose machines see the host's software and Go's root.
func RunTools(t *testing.T, driver machine.Driver, goRoot string) {
	run(t, driver, []scenario{
		{"a Python venv", func(t *testing.T, w *Workspace) {
			w.need("python3")
			w.edit("wheel", "/", "wheel/greet.py", "def main(): print('hello')\n", "wheel/greet-1.dist-info", "/", "wheel/greet-1.dist-info/RECORD", "greet.py,,\n",
				"wheel/greet-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1\n",
				"wheel/greet-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
				"wheel/greet-1.dist-info/entry_points.txt", "[console_scripts]\ngreet = greet:main\n")
			const pip = "venv/bin/pip --quiet --disable-pip-version-check "
			w.Run("(cd wheel; python3 -m zipfile -c ../greet-1-py3-none-any.whl *); python3 -m venv venv; " + pip + "install --no-index *.whl")
			w.Expect("venv/bin/greet", "hello\n")
			w.moveOn()
			equal(t, "changes by running it again", w.changed(w.Expect("venv/bin/greet", "hello\n")), "")
			w.Expect(pip+"uninstall --yes greet; find venv -name 'greet*' ! -name '*.pyc'", "")
		}},
		{"npm install", func(_ *testing.T, w *Workspace) {
			w.need("npm")
			const (
				pack = `for v in 1 2; do mkdir -p package/lib
					echo "{\"name\": \"greet\", \"version\": \"$v.0.0\", \"bin\": {\"greet\": \"lib/greet.js\"}}" >package/package.json
					printf '#!/usr/bin/env node\nconsole.log("hello", %s + "")' $v >package/lib/greet.js; tar czf $v.tgz package; rm -r package; done`
				install = "npm install --offline --no-audit --no-fund --no-update-notifier --silent "
			)
			w.Expect(pack+"; echo {} >package.json; "+install+"./1.tgz; node_modules/.bin/greet", "hello 1\n")
			w.moveOn()
			w.Expect(install+"./2.tgz; node_modules/.bin/greet; ls -A node_modules", "hello 2\n.bin\n.package-lock.json\ngreet\n")
		}},
		{"go test", func(t *testing.T, w *Workspace) {
			if os.Getenv("BERTH_TEST_ALL") == "" {
				t.Skip("it compiles Go's library: set BERTH_TEST_ALL=1")
			}
			saved, _ := w.saving(t)
			tools := env("PATH="+goRoot+"/bin:/usr/bin", "GOPROXY=off", "GOTOOLCHAIN=local", "CGO_ENABLED=0")
			w.edit("go.mod", "module sample\n\ngo 1.22\n", "a_test.go", "package a\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) {}\n")
			w.Expect("go test -vet=off . | cut -f1,2", "ok  \tsample\n", tools, saved)
			w.moveOn()
			w.Expect("go test -vet=off .", "ok  \tsample\t(cached)\n", tools, saved)
		}},
	})
}
