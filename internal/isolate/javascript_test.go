package isolate_test

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/isolate"
	"github.com/berth/berth/internal/isolate/quickjs"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/shell/shelltest"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/jetstreamfs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type scriptResult struct {
	job.Outcome
	stdout, stderr string
	err            error
}

func (r scriptResult) String() string {
	return fmt.Sprintf("value %.300s, status %d, stopped %t, error %v, stdout %.300q, stderr %.900q", r.Value, r.ExitCode, r.Stopped, r.err, r.stdout, r.stderr)
}

func script(edit *jetstreamfs.Edit, source string) *job.Attempt {
	a := shelltest.Attempt(edit, source)
	a.Language = "js"
	return a
}

func runScript(ctx context.Context, t testing.TB, a *job.Attempt) (result scriptResult) {
	t.Helper()
	testenv.Need(t, "npm")
	var stdout, stderr shelltest.Buffer
	a.Stdout, a.Stderr = &stdout, &stderr
	result.Outcome, result.err = start(t).Run(ctx, a)
	result.stdout, result.stderr = stdout.String(), stderr.String()
	return result
}

func expectValue(t *testing.T, a *job.Attempt, want string) {
	t.Helper()
	if got := runScript(t.Context(), t, a); got.err != nil || got.ExitCode != 0 || string(got.Value) != want {
		t.Errorf("%.400s\ngave %v\nwant %s", a.Command, got, want)
	}
}

