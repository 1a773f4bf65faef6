package kernel

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/shell/sys"
	"github.com/berth/berth/internal/view"
)

const (
	maxHandles = 8192
	// dirCost is charged for each working directory, which is kept to the end of the job.
	dirCost = 256
)

// A description is something open, shared by the descriptors and processes that hold it.
// One of file, pipe, source and sink is set.
type description struct {
	refs atomic.Int32
	file *view.File
	// borrowed says that the file is a utility's, which closes it.
	borrowed bool
	pipe     *pipe
	writes   bool
	source   io.Reader
	sink     io.Writer
}

func describe(d *description) *description { return d.hold() }

func (d *description) hold() *description {
	d.refs.Add(1)
	return d
}

func (d *description) release() {
	switch {
	case d.refs.Add(-1) > 0:
	case d.pipe != nil:
		d.pipe.close(d.writes)
	case d.file != nil && !d.borrowed:
		_ = d.file.Close()
	}
}

func (d *description) isWriter() bool { return d.sink != nil || d.writes }

func (d *description) stat() ([]byte, error) {
	if d.file != nil {
		return packInfo(d.file.Stat()), nil
	}
	return sys.Info{Kind: sys.Fifo, Perm: 0o600}.Pack(), nil
}

func (d *description) setOverread(overread bool) {
	if d.pipe != nil {
		d.pipe.overread.Store(overread)
	} else if d.file != nil {
		d.file.SetOverread(overread)
	}
}

// refuseDescriptor is FS.Descriptor for the guest, which resolves the usual names of descriptors itself.
func (k *Kernel) refuseDescriptor(n int) any {
	k.decline(abandon.Path, fmt.Sprintf("this way to /dev/fd/%d", n))
	return nil
}

var errnos = map[syscall.Errno]sys.Errno{
	syscall.EPERM: sys.EPERM, syscall.ENOENT: sys.ENOENT, syscall.EBADF: sys.EBADF, syscall.EAGAIN: sys.EAGAIN,
	syscall.EACCES: sys.EACCES, syscall.EEXIST: sys.EEXIST, syscall.ENOTDIR: sys.ENOTDIR, syscall.EISDIR: sys.EISDIR,
	syscall.EINVAL: sys.EINVAL, syscall.EPIPE: sys.EPIPE, syscall.ENAMETOOLONG: sys.ENAMETOOLONG, syscall.ELOOP: sys.ELOOP,
	syscall.EROFS: sys.EROFS,
}

// errno returns the result for an error. One that the guest has no number for abandons the attempt.
func (k *Kernel) errno(err error) int64 {
	if number, ok := errors.AsType[sys.Errno](err); ok {
		return -int64(number)
	}
	if number, ok := errors.AsType[syscall.Errno](err); ok {
		if known, ok := errnos[number]; ok {
			return -int64(known)
		}
		err = abandon.Decline(abandon.Path, "a file operation that fails so (%v)", err)
	}
	k.Abandon(err)
	return -int64(sys.EINVAL)
}

func (k *Kernel) newID() int64 {
	if k.nextID++; k.nextID >= 1<<31 {
		k.Abandon(&abandon.LimitError{Name: "file and process", Value: "2147483647 in all"})
	}
	return k.nextID
}

func (k *Kernel) add(d *description) int64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.handles) >= maxHandles {
		k.Abandon(&abandon.LimitError{Name: "open file", Value: fmt.Sprint(maxHandles, " files")})
	}
	id := k.newID()
	k.handles[id] = d
	return id
}

// handle returns a description that can do nothing if there is no such handle.
func (k *Kernel) handle(id int64) *description {
	k.mu.Lock()
	defer k.mu.Unlock()
	if d := k.handles[id]; d != nil {
		return d
	}
	return &description{}
}

func (k *Kernel) close(id int64) int64 {
	d := k.handle(id)
	k.mu.Lock()
	delete(k.handles, id)
	k.mu.Unlock()
	d.release()
	return 0
}

func (k *Kernel) dir(id int64) *view.FS {
	k.mu.Lock()
	defer k.mu.Unlock()
	if fs := k.dirs[id]; fs != nil {
		return fs
	}
	return k.dirs[0]
}

func (k *Kernel) addDir(fs *view.FS) sys.Dir {
	cost := dirCost + int64(len(fs.Cwd()))
	if err := k.budget.Charge(cost); err != nil {
		k.Abandon(err)
	} else {
		k.dirCharges.Add(cost)
	}
	own := *fs
	own.Descriptor, own.DeclineEROFS = k.refuseDescriptor, false
	k.mu.Lock()
	defer k.mu.Unlock()
	id := k.newID()
	k.dirs[id] = &own
	return sys.Dir{ID: id, Path: fs.Cwd()}
}

