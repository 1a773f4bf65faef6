package isolate_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/shell/shelltest"
	"github.com/berth/berth/pkg/jetstreamfs"
)

func buildTool(dir string, env ...string) (string, error) {
	build := exec.Command("go", "build", "-o", filepath.Join(dir, "tool"), "./testdata/tool")
	build.Env = append(os.Environ(), env...)
	if messages, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, messages)
	}
	return filepath.Join(dir, "tool"), nil
}

var toolModule = sync.OnceValue(func() string {
	dir := must(os.MkdirTemp("", "tool"))
	defer os.RemoveAll(dir)
	return string(must(os.ReadFile(must(buildTool(dir, "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")))))
})

func withTool(t *testing.T) *jetstreamfs.Edit {
	return withFiles(t, map[string]string{"tool.wasm": toolModule(), "sub/a": "A", "b": "B"})
}

func TestProgramsSeeFilesAsOnLinux(t *testing.T) {
	native := exec.Command(must(buildTool(t.TempDir())), "files")
	native.Dir = t.TempDir()
	expect(t, withTool(t), "cd sub && ../tool.wasm files", string(must(native.Output())))
}

func TestProgramsRunInTheShell(t *testing.T) {
	edit := withTool(t)
	for script, want := range map[string]string{
		`NAME=é ./tool.wasm echo a 'b c' 2>&1; echo $?`:                                                   "[a b c] é\nto stderr\n4\n",
		`seq 20000 | sed s/^/a/ | ./tool.wasm upper | ./tool.wasm upper | tail -1`:                        "A20000\n",
		`./tool.wasm upper < b > out; ./tool.wasm upper <<< x >> out; cat out`:                            "B\nX\n",
		`./tool.wasm yes | head -1; echo ${PIPESTATUS[0]}`:                                                "y\n141\n",
		`cd sub; PWD=/nowhere ../tool.wasm cat a ../b /workspace/b`:                                       "\"A\" <nil> \n\"B\" <nil> \n\"B\" <nil> \n",
		`ln -s /etc/passwd l; ./tool.wasm cat l /tmp/none; rm l`:                                          "\"\" capabilities insufficient \n\"\" no such file or directory \n",
		`./tool.wasm sleep 20ms; timeout 0.05 ./tool.wasm sleep 1h; echo $?`:                              "true true true\n124\n",
		`PATH=.:$PATH tool.wasm cat b; echo b | xargs ./tool.wasm cat; find b -exec ./tool.wasm cat {} +`: strings.Repeat("\"B\" <nil> \n", 3),
		`cp tool.wasm t; chmod -x t; ./t 2>&1; echo $?`:                                                   "bash: line 1: ./t: Permission denied\n126\n",
	} {
		expect(t, edit.Tree().Edit(), script, want)
	}
	expectValue(t, script(edit, `import { exec } from "berth:shell"; export default exec("./tool.wasm upper", { stdin: "js" }).stdout`), `"JS\n"`)

	a, stayed := shelltest.Attempt(edit, "./tool.wasm hoard"), false
	a.Limits.MemoryBytes, a.Stay = 64<<20, func() { stayed = true }
	if _, err := start(t).Run(t.Context(), a); !errors.As(err, new(*abandon.LimitError)) || !stayed {
		t.Errorf("a program that hoards memory gave %v, and kept its job from Linux: %t", err, stayed)
	}
}

func sized(body string) string { return string(binary.AppendUvarint(nil, uint64(len(body)))) + body }

// command assembles a module whose _start is a function with the given locals and code. Its types are
// () → (), and (i32, i32) → i32. It has one page of memory, but for what sections says.
func command(code string, sections map[byte]string) string {
	all := map[byte]string{1: "\x02\x60\x00\x00\x60\x02\x7f\x7f\x01\x7f", 3: "\x01\x00", 5: "\x01\x00\x01", 7: "\x01\x06_start\x00\x00", 10: "\x01" + sized(code+"\x0b")}
	maps.Copy(all, sections)
	module := "\x00asm\x01\x00\x00\x00"
	for _, id := range slices.Sorted(maps.Keys(all)) {
		module += string(id) + sized(all[id])
	}
	return module
}

// calling returns a module that calls an import with two constants, and traps unless that gives the error number.
func calling(module, name, constants string, errno byte) string {
	return command("\x00"+constants+"\x10\x00\x41"+string(errno)+"\x47\x04\x40\x00\x0b", map[byte]string{
		2: "\x01" + sized(module) + sized(name) + "\x00\x01", 7: "\x01\x06_start\x00\x01",
	})
}

