package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth/berth/internal/errno"
	"github.com/berth/berth/internal/standalone"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/pkg/api"
)

// safe returns a user's text as it is if it shows as one plain line, and otherwise quoted, so that no escape reaches a terminal.
func safe[T ~string](text T) string {
	if utf8.ValidString(string(text)) && !strings.HasPrefix(string(text), `"`) && !strings.ContainsFunc(string(text), isUnprintable) {
		return string(text)
	}
	return strconv.Quote(string(text))
}

func isUnprintable(r rune) bool { return !unicode.IsGraphic(r) }

// say writes a message to standard error. It may quote a user's text.
func (a *app) say(format string, args ...any) { a.sayIn("", format, args...) }

// aside tells a person at a terminal what a script has no use for.
func (a *app) aside(message string) {
	if isTerminal(a.stdout) && !a.json {
		a.say("%s", message)
	}
}

func (a *app) sayIn(s style, format string, args ...any) {
	fmt.Fprintln(a.stderr, s.on(a.stderr, "berth:"), printable(fmt.Sprintf(format, args...)))
}

func (a *app) report(command *cobra.Command, err error) {
	refusal, ok := errors.AsType[*api.Error](err)
	switch {
	case ok:
	case errors.Is(err, context.Canceled):
		refusal = &api.Error{Code: "EINTR", Message: "interrupted"}
	case errors.Is(err, nats.ErrAuthorization):
		refusal = &api.Error{Code: api.CodeUnauthorized, Message: "NATS refused the credentials: a token may be mistyped, revoked or expired"}
	case !a.running:
		refusal = &api.Error{Code: api.CodeInvalidRequest, Message: err.Error()}
	default:
		refusal = &api.Error{Code: cmp.Or(errno.Name(err), api.CodeUnavailable), Message: err.Error()}
	}
	// JetStream only falls silent when its disk is full.
	if !a.remote() && (refusal.Code == api.CodeStorage || refusal.Code == api.CodeUnavailable) {
		home, _ := standalone.DefaultHome()
		if free, err := freeSpace(string(home)); err == nil && free < 1<<20 {
			refusal = &api.Error{Code: api.CodeStorage, Message: fmt.Sprintf("no space left on the disk of %s: %s", home, refusal.Message)}
		}
	}
	if a.json {
		_ = writeJSON(a.stdout, map[string]*api.Error{"error": refusal})
	}
	a.sayIn(red, "%s (%s)", refusal.Message, refusal.Code)
	if len(refusal.Paths) > 10 { // The message names the first ten.
		for _, path := range refusal.Paths {
			fmt.Fprintln(a.stderr, "  "+safe(path))
		}
	}
	if !a.running {
		a.suggestUse(command)
	} else if _, local := errors.AsType[*fs.PathError](err); ok || !local {
		a.suggest(pathOf(command), refusal.Code, refusal.Message)
	}
}

func invalid(format string, args ...any) error {
	return &api.Error{Code: api.CodeInvalidRequest, Message: fmt.Sprintf(format, args...)}
}

func writeJSON(out io.Writer, value any) error {
	line, err := wire.Encode(value, nil)
	if err == nil {
		_, err = out.Write(append(line, '\n'))
	}
	return err
}

// show prints one value: as JSON, or as its text.
func (a *app) show(value any, format string, args ...any) error {
	if a.json {
		return writeJSON(a.stdout, value)
	}
	_, err := fmt.Fprintf(a.stdout, format+"\n", args...)
	return err
}

// done reports the outcome of a command that has no data to give: as JSON, or as a message.
func (a *app) done(value any, format string, args ...any) error {
	if a.json {
		return writeJSON(a.stdout, value)
	}
	a.say(format, args...)
	return nil
}

// showAll prints values, one a line, and returns how many there were.
func showAll[T any](a *app, values iter.Seq2[T, error], text func(T) string) (count int, err error) {
	out := bufio.NewWriter(a.stdout)
	for value, err := range values {
		if count++; err == nil && a.json {
			err = writeJSON(out, value)
		} else if err == nil {
			_, err = fmt.Fprintln(out, text(value))
		}
		if err != nil {
			return count, cmp.Or(out.Flush(), err)
		}
	}
	return count, out.Flush()
}

// each adapts a slice for showAll.
func each[T any](values []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, value := range values {
			if !yield(value, nil) {
				return
			}
		}
	}
}

func changeLine(change api.Change) string {
	return fmt.Sprintf("%-6s %s", change.Op, safe(change.Path))
}

// committed ends a write. Like the shell's own file commands, it says nothing unless asked for JSON.
func (a *app) committed(commit api.Commit, err error) error {
	if err != nil || !a.json {
		return err
	}
	return writeJSON(a.stdout, commit)
}

// rewrote ends a command whose changes the user could not have known.
func (a *app) rewrote(commit api.Commit, err error) error {
	if err != nil || a.json {
		return a.committed(commit, err)
	}
	if _, err := showAll(a, each(commit.Changes), changeLine); err != nil {
		return err
	}
	if len(commit.Changes) == 0 {
		a.say("no file changed")
	} else if commit.ChangesTruncated {
		a.say("now at revision %d; berth diff --list %d lists all its changes", commit.Revision, commit.Revision)
	} else {
		a.say("now at revision %d", commit.Revision)
	}
	return nil
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func clock(at time.Time) string { return at.Local().Format(time.DateTime) }

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
