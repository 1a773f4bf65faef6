package shell

import (
	"errors"
	"io"
	"math"
	"math/bits"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/berth/berth/internal/shell/array"
	"github.com/berth/berth/internal/shell/script"
	"github.com/berth/berth/internal/shell/sys"
)

// A lineReader reads for the read builtin, never past what that takes.
type lineReader struct {
	file *sys.File
	// delimiter and limit, a count of characters, are -1 if there is none.
	delimiter, limit int
	raw, bytewise    bool
	alarm            time.Time
	// polls says that it only asks whether there is input.
	polls bool

	text []byte
	// escaped marks the bytes of text that a backslash has quoted. It may be shorter.
	escaped []bool
}

func (r *lineReader) read(buffer []byte) error {
	escaping, count, pending := false, 0, 0
	if r.limit >= 0 {
		buffer = buffer[:1]
	}
	for count != r.limit || pending > 0 {
		n, err := r.file.ReadBefore(r.alarm, buffer, r.delimiter)
		if err != nil {
			if escaping {
				declineFlag("read at a backslash that ends its input")
			}
			return err
		}
		for _, c := range buffer[:n] {
			// Bash takes the bytes after the start of a character whatever they are, the delimiter too.
			if pending > 0 {
				if pending--; utf8.RuneStart(c) {
					declineFlag("read on text that is not UTF-8")
				}
				r.text = append(r.text, c)
				continue
			}
			switch {
			case escaping && c == 0:
				declineFlag("read of a quoted NUL")
			case escaping && c == '\n':
				escaping = false
				continue
			case escaping:
				r.escaped = append(append(r.escaped, make([]bool, len(r.text)-len(r.escaped))...), true)
				escaping = false
			case c == '\\' && !r.raw:
				escaping = true
				continue
			case int(c) == r.delimiter:
				return nil
			case c == 0:
				continue
			}
			if c >= 0xc2 && !r.bytewise {
				pending = bits.LeadingZeros8(^c) - 1
			}
			r.text, count = append(r.text, c), count+1
		}
	}
	return nil
}

// A fieldReader splits what read has read.
type fieldReader struct {
	*lineReader
	ifs string
	pos int
}

func (f *fieldReader) isDelimiter(i int) bool {
	return i < len(f.text) && (i >= len(f.escaped) || !f.escaped[i]) && strings.IndexByte(f.ifs, f.text[i]) >= 0
}

func (f *fieldReader) skipSpace() {
	for f.isDelimiter(f.pos) && isSpace(f.text[f.pos]) {
		f.pos++
	}
}

func (f *fieldReader) done() bool { return f.pos == len(f.text) }

func (f *fieldReader) next() string {
	start := f.pos
	for !f.done() && !f.isDelimiter(f.pos) {
		f.pos++
	}
	field := string(f.text[start:f.pos])
	if f.skipSpace(); f.isDelimiter(f.pos) {
		f.pos++
		f.skipSpace()
	}
	return field
}

// rest is the value of the last variable: one field, or else all that is left.
func (f *fieldReader) rest() string {
	start, end := f.pos, len(f.text)
	if field := f.next(); f.done() {
		return field
	}
	for end > start && isSpace(f.text[end-1]) && strings.IndexByte(f.ifs, f.text[end-1]) >= 0 {
		if end--; !f.isDelimiter(end) {
			declineFlag("read of a quoted blank at the end of a line")
		}
	}
	return string(f.text[start:end])
}

// inputFor returns the file that -u names. It reports a bad one itself.
func (sh *Shell) inputFor(opts options) (file *sys.File, fd int64, ok bool) {
	if text, given := opts.values['u']; given {
		if fd, ok = parseInteger(text); !ok || fd < 0 || fd > math.MaxInt32 {
			return nil, 0, sh.fail(1, "%s: invalid file descriptor specification", text) == 0
		}
		if sh.files[int(fd)] == nil {
			return nil, 0, sh.fail(1, "%d: invalid file descriptor: %v", fd, sys.EBADF) == 0
		}
	}
	if sh.files[int(fd)] == nil {
		if sh.builtin != "read" || opts.on != "" && opts.on != "r" {
			declineFlag("%s from a closed descriptor", sh.builtin)
		}
		return nil, 0, sh.fail(1, "read error: 0: %v", sys.EBADF) == 0
	}
	return sh.files[int(fd)], fd, true
}

func delimiterFor(opts options) int {
	if text, given := opts.values['d']; given {
		if !isASCII(text) {
			declineFlag("a delimiter that is not ASCII")
		}
		return int((text + "\x00")[0])
	}
	return '\n'
}