// withFiles returns an Edit that holds executable files.
func withFiles(t testing.TB, files map[string]string) *jetstreamfs.Edit {
	t.Helper()
	edit := testenv.Edit(t)
	v := view.New(t.Context(), edit, view.Options{})
	for name, content := range files {
		if err := errors.Join(v.FS(job.Root).MkdirAll(path.Dir(name), 0o755), v.FS(job.Root).WriteFile(name, []byte(content), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	if err := v.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	return edit.Tree().Edit()
}

var project = map[string]string{
	"src/sum.ts": "import type { Nothing } from './types';\n\nexport interface Row { n: number }\nexport enum Unit { One = 1 }\n" +
		"export const sum = (rows: Row[]): number => rows.reduce((s, r) => s + r.n * Unit.One, 0);\n\nexport function fail(): never {\n  throw new RangeError('inner');\n}\n",
	"src/index.ts":    `export * from "./sum.js"`,
	"src/rows.json":   `{"rows": [{"n": 1}, {"n": 2}]}`,
	"src/broken.ts":   "\n\nconst a: = 1",
	"src/broken.mjs":  "\n\n\nconst = 1",
	"src/broken.json": `{`,
	"src/lacking.js":  "// a comment\nimport './nowhere.js'",
	"src/old.cts":     "const n: number = 4;\nexport = { n }",
	"src/old.cjs":     "exports.fail = () => { null.x }",
}

func TestModulesGiveValues(t *testing.T) {
	for source, want := range map[string]string{
		`export default (input) => ({ twice: input.n * 2 })`:                       `{"twice":42}`,
		`export default async ({ n }) => { await null; return [n, "é😀\ud800"] }`:   `[21,"é😀\ud800"]`,
		`export default await new Promise((done) => setTimeout(done, 5, "later"))`: `"later"`,
		`export default Promise.resolve(null)`:                                     `null`,
		`export default { a: undefined, at: new Date(0), url: new URL("a:b") }`:    `{"at":"1970-01-01T00:00:00.000Z","url":"a:b"}`,
		`const a = {}; export default [a, { a }]`:                                  `[{},{"a":{}}]`,
		`console.log("no value") // and a comment at the end`:                      ``,
		`export default () => {}`:                                                  ``,
		``:                                                                         ``,
		`export default process.argv`:                                              `["berth","/workspace/src/[main]","one","two words"]`,
		`import { env } from "node:process"; export default env.TZ`:                `"UTC"`,
		`import fs from "fs"; export default fs.readFileSync(0, "utf8")`:           `"typed"`,
		`let s = ""; export default new Promise((done) => process.stdin.on("data", (d) => s += d).on("end", () => done(s)))`: `"typed"`,

		`interface In { n: number }; export default (input: In): number => input.n`:                                `21`,
		`const same = (x) => x; export default same<string>("typed call")`:                                         `"typed call"`,
		`import { sum } from "./"; import data from "./rows.json"; export default sum(data.rows)`:                  `3`,
		`import { sum, type Row } from "./sum.ts"; export default sum([{ n: 5 } as Row])`:                          `5`,
		`import { n } from "./old.cts"; export default n`:                                                          `4`,
		`const twice = (f: any) => () => 2 * f(); class A { @twice n() { return 2 } }; export default new A().n()`: `4`,
		`function depth(n) { return n && 1 + depth(n - 1) }; export default depth(4500)`:                           `4500`,
		`function f() { f() }; let name; try { f() } catch (e) { name = e.name }; export default name`:             `"RangeError"`,
		`import fs from "fs"; let code; try { fs.existsSync("/etc/passwd") } catch (e) { code = e.code }
		 export default [code, fs.existsSync("sum.ts")]`: `["ERR_NEEDS_LINUX",true]`,
	} {
		a := script(withFiles(t, project), source)
		a.Cwd, a.Input, a.Args, a.Stdin = "/workspace/src", []byte(`{"n": 21}`), []string{"one", "two words"}, strings.NewReader("typed")
		expectValue(t, a, want)
	}
}

func TestBadModulesSayWhatAndWhere(t *testing.T) {
	for source, want := range map[string][]string{
		"\nconst = 1":  {"SyntaxError", "at /workspace/[main]:2:7"},
		"while (true)": {"SyntaxError"},
		"\n\nnull.x":   {"TypeError", "/workspace/[main]:3:"},
		"type A = 1;\ntype B = 2;\nthrow new Error('mine' as string)":         {"Error: mine", "/workspace/[main]:3:"},
		`throw { not: "an error" }`:                                           {"Uncaught { not: 'an error' }"},
		`throw new SyntaxError("once")`:                                       {"SyntaxError: once"},
		`export default async () => { throw new Error("rejected") }`:          {"Error: rejected", "[main]:1:"},
		`Promise.reject(new Error("unhandled")); export default 1`:            {"Error: unhandled"},
		`setTimeout(() => { throw new Error("late") })`:                       {"Error: late"},
		`await new Promise(() => {})`:                                         {"top-level await", "never settles"},
		`export default () => new Promise(() => {})`:                          {"value", "never settles"},
		`export default { a: [1, { b: 1n }] }`:                                {"value.a[1].b is a bigint"},
		`const a = { b: {} }; a.b.c = a; export default a`:                    {"value.b.c is a cycle"},
		`export default () => () => {}`:                                       {"value is a function"},
		`export default [0 / 0]`:                                              {"value[0] is NaN"},
		`export default { m: new Map() }`:                                     {"value.m is an instance of Map"},
		`export default "<".repeat(50000)`:                                    {"over the limit of 256 KiB"},
		`let a = []; for (let i = 0; i < 600; i++) a = [a]; export default a`: {"at most 500 levels"},
		`import "./src/lacking.js"`:                                           {"Cannot find module './nowhere.js'", "at /workspace/src/lacking.js:2:8"},
		`import "left-pad"`:                                                   {"Cannot find module 'left-pad'", "ERR_MODULE_NOT_FOUND"},
		`import { nothing } from "./src/sum.ts"; nothing()`:                   {"SyntaxError", "nothing"},
		`import "/etc/passwd"`:                                                {`the path "/etc" needs Linux`},
		`import "https://example.invalid/a.js"`:                               {"only the workspace's files"},
		`import { spawn } from "child_process"`:                               {"node:child_process is not supported", "Linux"},
		`await import("node:http")`:                                           {"node:http is not supported", "Linux"},
		`import { watch } from "node:fs"; watch(".")`:                         {"fs.watch is not supported", "Linux"},
		`(1).toLocaleString("de")`:                                            {"the locale de is not supported"},
		`import "./src/broken.ts"`:                                            {"SyntaxError", "at /workspace/src/broken.ts:3:10"},
		`import "./src/broken.mjs"`:                                           {"SyntaxError", "at /workspace/src/broken.mjs:4:"},
		`import "./src/broken.json"`:                                          {"SyntaxError: /workspace/src/broken.json"},
		`import { fail } from "./src"; fail()`:                                {"RangeError: inner\n    at fail (/workspace/src/sum.ts:8:"},
		`import { fail } from "./src/old.cjs"; fail()`:                        {"TypeError", "/workspace/src/old.cjs:1:2"},
		`function f() { f() }; f()`:                                           {"RangeError: Maximum call stack size exceeded", "at f (/workspace/[main]:1:"},
		`JSON.parse("[".repeat(1e6))`:                                         {"RangeError"},
		`let a = []; for (let i = 0; i < 1e5; i++) a = [a]; String(a)`:        {"RangeError"},
		`let p = {}; for (let i = 0; i < 1e5; i++) p = new Proxy(p, {}); p.x`: {"RangeError"},
		`new RegExp("(".repeat(1e6))`:                                         {"Error"},
		"let a: 1 = " + strings.Repeat("[", 200_000):                          {"nested too deeply"},
		strings.Repeat("(", 200_000):                                          {"RangeError"},
	} {
		got := runScript(t.Context(), t, script(withFiles(t, project), source))
		for _, text := range want {
			if got.err != nil || got.ExitCode == 0 || !strings.Contains(got.stderr, text) || strings.Contains(got.stderr, "berth:runtime") {
				t.Errorf("%.100s\ngave %v\nwant %q", source, got, text)
			}
		}
	}
}

func TestRunawayScriptsAreStopped(t *testing.T) {
	expectValue(t, script(testenv.Edit(t), "export default 1"), "1") // The engine is loaded before any clock runs.
	for _, source := range []string{
		`for (;;);`, `for (;;) try { for (;;); } finally { continue }`, `/(a+)+$/.test("a".repeat(99) + "b")`, `for (;;) await null`,
		`setInterval(() => {}, 1e6)`, `Array(2 ** 32 - 1).lastIndexOf(1); for (;;);`, `import { exec } from "berth:shell"; exec("while :; do :; done")`,
	} {
		edit := testenv.Edit(t)
		ctx, cancel := context.WithCancel(t.Context())
		a := script(edit, `import fs from "fs"; fs.writeFileSync("kept", "1"); console.log(); `+source)
		a.Stdout = writerFunc(func() { time.AfterFunc(20*time.Millisecond, cancel) })
		if outcome, err := start(t).Run(ctx, a); err != nil || !outcome.Stopped {
			t.Errorf("%s gave %+v, %v", source, outcome, err)
		}
		cancel()
		expect(t, edit, "cat kept", "1")
	}
}

type writerFunc func()

func (w writerFunc) Write(p []byte) (int, error) { w(); return len(p), nil }

func TestMemoryBombsMeetTheLimit(t *testing.T) {
	for _, source := range []string{
		`const a = []; for (;;) a.push(new Array(1000).fill(a))`, `let s = "x"; for (;;) s = (s + s).toUpperCase()`,
		`for (;;) try { new ArrayBuffer(1 << 30) } catch {}`, `import fs from "fs"; fs.readFileSync("/dev/zero")`,
		`import fs from "fs"; try { for (;;) fs.appendFileSync("f", new Uint8Array(1e6)) } catch {}`,
	} {
		a := script(testenv.Edit(t), source)
		a.Limits.MemoryBytes = 16 << 20
		got := runScript(t.Context(), t, a)
		if limit, ok := errors.AsType[*abandon.LimitError](got.err); !ok || *limit != *abandon.BytesLimit("memory", 16<<20) {
			t.Errorf("%s gave %v", source, got)
		}
	}
	for source, want := range map[string]string{
		`exec("yes")`: `"ERR_LIMIT"`, `for (;;) fs.openSync(".")`: `"EMFILE"`,
	} {
		a := script(testenv.Edit(t), `import fs from "fs"; import { exec } from "berth:shell"; export default () => { try { `+source+` } catch (e) { return e.code } }`)
		a.Limits.MemoryBytes = 16 << 20
		expectValue(t, a, want)
	}
}

func TestExitKeepsTheStatusAndTheChanges(t *testing.T) {
	edit := testenv.Edit(t)
	got := runScript(t.Context(), t, script(edit, `import fs from "fs"; fs.writeFileSync("f", "1"); try { process.exit(7) } finally { console.log("unreachable") }`))
	if got.err != nil || got.ExitCode != 7 || got.stdout != "" {
		t.Error(got)
	}
	expect(t, edit, "cat f", "1")
}

func TestScriptsShareNothing(t *testing.T) {
	const source = `import fs from "node:fs"; const found = [globalThis.mark, Array.prototype.mark, fs.mark, process.env.MARK].join("");
		globalThis.mark = Array.prototype.mark = fs.mark = process.env.MARK = 1;
		console.log(Math.random()); console.log(crypto.randomUUID()); if (Math.random() < 0.5) process.exit(found.length); process.exitCode = found.length`
	var all sync.WaitGroup
	var seen sync.Map
	for range 4 {
		all.Go(func() {
			for range 15 {
				got := runScript(t.Context(), t, script(jetstreamfs.NewScratch(nil), source))
				if got.err != nil || got.ExitCode != 0 || got.stdout == "" {
					t.Error(got)
				}
				for line := range strings.Lines(got.stdout) {
					if _, again := seen.LoadOrStore(line, true); again {
						t.Errorf("two jobs drew %s", line)
					}
				}
			}
		})
	}
	all.Wait()
}

func TestShellRunsInTheSameTransaction(t *testing.T) {
	const prelude = `import fs from "node:fs"; import { exec, quote } from "berth:shell";
		const fails = (...args) => { try { exec(...args) } catch (e) { return e.code + ": " + e.message.split(",")[0] } };`
	for source, want := range map[string]string{
		`fs.writeFileSync("a", "1"); const r = exec("cat a; echo 2 > b; echo e >&2; exit 3"); export default [r, fs.readFileSync("b", "utf8")]`:  `[{"exitCode":3,"stdout":"1","stderr":"e\n"},"2\n"]`,
		`fs.mkdirSync("d"); process.env.A = "a"; export default exec('echo $PWD $A $B; cat', { cwd: "d", env: { B: "b" }, stdin: "in" }).stdout`: `"/workspace/d a b\nin"`,
		`export default exec("printf %s " + quote("it's $x") + "; printf '\\377'", { encoding: "buffer" }).stdout.toString("latin1")`:            `"it's $xÿ"`,
		`fs.writeFileSync("/tmp/t", "t"); export default exec("cat /tmp/t; rm /tmp/t").stdout`:                                                   `"t"`,
		`fs.writeFileSync("a", "1"); export default exec("git init -q && git add a && git commit -qm first && git log --format=%s").stdout`:      `"first\n"`,
		`export default [fails("python3 -V"), fails("cat /etc/passwd"), fails("f() { f; }; f").split(":")[0], fails(":", { cwd: "no" })]`: `["ERR_NEEDS_LINUX: python3 needs Linux",` +
			`"ERR_NEEDS_LINUX: the path \"/etc\" needs Linux","ERR_LIMIT","ENOENT: ENOENT: no such file or directory"]`,
		// What a declined command did is undone, in open files too.
		`fs.writeFileSync("a", "1"); const fd = fs.openSync("o", "w"); fs.writeSync(fd, "x");
		 fails("echo 2 >> a; echo 3 > new; echo 4 >> o; mv o p; echo 5 > /tmp/t; node -v"); fs.writeSync(fd, "y");
		 export default exec("ls; cat a o").stdout`: `"a\no\n1xy"`,
	} {
		expectValue(t, script(testenv.Edit(t), prelude+source), want)
	}
}

func TestWithoutTheEngineOnlyJavaScriptFails(t *testing.T) {
	opts := must(options())
	opts.JavaScript = quickjs.Source{File: "testdata/node/show.mjs"}
	r := must(isolate.New(t.Context(), opts))
	defer r.Close()
	if _, err := r.Run(t.Context(), script(testenv.Edit(t), "")); err == nil || !strings.Contains(err.Error(), "--js-engine") {
		t.Errorf("a script gave %v", err)
	}
	if got, err := shelltest.Run(t.Context(), r, testenv.Edit(t), "echo hi"); err != nil || got.Stdout != "hi\n" {
		t.Errorf("the shell gave %+v, %v", got, err)
	}
}

func BenchmarkScript(b *testing.B) {
	files := map[string]string{"a.json": `{"name": "berth", "list": [1, 2, 3], "nested": {"ok": true}}`}
	for n := range 1000 {
		files[fmt.Sprintf("many/%d/%d.txt", n/50, n)] = strings.Repeat("a line of text\n", 60)
	}
	edit := withFiles(b, files)
	for name, source := range map[string]string{
		"json":  `import fs from "node:fs"; export default JSON.parse(fs.readFileSync("a.json", "utf8"))`,
		"files": `import fs from "node:fs"; let n = 0; for (let i = 0; i < 1000; i++) n += fs.readFileSync("many/" + (i / 50 | 0) + "/" + i + ".txt", "utf8").length; export default n`,
		"loop":  `let n = 0; for (let i = 0; i < 1e6; i++) n = (n + i) % 7; export default n`,
	} {
		b.Run(name, func(b *testing.B) {
			runScript(b.Context(), b, script(edit, source))
			for r := start(b); b.Loop(); {
				if outcome, err := r.Run(b.Context(), script(edit, source)); outcome.Value == nil {
					b.Fatal(outcome, err)
				}
			}
		})
	}
}
