package date

import (
	"context"
	"testing"
	"time"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/tooltest"
)

var tools = tooltest.Tools{"date": Date, "sleep": Sleep}

func TestFormats(t *testing.T) {
	h := tooltest.New(t, tools, tooltest.Sample)
	const all = "%a %A %b %B %C %d %e %g %G %h %H %I %j %k %l %m %M %n %p %q %s %S %t %u %U %V %w %W %y %Y %Z"
	for _, when := range []string{"@0", "@1609459199.000123", "@1230811200", "@-86401"} {
		h.Same(t, tooltest.Combine("date -d "+when, []string{"", "'+" + all + " %c %D %F %N %P %r %R %T %x %X %z %:z %::z %:::z %%'"})...)
	}
	h.Same(t, tooltest.Combine("date -r a.txt", []string{
		"-R", "-I", "-Iseconds", "-Ins", "-Ih", "--iso-8601=minutes", "--rfc-3339=ns", "-u +", "+%s%3N", "+%12N",
		"'+%-d %_m %0e %^a %^B %10A %010b %-5d %_5Y %3d %1j %^c %-y'",
	})...)
	h.Same(t, "date -r nope", "date +a +b", "date -I +a")
	h.Declines(t, "date 01010000", "date -s now", "date +%Ey", "date +%", "date +%99999d", "date -d soon", "date -d 2021-02-30")
	h.Each(t, tooltest.Case{Env: []string{"TZ=Europe/Paris"}, Expect: tooltest.Declined}, "date")
	h.Each(t, tooltest.Case{Env: []string{"TZ=Europe/Paris"}}, "date -ud @5")
}

func TestDates(t *testing.T) {
	h := tooltest.New(t, tools, tooltest.Fixture{})
	h.Same(t, `
		date -d 2020-01-31T10:20:30Z
		date -d '2020-01-31 10:20:30.25 +0530' +%s.%N
		date -d '2020-01-31 +1 month'
		date -d 'Thu Jan  2 03:04:05 UTC 2020'
		date -d 'Thu, 02 Jan 2020 03:04:05 -0800'
		date -d 'March 3, 2021 12:30 am'
		date -d '20200229 1 year ago'
		date -d '12/25/2020 - 3 weeks'`)
	if time.Until(time.Now().Truncate(24*time.Hour).Add(24*time.Hour)) > 10*time.Minute { // Both sides must see one day.
		h.Same(t, tooltest.Combine("date +%F -d", []string{
			"now", "yesterday", "tomorrow", "'2 days ago'", "'next month'", "'last friday'", "'next monday'", "sunday", "''",
		})...)
	}
	h.Explore(t, tooltest.Case{}, 50, tooltest.Combine("date -d '",
		[]string{"2020-01-31", "2020/2/3", "5 Sep 2001", "Jan 5 2001", "20200131", "fri 1/2/2003", "2020-01-31T23:59:59"},
		[]string{"", "1:02", "12:00 pm", "23:59:59Z", "10:00 -03:30", "10:00 UTC", "UTC"},
		[]string{"'", "+1 day'", "3 hours ago'", "-2 months ago'", "next year'", "yesterday'", "1 week 2 mins ago'", "monday'"}))
}

func TestSleep(t *testing.T) {
	h := tooltest.New(t, tools, tooltest.Fixture{})
	h.Same(t, "sleep", "sleep 0", "sleep x", "sleep 0 ''")
	h.Declines(t, "sleep 1x", "sleep 0x1")
	start := time.Now()
	if h.Ours(t, tooltest.Case{Args: []string{"sleep", ".02s", "0.0005m"}}); time.Since(start) < 50*time.Millisecond {
		t.Errorf("slept for %v", time.Since(start))
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if status, err := proc.Run(Sleep, &proc.Proc{Ctx: ctx, Args: []string{"sleep", "infinity"}}); status != proc.StatusKilled || err != nil {
		t.Errorf("a killed sleep gave %d, %v", status, err)
	}
}
