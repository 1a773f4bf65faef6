package sys

import (
	"errors"
	"io"
	"os"
	"slices"
	"time"
)

func result(n int64) (int64, error) {
	if n < 0 {
		return 0, Errno(-n)
	}
	return n, nil
}

func (m *Machine) ask(op Op, a int64, in string) (string, error) {
	n, err := result(m.host(op, a, 0, in, m.scratch))
	if int(n) <= len(m.scratch) {
		return string(m.scratch[:n]), err
	}
	reply := make([]byte, n)
	m.host(OpFetch, 0, 0, "", reply)
	return string(reply), nil
}

// retry repeats a call for as long as it would block.
func (m *Machine) retry(op Op, a, b int64, in string, out []byte) (int64, error) {
	for {
		if n := m.host(op, a, b, in, out); n != -int64(EAGAIN) {
			return result(n)
		}
		if passed(m.current.alarm) {
			return 0, os.ErrDeadlineExceeded
		}
		m.block()
	}
}

func place(cwd Dir, path string) string { return string(make(Packer, 0, 64).Int(cwd.ID).Text(path)) }

func flag(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// A Job is what the guest is to run.
type Job struct {
	Command, Cwd string
	KeepShell    bool
	Env          []string
}

// Pack encodes the Job.
func (j Job) Pack() []byte {
	return Packer(nil).Text(j.Command).Text(j.Cwd).Int(flag(j.KeepShell)).List(j.Env)
}

// Job returns the machine's job.
func (m *Machine) Job() Job {
	reply, _ := m.ask(OpJob, 0, "")
	u := Unpacker(reply)
	return Job{Command: u.Text(), Cwd: u.Text(), KeepShell: u.Int() != 0, Env: u.List()}
}

// Exit reports the job's status and, unless cwd is empty, its shell's last state.
func (m *Machine) Exit(status int, cwd string, env []string) {
	m.host(OpExit, int64(status), 0, string(Packer(nil).Text(cwd).List(env)), nil)
}

func unpackInfo(reply string, err error) (Info, error) {
	u := Unpacker(reply)
	return Info{Kind: Kind(u.Int()), Perm: u.Int(), Size: u.Int(), ModTime: u.Int(), ReadOnly: u.Int() != 0, Path: u.Text()}, err
}

// Stat describes a file, or the symlink itself unless follow is set.
func (m *Machine) Stat(cwd Dir, path string, follow bool) (Info, error) {
	return unpackInfo(m.ask(OpStat, flag(follow), place(cwd, path)))
}

// An Entry is a name in a directory.
type Entry struct {
	Name string
	Kind Kind
}

// ReadDir lists a directory in byte order.
func (m *Machine) ReadDir(cwd Dir, path string) ([]Entry, error) {
	reply, err := m.ask(OpReadDir, 0, place(cwd, path))
	var entries []Entry
	for u := Unpacker(reply); u != ""; {
		entries = append(entries, Entry{Kind: Kind(u.Int()), Name: u.Text()})
	}
	return entries, err
}

// Chdir returns the directory that a path leads to.
func (m *Machine) Chdir(cwd Dir, path string) (Dir, error) {
	reply, err := m.ask(OpChdir, 0, place(cwd, path))
	u := Unpacker(reply)
	return Dir{ID: u.Int(), Path: u.Text()}, err
}

// RealPath returns the absolute path of a file, without symlinks.
func (m *Machine) RealPath(cwd Dir, path string) (string, error) {
	return m.ask(OpRealPath, 0, place(cwd, path))
}

// Serves reports whether the host has a utility of that name.
func (m *Machine) Serves(name string) bool { return m.host(OpServes, 0, 0, name, nil) == 1 }

// Spawn starts a host-side utility, which holds the files itself from then on. wait returns its status.
func (m *Machine) Spawn(c *Command, files map[int]*File) (wait func() int) {
	return m.spawn(OpSpawn, nil, c, files)
}

// SpawnModule is Spawn for the WebAssembly program at a path.
func (m *Machine) SpawnModule(path string, c *Command, files map[int]*File) (wait func() int) {
	return m.spawn(OpSpawnModule, Packer(nil).Text(path), c, files)
}

func (m *Machine) spawn(op Op, prefix Packer, c *Command, files map[int]*File) (wait func() int) {
	c.Handles = make(map[int]int64, len(files))
	for fd, f := range files {
		c.Handles[fd] = f.handle
	}
	var deadline int64
	if !m.current.deadline.IsZero() {
		deadline = m.current.deadline.UnixNano()
	}
	process := m.host(op, deadline, 0, string(prefix)+string(c.Pack()), nil)
	m.deadlines[process] = m.current.deadline
	return func() int {
		var status int64
		m.Await(func() bool {
			status = m.host(OpReap, process, 0, "", nil)
			return status != -int64(EAGAIN)
		})
		delete(m.deadlines, process)
		m.checkDeadline()
		return int(status)
	}
}

// A File is an open file or one end of a pipe. It closes with its last reference.
type File struct {
	m      *Machine
	handle int64
	refs   int
}

// SetOverread says whether a program has read ahead by another amount than it would on Linux. While
// that holds, whoever goes on in the pipe or from the file's offset, by any handle, declines the job.
func (f *File) SetOverread(overread bool) { f.m.host(OpOverread, f.handle, flag(overread), "", nil) }

// File returns the only reference to a handle.
func (m *Machine) File(handle int64) *File { return &File{m: m, handle: handle, refs: 1} }

func (m *Machine) opened(n int64) (*File, error) {
	if n < 0 {
		return nil, Errno(-n)
	}
	return m.File(n), nil
}

// Open opens a file.
func (m *Machine) Open(cwd Dir, path string, flags int, umask int64) (*File, error) {
	return m.opened(m.host(OpOpen, int64(flags), umask, place(cwd, path), nil))
}

// Pipe returns the ends of a new pipe. Writing to an unbounded one never blocks.
func (m *Machine) Pipe(unbounded bool) (r, w *File) {
	ends := m.host(OpPipe, flag(unbounded), 0, "", nil)
	return m.File(ends >> 32), m.File(ends & 0xffffffff)
}

// Temporary returns a file without a name, from which a text can be read.
func (m *Machine) Temporary(text string) (*File, error) {
	return m.opened(m.host(OpTemporary, 0, 0, text, nil))
}

// Reopen opens the file anew, as opening /dev/fd/N does.
func (f *File) Reopen(flags int) (*File, error) {
	return f.m.opened(f.m.host(OpReopen, f.handle, int64(flags), "", nil))
}

// Ref adds a reference.
func (f *File) Ref() *File {
	f.refs++
	return f
}

// Close drops a reference.
func (f *File) Close() error {
	if f.refs--; f.refs == 0 {
		f.m.host(OpClose, f.handle, 0, "", nil)
	}
	return nil
}

// Stat describes the file.
func (f *File) Stat() (Info, error) { return unpackInfo(f.m.ask(OpFstat, f.handle, "")) }

// Read implements io.Reader.
func (f *File) Read(p []byte) (int, error) { return f.ReadUntil(p, -1) }

// ReadUntil is Read, but takes nothing past the delimiter.
func (f *File) ReadUntil(p []byte, delimiter int) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := f.m.retry(OpRead, f.handle, int64(delimiter), "", p)
	if n == 0 && err == nil {
		f.m.checkDeadline() // the writer may have been killed with us
		return 0, io.EOF
	}
	return int(n), err
}

