// Package abandon names the two reasons for which the isolate gives up an attempt.
// It imports nothing of Berth, so that the wasm guest can use it too.
package abandon

import (
	"fmt"
	"strings"
)

// A Cause is the kind of thing that the isolate does not handle exactly.
type Cause string

// The causes, as policy and metrics see them.
const (
	Program Cause = "program" // a program that the isolate lacks
	Flag    Cause = "flag"    // an option, operand or input of a program that it has
	Syntax  Cause = "syntax"  // a shell construct
	Path    Cause = "path"    // a path outside the workspace
	Size    Cause = "size"    // honest work that is too large
	Slow    Cause = "slow"    // a job that ran for long while it could still escalate
	Fault   Cause = "fault"   // a contained panic
	Limit   Cause = "limit"   // a LimitError, offered to policy
)

// Declined says that the isolate cannot give exactly what Linux would.
type Declined struct {
	Cause Cause
	// Reason names the program, flag, construct or path: "sed --debug needs Linux".
	Reason string
	// Stack locates a Fault, for the worker's log.
	Stack []byte
}

func (d *Declined) Error() string { return d.Reason }

// Decline returns a Declined whose reason is the formatted subject followed by "needs Linux".
func Decline(cause Cause, format string, args ...any) *Declined {
	return &Declined{Cause: cause, Reason: fmt.Sprintf(format, args...) + " needs Linux"}
}

// LimitError says that a job ran away, and names the limit that stopped it.
type LimitError struct {
	// Name is the bounded thing: "memory", "function nesting".
	Name string
	// Value is the bound with its unit: "256 MiB", "1000 levels".
	Value string
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the job reached its %s limit of %s", e.Name, e.Value)
}

// BytesLimit returns the LimitError of a limit that is measured in bytes.
func BytesLimit(name string, n int64) *LimitError {
	if n%(1<<20) == 0 {
		return &LimitError{Name: name, Value: fmt.Sprintf("%d MiB", n>>20)}
	}
	return &LimitError{Name: name, Value: fmt.Sprintf("%d bytes", n)}
}

// LimitName returns the Name of the LimitError that has the given text.
func LimitName(text string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(text, "the job reached its "), " limit of ")
	return name
}
