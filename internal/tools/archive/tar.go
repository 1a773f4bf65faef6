package archive

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/glob"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/view"
)

const (
	blockSize = 512
	tarError  = 2
)

// An operand is a name, with the options that had been given before it.
type operand struct {
	name     string
	dirs     []string
	excluded []*glob.Pattern
}

type archiver struct {
	pump
	// mode is 'c', 't' or 'x'.
	mode                             byte
	file                             string
	gzipped, bySuffix, toStdout      bool
	numericOwner, anyOwner, useUmask bool
	verbosity, strip                 int
	operands                         []operand
	// last holds all the options that depend on their position.
	last operand

	// listing receives the names of members.
	listing io.Writer
	failed  bool
}

// Tar creates, lists and extracts archives.
func Tar(p *proc.Proc) int {
	a := &archiver{pump: newPump(p), file: "-", listing: p.Stdout}
	declineSettings(p, "TAR_OPTIONS", "TAPE", "GZIP")
	p.CheckLocale(false)
	a.parseOptions()
	if a.toStdout && a.mode == 'x' || a.mode == 'c' && a.file == "-" {
		a.listing = p.Stderr
	}
	if a.mode == 'c' {
		a.create()
	} else {
		a.read()
	}
	if a.failed {
		p.Fatalf(tarError, "Exiting with failure status due to previous errors")
	}
	return 0
}

func (a *archiver) parseOptions() {
	flags := a.Flags()
	flags.InOrder = true
	for mode, names := range map[byte]string{'c': "-c --create", 't': "-t --list", 'x': "-x --extract --get"} {
		flags.On(names, func() {
			if a.mode != 0 {
				a.Decline("with two modes")
			}
			a.mode = mode
		})
	}
	a.declareOptions(flags)
	for args := a.modernize(a.Args[1:]); len(args) > 0; {
		rest := flags.Parse(args)
		count := min(1, len(rest))
		if flags.BeforeDashes >= 0 {
			count = len(rest)
		}
		for _, name := range rest[:count] {
			a.operands = append(a.operands, operand{name, a.last.dirs, a.last.excluded})
		}
		args = rest[count:]
	}
	// A colon would name another host. GNU complains of positional options that no name follows.
	final := append([]operand{a.last}, a.operands...)[len(a.operands)]
	trailing := len(final.dirs) < len(a.last.dirs) || len(final.excluded) < len(a.last.excluded)
	if a.mode == 0 || a.verbosity > 1 || strings.Contains(a.file, ":") || trailing {
		a.Decline("with these options")
	}
}

func (a *archiver) declareOptions(flags *proc.Flags) {
	flags.Value("-f --file", func(name string) {
		if a.file != "-" {
			a.Decline("with two archives")
		}
		a.file = name
	})
	flags.Bool("-z --gzip --gunzip", &a.gzipped)
	flags.Bool("-a --auto-compress", &a.bySuffix)
	flags.Bool("-O --to-stdout", &a.toStdout)
	flags.On("-v --verbose", func() { a.verbosity++ })
	flags.Bool("--numeric-owner", &a.numericOwner)
	flags.Bool("--no-same-owner", &a.anyOwner)
	flags.Bool("--no-same-permissions", &a.useUmask)
	flags.On("-p --preserve-permissions --same-permissions", func() { a.useUmask = false })
	flags.Value("-C --directory", func(dir string) { a.last.dirs = append(a.last.dirs, dir) })
	flags.Value("--exclude", func(source string) {
		if a.last.excluded = append(a.last.excluded, a.Glob(source, glob.LeadingDir)); strings.HasSuffix(source, "/") {
			a.Decline("with the pattern %s", source)
		}
	})
	flags.Value("--strip-components", func(digits string) {
		n, err := strconv.ParseUint(digits, 10, 16)
		if a.strip = int(n); err != nil {
			a.Decline("--strip-components=%s", digits)
		}
	})
	// These ask for what the isolate does anyway.
	for option, values := range map[string][]string{"--sort": {"name", "none"}, "--owner": {"0", "root"}, "--group": {"0", "root"}} {
		flags.Value(option, func(value string) {
			if !slices.Contains(values, value) {
				a.Decline("%s=%s", option, value)
			}
		})
	}
}

// modernize rewrites the old style, tar cf file, as tar -c -f file.
func (a *archiver) modernize(args []string) (modern []string) {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return args
	}
	rest := args[1:]
	for _, letter := range args[0] {
		modern = append(modern, "-"+string(letter))
		if letter == 'f' || letter == 'C' {
			if len(rest) == 0 {
				a.Decline("%c without a value", letter)
			}
			modern, rest = append(modern, rest[0]), rest[1:]
		}
	}
	return append(modern, rest...)
}

// enter returns the files as an operand's -C options see them.
func (a *archiver) enter(o operand) *view.FS {
	files := a.FS
	for _, dir := range o.dirs {
		a.Check()
		var err error
		if files, err = files.Chdir(dir); err != nil {
			a.Decline("-C %s", dir)
		}
	}
	return files
}

func (o operand) excludes(name string) bool {
	return slices.ContainsFunc(o.excluded, func(pattern *glob.Pattern) bool { return pattern.MatchTail(name) })
}

// plain declines a name that tar would print with escapes.
func (a *archiver) plain(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || !regex.IsPrint(r) }) {
		a.Decline("on the name %q", name)
	}
	return name
}

// failf reports an error about a name, and goes on.
func (a *archiver) failf(name, format string, args ...any) {
	a.Errorf("%s: "+format, append([]any{strings.ReplaceAll(a.plain(name), ":", `\:`)}, args...)...)
	a.failed = true
}

// cannotOpen ends tar over its archive.
func (a *archiver) cannotOpen(err error) {
	const givingUp = "Error is not recoverable: exiting now"
	if a.gzipped {
		if a.mode == 'c' { // The parent's part of the message depends on a race.
			a.Decline("onto %s", a.file)
		}
		fmt.Fprintf(a.Stderr, "tar (child): %s: Cannot open: %s\ntar (child): %s\n", a.plain(a.file), proc.Strerror(err), givingUp)
		a.Errorf("Child returned status %d", tarError)
	} else {
		a.failf(a.file, "Cannot open: %v", err)
	}
	a.Fatalf(tarError, givingUp)
}

// escapes reports whether a member's name is one that tar would shorten or refuse.
func escapes(name string) bool {
	return name == "" || name[0] == '/' || strings.Contains("/"+name+"/", "/../")
}
