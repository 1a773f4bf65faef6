// Package date is GNU date and sleep, and the reading and wording of times for other utilities.
package date

import (
	"fmt"
	"strings"
	"time"

	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/tools/proc"
)

var (
	isoFormats = map[string]string{
		"date": "%F", "hours": "%FT%H%:z", "minutes": "%FT%R%:z", "seconds": "%FT%T%:z", "ns": "%FT%T,%N%:z",
	}
	rfc3339Formats = map[string]string{"date": "%F", "seconds": "%F %T%:z", "ns": "%F %T.%N%:z"}
)

// Date prints a time.
func Date(p *proc.Proc) int {
	var formats, dates, references []string
	var utc bool
	choose := func(choices map[string]string, prefix string) {
		for name, format := range choices {
			if prefix != "" && strings.HasPrefix(name, prefix) {
				formats = append(formats, format)
				return
			}
		}
		p.Decline("with the precision %q", prefix)
	}
	flags := p.Flags()
	flags.Bool("-u --utc --universal", &utc)
	flags.Value("-d --date", func(date string) { dates = []string{date} })
	flags.Value("-r --reference", func(file string) { references = []string{file} })
	flags.On("-R --rfc-email --rfc-2822", func() { formats = append(formats, "%a, %d %b %Y %T %z") })
	flags.Value("--rfc-3339", func(precision string) { choose(rfc3339Formats, precision) })
	flags.Optional("-I --iso-8601", func(precision string, given bool) {
		if !given {
			precision = "date"
		}
		choose(isoFormats, precision)
	})
	operands := flags.Parse(p.Args[1:])
	if len(formats) > 1 || len(dates)+len(references) > 1 {
		p.Decline("with options that conflict")
	}
	if len(operands) > 1 {
		p.UsageErrorf(1, "extra operand %s", p.Quote(operands[1]))
	}
	for _, operand := range operands {
		if !strings.HasPrefix(operand, "+") {
			p.Decline("setting the clock")
		} else if len(formats) > 0 {
			p.Fatalf(1, "multiple output formats specified")
		}
		formats = append(formats, operand[1:])
	}
	if p.CheckLocale(true); !utc {
		NeedUTC(p)
	}
	t := time.Now()
	for _, date := range dates {
		t = Parse(p, date, t)
	}
	for _, file := range references {
		info, err := p.FS.Stat(file)
		if err != nil {
			p.Fatalf(1, "%s: %v", p.QuoteNameIfNeeded(file), err)
		}
		meta.Stored(p, info)
		t = time.Unix(0, info.ModTime)
	}
	fmt.Fprintln(p.Stdout, Format(p, append(formats, "%a %b %e %T %Z %Y")[0], t))
	return 0
}
