package tools

import (
	"github.com/berth/berth/internal/tools/grep"
	"github.com/berth/berth/internal/tools/lines"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/sed"
	"github.com/berth/berth/internal/tools/seq"
	"github.com/berth/berth/internal/tools/textutil"
)

var textTools = map[string]proc.Func{
	"cat":   textutil.Main(lines.Cat),
	"egrep": grep.With("-E"),
	"fgrep": grep.With("-F"),
	"grep":  textutil.Main(grep.Main),
	"head":  textutil.Main(lines.Head),
	"nl":    textutil.Main(lines.Nl),
	"rev":   textutil.Main(lines.Rev),
	"rgrep": grep.With("-r"),
	"sed":   textutil.Main(sed.Main),
	"seq":   textutil.Main(seq.Main),
	"tac":   textutil.Main(lines.Tac),
	"tail":  textutil.Main(lines.Tail),
	"tee":   textutil.Main(lines.Tee),
	"wc":    textutil.Main(lines.Wc),
	"yes":   textutil.Main(lines.Yes),
}
