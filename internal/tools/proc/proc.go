// Package proc is what a host-side utility of the isolate is written against: its process,
// the one flag parser, and GNU's ways of wording errors.
package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/budget"
	"github.com/berth/berth/internal/view"
)

// A Func is a utility. It returns its exit status. It is called through Run.
type Func func(p *Proc) int

// A Proc is one run of a utility.
//
// Decline, Limit, Charge, Check, Exit and the standard streams end the utility by unwinding its
// stack, so only the goroutine that Run called may use them, or one inside Contain.
type Proc struct {
	// Ctx ends when the process must: the job was stopped or abandoned, or the process killed.
	Ctx context.Context
	// Args starts with the name that the utility was called by.
	Args []string
	// Env holds the exported variables, as K=V.
	Env []string
	FS  *view.FS
	// The standard streams are *view.File values or pipes, and are not buffered. Run wraps them so that
	// writes never return an error: a broken pipe ends the utility with status 141, as SIGPIPE does.
	// Use FileOf to see what is behind one.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Budget is the job's. Use it through Charge and Release.
	Budget *budget.Budget
	// GitConfig is the attempt's. Use it through GlobalGitConfig and DeclineHomeSettings.
	GitConfig []byte
	// Transport is the job's way to the network, or nil. Use it through package web.
	Transport http.RoundTripper
	// Spawn runs another program to its end, as fork, exec and wait do, and returns its status
	// (128+n for signal n). It declines the job if the isolate lacks the program.
	Spawn func(Child) int

	charged atomic.Int64
}

