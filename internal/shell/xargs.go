package shell

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/shell/sys"
)

// xargsBuffer is how many bytes of arguments GNU xargs puts in one command.
const xargsBuffer = 128 << 10

type xargs struct {
	*process
	env, command []string
	input        *bufio.Reader
	// delimiter is -1 for blanks and quotes.
	delimiter          int
	replace, file      string
	maxArgs, maxLines  int
	skipEmpty, verbose bool

	status       int
	ran, stopped bool
}

func programXargs(p *process, args, env []string) int {
	x := &xargs{process: p, env: env, delimiter: -1}
	flags := flagReader{program: "xargs", args: args[1:], valued: "adILnP", optional: "i", long: map[string]byte{
		"null": '0', "arg-file": 'a', "delimiter": 'd', "replace": 'i', "max-args": 'n', "max-procs": 'P',
		"no-run-if-empty": 'r', "verbose": 't',
	}}
	if x.command = flags.each(x.option); len(x.command) == 0 {
		x.command = []string{"echo"}
	}
	source := p.files[0]
	if x.file != "" {
		var err error
		if source, err = p.open(x.file, sys.Read); err != nil {
			declineFlag("xargs -a %s (%v)", x.file, err)
		}
		defer source.Close()
	}
	x.input = bufio.NewReader(&stream{file: source})
	x.run()
	return x.status
}

func (x *xargs) option(letter byte, value string) bool {
	count, _ := strconv.Atoi(value)
	// Of -I, -L and -n, a second draws a warning, but for -n 1 after -I.
	grouped := x.replace != "" || x.maxArgs > 0 || x.maxLines > 0
	switch letter {
	case '0':
		x.delimiter = 0
	case 'a':
		x.file = value
		return value != "-"
	case 'd':
		if escaped, ok := map[string]string{`\n`: "\n", `\t`: "\t", `\0`: "\x00", `\\`: `\`}[value]; ok {
			value = escaped
		}
		x.delimiter = int((value + " ")[0])
		return len(value) == 1 && isASCII(value)
	case 'i', 'I':
		if x.replace = value; letter == 'i' && value == "" {
			x.replace = "{}"
		}
		return !grouped && x.replace != ""
	case 'L':
		x.maxLines = count
		return !grouped && count > 0
	case 'n':
		x.maxArgs = count
		return count > 0 && (!grouped || x.replace != "" && count == 1)
	case 'P':
		return count == 1
	case 'r':
		x.skipEmpty = true
	case 't':
		x.verbose = true
	default:
		return false
	}
	return true
}

func size(args []string) int {
	total := 0
	for _, arg := range args {
		total += len(arg) + 1
	}
	return total
}

func (x *xargs) run() {
	var batch []string
	used, lines := size(x.command), 0
	flush := func() {
		x.execute(slices.Concat(x.command, batch))
		batch, used, lines = nil, size(x.command), 0
	}
	for !x.stopped {
		item, endsLine, err := x.next()
		if err != nil {
			if x.maxLines > 0 && !errors.Is(err, io.EOF) {
				declineFlag("xargs -L with an open quote")
			}
			if len(batch) > 0 || errors.Is(err, io.EOF) && !x.ran && !x.skipEmpty && x.replace == "" {
				flush()
			}
			if !errors.Is(err, io.EOF) {
				x.writeError("xargs: " + err.Error() + "\n")
				x.status = 1
			}
			return
		}
		if x.replace != "" {
			args := slices.Clone(x.command)
			for i := 1; i < len(args); i++ {
				args[i] = strings.ReplaceAll(args[i], x.replace, item)
			}
			x.execute(args)
			continue
		}
		if used+len(item)+1 > xargsBuffer {
			if len(batch) == 0 || x.maxLines > 0 {
				declineFlag("xargs with so long a line")
			}
			flush()
		}
		if batch, used = append(batch, item), used+len(item)+1; endsLine {
			lines++
		}
		if len(batch) == x.maxArgs || x.maxLines > 0 && lines == x.maxLines {
			flush()
		}
	}
}

// next reads one argument.
func (x *xargs) next() (item string, endsLine bool, err error) {
	x.machine.Tick()
	if x.delimiter < 0 {
		item, endsLine, err = x.nextWord()
	} else if item, err = x.input.ReadString(byte(x.delimiter)); item != "" {
		item, endsLine, err = strings.TrimSuffix(item, string(rune(x.delimiter))), true, nil
	}
	var failure sys.Errno
	if strings.Contains(item, "\x00") || errors.As(err, &failure) {
		declineFlag("xargs on this input")
	}
	return item, endsLine, err
}

func (x *xargs) nextWord() (string, bool, error) {
	var word []byte
	started := false
	for {
		c, err := x.input.ReadByte()
		switch {
		case err != nil && len(word) == 0:
			if started {
				declineFlag("xargs with empty quotes at the end")
			}
			return "", false, err
		case err != nil:
			return string(word), true, nil
		case !started && isSpace(c):
			continue
		case c == '\n':
			if n := len(word); x.maxLines > 0 && n > 0 && isSpace(word[n-1]) {
				declineFlag("xargs -L with a quoted blank at the end of a line")
			}
			return string(word), true, nil
		case (c == ' ' || c == '\t') && x.replace == "":
			return string(word), false, nil
		case c == '\\':
			if c, err = x.input.ReadByte(); err == nil {
				word = append(word, c)
			}
		case c == '\'' || c == '"':
			if word, err = x.quoted(word, c); err != nil {
				return "", false, err
			}
		default:
			word = append(word, c)
		}
		started = true
	}
}

func (x *xargs) quoted(word []byte, mark byte) ([]byte, error) {
	for {
		c, err := x.input.ReadByte()
		switch {
		case err != nil && len(word) == 0:
			declineFlag("xargs with an open quote at the end")
		case err != nil || c == '\n':
			kind := map[byte]string{'\'': "single", '"': "double"}[mark]
			return nil, errors.New("unmatched " + kind + " quote; by default quotes are special to xargs unless you use the -0 option")
		case c == mark:
			return word, nil
		}
		word = append(word, c)
	}
}

func (x *xargs) execute(args []string) {
	if x.stopped {
		return
	}
	if size(args) > xargsBuffer {
		declineFlag("xargs with so long a line")
	}
	if x.verbose {
		const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:@_"
		if slices.ContainsFunc(args, func(arg string) bool { return arg == "" || strings.Trim(arg, plain) != "" }) {
			declineFlag("xargs -t on arguments that need quoting")
		}
		x.writeError(strings.Join(args, " ") + "\n")
	}
	x.ran = true
	status := x.execOrDecline(args, x.env, func(child *process) {
		if x.file == "" {
			child.setFile(0, must(child.open("/dev/null", sys.Read)))
		}
	})
	switch {
	case status == 255:
		x.writeError("xargs: " + args[0] + ": exited with status 255; aborting\n")
		x.status, x.stopped = 124, true
	case status == statusBrokenPipe:
		if name := args[0][strings.LastIndexByte(args[0], '/')+1:]; strings.HasSuffix(name, "sh") || !x.serves(name) {
			declineFlag("xargs with a shell that met a broken pipe") // it may have died of the signal, or only passed it on
		}
		x.writeError("xargs: " + args[0] + ": terminated by signal 13\n")
		x.status, x.stopped = 125, true
	case status != 0:
		x.status = 123
	}
}
