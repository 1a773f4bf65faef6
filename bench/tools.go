package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/pkg/api"
)

// sorted puts lines in order, since a walk's own order is not defined.
func sorted(output string) string { return strings.Join(slices.Sorted(strings.Lines(output)), "") }

func code(script string) string { return "`" + strings.ReplaceAll(script, "|", `\|`) + "`" }

func textTools(b *bench) {
	source := goSource()
	b.load("source", source)
	for _, script := range []string{"grep -rn ErrUnexpectedEOF .", "find . -name '*.go'"} {
		b.compareScript(code(script)+" over Go's source tree, against GNU", 1, 20, "source", source, script)
	}
	var text []byte
	check(filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && len(text) < 20e6 && entry.Type().IsRegular() && strings.HasSuffix(path, ".go") {
			text = append(text, must(os.ReadFile(path))...)
		}
		return err
	}))
	dir := must(os.MkdirTemp(b.dir, ""))
	check(os.WriteFile(dir+"/text", text, 0o644))
	b.load("text", dir)
	for _, script := range []string{
		`grep -E 'func \(\w+ \*?\w+\) Close' text`, `grep -i 'timeout\|deadline' text`, `sed 's/err/problem/g' text | wc -c`, `sort text | wc -c`,
	} {
		b.compareScript(code(script)+" on 20 MB, against GNU", 2, 10, "text", dir, script)
	}
}

func gitStatus(b *bench) {
	dir := must(os.MkdirTemp(b.dir, ""))
	for i := range 10_000 {
		folder := fmt.Sprintf("%s/%d/%d", dir, i/1000, i/50%20)
		check(os.MkdirAll(folder, 0o755))
		check(os.WriteFile(fmt.Sprintf("%s/%d.txt", folder, i), []byte(strings.Repeat(fmt.Sprintln("a line of file", i), 100)), 0o644))
	}
	time.Sleep(time.Second) // Or git could trust no file's time, and would read them all.
	must(bash(dir, "git init -q && git add -A && git -c user.name=A -c user.email=a@example.com -c gc.auto=0 commit -qm first && git gc -q"))
	b.load("w", dir)
	const edit = "sed -i '50s/line/change/' 3/4/3210.txt"
	b.exec("w", api.BackendIsolate, edit)
	must(bash(dir, edit))
	for _, script := range []string{"git status", "git diff"} {
		b.compareScript(code(script)+" with one changed file in 10,000, against git", 1, 100, "w", dir, script)
	}
}