// A Child is a program for Spawn. Fields that are nil are inherited.
type Child struct {
	Args           []string
	Env            []string
	FS             *view.FS
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Statuses of a process that a signal ended.
const (
	StatusKilled     = 128 + 9
	StatusBrokenPipe = 128 + 13
)

// unwind is the panic by which a utility ends early.
type unwind struct {
	status int
	err    error
}

// Run runs a utility and contains its panics. The error, if any, abandons the attempt:
// it is an *abandon.Declined or an *abandon.LimitError.
func Run(utility Func, p *Proc) (status int, err error) {
	p.Stdin, p.Stdout, p.Stderr = input{p, unwrapReader(p.Stdin)}, output{p, unwrapWriter(p.Stdout)}, output{p, unwrapWriter(p.Stderr)}
	defer func() {
		p.Release(p.charged.Load())
		if cause := recover(); cause != nil {
			end := p.ending(cause)
			status, err = end.status, end.err
		}
	}()
	p.Charge(argumentCost*size(p.Args) + size(p.Env))
	return utility(p), nil
}

// argumentCost is charged for each byte of a command line. It covers the lists that a utility reads
// from its options, but not patterns, which are charged as they are compiled.
const argumentCost = 32

// size returns the length of some strings, each with its NUL.
func size(texts []string) (n int64) {
	for _, text := range texts {
		n += int64(len(text)) + 1
	}
	return n
}

func (p *Proc) ending(cause any) unwind {
	switch cause := cause.(type) {
	case unwind:
		return cause
	case *abandon.Declined:
		return unwind{StatusKilled, cause}
	case *abandon.LimitError:
		return unwind{StatusKilled, cause}
	}
	declined := abandon.Decline(abandon.Fault, "%s, which hit a fault in the isolate (%v),", p.Name(), cause)
	declined.Stack = debug.Stack()
	return unwind{StatusKilled, declined}
}

// Contain runs work on a goroutine that the utility started, where a panic would end the worker.
// Once that goroutine is done, the utility's own calls resume, which ends it as work asked, if it did.
func (p *Proc) Contain(work func()) (resume func()) {
	defer func() {
		if cause := recover(); cause != nil {
			end := p.ending(cause)
			resume = func() { panic(end) }
		}
	}()
	work()
	return func() {}
}

// Name returns the utility's name as its messages give it.
func (p *Proc) Name() string { return p.Args[0] }

// Exit ends the utility with a status.
func (p *Proc) Exit(status int) { panic(unwind{status: status}) }

// Decline abandons the attempt, over what the arguments name: p.Decline("--debug") gives the
// reason "sed --debug needs Linux". It does not return.
func (p *Proc) Decline(format string, args ...any) {
	p.Abandon(abandon.Decline(abandon.Flag, "%s %s", p.Name(), fmt.Sprintf(format, args...)))
}

// Limit abandons the attempt at a named limit, such as ("archive expansion", "1 GiB"). It does not return.
func (p *Proc) Limit(name, value string) { p.Abandon(&abandon.LimitError{Name: name, Value: value}) }

// Abandon abandons the attempt with an *abandon.Declined or an *abandon.LimitError. It does not return.
func (p *Proc) Abandon(err error) { panic(unwind{StatusKilled, err}) }

// Check ends the utility if its context has ended. Loops that touch no standard stream call it.
func (p *Proc) Check() {
	if p.Ctx.Err() != nil {
		p.Exit(StatusKilled)
	}
}

// Charge takes n bytes from the job's budget, before they are allocated, or declines the job as
// too large. What is still charged when the utility ends is released.
func (p *Proc) Charge(n int64) {
	if p.Budget.Charge(n) != nil {
		p.Abandon(abandon.Decline(abandon.Size, "%s on this much data", p.Name()))
	}
	p.charged.Add(n)
}

// Release gives back bytes that were charged.
func (p *Proc) Release(n int64) {
	p.charged.Add(-n)
	p.Budget.Release(n)
}

// LookupEnv returns an exported variable.
func (p *Proc) LookupEnv(name string) (string, bool) {
	for _, variable := range p.Env {
		if rest, ok := strings.CutPrefix(variable, name); ok && strings.HasPrefix(rest, "=") {
			return rest[1:], true
		}
	}
	return "", false
}

// Getenv returns an exported variable, or the empty string.
func (p *Proc) Getenv(name string) string {
	value, _ := p.LookupEnv(name)
	return value
}

// Errorf writes "name: message" and a newline to standard error. Errors among the arguments are worded as strerror does.
func (p *Proc) Errorf(format string, args ...any) {
	for i, arg := range args {
		if err, ok := arg.(error); ok {
			args[i] = Strerror(err)
		}
	}
	_, _ = io.WriteString(p.Stderr, p.Name()+": "+fmt.Sprintf(format, args...)+"\n")
}

// Fatalf is Errorf, and then Exit.
func (p *Proc) Fatalf(status int, format string, args ...any) {
	p.Errorf(format, args...)
	p.Exit(status)
}

// UsageErrorf is Fatalf with coreutils' "Try 'name --help'" line after the message.
func (p *Proc) UsageErrorf(status int, format string, args ...any) {
	p.Errorf(format, args...)
	_, _ = io.WriteString(p.Stderr, "Try '"+p.Name()+" --help' for more information.\n")
	p.Exit(status)
}

// FileOf returns the file behind one of a Proc's standard streams, or nil if it is a pipe.
func FileOf(stream any) *view.File {
	file, _ := Unwrap(stream).(*view.File)
	if file != nil && file.Stream() != nil {
		return nil
	}
	return file
}

// Unwrap returns what one of a Proc's standard streams was before Run, and anything else as it is.
func Unwrap(stream any) any {
	switch stream := stream.(type) {
	case input:
		return stream.reader
	case output:
		return stream.writer
	}
	return stream
}

func unwrapReader(r io.Reader) io.Reader { r, _ = Unwrap(r).(io.Reader); return r }
func unwrapWriter(w io.Writer) io.Writer { w, _ = Unwrap(w).(io.Writer); return w }

type input struct {
	proc   *Proc
	reader io.Reader
}

// Read fails only with io.EOF, or with EISDIR after "< directory".
func (in input) Read(b []byte) (n int, err error) {
	in.proc.Check()
	if err = syscall.EBADF; in.reader != nil {
		n, err = in.reader.Read(b)
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, syscall.EISDIR) {
		in.proc.Check()
		in.proc.Decline("with unreadable input (%v)", err)
	}
	return n, err
}

type output struct {
	proc   *Proc
	writer io.Writer
}

func (out output) Write(b []byte) (n int, err error) {
	out.proc.Check()
	if len(b) == 0 {
		return 0, nil
	}
	if err = syscall.EBADF; out.writer != nil {
		n, err = out.writer.Write(b)
	}
	if errors.Is(err, syscall.EPIPE) {
		out.proc.Exit(StatusBrokenPipe)
	} else if err != nil {
		out.proc.Check()
		out.proc.Decline("with unwritable output (%v)", err)
	}
	return n, nil
}