func (k *Kernel) chdir(fs *view.FS, path string) ([]byte, error) {
	moved, err := fs.Chdir(path)
	if err != nil {
		return nil, err
	}
	dir := k.addDir(moved)
	return sys.Packer(nil).Int(dir.ID).Text(dir.Path), nil
}

var kinds = map[view.Kind]sys.Kind{
	view.KindFile: sys.Regular, view.KindDir: sys.Directory, view.KindSymlink: sys.Symlink,
	view.KindDevice: sys.Device, view.KindPipe: sys.Fifo,
}

func packInfo(info view.Info) []byte {
	return sys.Info{
		Kind: kinds[info.Kind], Perm: int64(info.Perm), Size: info.Size, ModTime: info.ModTime, ReadOnly: info.ReadOnly, Path: info.Path,
	}.Pack()
}

func stat(fs *view.FS, path string, follow bool) ([]byte, error) {
	describe := fs.Lstat
	if follow {
		describe = fs.Stat
	}
	info, err := describe(path)
	return packInfo(info), err
}

func readDir(fs *view.FS, path string) ([]byte, error) {
	entries, err := fs.ReadDir(path)
	var reply sys.Packer
	for _, entry := range entries {
		reply = reply.Int(int64(kinds[entry.Kind])).Text(entry.Name)
	}
	return reply, err
}

func osFlags(flags int) int {
	mode := os.O_RDONLY
	if flags&sys.Write != 0 {
		if mode = os.O_WRONLY; flags&sys.Read != 0 {
			mode = os.O_RDWR
		}
	}
	for ours, theirs := range map[int]int{sys.Create: os.O_CREATE, sys.Truncate: os.O_TRUNC, sys.Append: os.O_APPEND} {
		if flags&ours != 0 {
			mode |= theirs
		}
	}
	return mode
}

func (k *Kernel) openIn(fs view.FS, path string, flags int) int64 {
	file, err := fs.OpenFile(path, osFlags(flags), 0o666)
	if err != nil {
		return k.errno(err)
	}
	return k.add(describe(&description{file: file}))
}

func (k *Kernel) open(in sys.Unpacker, flags int, umask uint32) int64 {
	fs := *k.dir(in.Int())
	fs.Umask = umask
	return k.openIn(fs, in.Text(), flags)
}

// temporaryName is where a temporary file is while it is made. No job can be expected to use it.
var temporaryName = "/tmp/sh-thd." + rand.Text()

func (k *Kernel) temporary(content []byte) int64 {
	fs := *k.dir(0)
	if err := fs.WriteFile(temporaryName, content, 0o600); err != nil {
		return k.errno(err)
	}
	handle := k.openIn(fs, temporaryName, sys.Read)
	if err := fs.Remove(temporaryName); err != nil {
		return k.errno(err)
	}
	return handle
}

func (k *Kernel) reopen(d *description, flags int) int64 {
	if d.file != nil {
		fs := *k.dir(0)
		fs.Descriptor = func(int) any { return d.file }
		return k.openIn(fs, "/dev/stdin", flags)
	}
	if wants := flags & (sys.Read | sys.Write); d.isWriter() && wants != sys.Write || !d.isWriter() && wants != sys.Read {
		k.decline(abandon.Path, "opening a pipe at its other end")
	}
	return k.add(d.hold())
}

func (k *Kernel) count(n int, err error) int64 {
	if n > 0 || err == nil || errors.Is(err, io.EOF) {
		return int64(n)
	}
	return k.errno(err)
}

func (k *Kernel) read(d *description, p []byte, delimiter int) int64 {
	switch {
	case d.pipe != nil && !d.writes:
		return k.count(d.pipe.read(p, delimiter, nil))
	case d.source != nil:
		if delimiter >= 0 {
			p = p[:min(1, len(p))]
		}
		return k.count(d.source.Read(p))
	case d.file == nil:
		return -int64(sys.EBADF)
	}
	n, err := d.file.Read(p)
	if end := through(p[:n], delimiter); end < n {
		_, _ = d.file.Seek(int64(end-n), io.SeekCurrent) // a device need not give the rest back
		n = end
	}
	return k.count(n, err)
}

// through returns the length of data up to and with the delimiter, if there is one.
func through(data []byte, delimiter int) int {
	if delimiter >= 0 {
		if i := bytes.IndexByte(data, byte(delimiter)); i >= 0 {
			return i + 1
		}
	}
	return len(data)
}

func (k *Kernel) write(d *description, p []byte) int64 {
	switch {
	case d.writes:
		return k.count(d.pipe.write(p, nil))
	case d.sink != nil:
		return k.count(d.sink.Write(p))
	case d.file != nil:
		return k.count(d.file.Write(p))
	}
	return -int64(sys.EBADF)
}
