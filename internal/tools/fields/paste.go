package fields

import (
	"cmp"
	"strings"

	"github.com/berth/berth/internal/tools/textutil"
)

// Paste is paste.
func Paste(t *textutil.Tool) {
	list, serial := "\t", false
	flags := t.Flags()
	eol := textutil.LineEnd(flags)
	flags.String("-d --delimiters", &list)
	flags.Bool("-s --serial", &serial)
	names := textutil.OrStdin(flags.Parse(t.Args[1:]))
	delimiters := parseDelimiters(t, cmp.Or(list, `\0`))
	if !serial {
		pasteColumns(t, names, delimiters, *eol)
		return
	}
	for _, name := range names {
		in, err := t.Open(name)
		if err != nil {
			t.FailOn(name, err)
			continue
		}
		for i, line := 0, in.Line(*eol); line != nil; i, line = i+1, in.Line(*eol) {
			if i > 0 {
				t.Out.Text(delimiters[(i-1)%len(delimiters)])
			}
			t.Out.Put(textutil.Chomp(line, *eol))
		}
		t.Out.Byte(*eol)
		in.Close()
	}
}

func parseDelimiters(t *textutil.Tool, list string) (delimiters []string) {
	for i := 0; i < len(list); i++ {
		delimiter := list[i : i+1]
		if delimiter == `\` {
			i++
			t.Need(i < len(list), "with a trailing backslash")
			if delimiter = list[i : i+1]; delimiter == "0" {
				delimiter = ""
			} else if k := strings.Index("bfnrtv", delimiter); k >= 0 {
				delimiter = "\b\f\n\r\t\v"[k : k+1]
			}
		}
		delimiters = append(delimiters, delimiter)
	}
	return delimiters
}

func pasteColumns(t *textutil.Tool, names, delimiters []string, eol byte) {
	var stdin *textutil.Input
	inputs := make([]*textutil.Input, len(names))
	for i, name := range names {
		if inputs[i] = stdin; name != "-" || stdin == nil {
			inputs[i] = t.MustOpen(name)
			defer inputs[i].Close()
		}
		if name == "-" {
			stdin = inputs[i]
		}
	}
	for {
		// Delimiters are held back until the row is known to exist.
		written, exists := 0, false
		fillTo := func(column int) {
			for ; written < column; written++ {
				t.Out.Text(delimiters[written%len(delimiters)])
			}
		}
		for column, in := range inputs {
			if line := in.Line(eol); line != nil {
				fillTo(column)
				t.Out.Put(textutil.Chomp(line, eol))
				exists = true
			}
		}
		if !exists {
			return
		}
		fillTo(len(inputs) - 1)
		t.Out.Byte(eol)
	}
}