// ReadBefore is ReadUntil, but fails with os.ErrDeadlineExceeded rather than block past the alarm.
func (f *File) ReadBefore(alarm time.Time, p []byte, delimiter int) (int, error) {
	t := f.m.current
	t.alarm = alarm
	n, err := f.ReadUntil(p, delimiter)
	t.alarm = time.Time{}
	return n, err
}

// ReadAll reads to the end.
func (f *File) ReadAll() ([]byte, error) {
	data := make([]byte, 0, 128)
	for {
		n, err := f.Read(data[len(data):cap(data)])
		if errors.Is(err, io.EOF) {
			return data, nil
		} else if err != nil {
			return data, err
		}
		if data = data[:len(data)+n]; len(data) == cap(data) {
			data = slices.Grow(data, len(data))
		}
	}
}

// WriteString writes all of text.
func (f *File) WriteString(text string) (int, error) {
	for rest := text; rest != ""; {
		n, err := f.m.retry(OpWrite, f.handle, 0, rest, nil)
		if err != nil {
			return len(text) - len(rest), err
		}
		rest = rest[n:]
	}
	return len(text), nil
}

// MindLent declines the job over what is named, if Linux would take it and lend it variables.
func (m *Machine) MindLent(what string) { m.host(OpMindLent, 0, 0, what, nil) }

// HomeHas reports whether the workspace's machine has one of job.HomeSettings.
func (m *Machine) HomeHas(name string) bool { return m.host(OpHomeHas, 0, 0, name, nil) == 1 }

// Random returns 32 random bits.
func (m *Machine) Random() int64 { return m.host(OpRandom, 0, 0, "", nil) }
