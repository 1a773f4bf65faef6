// Package fileutil is the GNU coreutils that make, remove, copy and describe files.
package fileutil

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/proc"
)

// A run is a utility that goes on after an error, and then exits with status 1.
type run struct {
	*proc.Proc
	verbose bool
	status  int
}

func (r *run) failf(format string, args ...any) {
	r.Errorf(format, args...)
	r.status = 1
}

// cannot reports an error in coreutils' usual form: cannot remove 'name': why.
func (r *run) cannot(verb, name string, err error) {
	r.failf("cannot %s %s: %v", verb, r.QuoteName(name), err)
}

// narrate prints a line under -v, with the names quoted.
func (r *run) narrate(format string, names ...string) {
	if !r.verbose {
		return
	}
	quoted := make([]any, len(names))
	for i, name := range names {
		quoted[i] = r.QuoteName(name)
	}
	fmt.Fprintf(r.Stdout, format+"\n", quoted...)
}

// needOperands parses the command line, and ends the utility if there is no operand.
func needOperands(p *proc.Proc, flags *proc.Flags, what string) []string {
	operands := flags.Parse(p.Args[1:])
	if p.CheckLocale(true); len(operands) == 0 {
		p.UsageErrorf(1, "missing %s", what)
	}
	return operands
}

// terminator declares -z, and returns what will end each line of output.
func terminator(flags *proc.Flags, names string) *string {
	end := "\n"
	flags.On(names, func() { end = "\x00" })
	return &end
}

// declineSlashedFile declines a slash after a name that is not itself a directory. The kernel's
// calls disagree about such a path, and GNU's message depends on which of them it makes.
func declineSlashedFile(p *proc.Proc, path string) {
	if name := strings.TrimRight(path, "/"); name != path {
		if info, err := p.FS.Lstat(name); err == nil && !info.IsDir() {
			p.Decline("on %s", path)
		}
	}
}

func isMissing(err error) bool { return errors.Is(err, syscall.ENOENT) }

// isWithin reports whether a resolved path is dir, or lies below it.
func isWithin(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
