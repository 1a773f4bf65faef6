// Package compiler does the work on hostile input that Go cannot bound within a process: esbuild's parser
// recurses as deeply as its source nests, and wazero's compiler allocates what a module tells it to. Both
// run in a helper, which is this same program started again with limits, and whose death costs one request.
package compiler

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"
)

const (
	// patience bounds one request.
	patience = 2 * time.Minute
	// idleTime is how long a helper waits for another request.
	idleTime = 30 * time.Second
)

// A request has one of its fields set.
type request struct {
	Script *Script
	Module *module
}

type reply struct {
	Script Transpiled
	Cost   int64
	Err    *Refusal
	// Fault is an error of the helper's own, such as a full disk.
	Fault string
}

// A Refusal says what is wrong with the input. Any other error is the worker's.
type Refusal struct {
	Reason string
	// Line and Column count from 1, and are 0 if the fault has no place.
	Line, Column int
}

func (r *Refusal) Error() string { return r.Reason }

// A Pool starts helpers as they are needed, and ends those that are idle. It is safe for concurrent use.
type Pool struct {
	// Long compilations have turns of their own, so that they never hold up a script.
	scriptTurns, moduleTurns chan struct{}

	mu   sync.Mutex
	idle map[*helper]*time.Timer
}

// NewPool returns a pool that has no helper yet.
func NewPool() *Pool {
	cores := runtime.GOMAXPROCS(0)
	return &Pool{
		scriptTurns: make(chan struct{}, min(max(cores, 2), 4)), moduleTurns: make(chan struct{}, 2),
		idle: map[*helper]*time.Timer{},
	}
}

// Close ends the helpers. No request may be under way.
func (p *Pool) Close() {
	for h := p.takeIdle(); h != nil; h = p.takeIdle() {
		h.end()
	}
}

func (p *Pool) takeIdle() *helper {
	p.mu.Lock()
	defer p.mu.Unlock()
	for h, timer := range p.idle {
		delete(p.idle, h)
		if timer.Stop() {
			return h
		}
	}
	return nil
}

func (p *Pool) keepIdle(h *helper) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle[h] = time.AfterFunc(idleTime, func() {
		p.mu.Lock()
		delete(p.idle, h)
		p.mu.Unlock()
		h.end()
	})
}

func takeTurn(ctx context.Context, turns chan struct{}) (done func(), err error) {
	select {
	case turns <- struct{}{}:
		return func() { <-turns }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (p *Pool) ask(ctx context.Context, question request) (answer reply, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, &Refusal{Reason: fmt.Sprint("compiling it takes more than ", patience)})
	defer cancel()
	h := p.takeIdle()
	if h != nil && h.requests.Encode(question) != nil { // Something has killed it meanwhile.
		h.end()
		h = nil
	}
	if h == nil {
		if h, err = startHelper(); err != nil {
			return reply{}, fmt.Errorf("starting the compiler: %w", err)
		}
		err = h.requests.Encode(question)
	}
	spare := context.AfterFunc(ctx, func() { _ = h.command.Process.Kill() })
	if err == nil {
		err = h.replies.Decode(&answer)
	}
	switch {
	case !spare():
		h.end()
		return reply{}, context.Cause(ctx)
	case err != nil:
		return reply{}, h.explain(err)
	}
	if p.keepIdle(h); answer.Err != nil {
		return reply{}, answer.Err
	} else if answer.Fault != "" {
		return reply{}, errors.New("the compiler failed: " + answer.Fault)
	}
	return answer, nil
}

type helper struct {
	command   *exec.Cmd
	requests  *gob.Encoder
	replies   *gob.Decoder
	lastWords head
}

func startHelper() (*helper, error) {
	self, err := "/proc/self/exe", error(nil) // It is still there after an upgrade has replaced the file.
	if runtime.GOOS != "linux" {
		self, err = os.Executable()
	}
	h := &helper{command: &exec.Cmd{Path: self, Args: []string{helperName}, Env: []string{}, Dir: "/"}}
	h.command.Stderr = &h.lastWords
	stdin, stdinErr := h.command.StdinPipe()
	stdout, stdoutErr := h.command.StdoutPipe()
	if err := errors.Join(err, stdinErr, stdoutErr); err != nil {
		return nil, err
	}
	h.requests, h.replies = gob.NewEncoder(stdin), gob.NewDecoder(stdout)
	return h, h.command.Start()
}

func (h *helper) end() {
	_ = h.command.Process.Kill()
	_ = h.command.Wait()
}

// explain ends a helper that has stopped answering, and says why it did.
func (h *helper) explain(err error) error {
	h.end()
	switch words := h.lastWords.text.String(); {
	case strings.Contains(words, "stack exceeds"):
		return &Refusal{Reason: "it is nested too deeply"}
	case strings.Contains(words, outOfMemory) || strings.Contains(words, "cannot allocate"):
		return &Refusal{Reason: fmt.Sprintf("compiling it takes more than %d MiB of memory", maxMemory>>20)}
	case words != "" && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)):
		first, _, _ := strings.Cut(words, "\n")
		return &Refusal{Reason: "the compiler failed on it: " + first}
	}
	return fmt.Errorf("the compiler ended (%v): %w", h.command.ProcessState, err)
}

// A head keeps the start of what is written to it.
type head struct{ text bytes.Buffer }

func (h *head) Write(p []byte) (int, error) {
	const keep = 1 << 10
	h.text.Write(p[:min(len(p), keep-h.text.Len())])
	return len(p), nil
}
