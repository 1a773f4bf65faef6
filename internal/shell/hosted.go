package shell

import (
	"io"
	"slices"

	"github.com/berth/berth/internal/shell/program"
	"github.com/berth/berth/internal/shell/sys"
)

// machineHome is $HOME on every backend.
const machineHome = "/root"

// hosted adapts a program that is written against package program.
func hosted(main program.Func) func(*process, []string, []string) int {
	return func(p *process, args, env []string) int {
		s := &services{process: p, env: env, stdin: stream{file: p.files[0]}}
		defer s.close()
		return main(&program.Proc{
			Args: args, Env: env, System: s,
			Stdin: &standardInput{services: s}, Stdout: &stream{file: p.files[1]}, Stderr: &stream{file: p.files[2]},
		})
	}
}

// A standardInput is opened by others, so it is checked against the program's files at its first read.
type standardInput struct {
	services *services
	begun    bool
}

func (in *standardInput) Read(p []byte) (int, error) {
	stdin := &in.services.stdin
	if !in.begun {
		in.services.declineSharing(regularPath(stdin.file), false)
	}
	in.begun = true
	return stdin.Read(p)
}

// A stream is a file as a hosted program sees it.
type stream struct {
	file *sys.File
	// path is set for a regular file that the program has opened.
	path   string
	writes bool
	// unfinished says that it has been read, but not to its end.
	unfinished bool
}

// Read keeps others from the rest of an unfinished input: hosted programs read in larger blocks
// than the real ones, and give nothing back.
func (s *stream) Read(p []byte) (int, error) {
	if s.file == nil {
		declineFlag("reading a closed descriptor")
	}
	if s.unfinished {
		s.file.SetOverread(false)
	}
	n, err := s.file.Read(p)
	if s.unfinished = err == nil; s.unfinished {
		s.file.SetOverread(true)
	}
	return n, err
}

func (s *stream) Write(p []byte) (int, error) {
	if err := writeTo(s.file, string(p)); err != nil {
		declineFlag("a program whose output fails (%v)", err)
	}
	return len(p), nil
}

func (s *stream) Close() error {
	if s.file != nil {
		_ = s.file.Close()
	}
	s.file = nil
	return nil
}

// services implements program.System.
type services struct {
	*process
	env     []string
	stdin   stream
	streams []*stream
}

func (s *services) track(f *sys.File) *stream {
	opened := &stream{file: f}
	s.streams = append(slices.DeleteFunc(s.streams, func(old *stream) bool { return old.file == nil }), opened)
	return opened
}

func (s *services) close() {
	for _, opened := range s.streams {
		_ = opened.Close()
	}
}

func (s *services) Tick() { s.machine.Tick() }

func (s *services) HomeHas(name string) bool {
	home, set := lookupEnv(s.env, "HOME")
	if !set || home == machineHome {
		return s.machine.HomeHas(name)
	}
	_, err := s.stat(home + "/" + name)
	return err == nil
}

func (s *services) Open(name string) (io.ReadCloser, error) {
	return s.openStream(name, sys.Read)
}

func (s *services) Create(name string, appending bool) (io.WriteCloser, error) {
	if appending {
		return s.openStream(name, openFlags[">>"])
	}
	return s.openStream(name, openFlags[">"])
}

func (s *services) openStream(name string, flags int) (io.ReadWriteCloser, error) {
	f, err := s.open(name, flags)
	if err != nil {
		return nil, err
	}
	path, writes := regularPath(f), flags&sys.Write != 0
	s.declineSharing(path, writes)
	opened := s.track(f)
	opened.path, opened.writes = path, writes
	return opened, nil
}

// declineSharing declines if the program has a file open already, and either use writes.
// The result would depend on the size of its buffers.
func (s *services) declineSharing(path string, writes bool) {
	if path == "" {
		return
	}
	clashes := func(other *stream) bool { return other.file != nil && other.path == path && (writes || other.writes) }
	if slices.ContainsFunc(s.streams, clashes) || path == regularPath(s.files[1]) ||
		writes && s.stdin.unfinished && path == regularPath(s.stdin.file) {
		declineFlag("a program that writes a file which it has open twice")
	}
}

// regularPath returns the path of a regular file, and nothing for any other or for none.
func regularPath(f *sys.File) string {
	if f != nil {
		if info, _ := f.Stat(); info.Kind == sys.Regular {
			return info.Path
		}
	}
	return ""
}

func (s *services) Run(command string) int {
	return must(s.execvp([]string{"/bin/sh", "-c", command}, s.env, nil))
}

func (s *services) ReadFrom(command string) (io.Reader, func() int) {
	ours, theirs := s.machine.Pipe(false)
	return s.connect(command, ours, 1, theirs)
}

func (s *services) WriteTo(command string) (io.Writer, func() int) {
	theirs, ours := s.machine.Pipe(false)
	return s.connect(command, ours, 0, theirs)
}

func (s *services) connect(command string, ours *sys.File, fd int, theirs *sys.File) (*stream, func() int) {
	child, end, status := s.fork(), s.track(ours), 0
	child.setFile(fd, theirs)
	task := s.machine.Go(func() {
		defer child.closeFiles()
		status = child.execServed("sh", []string{"/bin/sh", "-c", command}, s.env)
	})
	return end, func() int {
		_ = end.Close()
		s.machine.Await(task.Done)
		return status
	}
}
