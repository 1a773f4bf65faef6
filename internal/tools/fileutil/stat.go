package fileutil

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/tools/date"
	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

// Stat describes files in a format. The default format shows inode numbers and access times,
// which a workspace does not keep.
func Stat(p *proc.Proc) int {
	r := &run{Proc: p}
	var format string
	var hasFormat, hasEscapes bool
	stat := p.FS.Lstat
	flags := p.Flags()
	flags.On("-L --dereference", func() { stat = p.FS.Stat })
	flags.Value("-c --format", func(value string) { format, hasFormat, hasEscapes = value, true, false })
	flags.Value("--printf", func(value string) { format, hasFormat, hasEscapes = value, true, true })
	for _, name := range needOperands(p, flags, "operand") {
		if name == "-" {
			p.Decline("-")
		}
		info, err := stat(name)
		if err != nil {
			r.cannot("statx", name, err)
			continue
		}
		if meta.Stored(p, info); !hasFormat {
			p.Decline("without a format")
		}
		if printStat(p, format, hasEscapes, name, info); !hasEscapes {
			fmt.Fprintln(p.Stdout)
		}
	}
	return r.status
}

func printStat(p *proc.Proc, format string, hasEscapes bool, name string, info view.Info) {
	for format != "" {
		text, rest := format[:1], format[1:]
		switch {
		case strings.HasPrefix(format, "%%"):
			rest = rest[1:]
		case text == "%":
			text, rest = statDirective(p, rest, name, info)
		case text == `\` && hasEscapes:
			if text, rest = meta.ParseEscape(rest); text == "" {
				p.Decline(`with the escape \%.1s`, rest)
			}
		}
		fmt.Fprint(p.Stdout, text)
		format = rest
	}
}

func statDirective(p *proc.Proc, s, name string, info view.Info) (text, rest string) {
	spec, rest, ok := meta.ParseSpec(s)
	if ok && rest != "" {
		if text, ok = statText(p, rest[0], name, info, len(rest) == len(s)); ok {
			return spec.Pad(text), rest[1:]
		}
		if text, ok = statNumber(p, rest[0], spec, info); ok {
			return text, rest[1:]
		}
	}
	p.Decline("with the directive %%%s", s[:min(len(s), len(s)-len(rest)+1)])
	return "", ""
}

func statText(p *proc.Proc, verb byte, name string, info view.Info, bare bool) (string, bool) {
	switch verb {
	case 'n':
		return name, true
	case 'N':
		if meta.DeclineSettings(p, "QUOTING_STYLE"); info.Kind == view.KindSymlink {
			return p.QuoteName(name) + " -> " + p.QuoteName(info.Target), bare
		}
		return p.QuoteName(name), bare
	case 'A':
		return meta.ModeString(info), true
	case 'U', 'G':
		return "root", true
	case 'y':
		date.NeedUTC(p)
		return date.Format(p, "%F %T.%N %z", time.Unix(0, info.ModTime)), true
	case 'F':
		if info.Kind == view.KindFile && info.Size == 0 {
			return "regular empty file", true
		}
		return map[view.Kind]string{view.KindFile: "regular file", view.KindDir: "directory", view.KindSymlink: "symbolic link"}[info.Kind], true
	}
	return "", false
}

var typeBits = map[view.Kind]int64{view.KindFile: 0o100000, view.KindDir: 0o040000, view.KindSymlink: 0o120000}

func statNumber(p *proc.Proc, verb byte, spec meta.Spec, info view.Info) (string, bool) {
	var n int64
	base, fraction := 10, ""
	switch verb {
	case 'a':
		n, base = int64(meta.Perm(info)), 8
	case 'f':
		n, base = typeBits[info.Kind]|int64(meta.Perm(info)), 16
	case 'b':
		n = meta.DiskBytes(info) / 512
	case 'B':
		n = 512
	case 'o':
		n = meta.BlockSize
	case 'h':
		n = int64(meta.Links(p, info))
	case 's':
		n = info.Size
	case 'Y':
		if n = info.ModTime / 1e9; spec.Width == 0 && spec.Precision > 0 && spec.Precision <= 9 {
			fraction, spec.Precision = fmt.Sprintf(".%09d", info.ModTime%1e9)[:1+spec.Precision], -1
		}
	case 'u', 'g':
	default:
		return "", false
	}
	text := strconv.FormatInt(n, base)
	alternate := strings.Contains(spec.Flags, "#")
	if alternate && verb == 'a' && n != 0 {
		text = "0" + text
	}
	if strings.Contains(spec.Flags, "0") && !strings.Contains(spec.Flags, "-") {
		text = strings.Repeat("0", max(0, spec.Width-len(text))) + text
	}
	return spec.Pad(text + fraction), spec.Precision < 0 && (!alternate || verb == 'a') && (verb != 'Y' || info.ModTime >= 0)
}
