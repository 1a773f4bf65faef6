package javascript

import (
	"context"
	"errors"
	"hash/fnv"
	"io"
	"math"
	"os"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/isolate/quickjs"
	"github.com/berth/berth/internal/view"
)

const maxOpenFiles = 4096

// onPath adapts a call that takes a path and gives only an error.
func onPath(call func(*view.FS, string) error) function {
	return func(s *session, a args) (any, error) { return nil, call(s.fs, a.String(0)) }
}

// onFile adapts a call whose first argument is a descriptor.
func onFile(call func(*session, *view.File, args) (any, error)) function {
	return func(s *session, a args) (any, error) {
		file, err := s.file(a.Int(0))
		if err != nil {
			return nil, err
		}
		return call(s, file, a)
	}
}

var fileFunctions = map[string]function{
	"cwd":       func(s *session, _ args) (any, error) { return s.fs.Cwd(), nil },
	"chdir":     (*session).chdir,
	"open":      (*session).open,
	"close":     onFile((*session).close),
	"read":      onFile((*session).read),
	"write":     onFile((*session).write),
	"readRest":  onFile(func(_ *session, f *view.File, a args) (any, error) { return content(f, a.Bool(1)) }),
	"readFile":  (*session).readFile,
	"fstat":     onFile(func(_ *session, f *view.File, _ args) (any, error) { return describe(f.Stat()), nil }),
	"ftruncate": onFile(func(_ *session, f *view.File, a args) (any, error) { return nil, f.Truncate(a.Int(1)) }),
	"copy":      onFile((*session).copyFile),
	"stat":      (*session).stat,
	"kind":      (*session).kind,
	"readdir":   (*session).readDir,
	"unlink":    onPath((*view.FS).Remove),
	"rmdir":     onPath((*view.FS).Rmdir),
	"removeAll": onPath((*view.FS).RemoveAll),
	"mkdir":     func(s *session, a args) (any, error) { return nil, s.fs.Mkdir(a.String(0), uint32(a.Int(1))) },
	"chmod":     func(s *session, a args) (any, error) { return nil, s.fs.Chmod(a.String(0), uint32(a.Int(1))) },
	"rename":    func(s *session, a args) (any, error) { return nil, s.fs.Rename(a.String(0), a.String(1)) },
	"symlink":   func(s *session, a args) (any, error) { return nil, s.fs.Symlink(a.String(0), a.String(1)) },
	"readlink":  func(s *session, a args) (any, error) { return s.fs.Readlink(a.String(0)) },
	"realpath": func(s *session, a args) (any, error) {
		info, err := s.fs.Stat(a.String(0))
		return info.Path, err
	},
	"utimes": func(s *session, a args) (any, error) {
		modTime := int64(math.Round(a.Float(1)*1e3)) * 1e3
		if a.Bool(2) {
			return nil, s.fs.Chtimes(a.String(0), modTime)
		}
		return nil, s.fs.Lchtimes(a.String(0), modTime)
	},
}

// descriptor is FS.Descriptor.
func (s *session) descriptor(n int) any {
	switch n {
	case 0:
		if s.stdin == nil {
			s.stdin = s.openStdin()
		}
		return struct{ io.Reader }{s.stdin}
	case 1:
		return output{s, s.attempt.Stdout}
	case 2:
		return output{s, s.attempt.Stderr}
	}
	if file := s.files[int64(n)]; file != nil {
		return file
	}
	return nil
}

// openStdin returns a reader that the end of the attempt interrupts.
func (s *session) openStdin() io.Reader {
	if s.attempt.Stdin == nil {
		return strings.NewReader("")
	}
	r, w := io.Pipe()
	context.AfterFunc(s.ctx, func() { w.CloseWithError(syscall.EINTR) })
	go func() {
		_, err := io.Copy(w, s.attempt.Stdin)
		w.CloseWithError(err)
	}()
	return r
}

// An output is one of the job's streams. Its failure is the attempt's.
type output struct {
	s      *session
	stream io.Writer
}

func (o output) Write(p []byte) (int, error) {
	n, err := o.stream.Write(p)
	if err != nil {
		o.s.cancel(err)
	}
	return n, err
}

func (s *session) file(fd int64) (file *view.File, err error) {
	if file = s.files[fd]; file != nil {
		return file, nil
	}
	switch fd {
	case 0:
		file, err = s.fs.Open("/dev/stdin")
	case 1:
		file, err = s.fs.OpenFile("/dev/stdout", os.O_WRONLY, 0)
	case 2:
		file, err = s.fs.OpenFile("/dev/stderr", os.O_WRONLY, 0)
	default:
		return nil, syscall.EBADF
	}
	if err == nil {
		s.files[fd] = file
	}
	return file, err
}

