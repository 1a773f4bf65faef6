//go:build linux && amd64

package vm

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/guestinit"
	"github.com/berth/berth/internal/machine/kernel"
)

// WriteInitramfs writes a guest's first files, and returns their size. They are not compressed,
// which would only slow each start.
func WriteInitramfs(path string, program Program, modules []kernel.Module) (int64, error) {
	files, err := program.files()
	if err != nil {
		return 0, err
	}
	out, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	a := &archive{out: bufio.NewWriter(out), dirs: map[string]bool{"/": true}}
	a.addDir(guestinit.ModulesDir)
	for i, module := range modules {
		a.addFile(fmt.Sprintf("%s/%02d-%s", guestinit.ModulesDir, i, module.Name), bytes.NewReader(module.Data), int64(len(module.Data)))
	}
	for _, file := range files {
		source, err := os.Open(file.source)
		if err != nil {
			return 0, errors.Join(err, out.Close())
		}
		a.addFile(file.name, source, file.size)
		a.err = errors.Join(a.err, source.Close())
	}
	a.addHeader("TRAILER!!!", 0, 0)
	return a.size, errors.Join(a.err, a.out.Flush(), out.Close())
}

// An archive is a cpio archive in the "newc" format.
type archive struct {
	out  *bufio.Writer
	dirs map[string]bool
	size int64
	err  error
}

func (a *archive) addDir(path string) {
	if !a.dirs[path] {
		a.dirs[path] = true
		a.addDir(filepath.Dir(path))
		a.addHeader(path, unix.S_IFDIR|0o755, 0)
	}
}

func (a *archive) addFile(path string, content io.Reader, size int64) {
	a.addDir(filepath.Dir(path))
	a.addHeader(path, unix.S_IFREG|0o755, size)
	a.addPadded(content, size)
}

func (a *archive) addHeader(path string, mode, size int64) {
	name := strings.TrimPrefix(path, "/") + "\x00"
	header := "070701"
	// The inode, mode, user, group, links, time, size, four device numbers, the name's length and a checksum.
	for _, field := range []int64{0, mode, 0, 0, 1, 0, size, 0, 0, 0, 0, int64(len(name)), 0} {
		header += fmt.Sprintf("%08x", field)
	}
	a.addPadded(strings.NewReader(header+name), int64(len(header+name)))
}

func (a *archive) addPadded(content io.Reader, size int64) {
	padding := make([]byte, -size&3)
	_, copyErr := io.CopyN(a.out, content, size)
	_, padErr := a.out.Write(padding)
	a.size, a.err = a.size+size+int64(len(padding)), errors.Join(a.err, copyErr, padErr)
}
