package date

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/tools/proc"
)

// NeedUTC declines unless the job's time zone is UTC. The others live in the machine's files.
func NeedUTC(p *proc.Proc) {
	if zone := p.Getenv("TZ"); zone != "UTC" && zone != "UTC0" && zone != "Etc/UTC" {
		p.Decline("in the time zone %q", zone)
	}
}

// maxWidth bounds the padding that one conversion can ask for.
const maxWidth = 1000

// composites are the conversions that stand for a format.
var composites = map[byte]string{
	'c': "%a %b %e %H:%M:%S %Y", 'D': "%m/%d/%y", 'F': "%Y-%m-%d", 'r': "%I:%M:%S %p", 'R': "%H:%M",
	'T': "%H:%M:%S", 'x': "%m/%d/%y", 'X': "%H:%M:%S",
}

// Format words a time in UTC as GNU date's +FORMAT does, or declines.
func Format(p *proc.Proc, format string, t time.Time) string {
	if t = t.UTC(); t.Year() < 1000 || t.Year() > 9999 {
		p.Decline("with a date in the year %d", t.Year())
	}
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(format, "%")
		if out.WriteString(before); !found {
			return out.String()
		}
		c, after := parseConversion(rest)
		text, ok := c.format(p, t)
		if !ok || out.Len() > 1<<20 {
			p.Decline("with the conversion %%%s", rest[:len(rest)-len(after)])
		}
		out.WriteString(text)
		format = after
	}
}

type conversion struct {
	// pad is '-', '_', '0' or absent.
	pad           byte
	upper         bool
	width, colons int
	verb          byte
}

func parseConversion(s string) (c conversion, rest string) {
	for ; s != "" && strings.IndexByte("-_0^", s[0]) >= 0; s = s[1:] {
		if s[0] == '^' {
			c.upper = true
		} else {
			c.pad = s[0]
		}
	}
	for ; s != "" && '0' <= s[0] && s[0] <= '9' && c.width <= maxWidth; s = s[1:] {
		c.width = c.width*10 + int(s[0]-'0')
	}
	for ; strings.HasPrefix(s, ":"); s = s[1:] {
		c.colons++
	}
	if s != "" {
		c.verb, s = s[0], s[1:]
	}
	return c, s
}

func (c conversion) format(p *proc.Proc, t time.Time) (string, bool) {
	plain := c.pad == 0 && c.width == 0
	switch {
	case c.width > maxWidth:
		return "", false
	case c.verb == 'z':
		return []string{"+0000", "+00:00", "+00:00:00", "+00"}[c.colons%4], plain && c.colons < 4
	case c.colons > 0:
		return "", false
	case c.verb == 'N':
		if c.width == 0 {
			c.width = 9
		}
		return (fmt.Sprintf("%09d", t.Nanosecond()) + strings.Repeat("0", c.width))[:c.width], c.pad == 0
	case c.verb == '%':
		return "%", plain && !c.upper
	case composites[c.verb] != "":
		return c.padded(Format(p, composites[c.verb], t), 0, ' '), plain
	}
	if n, width, pad, ok := numericField(c.verb, t); ok {
		return c.padded(strconv.FormatInt(n, 10), width, pad), n >= 0 || plain
	}
	text, ok := textField(c.verb, t)
	return c.padded(text, 0, ' '), ok && (c.verb != 'P' || !c.upper)
}

func (c conversion) padded(s string, width int, pad byte) string {
	if c.upper {
		s = strings.ToUpper(s)
	}
	if c.width > 0 {
		width = c.width
	}
	switch c.pad {
	case '-':
		return s
	case '_':
		pad = ' '
	case '0':
		pad = '0'
	}
	return strings.Repeat(string(pad), max(0, width-len(s))) + s
}

func numericField(verb byte, t time.Time) (n int64, width int, pad byte, ok bool) {
	isoYear, isoWeek := t.ISOWeek()
	weekday, hour12 := int(t.Weekday()), (t.Hour()+11)%12+1
	zeroed := func(n, width int) (int64, int, byte, bool) { return int64(n), width, '0', true }
	switch verb {
	case 'C':
		return zeroed(t.Year()/100, 2)
	case 'd':
		return zeroed(t.Day(), 2)
	case 'e':
		return int64(t.Day()), 2, ' ', true
	case 'g':
		return zeroed(isoYear%100, 2)
	case 'G':
		return zeroed(isoYear, 4)
	case 'H':
		return zeroed(t.Hour(), 2)
	case 'I':
		return zeroed(hour12, 2)
	case 'j':
		return zeroed(t.YearDay(), 3)
	case 'k':
		return int64(t.Hour()), 2, ' ', true
	case 'l':
		return int64(hour12), 2, ' ', true
	case 'm':
		return zeroed(int(t.Month()), 2)
	case 'M':
		return zeroed(t.Minute(), 2)
	case 'q':
		return zeroed((int(t.Month())+2)/3, 1)
	case 's':
		return t.Unix(), 1, '0', true
	case 'S':
		return zeroed(t.Second(), 2)
	case 'u':
		return zeroed((weekday+6)%7+1, 1)
	case 'U':
		return zeroed((t.YearDay()+6-weekday)/7, 2)
	case 'V':
		return zeroed(isoWeek, 2)
	case 'w':
		return zeroed(weekday, 1)
	case 'W':
		return zeroed((t.YearDay()+6-(weekday+6)%7)/7, 2)
	case 'y':
		return zeroed(t.Year()%100, 2)
	case 'Y':
		return zeroed(t.Year(), 4)
	}
	return 0, 0, 0, false
}

var textLayouts = map[byte]string{
	'a': "Mon", 'A': "Monday", 'b': "Jan", 'B': "January", 'h': "Jan", 'n': "\n", 'p': "PM", 'P': "pm", 't': "\t", 'Z': "MST",
}

func textField(verb byte, t time.Time) (string, bool) {
	layout, ok := textLayouts[verb]
	return t.Format(layout), ok
}
