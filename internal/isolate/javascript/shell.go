package javascript

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/isolate/quickjs"
)

// maxCommandBytes bounds a command with its environment, as Linux does.
const maxCommandBytes = 2 << 20

// shell takes a command as JSON, and its input. It runs that to its end on the job's own view, and undoes
// its changes if the isolate gives it up. It returns the status, and leaves the output to shellOutput.
func (s *session) shell(a args) (any, error) {
	var asked struct {
		Command, Cwd string
		Env          []string
	}
	if err := decodeArgument(a, 0, maxCommandBytes, &asked); err != nil {
		return nil, err
	}
	dir, err := s.fs.Chdir(asked.Cwd)
	if err != nil {
		return nil, err
	}
	rollBack, err := s.view.Checkpoint()
	if err != nil {
		return nil, err
	}
	for i := range s.shellOutputs {
		s.shellOutputs[i].release()
		s.shellOutputs[i] = &collector{budget: s.budget}
	}
	command := *s.attempt
	command.Language, command.Command, command.Cwd, command.Env, command.KeepShell = "sh", asked.Command, dir.Cwd(), asked.Env, false
	command.Stdin, command.Stdout, command.Stderr = nil, s.shellOutputs[0], s.shellOutputs[1]
	if a.Has(1) {
		command.Stdin = bytes.NewReader(bytes.Clone(a.Bytes(1)))
	}
	outcome, err := s.engine.opts.Shell(s.ctx, &command, s.view, s.budget)
	switch {
	case err == nil:
		return outcome.ExitCode, nil
	case errors.As(err, new(*abandon.Declined)) || errors.As(err, new(*abandon.LimitError)):
		rollBack()
	default:
		s.cancel(fmt.Errorf("running a shell command: %w", err))
	}
	return nil, err
}

// shellOutput takes 1 or 2, and whether to decode that stream of the last command.
func (s *session) shellOutput(a args) (any, error) {
	stream := s.shellOutputs[a.Int(0)-1]
	defer stream.release()
	if a.Bool(1) {
		return quickjs.Text(stream.Bytes()), nil
	}
	return stream.Bytes(), nil
}
