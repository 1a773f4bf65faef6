// Package sed is GNU sed 4.9, without the commands that run programs.
package sed

import (
	"errors"
	"slices"

	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/view"
)

const (
	exitUsage    = 1
	exitBadInput = 2
	exitFault    = 4
)

type sed struct {
	*textutil.Tool
	*parser
	silent, separate, unbuffered bool
	inPlace, followLinks         bool
	backupSuffix                 string
	lineWidth                    int

	input
	stdout, out *sink
	sinks       map[string]*sink
	sources     map[string]*textutil.Input
	files       []*view.File

	pattern, hold space
	scratch       []byte
	queue         []queued
	// replaced is what t tests, and lastRegexp what // stands for.
	replaced   bool
	lastRegexp *regex.Regexp
}

// Main is sed.
func Main(t *textutil.Tool) {
	s := &sed{Tool: t, parser: newParser(t.RegexOptions(regex.SedBasic)), lineWidth: 70}
	s.stdout = &sink{Writer: t.Out}
	s.sinks = map[string]*sink{"/dev/stdout": {Writer: t.Out}, "/dev/stderr": {Writer: t.NewWriter(t.Stderr), eager: true}}
	defer s.release()
	operands := s.parseOptions()
	if !s.started {
		t.Need(len(operands) > 0, "without a script")
		s.addScript(operands[0], "")
		operands = operands[1:]
	}
	s.check(s.finish())
	if s.inPlace && len(operands) == 0 {
		s.fatalf(exitFault, "no input files")
	}
	s.names, s.silent, s.separate = textutil.OrStdin(operands), s.silent || s.quiet, s.separate || s.inPlace
	s.stdout.eager, s.readsStdin = s.unbuffered, slices.Contains(s.names, "-")
	s.openSources()
	s.run()
}

// parseOptions reads each script as it comes, so an -E after it does not apply to it.
func (s *sed) parseOptions() []string {
	flags := s.Flags()
	flags.Bool("-n --quiet --silent", &s.silent)
	flags.Value("-e --expression", func(script string) { s.addScript(script, "") })
	flags.Value("-f --file", func(name string) {
		in, err := s.Open(name)
		if err != nil {
			s.fatalf(exitFault, "couldn't open file %s: %v", name, err)
		}
		s.addScript(string(in.All()), name)
	})
	flags.On("-E -r --regexp-extended", func() { s.regexOptions.Syntax = regex.SedExtended })
	flags.Optional("-i --in-place", func(suffix string, _ bool) { s.inPlace, s.backupSuffix = true, suffix })
	flags.Value("-l --line-length", s.CountInto(&s.lineWidth, 0))
	flags.Bool("-s --separate", &s.separate)
	flags.Bool("-u --unbuffered", &s.unbuffered)
	flags.Bool("--follow-symlinks", &s.followLinks)
	flags.On("-z --null-data --zero-terminated", func() {
		s.Need(!s.multiline, "with both -z and the flag M")
		s.separator = 0
	})
	flags.Ignore("-b --binary")
	_, hasColumns := s.LookupEnv("COLS")
	s.Need(!hasColumns, "with COLS")
	return flags.Parse(s.Args[1:])
}

func (s *sed) addScript(text, file string) {
	const bytesPerScriptByte = 32
	s.Charge(int64(len(text)) * bytesPerScriptByte)
	err := s.add(text, file)
	s.AbandonIfDeclined(err)
	for _, name := range s.outputs {
		s.openSink(name)
	}
	s.outputs = nil
	s.check(err)
}

func (s *sed) check(err error) {
	if stop, ok := errors.AsType[*failure](err); ok {
		s.fatalf(stop.status, "%s", stop.message)
	}
}

func (s *sed) fatalf(status int, format string, args ...any) {
	s.Interjectf(format, args...)
	s.Out.Flush()
	s.Exit(status)
}

// release closes what is open, and removes the new copy of a file whose edit did not finish.
func (s *sed) release() {
	if s.edit != nil {
		_ = s.FS.Remove(s.edit.temporary)
		_ = s.edit.file.Close()
	}
	if s.current != nil {
		s.current.Close()
	}
	for _, in := range s.sources {
		in.Close()
	}
	for _, file := range s.files {
		_ = file.Close()
	}
}
