package fileutil

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/tools/date"
	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

type toucher struct {
	run
	noCreate, noFollow, access, modify bool
	// when is nil for the present.
	when *int64
}

// Touch creates files and sets their times. A workspace keeps no access times, so -a alone only creates.
func Touch(p *proc.Proc) int {
	t := &toucher{run: run{Proc: p}}
	var dates, stamps, references []string
	flags := p.Flags()
	flags.Bool("-a", &t.access)
	flags.Bool("-m", &t.modify)
	flags.Bool("-c --no-create", &t.noCreate)
	flags.Bool("-h --no-dereference", &t.noFollow)
	flags.Value("-d --date", func(value string) { dates = []string{value} })
	flags.Value("-t", func(value string) { stamps = append(stamps, value) })
	flags.Value("-r --reference", func(value string) { references = []string{value} })
	flags.Ignore("-f")
	operands := flags.Parse(p.Args[1:])
	if len(stamps) > 0 && len(stamps)+len(dates)+len(references) > 1 {
		p.Decline("with several times")
	}
	base := time.Now()
	for _, name := range references {
		info, err := t.stat(name)
		if err != nil {
			p.Fatalf(1, "failed to get attributes of %s: %v", p.QuoteName(name), err)
		}
		meta.Stored(p, info)
		base, t.when = time.Unix(0, info.ModTime), &info.ModTime
	}
	for _, value := range dates {
		t.when = new(date.ParseStamp(p, value, base))
	}
	for _, value := range stamps {
		t.when = new(parsePOSIXStamp(p, value))
	}
	if p.CheckLocale(true); len(operands) == 0 {
		p.UsageErrorf(1, "missing file operand")
	}
	for _, name := range operands {
		p.Check()
		t.touch(name)
	}
	return t.status
}

func (t *toucher) stat(name string) (view.Info, error) {
	if t.noFollow {
		return t.FS.Lstat(name)
	}
	return t.FS.Stat(name)
}

// parsePOSIXStamp reads [[CC]YY]MMDDhhmm[.ss].
func parsePOSIXStamp(p *proc.Proc, stamp string) int64 {
	date.NeedUTC(p)
	digits, seconds, hasSeconds := strings.Cut(stamp, ".")
	if !hasSeconds {
		seconds = "00"
	}
	layout := "200601021504.05"
	switch len(digits) {
	case len("MMDDhhmm"):
		digits = time.Now().UTC().Format("2006") + digits
	case len("YYMMDDhhmm"):
		layout = layout[2:]
	}
	when, err := time.Parse(layout, digits+"."+seconds)
	if err != nil || when.Format(layout) != digits+"."+seconds {
		p.Decline("-t %s", stamp)
	}
	return date.Stamp(p, when)
}

func (t *toucher) touch(name string) {
	if name == "-" {
		t.Decline("-")
	}
	if !t.noCreate && !t.noFollow {
		file, err := t.FS.WithEROFS().OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o666)
		if err == nil {
			_ = file.Close() // It never fails.
		} else if !errors.Is(err, syscall.EISDIR) {
			t.cannot("touch", name, err)
			return
		}
	}
	info, err := t.stat(name)
	switch {
	case info.ReadOnly:
		t.failf("setting times of %s: %v", t.QuoteName(name), syscall.EROFS)
	case isMissing(err) && t.noCreate:
	case err != nil:
		t.failf("setting times of %s: %v", t.QuoteName(name), err)
	case t.access && !t.modify:
	case t.when != nil:
		_ = t.FS.Lchtimes(info.Path, *t.when) // It is there.
	default:
		_ = t.FS.Lchtimes(info.Path, time.Now().UnixNano())
	}
}
