package date

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/tools/proc"
)

const (
	monthNames = `(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)`
	dayNames   = `(sun(?:day)?|mon(?:day)?|tue(?:sday)?|wed(?:nesday)?|thu(?:rsday)?|fri(?:day)?|sat(?:urday)?)`
	unitNames  = `(year|month|fortnight|week|day|hour|min(?:ute)?|sec(?:ond)?)s?`
	// clock takes a signed number after it for a zone, as GNU does, even in "12:00 +1 day".
	clock = `(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?(?: *([ap]m)| *([+-])(\d\d?):?(\d\d)?|(z))?`
)

// An item is one form of phrase in a date.
type item struct {
	pattern *regexp.Regexp
	apply   func(r *reading, groups []string)
}

var items = sync.OnceValue(func() []item {
	form := func(pattern string, apply func(*reading, []string)) item {
		return item{regexp.MustCompile(`^(?:` + pattern + `)(?: +|$)`), apply}
	}
	return []item{
		form(`(\d{4})-(\d\d)-(\d\d)t`+clock, func(r *reading, g []string) { r.setDate(g[0], g[1], g[2]); r.setClock(g[3:]) }),
		form(`(\d{4})-(\d\d?)-(\d\d?)`, func(r *reading, g []string) { r.setDate(g[0], g[1], g[2]) }),
		form(`(\d{4})/(\d\d?)/(\d\d?)`, func(r *reading, g []string) { r.setDate(g[0], g[1], g[2]) }),
		form(`(\d\d?)/(\d\d?)/(\d{4})`, func(r *reading, g []string) { r.setDate(g[2], g[0], g[1]) }),
		form(`(\d\d?) +`+monthNames+` +(\d{4})`, func(r *reading, g []string) { r.setDate(g[2], g[1], g[0]) }),
		form(monthNames+` +(\d\d?),? +(\d{4})`, func(r *reading, g []string) { r.setDate(g[2], g[0], g[1]) }),
		form(monthNames+` +(\d\d?) +`+clock+`( +utc)? +(\d{4})$`, func(r *reading, g []string) {
			r.setDate(g[12], g[0], g[1])
			if r.setClock(g[2:]); g[11] != "" {
				r.setZone(0)
			}
		}),
		form(clock, (*reading).setClock),
		form(`(?:([+-]? *\d{1,10}|next|last|this) *)?`+unitNames+`( +ago)?`, (*reading).addRelative),
		form(`(\d{4})(\d\d)(\d\d)`, func(r *reading, g []string) {
			r.doubtful = r.doubtful || r.relative
			r.setDate(g[0], g[1], g[2])
		}),
		form(`(?:(next|last|this) +)?`+dayNames+`(,)?`, (*reading).setWeekday),
		form(`(now|today|yesterday|tomorrow)`, func(r *reading, g []string) {
			r.relative = true
			r.days += map[string]int{"yesterday": -1, "tomorrow": 1}[g[0]]
		}),
		form(`utc|gmt|z`, func(r *reading, _ []string) { r.setZone(0) }),
	}
})

var epochPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^@(-?\d{1,11})(?:\.(\d{1,9}))?$`) })

// A reading collects what the phrases of a date have said.
type reading struct {
	hasDate, hasClock, hasZone, hasWeekday, relative bool
	// doubtful says that the date is invalid, or that GNU may read it otherwise.
	doubtful bool

	year, month, day, hour, minute, second, nanosecond int
	offset, weekday, weeks                             int
	years, months, days, seconds                       int
}

// Parse reads a date as GNU's -d does, relative to now. It declines all but the common forms,
// and so also whatever is invalid.
func Parse(p *proc.Proc, date string, now time.Time) time.Time {
	rest := strings.ToLower(strings.Trim(date, " "))
	if g := epochPattern().FindStringSubmatch(rest); g != nil && (g[2] == "" || g[1][0] != '-') {
		return time.Unix(int64(number(g[1])), int64(nanoseconds(g[2]))).UTC()
	}
	const maxLength = 200
	r := reading{doubtful: len(date) > maxLength}
	for rest != "" && !r.doubtful {
		rest = r.readItem(rest)
	}
	t := r.resolve(now.UTC())
	if r.doubtful || t.Year() < 1000 || t.Year() > 9999 {
		p.Decline("with the date %q", date)
	}
	return t
}

// ParseStamp reads a date as a file's time, in nanoseconds since 1970.
func ParseStamp(p *proc.Proc, date string, now time.Time) int64 {
	NeedUTC(p)
	return Stamp(p, Parse(p, date, now))
}

// Stamp returns a time as a file's, or declines one that ext4 or a workspace cannot hold.
func Stamp(p *proc.Proc, t time.Time) int64 {
	if t.Year() < 1902 || t.Year() > 2261 {
		p.Decline("with a file time in the year %d", t.Year())
	}
	return t.UnixNano()
}

func (r *reading) readItem(s string) (rest string) {
	for _, item := range items() {
		if g := item.pattern.FindStringSubmatch(s); g != nil {
			item.apply(r, g[1:])
			rest = s[len(g[0]):]
			// After a time or a month's name, GNU takes a sign or a bare number for a zone or a year.
			afterClock := strings.Contains(g[0], ":") && (!r.hasZone || strings.Contains(g[0], "z"))
			r.doubtful = r.doubtful || afterClock && strings.IndexAny(rest, "+-") == 0
			return rest
		}
	}
	r.doubtful = true
	return ""
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // The patterns admit only digits, or nothing, which is zero.
	return n
}

func nanoseconds(fraction string) int { return number((fraction + "000000000")[:9]) }

// once notes a kind of phrase, which a date may have only one of.
func (r *reading) once(has *bool) { r.doubtful, *has = r.doubtful || *has, true }

func (r *reading) setDate(year, month, day string) {
	r.once(&r.hasDate)
	r.year, r.month, r.day = number(year), number(month), number(day)
	if month[0] > '9' {
		r.month = strings.Index("janfebmaraprmayjunjulaugsepoctnovdec", month[:3])/3 + 1
	}
}

func (r *reading) setZone(offset int) {
	r.once(&r.hasZone)
	r.offset = offset
}

func (r *reading) setClock(g []string) {
	r.once(&r.hasClock)
	r.hour, r.minute, r.second, r.nanosecond = number(g[0]), number(g[1]), number(g[2]), nanoseconds(g[3])
	switch meridian, sign, hours, minutes := g[4], g[5], number(g[6]), number(g[7]); {
	case meridian != "":
		r.doubtful = r.doubtful || r.hour < 1 || r.hour > 12
		if r.hour %= 12; meridian == "pm" {
			r.hour += 12
		}
	case sign != "":
		r.doubtful = r.doubtful || hours > 23 || minutes > 59
		r.setZone(number(sign+"1") * (hours*3600 + minutes*60))
	case g[8] != "":
		r.setZone(0)
	}
}

var ordinals = map[string]int{"next": 1, "last": -1, "this": 0}

func (r *reading) setWeekday(g []string) {
	r.once(&r.hasWeekday)
	// After a number, GNU may count that many weekdays.
	r.doubtful = r.doubtful || r.hasDate || g[0] != "" && g[2] != ""
	r.weeks, r.weekday = ordinals[g[0]], strings.Index("sunmontuewedthufrisat", g[1][:3])/3
}

func (r *reading) addRelative(g []string) {
	n, isOrdinal := ordinals[g[0]]
	if !isOrdinal {
		n = number(cmp.Or(strings.ReplaceAll(g[0], " ", ""), "1"))
	}
	if g[2] != "" {
		// After a zone or a number, GNU reads a signed phrase by another rule, which has no "ago".
		r.doubtful = r.doubtful || (r.hasZone || r.hasDate) && strings.ContainsAny(g[0], "+-")
		n = -n
	}
	r.relative = true
	unit := g[1][:3]
	r.years += n * map[string]int{"yea": 1}[unit]
	r.months += n * map[string]int{"mon": 1}[unit]
	r.days += n * map[string]int{"for": 14, "wee": 7, "day": 1}[unit]
	r.seconds += n * map[string]int{"hou": 3600, "min": 60, "sec": 1}[unit]
}

func (r *reading) resolve(now time.Time) time.Time {
	if !r.hasDate {
		r.year, r.month, r.day = now.Year(), int(now.Month()), now.Day()
	}
	if !r.hasClock && r.relative && !r.hasDate && !r.hasWeekday {
		r.hour, r.minute, r.second, r.nanosecond = now.Hour(), now.Minute(), now.Second(), now.Nanosecond()
	}
	t := time.Date(r.year, time.Month(r.month), r.day, r.hour, r.minute, r.second, r.nanosecond, time.UTC)
	if int(t.Month()) != r.month || t.Day() != r.day || r.hour > 23 || r.minute > 59 || r.second > 59 {
		r.doubtful = true
	}
	if r.hasWeekday && !r.hasDate {
		ahead := (r.weekday - int(t.Weekday()) + 7) % 7
		if r.weeks > 0 && ahead > 0 {
			r.weeks--
		}
		t = t.AddDate(0, 0, ahead+7*r.weeks)
	}
	t = t.AddDate(r.years, r.months, r.days)
	return time.Unix(t.Unix()+int64(r.seconds-r.offset), int64(t.Nanosecond())).UTC()
}
