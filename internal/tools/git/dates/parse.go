package dates

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// latest is the end of 2099, after which git reads no date.
const latest = 4102444799

// ParseRaw reads the form that objects hold.
func ParseRaw(text string) (t Time, ok bool) {
	seconds, zone, _ := strings.Cut(text, " ")
	unix, err := strconv.ParseUint(seconds, 10, 37)
	if err != nil || len(zone) != 5 || zone[0] != '+' && zone[0] != '-' || len(seconds) > 1 && seconds[0] == '0' {
		return t, false
	}
	t.Unix = int64(unix)
	t.Zone, err = strconv.Atoi(zone)
	return t, err == nil && t.Unix+t.offset() >= 0
}

var exactLayouts = []string{
	"2006-01-02T15:04:05", "2006-01-02 15:04:05", "2006-01-02 15:04", "2006-01-02T15:04",
	"Mon, 2 Jan 2006 15:04:05", "Mon Jan 2 15:04:05 2006",
}

// Parse reads a date with a time of day, as GIT_AUTHOR_DATE may hold it.
func Parse(text string) (Time, bool) {
	raw, marked := strings.CutPrefix(text, "@")
	if t, ok := ParseRaw(raw); ok {
		return t, t.plausible() && (marked || t.Unix >= 1e8)
	}
	if t, ok := ParseRaw(raw + " +0000"); ok {
		return t, t.plausible() && t.Unix >= 1e8
	}
	for _, layout := range exactLayouts {
		for _, zone := range []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700", " UTC"} {
			if parsed, err := time.Parse(layout+zone, text); err == nil && !strings.ContainsAny(text[4:], ".,") {
				_, offset := parsed.Zone()
				t := Time{parsed.Unix(), offset/3600*100 + offset%3600/60}
				return t, t.plausible() && parsed.Year() >= 1970
			}
		}
	}
	return Time{}, false
}

func (t Time) plausible() bool {
	zone := max(t.Zone, -t.Zone)
	return t.Unix >= 0 && t.Unix < latest-86400 && zone < 2400 && zone%100 < 60 && t.Zone != -1 && t.Unix+t.offset() >= 0
}

var ago = regexp.MustCompile(`^([1-9]\d{0,3})[ .](second|minute|hour|day|week|month|year)s?([ .]ago)?$`)

// ParseLimit reads the argument of --since or --until.
func ParseLimit(text string, now time.Time) (int64, bool) {
	if t, ok := Parse(text); ok {
		return t.Unix, true
	}
	now = now.UTC()
	sinceMidnight := now.Unix() % 86400
	switch text {
	case "now":
		return now.Unix(), true
	case "yesterday":
		return now.Unix() - 86400, true
	case "midnight":
		return now.Unix() - sinceMidnight, true
	}
	// A day without a time means that day at the present time.
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.Unix() + sinceMidnight, day.Year() > 1970 && day.Before(now.AddDate(0, 0, 9))
	}
	m := ago.FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	n, _ := strconv.Atoi(m[1])
	then := now.Unix() - int64(n)*map[string]int64{"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 7 * 86400}[m[2]]
	switch m[2] {
	case "month":
		then = now.AddDate(0, -n, 0).Unix()
	case "year":
		then = now.AddDate(-n, 0, 0).Unix()
	}
	return then, then > 0
}