func (s *session) chdir(a args) (any, error) {
	moved, err := s.fs.Chdir(a.String(0))
	if err == nil {
		s.fs = moved
	}
	return nil, err
}

// open takes a path, flags with Linux's values, and a mode.
func (s *session) open(a args) (any, error) {
	if len(s.files) >= maxOpenFiles {
		return nil, quickjs.Code("EMFILE")
	}
	given := int(a.Int(1))
	flags := given & 3
	for linux, ours := range map[int]int{0o100: os.O_CREATE, 0o200: os.O_EXCL, 0o1000: os.O_TRUNC, 0o2000: os.O_APPEND} {
		if given&linux != 0 {
			flags |= ours
		}
	}
	file, err := s.fs.OpenFile(a.String(0), flags, uint32(a.Int(2)))
	if err != nil {
		return nil, err
	}
	fd := int64(3)
	for s.files[fd] != nil {
		fd++
	}
	s.files[fd] = file
	return int(fd), nil
}

func (s *session) close(file *view.File, a args) (any, error) {
	delete(s.files, a.Int(0))
	return nil, file.Close()
}

// read takes room, and a position unless it is the file's own.
func (s *session) read(file *view.File, a args) (_ any, err error) {
	var n int
	if a.Has(2) {
		position := a.Int(2)
		n, err = file.ReadAt(a.Bytes(1), position)
	} else {
		n, err = file.Read(a.Bytes(1))
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

// write takes data, and a position unless it is the file's own.
func (s *session) write(file *view.File, a args) (any, error) {
	if a.Has(2) {
		back, err := file.Seek(0, io.SeekCurrent)
		if err == nil {
			_, err = file.Seek(a.Int(2), io.SeekStart)
		}
		if err != nil {
			return nil, err
		}
		defer file.Seek(back, io.SeekStart) //nolint:errcheck // It has just been there.
	}
	return file.Write(a.Bytes(1))
}

func content(file *view.File, asText bool) (any, error) {
	data, err := file.ReadAll()
	if asText {
		return quickjs.Text(data), err
	}
	return data, err
}

func (s *session) readFile(a args) (any, error) {
	file, err := s.fs.Open(a.String(0))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return content(file, a.Bool(1))
}

// copyFile gives a file the content of the descriptor that follows.
func (s *session) copyFile(to *view.File, a args) (any, error) {
	from, err := s.file(a.Int(1))
	if err != nil {
		return nil, err
	}
	if to.Stat().Kind == view.KindFile && from.Stat().Kind == view.KindFile {
		return nil, s.fs.CopyContent(to, from)
	}
	data, err := from.ReadAll()
	if err == nil {
		_, err = to.Write(data)
	}
	return nil, err
}

// typeBits are those of a mode, as Linux has them.
var typeBits = map[view.Kind]int{
	view.KindFile: 0o100000, view.KindDir: 0o40000, view.KindSymlink: 0o120000, view.KindDevice: 0o20000, view.KindPipe: 0o10000,
}

// describe returns a file's mode, size, time in milliseconds, a number to stand for its inode, its path, and whether it is read-only.
func describe(info view.Info) []any {
	inode := fnv.New64a()
	inode.Write([]byte(info.Path))
	millis := float64(info.ModTime/1e6) + float64(info.ModTime%1e6)/1e6
	return []any{typeBits[info.Kind] | int(info.Perm), info.Size, millis, inode.Sum64() >> 16, info.Path, info.ReadOnly}
}

func (s *session) stat(a args) (any, error) {
	stat := s.fs.Lstat
	if a.Bool(1) {
		stat = s.fs.Stat
	}
	info, err := stat(a.String(0))
	return describe(info), err
}

// kind returns the type bits of what a path leads to, or 0 if it leads nowhere.
func (s *session) kind(a args) (any, error) {
	info, err := s.fs.Stat(a.String(0))
	if errors.Is(err, syscall.EIO) {
		return nil, err
	}
	return typeBits[info.Kind], nil
}

// readDir returns names with a slash between them. If asked, each starts with a character that is its type bits over 4096.
func (s *session) readDir(a args) (any, error) {
	entries, err := s.fs.ReadDir(a.String(0))
	var names quickjs.Text
	for i, entry := range entries {
		if i > 0 {
			names = append(names, '/')
		}
		if a.Bool(1) {
			names = append(names, byte(typeBits[entry.Kind]>>12))
		}
		names = append(names, entry.Name...)
	}
	return names, err
}
