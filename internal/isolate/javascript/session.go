package javascript

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/collate"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/budget"
	"github.com/berth/berth/internal/errno"
	"github.com/berth/berth/internal/isolate/quickjs"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/view"
)

// maxValueBytes bounds a module's value, which travels in the job's record.
const maxValueBytes = 256 << 10

// errExited ends a script that has given its status.
var errExited = errors.New("the script has exited")

// A session is the host of one attempt. It belongs to the script's goroutine, but for what its tasks share.
type session struct {
	*guest
	attempt *job.Attempt
	memory  int64
	// ctx ends with the caller's context, when the script exits, and when the attempt is abandoned.
	ctx       context.Context
	cancel    context.CancelCauseFunc
	budget    *budget.Budget
	view      *view.View
	fs        *view.FS
	files     map[int64]*view.File
	stdin     io.Reader
	collators map[[3]bool]*collate.Collator
	outcome   job.Outcome
	// shellOutputs hold what the last shell command wrote, until the script takes it.
	shellOutputs [2]*collector

	// Tasks run beside the script, and each sends its result.
	tasks    sync.WaitGroup
	results  chan taskResult
	cancels  map[int]context.CancelFunc
	finished taskResult
	fetches  chan struct{}
}

type (
	args = quickjs.Args
	// A function is a method of the script's host object. runtime/host.ts declares them.
	function func(*session, args) (any, error)
)

var functions = map[string]function{}

func init() {
	for _, table := range []map[string]function{sessionFunctions, fileFunctions, taskFunctions, dataFunctions} {
		for name, f := range table {
			functions[name] = f
		}
	}
}

var sessionFunctions = map[string]function{
	"source":        func(s *session, _ args) (any, error) { return s.attempt.Command, nil },
	"input":         func(s *session, _ args) (any, error) { return quickjs.Text(s.attempt.Input), nil },
	"arguments":     func(s *session, _ args) (any, error) { return append([]string{}, s.attempt.Args...), nil },
	"environment":   func(s *session, _ args) (any, error) { return strings.Join(s.attempt.Env, "\x00"), nil },
	"drain":         func(s *session, _ args) (any, error) { return nil, s.Drain() },
	"evaluate":      func(s *session, a args) (any, error) { return s.Evaluate(a.String(0), a.String(1)) },
	"now":           func(*session, args) (any, error) { return float64(time.Since(epoch)) / 1e6, nil },
	"promiseState":  func(_ *session, a args) (any, error) { return a.PromiseState(0), nil },
	"promiseResult": func(_ *session, a args) (any, error) { return a.PromiseResult(0), nil },
	"setValue":      (*session).setValue,
	"exit":          (*session).exit,
	"shell":         (*session).shell,
	"shellOutput":   (*session).shellOutput,
	"transpile":     (*session).transpile,
}

// epoch is where the monotonic clock starts.
var epoch = time.Now()

func (g *guest) newSession(ctx context.Context, a *job.Attempt, memory int64) *session {
	s := &session{guest: g, attempt: a, memory: memory, budget: budget.New(memory), files: map[int64]*view.File{}}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.view = view.New(s.ctx, a.Edit, view.Options{Budget: s.budget, Mounts: a.Mounts, Abandon: func(err error) {
		if !errors.As(err, new(*abandon.Declined)) { // A decline is thrown instead.
			s.cancel(err)
		}
	}})
	s.fs = s.view.FS(job.Root)
	s.fs.Descriptor = s.descriptor
	return s
}

func (g *guest) run(ctx context.Context, a *job.Attempt, memory int64) (job.Outcome, error) {
	s := g.newSession(ctx, a, memory)
	defer s.cancel(nil)
	if a.Cwd != job.Root {
		var err error
		if s.fs, err = s.fs.Chdir(a.Cwd); err != nil {
			return job.Outcome{}, cannotEnter(a.Cwd, err, s.view.Err())
		}
	}
	room := memory
	g.Memory.Allow = func(more int64) bool {
		if room -= more; room < 0 { // The engine is not to be relied on once an allocation has failed.
			s.cancel(abandon.BytesLimit("memory", memory))
		}
		return room >= 0
	}
	spared := context.AfterFunc(s.ctx, g.Stop)
	err := g.Run(s)
	g.Crashed = !spared() || err != nil && !errors.Is(err, errExited)
	s.cancel(describeFailure(err))
	s.tasks.Wait()
	return s.finish(ctx)
}

