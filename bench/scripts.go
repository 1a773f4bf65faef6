package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/isolate/quickjs"
	"github.com/berth/berth/pkg/api"
)

var scriptSuites = []suite{{"javascript", javaScript}}

// module runs a JavaScript job that must give a value.
func (b *bench) module(source string) string {
	result := must(b.Exec(b.ctx, api.ExecRequest{Workspace: "w", Language: "js", Command: api.Text(source)}))
	if result.Value == nil {
		panic(fmt.Errorf("%q: %s: %s %s", source, result.Status, result.Reason, result.Stderr))
	}
	return string(result.Value)
}

func same(got, want string) {
	if got != want {
		panic(fmt.Errorf("got %.200q, want %.200q", got, want))
	}
}

const readMany = `import fs from "node:fs";
const start = performance.now();
let bytes = 0;
for (const dir of fs.readdirSync("many")) for (const name of fs.readdirSync("many/" + dir)) bytes += fs.readFileSync("many/" + dir + "/" + name, "utf8").length;
const taken = performance.now() - start;
`

func javaScript(b *bench) {
	const small, line, files = `{"name":"berth","version":"1.0.0","tags":["a","b"],"nested":{"ok":true}}`, "a line of some source file\n", 1000
	dir := must(os.MkdirTemp(b.dir, ""))
	check(os.WriteFile(dir+"/small.json", []byte(small), 0o644))
	for n := range files {
		path := fmt.Sprintf("%s/many/%d/%d.txt", dir, n/50, n)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, fmt.Appendf(nil, "%s%04d", strings.Repeat(line, 75), n), 0o644))
	}
	b.load("w", dir)
	// The server has none of this process's settings for npm.
	tarball := strings.TrimSpace(run(b.dir, "npm", "pack", quickjs.Package, "--prefer-offline", "--loglevel=error"))
	b.restart("BERTH_JS_ENGINE=" + filepath.Join(b.dir, tarball))
	node := func(source string) string {
		return strings.TrimSpace(run(dir, "node", "--input-type=module", "-e", source))
	}

	const read = `import fs from "node:fs"; const value = JSON.parse(fs.readFileSync("small.json", "utf8"));`
	ours := func() { same(b.module(read+"export default value"), small) }
	compare("A module that returns a small JSON file, against `cat` of it in the isolate", 1.5, 3000,
		ours, func() { same(b.exec("w", api.BackendIsolate, "cat small.json"), small) })
	compare("The same, against starting `node`", 1.0/8, 100,
		ours, func() { same(node(read+"console.log(JSON.stringify(value))"), small) })

	total := fmt.Sprint(files * (75*len(line) + 4))
	compare("A module that reads 1,000 files of 2 KB, against starting `node` for it", 1, 100,
		func() { same(b.module(readMany+"export default bytes"), total) }, func() { same(node(readMany+"console.log(bytes)"), total) })
	var loops [2][]time.Duration
	for range 50 {
		for side, millis := range []string{b.module(readMany + "export default taken"), node(readMany + "console.log(taken)")} {
			loops[side] = append(loops[side], time.Duration(must(strconv.ParseFloat(millis, 64))*float64(time.Millisecond)))
		}
	}
	reportRatio("The reading alone, by each one's own clock", median(loops[0]), median(loops[1]), 1)
}
