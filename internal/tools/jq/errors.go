package jq

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/berth/berth/internal/abandon"
)

// A failure is an error of a jq program, which try can catch.
type failure struct {
	value value
	// unworded says that jq fails here too, with a message that we do not know.
	// A program may ignore such a failure. If it looks at it, it is declined.
	unworded bool
}

func (*failure) Error() string { return "jq failure" }

var errUnworded = &failure{unworded: true}

// A breakOut unwinds to its label, or to the builtin that has seen enough.
type breakOut struct{ _ byte } // With a size, each has its own address.

func (*breakOut) Error() string { return "break" }

// breakable runs a generator that may end itself by returning the error that it is given.
func breakable(run func(stop error) error) error {
	stop := &breakOut{}
	if err := run(stop); !errors.Is(err, stop) {
		return err
	}
	return nil
}

func failf(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	return &failure{value: message, unworded: !utf8.ValidString(message)}
}

// message returns what a failure carries.
func (f *failure) message() value {
	if f.unworded {
		decline("with this error")
	}
	return f.value
}

// describe words a value as jq's errors do.
func describe(v value) string {
	const room = 14
	text := toJSON(v)
	if len(text) > room {
		text = text[:room-len("...")] + "..."
	}
	return kindOf(v) + " (" + text + ")"
}

// decline abandons the attempt. It never returns.
func decline(format string, args ...any) {
	panic(abandon.Decline(abandon.Flag, "jq "+format, args...))
}

// need declines unless something holds.
func need(holds bool, what string) {
	if !holds {
		decline("with %s", what)
	}
}
