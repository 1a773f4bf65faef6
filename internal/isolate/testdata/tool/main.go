// Command tool is built for WASI and for the host, which must print the same.
package main

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"
)

func main() {
	switch os.Args[1] {
	case "upper":
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			fmt.Println(strings.ToUpper(lines.Text()))
		}
	case "echo":
		fmt.Println(os.Args[2:], os.Getenv("NAME"))
		fmt.Fprintln(os.Stderr, "to stderr")
		os.Exit(len(os.Args))
	case "cat":
		for _, name := range os.Args[2:] {
			show(os.ReadFile(name))
		}
	case "files":
		files()
	case "yes":
		for {
			fmt.Println("y")
		}
	case "sleep":
		start := time.Now()
		time.Sleep(must(time.ParseDuration(os.Args[2])))
		fmt.Println(time.Since(start) >= must(time.ParseDuration(os.Args[2])), time.Now().Year() > 2020, rand.Text() != rand.Text())
	case "hoard":
		for hoard := [][]byte{}; ; {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func show(values ...any) {
	for _, value := range values {
		switch value := value.(type) {
		case error:
			for errors.Unwrap(value) != nil {
				value = errors.Unwrap(value)
			}
			fmt.Print(strings.Replace(strings.ToLower(value.Error()), "file number", "file descriptor", 1), " ")
		case []byte:
			fmt.Printf("%q ", value)
		case fs.FileInfo:
			fmt.Print(value.Name(), " ", value.Mode().Type(), " ", value.Size(), " ")
		default:
			fmt.Print(value, " ")
		}
	}
	fmt.Println()
}

func files() {
	show(os.MkdirAll("d/e", 0o755), os.Mkdir("d", 0o755), os.Mkdir("no/d", 0o755))
	f := must(os.Create("d/f"))
	show(f.WriteString("abcdef"))
	show(f.WriteAt([]byte("X"), 8))
	show(f.Seek(-2, io.SeekCurrent))
	show(io.ReadAll(f))
	part := make([]byte, 3)
	n, err := f.ReadAt(part, 7)
	show(part[:n], err, f.Truncate(4), f.Sync(), must(f.Stat()), f.Close())
	f = must(os.OpenFile("d/f", os.O_WRONLY|os.O_APPEND, 0))
	show(f.WriteString("+"))
	show(f.Read(part))
	show(os.Symlink("d/f", "link"), must(os.Readlink("link")), must(os.Lstat("link")), must(os.Stat("link")), must(os.ReadFile("link")))
	show(os.OpenFile("link", os.O_CREATE|os.O_EXCL, 0o644))
	show(os.ReadFile("missing"))
	show(os.ReadFile("d/f/below"))
	show(os.Chtimes("d/f", time.Unix(5, 0), time.Unix(7, 9)), must(os.Stat("d/f")).ModTime().UnixNano())
	show(os.Rename("d/f", "d/e/g"), os.Rename("d/f", "x"), os.Remove("d"), os.Remove("link"), os.Remove("link"))
	for n := range 300 {
		must(0, os.WriteFile(fmt.Sprintf("d/e/%040d", n), nil, 0o644))
	}
	show(len(must(os.ReadDir("d/e"))), must(os.ReadDir("d")), os.RemoveAll("d/e"), len(must(os.ReadDir("d"))))
	temporary := must(os.CreateTemp("", "tool"))
	show(os.WriteFile("/dev/null", part, 0), temporary.Close(), os.Remove(temporary.Name()))
}
