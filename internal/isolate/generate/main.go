// Command generate writes the compressed guest, or with -check fails unless it is current.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/berth/berth/internal/isolate/image"
)

func main() {
	check := flag.Bool("check", false, "compare the file with the source instead of writing it")
	file := flag.String("file", "internal/isolate/guest.wasm.zst", "the compressed guest")
	flag.Parse()
	if err := generate(*file, *check); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func generate(file string, check bool) error {
	module, err := image.Build(context.Background())
	if err != nil {
		return err
	}
	if packed, err := os.ReadFile(file); err == nil {
		if old, err := image.Decompress(packed); err == nil && bytes.Equal(old, module) {
			return nil
		}
	}
	if check {
		return errors.New(file + " is out of date: run go generate ./internal/isolate/...")
	}
	packed, err := image.Compress(module)
	if err != nil {
		return err
	}
	// A build that runs meanwhile must not embed half a file.
	if err := os.WriteFile(file+".new", packed, 0o644); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}