func TestBadProgramsLeaveTheWorkerWell(t *testing.T) {
	const wasi, largest = "wasi_snapshot_preview1", "\x41\xff\xff\xff\xff\x07"
	for name, c := range map[string]struct{ module, want string }{
		"empty":            {command("\x00", nil), "0"},
		"cut short":        {command("\x00", nil)[:19], "./m: cannot run this WebAssembly module: the module is cut short\n126"},
		"component":        {"\x00asm\x0d\x00\x01\x00", "not a core module of version 1\n126"},
		"ill typed":        {command("\x00\x6a", nil), "126"},
		"library":          {command("\x00", map[byte]string{7: "\x00"}), "it exports no _start, so it is not a WASI command\n126"},
		"foreign import":   {calling("env", "f", "\x41\x00\x41\x00", 0), "it imports \"env.f\", which is not of WASI preview 1\n126"},
		"wrong signature":  {calling(wasi, "fd_close", "\x41\x00\x41\x00", 0), "126"},
		"trap":             {command("\x00\x00", nil), "./m: wasm error: unreachable\n134"},
		"recursion":        {command("\x00\x10\x00", nil), "./m: stack overflow\n134"},
		"bad pointer":      {calling(wasi, "random_get", "\x41\x7f\x41\x7f", 21), "0"},
		"vast descriptor":  {calling(wasi, "fd_renumber", "\x41\x01"+largest, 8), "0"},
		"vast table":       {command("\x00", map[byte]string{4: "\x01\x70\x00\x80\x80\x80\x20"}), "more than 1048576 entries\n126"},
		"growing table":    {command("\x00\xd0\x70\x41\x80\x80\x80\x20\xfc\x0f\x00\x41\x7f\x47\x04\x40\x00\x0b", map[byte]string{4: "\x01\x70\x00\x00"}), "0"},
		"billion locals":   {command("\x01\x80\x80\x80\x80\x0f\x7f", nil), "126"},
		"billion segments": {command("\x00", map[byte]string{11: "\xff\xff\xff\xff\x0f"}), "126"},
		"our own global":   {command("\x00\x41\x00\x24\x01", nil), "it has no global 1\n126"},
		"hidden loop":      {command("\x00\xfd\x80\x03\x40\x0c\x00\x0b", nil), "not of WebAssembly 2.0\n126"},
	} {
		got, err := shelltest.Run(t.Context(), start(t), withFiles(t, map[string]string{"m": c.module}), "./m 2>&1; printf $?")
		if err != nil || !strings.HasSuffix(got.Stdout, c.want) || c.want == "0" && got.Stdout != "0" {
			t.Errorf("%s gave %+v, %v\nwant %q", name, got, err, c.want)
		}
	}
	vast := withFiles(t, map[string]string{"m": command("\x00", map[byte]string{5: "\x01\x00\x80\x80\x01"})})
	if _, err := shelltest.Run(t.Context(), start(t), vast, "./m"); !errors.As(err, new(*abandon.LimitError)) {
		t.Errorf("a module that starts with 1 GiB gave %v", err)
	}
}

func TestProgramsPayForTheirCallStacks(t *testing.T) {
	// It calls itself until a global reaches half a million, and then spins.
	deep := command("\x00\x23\x00\x41\x01\x6a\x24\x00\x23\x00\x41\xa0\xc2\x1e\x48\x04\x40\x10\x00\x0b\x03\x40\x0c\x00\x0b", map[byte]string{6: "\x01\x7f\x01\x41\x00\x0b"})
	a := shelltest.Attempt(withFiles(t, map[string]string{"m": deep}), "timeout 60 ./m")
	a.Limits.MemoryBytes = 20 << 20
	if outcome, err := start(t).Run(t.Context(), a); !errors.As(err, new(*abandon.LimitError)) {
		t.Errorf("gave %+v, %v", outcome, err)
	}
}

// One module ends with 0, and the other traps. Neither may be run in the other's stead, however they are swapped.
func TestProgramsAreKeptUnderTheirOwnHash(t *testing.T) {
	edit := withFiles(t, map[string]string{"good": command("\x00\x01\x01", nil), "bad": command("\x00\x01\x00", nil)})
	expect(t, edit.Tree().Edit(), `ln -s good m; for i in {1..100}; do ln -sfn bad m; ln -sfn good m; done | for i in {1..20}; do ./m; done 2> /dev/null; echo`, "\n")
	expect(t, edit, `./good; echo $?; ./bad 2> /dev/null; echo $?; cat bad > good; ./good 2> /dev/null; echo $?`, "0\n134\n134\n")
}

func TestBusyProgramsAreStopped(t *testing.T) {
	const forever = "\x00\x03\x40\x0c\x00\x0b"
	// Each function calls the next twice.
	tree, count := "", byte(100)
	for n := byte(1); n < count; n++ {
		tree += sized("\x00\x10" + string(n) + "\x10" + string(n) + "\x0b")
	}
	for name, module := range map[string]string{
		"loop":           command(forever, nil),
		"start function": command(forever, map[byte]string{8: "\x00"}),
		"calls":          command("", map[byte]string{3: string(count) + strings.Repeat("\x00", int(count)), 10: string(count) + tree + sized("\x00\x0b")}),
		"fills":          command("\x00"+strings.Repeat("\x41\x00\x41\x01\x41\x80\x80\x80\x20\xfc\x0b\x00", 5000)+forever[1:], map[byte]string{5: "\x01\x00\x80\x08"}),
	} {
		// The first run may spend its time on compiling.
		got, err := shelltest.Run(t.Context(), start(t), withFiles(t, map[string]string{"m": module}), "timeout 0.5 ./m; timeout 0.1 ./m; echo $?")
		if err != nil || got.Stdout != "124\n" {
			t.Errorf("%s gave %+v, %v", name, got, err)
		}
	}
}
