package sed

import (
	"fmt"
	"io"
	"strings"

	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/view"
)

const bytesPerQueued = 64

// A sink is one of sed's outputs. A line that came without a terminator gets one only if more follows.
type sink struct {
	*textutil.Writer
	owesTerminator bool
	eager          bool
}

// queued is what a, r and R leave to be printed after the line.
type queued struct {
	text   string
	isFile bool
}

func (s *sed) openSink(name string) {
	if s.sinks[name] != nil {
		return
	}
	s.Charge(textutil.WriteSize)
	file, err := s.FS.Create(name)
	if err != nil {
		s.fatalf(exitFault, "couldn't open file %s: %v", name, err)
	}
	s.files = append(s.files, file)
	s.Need(!s.IsOutput(file.Stat()), "writing twice to one file")
	s.sinks[name] = &sink{Writer: s.NewWriter(file), eager: true}
}

func (s *sed) writesTo(info view.Info) bool {
	for _, file := range s.files {
		if info.Kind == view.KindFile && file.Stat().Path == info.Path {
			return true
		}
	}
	return false
}

// resume ends the line before, if that is still owed.
func (s *sed) resume(to *sink) {
	if to.owesTerminator {
		to.Byte(s.separator)
		to.owesTerminator = false
	}
}

func (s *sed) write(to *sink, line space) {
	s.resume(to)
	if to.Put(line.text); line.unterminated {
		to.owesTerminator = true
	} else {
		to.Byte(s.separator)
	}
	if to.eager {
		to.Flush()
	}
}

// writeLine prints something of sed's own making, with a terminator.
func (s *sed) writeLine(text string) { s.write(s.out, space{text: []byte(text)}) }

// writeText prints the text of i or c.
func (s *sed) writeText(text string) {
	if text != "" {
		s.writeLine(text[:len(text)-1])
	}
}

func (s *sed) enqueue(item queued) {
	s.Charge(int64(bytesPerQueued + len(item.text)))
	s.queue = append(s.queue, item)
}

func (s *sed) flushQueue() {
	for _, item := range s.queue {
		if s.resume(s.out); item.isFile {
			s.copyFile(item.text)
		} else {
			s.out.Text(item.text)
		}
		s.Release(int64(bytesPerQueued + len(item.text)))
	}
	if len(s.queue) > 0 && s.out.eager {
		s.out.Flush()
	}
	s.queue = s.queue[:0]
}

// openSource opens the file of r or R. If that fails, it counts as empty.
func (s *sed) openSource(name string) *textutil.Input {
	in, err := s.OpenFile(name)
	if err != nil {
		return nil
	}
	s.Need(!s.IsOutput(in.Info) && !s.writesTo(in.Info), "reading a file that it writes")
	s.Need(name != "/dev/stdin" || !s.readsStdin, "reading standard input twice")
	return in
}

func (s *sed) copyFile(name string) {
	if in := s.openSource(name); in != nil {
		defer in.Close()
		for block := in.Block(); block != nil; block = in.Block() {
			s.out.Put(block)
		}
	}
}

// openSources opens the files of R, before -i can replace them.
func (s *sed) openSources() {
	s.sources = map[string]*textutil.Input{}
	for i := range s.commands {
		if c := &s.commands[i]; c.name == 'R' && s.sources[c.text] == nil {
			if in := s.openSource(c.text); in != nil {
				s.sources[c.text] = in
			}
		}
	}
}

func (s *sed) enqueueLineOf(name string) {
	if in := s.sources[name]; in != nil {
		if line := in.Line(s.separator); line != nil {
			s.enqueue(queued{text: string(line)})
		}
	}
}

func (s *sed) rewindSources() {
	for _, in := range s.sources {
		if in.Regular() {
			_, _ = in.Seek(0, io.SeekStart) // That cannot fail.
		}
	}
}

// list is the l command.
func (s *sed) list(width int) {
	if width < 0 {
		width = s.lineWidth
	}
	s.resume(s.out)
	column := 0
	for _, b := range s.pattern.text {
		shown := string(rune(b))
		if i := strings.IndexByte("\\\a\b\f\n\r\t\v", b); i >= 0 {
			shown = `\` + `\abfnrtv`[i:i+1]
		} else if b < ' ' || b > '~' {
			shown = fmt.Sprintf(`\%03o`, b)
		}
		if width > 0 && column+len(shown) >= width {
			s.Need(s.separator == '\n', "-z with a long l")
			s.out.Text("\\\n")
			column = 0
		}
		s.out.Text(shown)
		column += len(shown)
	}
	s.writeLine("$")
}
