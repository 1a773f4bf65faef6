package shell

import (
	"errors"

	"github.com/berth/berth/internal/devpath"
	"github.com/berth/berth/internal/shell/script"
	"github.com/berth/berth/internal/shell/sys"
)

const (
	statusBrokenPipe = 128 + 13
	// maxCached bounds each cache of parsed text.
	maxCached = 512
)

// A session is what all the processes of a job share.
type session struct {
	machine   *sys.Machine
	top       *Shell
	keepShell bool
	// replaced says that the top shell has run exec, and so has no last state.
	replaced bool
	counter  uint64
	// background counts the running commands that were started with &.
	background int
	pids       int
	// buffer is for reads whose bytes are used before anything blocks.
	buffer  [512]byte
	regex   compiledRegex
	scripts map[sourceKey]*script.Script
	words   map[sourceKey]*script.Word
}

// A sourceKey is text with its first line number, or with its script.Mode.
type sourceKey struct {
	text    string
	context int
}

func newSession(m *sys.Machine) *session {
	return &session{machine: m, scripts: map[sourceKey]*script.Script{}, words: map[sourceKey]*script.Word{}}
}

func (s *session) unique() uint64 {
	s.counter++
	return s.counter
}

func cached[V any](cache map[sourceKey]*V, key sourceKey, build func() *V) *V {
	value := cache[key]
	if value == nil {
		if value = build(); len(cache) >= maxCached {
			clear(cache)
		}
		if len(key.text) < 4096 {
			cache[key] = value
		}
	}
	return value
}

func (s *session) parse(src string, line int) *script.Script {
	return cached(s.scripts, sourceKey{src, line}, func() *script.Script { return script.Parse(src, line) })
}

func (s *session) scan(raw string, mode script.Mode) *script.Word {
	return cached(s.words, sourceKey{raw, int(mode)}, func() *script.Word { return must(script.Scan(raw, mode)) })
}

// A process is what survives exec: descriptors, directory and mask.
type process struct {
	machine *sys.Machine
	session *session
	files   map[int]*sys.File
	dir     sys.Dir
	umask   int64
	// depth and calls measure recursion, which forks inherit.
	depth, calls int
	// unordered says that the environment is not in the order that it would have on Linux.
	unordered bool
}

// brokenPipe unwinds a process that wrote to a closed pipe.
type brokenPipe struct{}

func (p *process) fork() process {
	child := *p
	child.files = make(map[int]*sys.File, len(p.files))
	for fd, f := range p.files {
		child.files[fd] = f.Ref()
	}
	return child
}

// setFile gives the process the reference f as a descriptor, or closes that if f is nil.
func (p *process) setFile(fd int, f *sys.File) {
	if old := p.files[fd]; old != nil {
		_ = old.Close()
	}
	if p.files[fd] = f; f == nil {
		delete(p.files, fd)
	}
}

func (p *process) closeFiles() {
	for fd := range p.files {
		p.setFile(fd, nil)
	}
}

func writeTo(f *sys.File, text string) error {
	if f == nil {
		return sys.EBADF
	}
	_, err := f.WriteString(text)
	if errors.Is(err, sys.EPIPE) {
		panic(brokenPipe{})
	}
	return err
}

func (p *process) writeError(text string) { _ = writeTo(p.files[2], text) }

func (p *process) open(path string, flags int) (*sys.File, error) {
	fd, ok := devpath.Descriptor(path)
	switch {
	case !ok:
		return p.machine.Open(p.dir, path, flags, p.umask)
	case p.files[fd] == nil:
		return nil, sys.ENOENT
	}
	return p.files[fd].Reopen(flags)
}

func (p *process) stat(path string) (sys.Info, error) {
	fd, ok := devpath.Descriptor(path)
	switch {
	case !ok:
		return p.machine.Stat(p.dir, path, true)
	case p.files[fd] == nil:
		return sys.Info{}, sys.ENOENT
	}
	return p.files[fd].Stat()
}

func (p *process) isDir(path string) bool {
	info, err := p.stat(path)
	return err == nil && info.Kind == sys.Directory
}

func (p *process) readFile(path string) (string, error) {
	f, err := p.open(path, sys.Read)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := f.ReadAll()
	return string(data), err
}
