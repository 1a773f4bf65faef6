package tooltest

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/berth/berth/internal/shell/program"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

// Guest lets a Harness run one of the guest's programs natively. Its commands go to the "sh" of
// the Tools, each at once and to its end: one that it writes to runs when it is closed.
func Guest(main program.Func) proc.Func {
	return func(p *proc.Proc) int {
		return main(&program.Proc{Args: p.Args, Env: p.Env, Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr, System: system{p}})
	}
}

type system struct{ *proc.Proc }

func worded(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return errors.New(proc.Strerror(err))
}

type wordedFile struct{ *view.File }

func (f wordedFile) Read(b []byte) (int, error) {
	n, err := f.File.Read(b)
	return n, worded(err)
}

func (s system) Open(name string) (io.ReadCloser, error) {
	file, err := s.FS.Open(name)
	return wordedFile{file}, worded(err)
}

func (s system) Create(name string, appending bool) (io.WriteCloser, error) {
	flag := os.O_TRUNC
	if appending {
		flag = os.O_APPEND
	}
	file, err := s.FS.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o666)
	return file, worded(err)
}

// HomeHas is false, since the real programs are run with an empty home.
func (system) HomeHas(string) bool { return false }

func (s system) Run(command string) int { return s.run(command, proc.Child{}) }

func (s system) run(command string, child proc.Child) int {
	child.Args = []string{"sh", "-c", command}
	return s.Spawn(child)
}

func (s system) ReadFrom(command string) (io.Reader, func() int) {
	var output bytes.Buffer
	status := s.run(command, proc.Child{Stdout: &output})
	return &output, func() int { return status }
}

func (s system) WriteTo(command string) (io.Writer, func() int) {
	var input bytes.Buffer
	return &input, func() int { return s.run(command, proc.Child{Stdin: &input}) }
}

func (s system) Tick() { s.Check() }
