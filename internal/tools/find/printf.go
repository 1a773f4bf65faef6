package find

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/tools/date"
	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/tools/walk"
	"github.com/berth/berth/internal/view"
)

// A segment is a piece of the output of -printf.
type segment func(*walk.Entry) string

func fixed(text string) segment { return func(*walk.Entry) string { return text } }

func (f *finder) formatter(format string) predicate {
	const costPerByte = 64
	f.Charge(int64(len(format)) * costPerByte)
	var segments []segment
	for format != "" {
		var s segment
		switch special := strings.IndexAny(format, `%\`); {
		case special < 0:
			s, format = fixed(format), ""
		case special > 0:
			s, format = fixed(format[:special]), format[special:]
		case strings.HasPrefix(format, "%%"):
			s, format = fixed("%"), format[2:]
		case format[0] == '%':
			s, format = f.directive(format[1:])
		default:
			s, format = f.escape(format[1:])
		}
		segments = append(segments, s)
	}
	return func(e *walk.Entry) bool {
		for _, s := range segments {
			_, _ = io.WriteString(f.Stdout, s(e))
		}
		return true
	}
}

func (f *finder) escape(s string) (segment, string) {
	text, rest := meta.ParseEscape(s)
	if text == "" {
		f.Decline(`-printf with the escape \%.1s`, s)
	}
	return fixed(text), rest
}

func (f *finder) directive(s string) (segment, string) {
	spec, rest, ok := meta.ParseSpec(s)
	if !ok || rest == "" {
		f.Decline("-printf with %%%s", s)
	}
	verb := rest[:1]
	if verb == "T" && len(rest) > 1 {
		verb = rest[:2]
	}
	field := f.field(verb)
	if isNumber := verb == "d" || verb == "m"; field == nil || isNumber && !spec.IsPlainWidth() {
		f.Decline("-printf with %%%s", s[:len(s)-len(rest)+len(verb)])
	}
	return func(e *walk.Entry) string { return spec.Pad(field(e)) }, rest[len(verb):]
}

func (f *finder) field(verb string) segment {
	if verb[0] == 'T' || verb == "t" {
		return f.timeField(verb)
	}
	count := func(n func(view.Info) int64) segment {
		return func(e *walk.Entry) string { return strconv.FormatInt(n(*f.current(e)), 10) }
	}
	return map[string]segment{
		"p": func(e *walk.Entry) string { return e.Shown },
		"P": func(e *walk.Entry) string { return strings.TrimPrefix(e.Shown[len(f.root):], "/") },
		"H": func(*walk.Entry) string { return f.root },
		"f": nameField,
		"h": dirName,
		"l": func(e *walk.Entry) string { return e.Target },
		"d": func(e *walk.Entry) string { return strconv.Itoa(e.Depth) },
		"y": func(e *walk.Entry) string { return typeLetter(e.Kind) },
		"Y": f.targetType,
		"m": func(e *walk.Entry) string { return fmt.Sprintf("%o", meta.Perm(*f.current(e))) },
		"M": func(e *walk.Entry) string { return meta.ModeString(*f.current(e)) },
		"s": count(func(info view.Info) int64 { return info.Size }),
		"b": count(func(info view.Info) int64 { return meta.DiskBytes(info) / 512 }),
		"k": count(func(info view.Info) int64 { return meta.DiskBytes(info) / 1024 }),
		"n": count(func(info view.Info) int64 { return int64(meta.Links(f.Proc, info)) }),
		"u": fixed("root"), "g": fixed("root"), "U": fixed("0"), "G": fixed("0"),
	}[verb]
}

// nameField keeps a slash that ends a starting point.
func nameField(e *walk.Entry) string {
	if strings.HasSuffix(e.Shown, "/") {
		return walk.Join(baseName(e), "")
	}
	return baseName(e)
}

func (f *finder) targetType(e *walk.Entry) string {
	if target, exists := f.target(e); exists {
		return typeLetter(target.Kind)
	}
	return "N"
}

// timeFormats holds the conversions in which find differs from date: its seconds have ten decimals.
var timeFormats = map[string]string{
	"t": "%a %b %e %T.%10N %Y", "T@": "%s.%10N", "T+": "%F+%T.%10N", "TS": "%S.%10N", "TT": "%T.%10N", "TX": "%T.%10N",
}

func (f *finder) timeField(verb string) segment {
	format, ok := timeFormats[verb]
	if !ok {
		if !strings.ContainsAny(verb[1:], "HIklMpZaAbBdDeFhjmRsuUwWxyYz") {
			return nil
		}
		format = "%" + verb[1:]
	}
	date.NeedUTC(f.Proc)
	return func(e *walk.Entry) string {
		if f.current(e).ModTime < 0 {
			f.Decline("-printf with a time before 1970")
		}
		return date.Format(f.Proc, format, time.Unix(0, e.ModTime))
	}
}
