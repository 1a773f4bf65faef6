package lines

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/view"
)

// The columns of wc, in their order.
const (
	lineCount = iota
	wordCount
	charCount
	byteCount
	longestLine
	columns
)

type wc struct {
	*textutil.Tool
	shown  [columns]bool
	counts [columns]int64
	inWord bool
	column int64
}

// Wc is wc.
func Wc(t *textutil.Tool) {
	w := &wc{Tool: t}
	flags := t.Flags()
	for i, names := range [columns]string{"-l --lines", "-w --words", "-m --chars", "-c --bytes", "-L --max-line-length"} {
		flags.Bool(names, &w.shown[i])
	}
	operands := flags.Parse(t.Args[1:])
	if w.shown == [columns]bool{} {
		w.shown[lineCount], w.shown[wordCount], w.shown[byteCount] = true, true, true
	}
	width := w.width(textutil.OrStdin(operands))
	var total [columns]int64
	for _, name := range textutil.OrStdin(operands) {
		t.Need(name != "", "with an empty name")
		in, err := t.Open(name)
		if err != nil {
			t.FailOn(name, err)
			continue
		}
		if len(operands) == 0 {
			name = ""
		}
		w.count(in)
		in.Close()
		w.print(w.counts, width, name)
		for i, n := range w.counts[:longestLine] {
			total[i] += n
		}
		total[longestLine] = max(total[longestLine], w.counts[longestLine])
	}
	if len(operands) > 1 {
		w.print(total, width, "total")
	}
}

// width leaves room for the total size, as far as that can be known beforehand.
func (w *wc) width(names []string) int {
	shown := 0
	for _, isShown := range w.shown {
		if isShown {
			shown++
		}
	}
	if len(names) == 1 && shown == 1 {
		return 1
	}
	least, size := 1, int64(0)
	for _, name := range names {
		info, err := view.Info{}, error(nil)
		if name != "-" {
			info, err = w.FS.Stat(name)
		} else if file := proc.FileOf(w.Stdin); file != nil {
			info = file.Stat()
		}
		if err == nil && info.Kind == view.KindFile {
			size += info.Size
		} else if err == nil {
			least = 7
		}
	}
	return max(least, len(strconv.FormatInt(size, 10)))
}

func (w *wc) print(counts [columns]int64, width int, name string) {
	gap := ""
	for i, n := range counts {
		if w.shown[i] {
			w.Out.Text(gap)
			w.Out.Int(n, width)
			gap = " "
		}
	}
	if strings.Contains(name, "\n") {
		name = w.QuoteNameIfNeeded(name)
	}
	if name != "" {
		w.Out.Text(" " + name)
	}
	w.Out.Byte('\n')
}

func (w *wc) count(in *textutil.Input) {
	w.counts, w.inWord, w.column = [columns]int64{}, false, 0
	if in.Info.IsDir() {
		w.Need(in.Name != "-", "on a directory")
		w.Failf("%s: Is a directory", w.QuoteNameIfNeeded(in.Name))
		return
	}
	if w.shown == [columns]bool{byteCount: true} {
		// GNU's wc leaves a file unread, unless its size is whole pages, as those of /proc are.
		if w.counts[byteCount] = in.Skip(1 << 62); in.Info.Size%4096 != 0 {
			in.GiveBack(int(w.counts[byteCount]))
		}
		return
	}
	var carried []byte
	for block := in.Block(); block != nil; block = in.Block() {
		w.counts[byteCount] += int64(len(block))
		w.counts[lineCount] += int64(bytes.Count(block, []byte{'\n'}))
		if w.shown[wordCount] || w.shown[charCount] || w.shown[longestLine] {
			if len(carried) > 0 {
				block = append(carried, block...)
			}
			carried = bytes.Clone(w.scan(block, false))
		}
	}
	w.scan(carried, true)
	w.endLine()
}

// scan counts characters. Unless text is the last, it returns a tail that may be part of one.
func (w *wc) scan(text []byte, last bool) []byte {
	const longestChar = 6
	for len(text) > 0 {
		r, width, valid := rune(text[0]), 1, true
		if r >= utf8.RuneSelf && !w.Bytes {
			if r, width, valid = regex.Decode(text); !valid && !last && len(text) < longestChar {
				return text
			}
		}
		if text = text[width:]; valid {
			w.char(r)
		}
	}
	return nil
}

func (w *wc) char(r rune) {
	w.counts[charCount]++
	switch {
	case r > ' ' && r < 0x7f:
		w.column++
		w.startWord()
	case r == ' ':
		w.column, w.inWord = w.column+1, false
	case r == '\t':
		w.column, w.inWord = w.column+8-w.column%8, false
	case r == '\v':
		w.inWord = false
	case r == '\n' || r == '\r' || r == '\f':
		w.endLine()
	case w.Bytes || !regex.IsPrint(r):
	default:
		const firstCombining = 0x300
		w.Need(r < firstCombining || !w.shown[longestLine], "-L on characters of unknown width")
		w.column++
		if regex.IsSpace(r) || r == 0xa0 || r == 0x2007 || r == 0x202f || r == 0x2060 {
			w.inWord = false
		} else {
			w.startWord()
		}
	}
}

func (w *wc) startWord() {
	if !w.inWord {
		w.inWord = true
		w.counts[wordCount]++
	}
}

func (w *wc) endLine() {
	w.counts[longestLine] = max(w.counts[longestLine], w.column)
	w.column, w.inWord = 0, false
}
