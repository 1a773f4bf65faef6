package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/berth/berth/pkg/api"
)

// terminal describes the one that the command runs in. Without one, the job gets the default size.
func (a *app) terminal() api.Terminal {
	terminal := api.Terminal{Type: os.Getenv("TERM")}
	for _, stream := range []any{a.stdout, a.stderr, a.stdin} {
		if file, ok := stream.(*os.File); ok {
			if columns, rows, err := term.GetSize(int(file.Fd())); err == nil {
				terminal.Rows, terminal.Columns = uint16(rows), uint16(columns)
				break
			}
		}
	}
	return terminal
}

// sizes gives the terminal's size whenever it changes.
func (a *app) sizes(ctx context.Context) <-chan api.Terminal {
	changes, sizes := make(chan os.Signal, 1), make(chan api.Terminal)
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(changes)
		for ctx.Err() == nil {
			select {
			case <-changes:
				select {
				case sizes <- a.terminal():
				case <-ctx.Done():
				}
			case <-ctx.Done():
			}
		}
	}()
	return sizes
}

// passKeys has every key, Control-C too, go to the job as it is typed.
func (a *app) passKeys() (restore func(), err error) {
	if !isTerminal(a.stdin) {
		return func() {}, nil
	}
	fd := int(a.stdin.Fd())
	modes, err := term.MakeRaw(fd)
	return func() { _ = term.Restore(fd, modes) }, err // It fails only if the terminal is gone.
}