func cannotEnter(dir string, err, viewErr error) error {
	if viewErr != nil {
		return viewErr
	}
	return fmt.Errorf("%w %s: %s", job.ErrNoCwd, dir, errno.Text(err))
}

// describeFailure words how the engine ended, for when nothing else has ended the attempt.
func describeFailure(err error) error {
	switch {
	case err == nil || errors.Is(err, errExited):
		return errExited
	case strings.Contains(err.Error(), "stack overflow") || strings.Contains(err.Error(), "Maximum call stack"):
		return &abandon.LimitError{Name: "nesting", Value: "the engine's stack"}
	}
	first, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Errorf("the JavaScript engine failed: %.300s", first)
}

// finish moves the job's changes into its Edit, and says how it ended.
func (s *session) finish(outer context.Context) (job.Outcome, error) {
	cause := context.Cause(s.ctx)
	if outer.Err() != nil && errors.Is(cause, context.Cause(outer)) {
		s.outcome = job.Outcome{Stopped: true}
	} else if !errors.Is(cause, errExited) {
		return job.Outcome{}, cause
	}
	if err := s.view.Flush(context.WithoutCancel(outer)); err != nil {
		return job.Outcome{}, err
	}
	return s.outcome, nil
}

// Call implements quickjs.Host.
func (s *session) Call(name []byte, a args) (any, error) {
	s.check()
	result, err := functions[string(name)](s, a)
	if s.check(); err == nil {
		return result, nil
	}
	if declined := s.view.Resume(); declined != nil && declined.Cause == abandon.Size {
		// If the script went on, the job would commit a file that is cut short.
		s.cancel(abandon.BytesLimit("memory", s.memory))
		s.check()
	} else if declined != nil {
		err = declined
	}
	return nil, thrown(err)
}

// check ends the script if the attempt is over.
func (s *session) check() {
	if s.ctx.Err() != nil {
		s.Abort(context.Cause(s.ctx))
	}
}

// thrown returns an error in the form that the runtime expects.
func thrown(err error) error {
	if declined, ok := errors.AsType[*abandon.Declined](err); ok {
		return &quickjs.Error{Code: "ERR_NEEDS_LINUX", Message: declined.Reason + ", which a JavaScript job cannot reach: run that as a shell job"}
	} else if errors.As(err, new(*abandon.LimitError)) {
		return &quickjs.Error{Code: "ERR_LIMIT", Message: err.Error()}
	} else if name := errno.Name(err); name != "" {
		return quickjs.Code(name)
	}
	return err
}

func (s *session) setValue(a args) (any, error) {
	value := a.Bytes(0)
	var escaped bytes.Buffer // as the result will spell it
	if json.HTMLEscape(&escaped, value[:min(len(value), maxValueBytes+1)]); escaped.Len() > maxValueBytes {
		return nil, fmt.Errorf("the module's value is over the limit of %d KiB of JSON: write it to a file or to standard output", maxValueBytes>>10)
	}
	if !json.Valid(value) || nesting(value) > maxValueNesting {
		return nil, fmt.Errorf("the module's value is not JSON of at most %d levels", maxValueNesting)
	}
	s.outcome.Value = bytes.Clone(value)
	return nil, nil
}

// maxValueNesting keeps a result within what JSON parsers take.
const maxValueNesting = 500

// nesting returns the depth of valid JSON.
func nesting(text []byte) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
			deepest = max(deepest, depth)
		case c == ']' || c == '}':
			depth--
		}
	}
	return deepest
}

// exit takes a status, and whether to leave at once rather than return.
func (s *session) exit(a args) (any, error) {
	if s.outcome.ExitCode = int(a.Int(0) & 0xff); a.Bool(1) {
		s.Abort(errExited)
	}
	return nil, nil
}
