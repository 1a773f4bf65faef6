// Package program is the contract of a program that runs inside the isolate's guest, such as
// awk or jq: one whose memory a script controls.
//
// The guest's memory cap and loop counter bound such a program, so it needs no budget of its
// own. It must not start goroutines, keep state in package variables, or recover panics that it
// did not raise: a write to a closed pipe, a kill and Decline all unwind it by panicking.
package program

import (
	"io"

	"github.com/berth/berth/internal/abandon"
)

// A Func runs a program and returns its exit status.
type Func func(*Proc) int

// A Proc is one run of a program. Its streams are unbuffered.
type Proc struct {
	// Args starts with the program's name.
	Args []string
	// Env is the whole environment, as K=V.
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	System
}

// System is what a program may ask of the isolate. Errors print as strerror does:
// "No such file or directory". Whatever is left open is closed when the program ends.
type System interface {
	// Open opens a file for reading. A directory opens, and then fails to read.
	Open(name string) (io.ReadCloser, error)
	// Create opens a file for writing, at its end or truncated.
	Create(name string, appending bool) (io.WriteCloser, error)
	// HomeHas reports whether $HOME has a file, which must be one of job.HomeSettings.
	HomeHas(name string) bool
	// Run runs sh -c command on the program's own streams and returns its exit status.
	Run(command string) int
	// ReadFrom starts sh -c command and returns its output. wait closes that and gives the exit status.
	ReadFrom(command string) (output io.Reader, wait func() int)
	// WriteTo starts sh -c command and returns its input. wait closes that and gives the exit status.
	WriteTo(command string) (input io.Writer, wait func() int)
	// Tick lets the job's other stages run. It is cheap: call it on every turn of a loop.
	Tick()
}

// Decline abandons the attempt, with the formatted subject followed by "needs Linux" as its
// reason. It never returns.
func (*Proc) Decline(format string, args ...any) {
	panic(abandon.Decline(abandon.Flag, format, args...))
}
