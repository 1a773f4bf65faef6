// Package dates reads and prints dates as git does in the UTC zone. Git guesses at nearly any
// text; this package takes only the forms whose meaning is plain.
package dates

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Time is a moment with the zone in which it was recorded.
type Time struct {
	Unix int64
	// Zone is the offset as it is written, read as a decimal number: -0730 is -730.
	Zone int
}

// Raw returns the form that objects hold.
func (t Time) Raw() string { return fmt.Sprintf("%d %+05d", t.Unix, t.Zone) }

func (t Time) offset() int64 { return int64(t.Zone/100*3600 + t.Zone%100*60) }

var layouts = map[string]string{
	"default": "Mon Jan 2 15:04:05 2006 ", "iso": "2006-01-02 15:04:05 ", "iso8601": "2006-01-02 15:04:05 ",
	"rfc": "Mon, 2 Jan 2006 15:04:05 ", "rfc2822": "Mon, 2 Jan 2006 15:04:05 ",
}

// Format prints t in one of the styles of --date, if it knows that style.
func (t Time) Format(style string, now time.Time) (string, bool) {
	style, pattern, hasPattern := strings.Cut(style, ":")
	if style == "local" {
		style = "default-local"
	}
	style, local := strings.CutSuffix(style, "-local")
	if local {
		t.Zone = 0
	}
	wall, zone := time.Unix(t.Unix+t.offset(), 0).UTC(), fmt.Sprintf("%+05d", t.Zone)
	if hasPattern {
		text, ok := strftime(pattern, wall, zone)
		return text, ok && style == "format"
	}
	switch style {
	case "raw":
		return t.Raw(), true
	case "unix":
		return strconv.FormatInt(t.Unix, 10), true
	case "relative":
		return relative(now.Unix() - t.Unix), true
	case "short":
		return wall.Format(time.DateOnly), true
	case "iso-strict", "iso8601-strict":
		return wall.Format("2006-01-02T15:04:05") + zone[:3] + ":" + zone[3:], true
	case "default":
		if local {
			return strings.TrimSpace(wall.Format(layouts[style])), true
		}
	}
	layout, ok := layouts[style]
	return wall.Format(layout) + zone, ok
}

var conversions = map[byte]string{
	'Y': "2006", 'y': "06", 'm': "01", 'd': "02", 'e': "_2", 'H': "15", 'I': "03", 'M': "04", 'S': "05", 'p': "PM", 'j': "002",
	'a': "Mon", 'A': "Monday", 'b': "Jan", 'B': "January", 'F': time.DateOnly, 'T': time.TimeOnly, 'R': "15:04", '%': "%",
}

func strftime(pattern string, wall time.Time, zone string) (string, bool) {
	var out strings.Builder
	for {
		plain, rest, found := strings.Cut(pattern, "%")
		out.WriteString(plain)
		switch {
		case !found:
			return out.String(), true
		case strings.HasPrefix(rest, "z"):
			out.WriteString(zone)
		case rest != "" && conversions[rest[0]] != "":
			out.WriteString(wall.Format(conversions[rest[0]]))
		default:
			return "", false
		}
		pattern = rest[1:]
	}
}

func count(n int64, unit string) string {
	if n != 1 {
		unit += "s"
	}
	return fmt.Sprint(n, " ", unit)
}

func relative(age int64) string {
	if age < 0 {
		return "in the future"
	}
	for _, u := range []struct {
		name        string
		below, next int64
	}{{"second", 90, 60}, {"minute", 90, 60}, {"hour", 36, 24}} {
		if age < u.below {
			return count(age, u.name) + " ago"
		}
		age = (age + u.next/2) / u.next
	}
	months := (age*24 + 365) / 730
	switch days := age; {
	case days < 14:
		return count(days, "day") + " ago"
	case days < 70:
		return count((days+3)/7, "week") + " ago"
	case days < 365:
		return count((days+15)/30, "month") + " ago"
	case days >= 5*365:
		return count((days+183)/365, "year") + " ago"
	case months%12 == 0:
		return count(months/12, "year") + " ago"
	}
	return count(months/12, "year") + ", " + count(months%12, "month") + " ago"
}
