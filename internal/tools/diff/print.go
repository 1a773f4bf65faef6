package diff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/view"
)

const functionWidth = 40

func (d *differ) print(pair [2]*side, hunks [][]change) {
	switch d.style {
	case 'u':
		d.header(pair, "---", "+++")
	case 'c':
		d.header(pair, "***", "---")
	}
	function, searched := "", 0
	for _, hunk := range hunks {
		// span is the hunk with its context.
		var span change
		for i, s := range pair {
			span.from[i], span.to[i] = max(hunk[0].from[i]-d.context, 0), min(hunk[len(hunk)-1].to[i]+d.context, len(s.lines))
		}
		for ; d.showFunction && searched < span.from[0]; searched++ {
			if line := pair[0].lines[searched]; d.startsFunction(line[0]) {
				function = " " + string(trimSpace(line[:min(len(line), functionWidth)]))
			}
		}
		switch d.style {
		case 'u':
			d.Out.Printf("@@ -%s +%s @@%s\n", span.counted(0), span.counted(1), function)
			d.unifiedHunk(pair, hunk, span)
		case 'c':
			d.Out.Printf("***************%s\n*** %s ****\n", function, span.spanned(0))
			d.contextHalf(pair, 0, hunk, span)
			d.Out.Printf("--- %s ----\n", span.spanned(1))
			d.contextHalf(pair, 1, hunk, span)
		default:
			d.normalHunk(pair, hunk[0])
		}
	}
}

func (d *differ) startsFunction(first byte) bool {
	d.Need(first < 0x80, "-p on text outside ASCII")
	return first == '$' || first == '_' || 'a' <= first|0x20 && first|0x20 <= 'z'
}

func (d *differ) header(pair [2]*side, marks ...string) {
	for i, s := range pair {
		if i < len(d.labels) {
			d.Out.Printf("%s %s\n", marks[i], d.labels[i])
			continue
		}
		d.Need(slices.Contains([]string{"UTC", "UTC0"}, d.Getenv("TZ")), "in another time zone")
		// The layout of -c depends on whether LC_TIME is C.
		d.Need(d.style != 'c' || !d.Bytes && d.Getenv("LC_TIME") == "" && d.Getenv("LC_CTYPE") == "", "-c in the C locale")
		modified := time.Unix(0, s.info.ModTime)
		if s.name == "-" || s.info.Kind == view.KindPipe {
			modified = time.Now()
		}
		d.Out.Printf("%s %s\t%s\n", marks[i], quoteName(s.name), modified.UTC().Format("2006-01-02 15:04:05.000000000 -0700"))
	}
}

// quoteName writes a name with spaces or unusual bytes as a C string.
func quoteName(name string) string {
	var quoted strings.Builder
	for _, b := range []byte(name) {
		if i := strings.IndexByte("\a\b\t\n\v\f\r\"\\", b); i >= 0 {
			quoted.WriteString(`\` + `abtnvfr"\`[i:i+1])
		} else if b < ' ' || b >= 0x80 {
			fmt.Fprintf(&quoted, `\%03o`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	if quoted.Len() == len(name) && !strings.Contains(name, " ") {
		return name
	}
	return `"` + quoted.String() + `"`
}

func (c change) size(i int) int { return c.to[i] - c.from[i] }

// spanned gives a range as "first,last". An empty one is the line before it.
func (c change) spanned(i int) string {
	if c.size(i) <= 1 {
		return strconv.Itoa(c.to[i])
	}
	return fmt.Sprintf("%d,%d", c.from[i]+1, c.to[i])
}

// counted gives a range as "first,count".
func (c change) counted(i int) string {
	if c.size(i) == 1 {
		return strconv.Itoa(c.to[i])
	}
	return fmt.Sprintf("%d,%d", c.from[i]+min(c.size(i), 1), c.size(i))
}

func (d *differ) printLines(mark string, lines [][]byte) {
	for _, line := range lines {
		d.Out.Text(mark)
		if d.Out.Put(line); line[len(line)-1] != '\n' {
			d.Out.Text("\n\\ No newline at end of file\n")
		}
	}
}

func (d *differ) normalHunk(pair [2]*side, c change) {
	letter := "c"
	if c.size(0) == 0 {
		letter = "a"
	} else if c.size(1) == 0 {
		letter = "d"
	}
	d.Out.Text(c.spanned(0) + letter + c.spanned(1) + "\n")
	if d.printLines("< ", pair[0].lines[c.from[0]:c.to[0]]); letter == "c" {
		d.Out.Text("---\n")
	}
	d.printLines("> ", pair[1].lines[c.from[1]:c.to[1]])
}

func (d *differ) unifiedHunk(pair [2]*side, hunk []change, span change) {
	old, at := pair[0].lines, span.from[0]
	for _, c := range hunk {
		d.printLines(" ", old[at:c.from[0]])
		d.printLines("-", old[c.from[0]:c.to[0]])
		d.printLines("+", pair[1].lines[c.from[1]:c.to[1]])
		at = c.to[0]
	}
	d.printLines(" ", old[at:span.to[0]])
}

func (d *differ) contextHalf(pair [2]*side, i int, hunk []change, span change) {
	if !slices.ContainsFunc(hunk, func(c change) bool { return c.size(i) > 0 }) {
		return
	}
	lines, at := pair[i].lines, span.from[i]
	for _, c := range hunk {
		mark := "! "
		if c.size(1-i) == 0 {
			mark = []string{"- ", "+ "}[i]
		}
		d.printLines("  ", lines[at:c.from[i]])
		d.printLines(mark, lines[c.from[i]:c.to[i]])
		at = c.to[i]
	}
	d.printLines("  ", lines[at:span.to[i]])
}
