package lines

import (
	"bytes"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/textutil"
)

// Tac is tac, with a literal separator.
func Tac(t *textutil.Tool) {
	separator, before := "\n", false
	flags := t.Flags()
	flags.String("-s --separator", &separator)
	flags.Bool("-b --before", &before)
	operands := flags.Parse(t.Args[1:])
	t.Need(separator != "", "with an empty separator")
	for _, name := range textutil.OrStdin(operands) {
		in, err := t.Open(name)
		if err != nil {
			t.Interjectf("failed to open %s for reading: %v", t.QuoteName(name), err)
			t.Status = 1
			continue
		}
		t.Need(!in.Info.IsDir() && (!in.Regular() || in.Offset() == 0), "on a directory or a file that is partly read")
		if dir := t.Getenv("TMPDIR"); dir != "" && !in.Regular() { // GNU's copies a pipe to a file there.
			info, _ := t.FS.Stat(dir)
			t.Need(info.IsDir() && !info.ReadOnly, "without a place for temporary files")
		}
		text, mark := in.All(), []byte(separator)
		for at := bytes.LastIndex(text, mark); at >= 0; at = bytes.LastIndex(text[:at], mark) {
			cut := at
			if !before {
				cut += len(mark)
			}
			t.Out.Put(text[cut:])
			text = text[:cut]
		}
		t.Out.Put(text)
		in.Close()
	}
}

// Rev is util-linux's rev.
func Rev(t *textutil.Tool) {
	operands := t.Flags().Parse(t.Args[1:])
	for _, name := range textutil.OrStdin(operands) {
		t.Need(name != "-" || len(operands) == 0, "-")
		in, err := t.Open(name)
		if err != nil {
			t.Interjectf("cannot open %s: %v", name, err)
			t.Status = 1
			continue
		}
		for line := in.Line('\n'); line != nil; line = in.Line('\n') {
			text := textutil.Chomp(line, '\n')
			for rest := text; len(rest) > 0; {
				r, width := utf8.DecodeLastRune(rest)
				t.Need(r != 0 && (r < utf8.RuneSelf || width > 1 && !t.Bytes), "on bytes that are not text")
				t.Out.Put(rest[len(rest)-width:])
				rest = rest[:len(rest)-width]
			}
			t.Out.Put(line[len(text):])
		}
		in.Close()
	}
}