func (sh *Shell) newLineReader(opts options) (*lineReader, bool) {
	r := &lineReader{delimiter: delimiterFor(opts), limit: -1, raw: opts.has('r'), bytewise: sh.dash || sh.inCLocale()}
	if i := strings.LastIndexAny(opts.on, "nN"); i >= 0 {
		text := opts.values[opts.on[i]]
		n, ok := parseInteger(text)
		if !ok || n < 0 || n > math.MaxInt32 {
			if strings.HasPrefix(text, "0") {
				declineFlag("read -n %s", text)
			}
			return nil, sh.fail(1, "%s: invalid number", text) == 0
		}
		if r.limit = int(n); opts.has('N') {
			r.delimiter = -1
		}
	}
	if text, given := opts.values['t']; given {
		limit, ok := parseDuration(text + "s")
		if r.polls = ok && strings.Trim(text, "0.") == ""; !r.polls && (!ok || limit < time.Millisecond) {
			declineFlag("read -t %s", text)
		}
		r.alarm = time.Now().Add(limit)
	}
	return r, true
}

func builtinRead(sh *Shell, c call) int {
	opts, names, ok := sh.parseOptions(c, "ersa:d:i:n:p:t:u:N:")
	if !ok {
		return 2
	}
	r, ok := sh.newLineReader(opts)
	if !ok {
		return 1
	}
	var fd int64
	if r.file, fd, ok = sh.inputFor(opts); !ok {
		return 1
	}
	if r.polls {
		if must(r.file.Stat()).Kind == sys.Fifo {
			declineFlag("read -t 0 on a pipe")
		}
		return 0
	}
	if len(names) == 0 {
		sh.notInDash("read without a variable")
	} else if _, valid := parseReference(names[0]); !valid {
		return sh.invalidName(names[0])
	}
	status := 0
	switch err := r.read(sh.session.buffer[:]); {
	case errors.Is(err, io.EOF):
		status = 1
	case errors.Is(err, os.ErrDeadlineExceeded):
		status = 128 + 14
	case err != nil:
		return sh.fail(1, "read error: %d: %v", fd, err)
	}
	f := fieldReader{lineReader: r}
	if !opts.has('N') && (len(names) > 0 || opts.has('a')) {
		f.ifs = sh.ifs()
	}
	if !isASCII(f.ifs) || strings.ContainsAny(f.ifs, "\x01\x7f") {
		declineFlag("read with this IFS")
	}
	if f.skipSpace(); opts.has('a') {
		return max(status, sh.readArray(opts.values['a'], &f))
	}
	if len(names) == 0 {
		names = []string{"REPLY"}
	}
	if !sh.readVariables(names, &f) {
		return 1
	}
	return status
}

func (sh *Shell) readArray(name string, f *fieldReader) int {
	if !script.IsName(name) {
		return sh.invalidName(name)
	}
	var fields []string
	for !f.done() {
		fields = append(fields, f.next())
	}
	return statusOf(sh.setList(name, fields))
}

func (sh *Shell) readVariables(names []string, f *fieldReader) bool {
	for i, name := range names {
		r, valid := parseReference(name)
		if !valid {
			return sh.invalidName(name) == 0
		}
		field := f.next
		if i == len(names)-1 {
			field = f.rest
		}
		if value := field(); name != "_" && !sh.locate(r).set(value, false) {
			return false
		}
	}
	return true
}

func builtinMapfile(sh *Shell, c call) int {
	opts, names, ok := sh.parseOptions(c, "d:u:n:O:tC:c:s:")
	if !ok {
		return 2
	}
	numbers := map[byte]int64{}
	for _, letter := range []byte("nOs") {
		if text, given := opts.values[letter]; given {
			if numbers[letter], ok = parseInteger(text); !ok || numbers[letter] < 0 || numbers[letter] > math.MaxInt32 {
				return sh.fail(1, "%s: invalid %s", text, map[byte]string{'n': "line count", 's': "line count", 'O': "array origin"}[letter])
			}
		}
	}
	file, _, ok := sh.inputFor(opts)
	name := append(names, "MAPFILE")[0]
	switch {
	case !ok:
		return 1
	case opts.has('C') || opts.has('c') || name == "":
		declineFlag("%s with these arguments", sh.builtin)
	case !script.IsName(name):
		return sh.invalidName(name)
	}
	target, old := sh.resolve(reference{name: name})
	kept := array.Of()
	if opts.has('O') && old != nil {
		old = sh.edit(target.name)
		old.makeList()
		kept = old.list
	}
	if !sh.setList(name, nil) {
		return 1
	}
	v, delimiter := sh.edit(target.name), delimiterFor(opts)
	v.list = kept
	for n := -numbers['s']; numbers['n'] == 0 || n < numbers['n']; n++ {
		line := sh.readLine(file, delimiter)
		if line == "" {
			break
		}
		if opts.has('t') {
			line = strings.TrimSuffix(line, string(rune(delimiter)))
		}
		if line, _, _ = strings.Cut(line, "\x00"); n >= 0 {
			v.list.Set(numbers['O']+n, sh.convert(v, "", line))
		}
	}
	return 0
}

// readLine returns the input up to and with the delimiter, or nothing at its end.
func (sh *Shell) readLine(file *sys.File, delimiter int) string {
	sh.machine.Tick()
	var line strings.Builder
	for buffer := sh.session.buffer[:]; ; {
		n, err := file.ReadUntil(buffer, delimiter)
		if line.Write(buffer[:n]); err != nil || int(buffer[n-1]) == delimiter {
			return line.String()
		}
	}
}
