package fields

import (
	"bytes"
	"strings"

	"github.com/berth/berth/internal/tools/textutil"
)

const bytesPerField = 48

type row [][]byte

// A column is an item of -o: a field of one file, or, for the file -1, the join field.
type column struct{ file, field int }

type join struct {
	*textutil.Tool
	keys                        [2]int
	unpaired                    [2]bool
	noPairs, ignoreCase, header bool
	auto                        bool
	separator, filler           string
	columns                     []column
	eol                         *byte
}

// Join is join, for sorted input.
func Join(t *textutil.Tool) {
	j := &join{Tool: t}
	var rows [2][]row
	for i, in := range openPair(t, j.parse()) {
		defer in.Close()
		rows[i] = j.read(in)
	}
	if j.auto {
		j.columns = j.allColumns(first(rows[0]), first(rows[1]))
	}
	if j.header && len(rows[0])+len(rows[1]) > 0 {
		j.print([2]row{first(rows[0]), first(rows[1])})
		rows[0], rows[1] = rows[0][min(1, len(rows[0])):], rows[1][min(1, len(rows[1])):]
	}
	for file := range rows {
		for i := 1; i < len(rows[file]); i++ {
			t.Need(j.compare(j.key(file, rows[file][i-1]), j.key(file, rows[file][i])) <= 0, "on unsorted input")
		}
	}
	for len(rows[0])+len(rows[1]) > 0 {
		j.printGroup(j.takeGroup(&rows))
	}
}

func (j *join) parse() []string {
	flags := j.Flags()
	j.eol = textutil.LineEnd(flags)
	given := map[string]bool{}
	once := func(name string) {
		j.Need(!given[name], "with "+name+" twice")
		given[name] = true
	}
	setKey := func(file int, value string) {
		once([]string{"-1", "-2"}[file])
		j.keys[file] = j.Count(value, 1) - 1
	}
	fileNumber := func(value string) int {
		j.Need(value == "1" || value == "2", "with the file number "+value)
		return int(value[0] - '1')
	}
	flags.Value("-1", func(value string) { setKey(0, value) })
	flags.Value("-2", func(value string) { setKey(1, value) })
	flags.Value("-j", func(value string) { setKey(0, value); setKey(1, value) })
	flags.Value("-a", func(value string) { j.unpaired[fileNumber(value)] = true })
	flags.Value("-v", func(value string) { j.unpaired[fileNumber(value)], j.noPairs = true, true })
	flags.Value("-e", func(value string) { once("-e"); j.filler = value })
	flags.Value("-t", func(value string) {
		once("-t")
		j.Need(len(value) == 1 && value != "\n", "with this separator")
		j.separator = value
	})
	flags.Value("-o", func(value string) {
		if once("-o"); value == "auto" {
			j.auto = true
			return
		}
		for item := range strings.SplitSeq(strings.ReplaceAll(value, " ", ","), ",") {
			c := column{file: -1}
			if file, field, _ := strings.Cut(item, "."); item != "0" {
				c = column{fileNumber(file), j.Count(field, 1) - 1}
			}
			j.columns = append(j.columns, c)
		}
	})
	flags.Bool("-i --ignore-case", &j.ignoreCase)
	flags.Bool("--header", &j.header)
	flags.Ignore("--check-order --nocheck-order")
	return flags.Parse(j.Args[1:])
}

func (j *join) read(in *textutil.Input) (rows []row) {
	for text := in.All(); len(text) > 0; {
		j.Tick()
		var line []byte
		line, text, _ = bytes.Cut(text, []byte{*j.eol})
		j.Charge(bytesPerField)
		rows = append(rows, j.split(line))
	}
	return rows
}

// split never returns nil, which stands for no row.
func (j *join) split(line []byte) row {
	fields := row{}
	if j.separator == "" {
		line = line[textutil.Skip(line, 0, textutil.IsBlank):]
	}
	for more := len(line) > 0; more; {
		j.Charge(bytesPerField)
		var field []byte
		if j.separator != "" {
			field, line, more = bytes.Cut(line, []byte(j.separator))
		} else {
			end := textutil.SkipField(line, 0)
			field, more, line = line[:end], end < len(line), line[textutil.Skip(line, end, textutil.IsBlank):]
		}
		fields = append(fields, field)
	}
	return fields
}

func first(rows []row) row {
	if len(rows) == 0 {
		return nil
	}
	return rows[0]
}

func (r row) field(n int) []byte {
	if n < len(r) {
		return r[n]
	}
	return nil
}

func (j *join) key(file int, r row) []byte { return r.field(j.keys[file]) }

func (j *join) compare(a, b []byte) int {
	if j.ignoreCase {
		return textutil.CompareFolded(a, b)
	}
	return bytes.Compare(a, b)
}

// takeGroup takes from both files the rows that have the least key.
func (j *join) takeGroup(rows *[2][]row) (group [2][]row) {
	least := j.key(0, first(rows[0]))
	if other := j.key(1, first(rows[1])); len(rows[0]) == 0 || len(rows[1]) > 0 && j.compare(other, least) < 0 {
		least = other
	}
	for file, rest := range rows {
		n := 0
		for n < len(rest) && j.compare(j.key(file, rest[n]), least) == 0 {
			n++
		}
		group[file], rows[file] = rest[:n], rest[n:]
	}
	return group
}

func (j *join) printGroup(group [2][]row) {
	for file, rows := range group {
		for _, r := range rows {
			var pair [2]row
			if pair[file] = r; len(group[1-file]) == 0 && j.unpaired[file] {
				j.print(pair)
			}
			for i := 0; file == 0 && !j.noPairs && i < len(group[1]); i++ {
				j.print([2]row{r, group[1][i]})
			}
		}
	}
}

func (j *join) allColumns(a, b row) []column {
	columns := []column{{file: -1}}
	for file, r := range []row{a, b} {
		for field := range r {
			if field != j.keys[file] {
				columns = append(columns, column{file, field})
			}
		}
	}
	return columns
}

func (j *join) print(pair [2]row) {
	columns := j.columns
	if columns == nil {
		columns = j.allColumns(pair[0], pair[1])
	}
	for i, c := range columns {
		if i > 0 && j.separator == "" {
			j.Out.Byte(' ')
		} else if i > 0 {
			j.Out.Text(j.separator)
		}
		if c.file < 0 && pair[0] != nil {
			c = column{0, j.keys[0]}
		} else if c.file < 0 {
			c = column{1, j.keys[1]}
		}
		if field := pair[c.file].field(c.field); len(field) > 0 {
			j.Out.Put(field)
		} else {
			j.Out.Text(j.filler)
		}
	}
	j.Out.Byte(*j.eol)
}
