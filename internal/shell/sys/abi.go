// Package sys is the guest's side of the isolate's boundary: the calls that the host answers, and
// the scheduler that lets a single-threaded guest run many shell processes.
//
// No call but OpWait blocks on a pipe or a process, since that would stop every task. They answer
// EAGAIN, and the last task to run out of work waits for all.
package sys

import "encoding/binary"

// Host makes one call. A negative result is an Errno. A call with a reply returns its length, and
// has copied it to out if it fits.
type Host func(op Op, a, b int64, in string, out []byte) int64

// An Op is a call. Its comment lists a, b and the packed fields of in, then the result.
type Op int32

// The calls.
const (
	OpJob         Op = iota // → reply: command, cwd, whether to report the shell's state, environment…
	OpFetch                 // → the last reply again
	OpExit                  // status; cwd, environment…
	OpDecline               // cause, reason. It never returns.
	OpLimit                 // name, value. It never returns.
	OpWait                  // nanoseconds, or -1 → how many requests are pending
	OpOpen                  // flags, umask; directory, path → handle
	OpReopen                // handle, flags → handle, as by opening /dev/fd/N
	OpPipe                  // whether it is unbounded → reading handle<<32 | writing handle
	OpClose                 // handle
	OpRead                  // handle, a delimiter to stop after or -1 → count
	OpWrite                 // handle; in is the data → count
	OpStat                  // whether to follow a link; directory, path → reply: Info
	OpFstat                 // handle → reply: Info
	OpReadDir               // directory, path → reply: names, each after its Kind
	OpChdir                 // directory, path → reply: directory, its path without symlinks
	OpRealPath              // directory, path → reply: path
	OpServes                // in is a name → 1 if the host has that utility
	OpSpawn                 // deadline in Unix nanoseconds or 0; a packed Command → process
	OpReap                  // process → status
	OpRequest               // → reply: a packed Command that a utility wants run
	OpRandom                // → 32 random bits. The guest's own generator is frozen in the snapshot.
	OpAnswer                // request, status or negated Errno
	OpSpawnModule           // as OpSpawn, with the path of a WebAssembly program before the Command
	OpMindLent              // in names a use of the variables that Linux lends a job, over which the host may decline
	OpTemporary             // in is the content → handle of a file without a name
	OpOverread              // handle, whether a program has read ahead in it
	OpHomeHas               // in is one of job.HomeSettings → 1 if the workspace's machine has it
)

// PipeCapacity is what a pipe holds on Linux.
const PipeCapacity = 64 << 10

// The handles that a job starts with.
const (
	Stdin = iota
	Stdout
	Stderr
)

// The flags of OpOpen.
const (
	Read = 1 << iota
	Write
	Create
	Truncate
	Append
)

// An Errno has Linux's number on every host.
type Errno int64

// The errors that cross the boundary.
const (
	EPERM        Errno = 1
	ENOENT       Errno = 2
	EBADF        Errno = 9
	EAGAIN       Errno = 11
	EACCES       Errno = 13
	EEXIST       Errno = 17
	ENOTDIR      Errno = 20
	EISDIR       Errno = 21
	EINVAL       Errno = 22
	EROFS        Errno = 30
	EPIPE        Errno = 32
	ENAMETOOLONG Errno = 36
	ELOOP        Errno = 40
)

var messages = map[Errno]string{
	EPERM:        "Operation not permitted",
	ENOENT:       "No such file or directory",
	EBADF:        "Bad file descriptor",
	EAGAIN:       "Resource temporarily unavailable",
	EACCES:       "Permission denied",
	EEXIST:       "File exists",
	ENOTDIR:      "Not a directory",
	EISDIR:       "Is a directory",
	EINVAL:       "Invalid argument",
	EROFS:        "Read-only file system",
	EPIPE:        "Broken pipe",
	ENAMETOOLONG: "File name too long",
	ELOOP:        "Too many levels of symbolic links",
}

func (e Errno) Error() string { return messages[e] }

// A Kind is a file's type, as the letter that ls shows.
type Kind byte

// The kinds.
const (
	Regular   Kind = '-'
	Directory Kind = 'd'
	Symlink   Kind = 'l'
	Device    Kind = 'c'
	Fifo      Kind = 'p'
)

// Info describes a file.
type Info struct {
	Kind Kind
	// Perm includes the setuid, setgid and sticky bits.
	Perm          int64
	Size, ModTime int64
	ReadOnly      bool
	// Path is absolute, without symlinks. It is empty for a file that has no name.
	Path string
}

// Pack encodes the Info.
func (i Info) Pack() []byte {
	return Packer(nil).Int(int64(i.Kind)).Int(i.Perm).Int(i.Size).Int(i.ModTime).Int(flag(i.ReadOnly)).Text(i.Path)
}

// A Dir is a working directory. The host knows by its ID whether it has since been moved.
// The workspace's root has the ID 0.
type Dir struct {
	ID int64
	// Path is absolute, without symlinks.
	Path string
}

// A Command is a program to start, on either side.
type Command struct {
	// ID names a request. Parent is the process that made it.
	ID, Parent int64
	Dir        Dir
	Umask      int64
	Args, Env  []string
	// Handles maps descriptors to handles.
	Handles map[int]int64
}

// Pack encodes the Command.
func (c *Command) Pack() []byte {
	p := make(Packer, 0, 512).Int(c.ID).Int(c.Parent).Int(c.Dir.ID).Text(c.Dir.Path).Int(c.Umask).List(c.Args).List(c.Env)
	for fd, handle := range c.Handles {
		p = p.Int(int64(fd)).Int(handle)
	}
	return p
}

// UnpackCommand decodes a Command.
func UnpackCommand(data string) *Command {
	u := Unpacker(data)
	c := &Command{ID: u.Int(), Parent: u.Int(), Dir: Dir{ID: u.Int(), Path: u.Text()}, Umask: u.Int(), Args: u.List(), Env: u.List(), Handles: map[int]int64{}}
	for u != "" {
		fd := u.Int()
		c.Handles[int(fd)] = u.Int()
	}
	return c
}

// A Packer appends fields to a message.
type Packer []byte

// Int appends a number.
func (p Packer) Int(n int64) Packer { return binary.AppendVarint(p, n) }

// Text appends a string.
func (p Packer) Text(s string) Packer { return append(p.Int(int64(len(s))), s...) }

// List appends strings.
func (p Packer) List(list []string) Packer {
	p = p.Int(int64(len(list)))
	for _, s := range list {
		p = p.Text(s)
	}
	return p
}

// An Unpacker is the unread rest of a message. A malformed one reads as zeros, and ends.
type Unpacker string

// Int reads a number.
func (u *Unpacker) Int() int64 {
	value, n := binary.Varint([]byte((*u)[:min(len(*u), binary.MaxVarintLen64)]))
	if n <= 0 {
		*u = ""
		return 0
	}
	*u = (*u)[n:]
	return value
}

// Text reads a string.
func (u *Unpacker) Text() string {
	n := u.count()
	s := string((*u)[:n])
	*u = (*u)[n:]
	return s
}

// List reads strings.
func (u *Unpacker) List() []string {
	var list []string
	for n := u.count(); n > 0 && *u != ""; n-- {
		list = append(list, u.Text())
	}
	return list
}

func (u *Unpacker) count() int {
	n := u.Int()
	return int(min(max(n, 0), int64(len(*u))))
}
