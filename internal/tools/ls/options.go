package ls

import (
	"strings"

	"github.com/berth/berth/internal/tools/date"
	"github.com/berth/berth/internal/tools/glob"
	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/tools/walk"
)

type options struct {
	// dots shows the names that start with a dot, and dotDirs "." and ".." too.
	dots, dotDirs         bool
	ignored, hidden       []*glob.Pattern
	directories, recurses bool
	follow                walk.Following

	order               string
	reversed, dirsFirst bool

	long, blocks, numeric, noOwner, noGroup bool
	// humanBase is 1024 or 1000 for sizes with a suffix.
	humanBase int64
	// indicators holds the characters that may follow a name to show its type.
	indicators            string
	oldFormat, nearFormat string
}

var timeStyles = map[string][2]string{
	"locale":   {"%b %e  %Y", "%b %e %H:%M"},
	"iso":      {"%F ", "%m-%d %H:%M"},
	"long-iso": {"%F %R", "%F %R"},
	"full-iso": {"%F %T.%N %z", "%F %T.%N %z"},
}

func (l *lister) parseOptions() (operands []string) {
	p, o, style := l.Proc, &l.options, "locale"
	o.order = "name"
	flags := p.Flags()
	flags.On("-a --all", func() { o.dots, o.dotDirs = true, true })
	flags.On("-A --almost-all", func() { o.dots, o.dotDirs = true, false })
	flags.On("-B --ignore-backups", func() { o.ignored = append(o.ignored, l.compile("*~"), l.compile(".*~")) })
	flags.Value("-I --ignore", func(pattern string) { o.ignored = append(o.ignored, l.compile(pattern)) })
	flags.Value("--hide", func(pattern string) { o.hidden = append(o.hidden, l.compile(pattern)) })
	flags.Bool("-d --directory", &o.directories)
	flags.Bool("-R --recursive", &o.recurses)
	flags.On("-H --dereference-command-line", func() { o.follow = walk.Roots })
	flags.On("-L --dereference", func() { o.follow = walk.Always })
	for letter, order := range map[string]string{"-t": "time", "-S": "size", "-X": "extension", "-U": "none"} {
		flags.On(letter, func() { o.order = order })
	}
	flags.Value("--sort", func(order string) { o.order = l.oneOf("--sort", order, "time size extension none") })
	flags.Bool("-r --reverse", &o.reversed)
	flags.Bool("--group-directories-first", &o.dirsFirst)
	flags.Bool("-l", &o.long)
	flags.On("-g", func() { o.long, o.noOwner = true, true })
	flags.On("-o", func() { o.long, o.noGroup = true, true })
	flags.On("-n --numeric-uid-gid", func() { o.long, o.numeric = true, true })
	flags.On("--full-time", func() { o.long, style = true, "full-iso" })
	flags.Bool("-G --no-group", &o.noGroup)
	flags.Bool("-s --size", &o.blocks)
	flags.On("-h --human-readable", func() { o.humanBase = 1024 })
	flags.On("--si", func() { o.humanBase = 1000 })
	flags.On("-F --classify", func() { o.indicators = "/@*" })
	flags.On("--file-type", func() { o.indicators = "/@" })
	flags.On("-p", func() { o.indicators = "/" })
	flags.String("--time-style", &style)
	flags.Optional("--color", func(when string, _ bool) { l.oneOf("--color", when, "never no none auto tty if-tty") })
	flags.Ignore("-1 -k --kibibytes -N --literal --show-control-chars")
	operands = flags.Parse(p.Args[1:])

	p.CheckLocale(true)
	meta.DeclineSettings(p, "LS_BLOCK_SIZE", "TIME_STYLE", "QUOTING_STYLE")
	if o.long {
		date.NeedUTC(p)
		l.setTimeStyle(style)
	}
	return operands
}

func (l *lister) setTimeStyle(style string) {
	formats, ok := timeStyles[style]
	if format, custom := strings.CutPrefix(style, "+"); custom && !strings.Contains(format, "\n") {
		formats = [2]string{format, format}
	} else if !ok {
		l.Decline("--time-style=%s", style)
	}
	l.oldFormat, l.nearFormat = formats[0], formats[1]
}

func (l *lister) oneOf(option, value, choices string) string {
	for choice := range strings.FieldsSeq(choices) {
		if choice == value {
			return value
		}
	}
	l.Decline("%s=%s", option, value)
	return ""
}

// compile reads a pattern in which only a literal dot matches a name's leading one.
func (l *lister) compile(pattern string) *glob.Pattern { return l.Glob(pattern, glob.Period) }

func (o *options) shows(name string) bool {
	matches := func(patterns []*glob.Pattern) bool {
		for _, pattern := range patterns {
			if pattern.Match(name) {
				return true
			}
		}
		return false
	}
	return (o.dots || name[0] != '.' && !matches(o.hidden)) && !matches(o.ignored)
}
