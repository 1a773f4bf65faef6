package tools

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"

	"github.com/berth/berth/internal/tools/diff"
	"github.com/berth/berth/internal/tools/dump"
	"github.com/berth/berth/internal/tools/expr"
	"github.com/berth/berth/internal/tools/fields"
	"github.com/berth/berth/internal/tools/grep"
	"github.com/berth/berth/internal/tools/lines"
	"github.com/berth/berth/internal/tools/patch"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/rg"
	"github.com/berth/berth/internal/tools/sed"
	"github.com/berth/berth/internal/tools/seq"
	"github.com/berth/berth/internal/tools/sort"
	"github.com/berth/berth/internal/tools/textutil"
)

var textTools = map[string]proc.Func{
	"base64":    textutil.Main(dump.Base64),
	"cat":       textutil.Main(lines.Cat),
	"cksum":     textutil.Main(dump.Cksum),
	"cmp":       textutil.Main(diff.Cmp),
	"comm":      textutil.Main(fields.Comm),
	"cut":       textutil.Main(fields.Cut),
	"diff":      textutil.Main(diff.Main),
	"egrep":     grep.With("-E"),
	"expr":      textutil.Main(expr.Main),
	"fgrep":     grep.With("-F"),
	"grep":      textutil.Main(grep.Main),
	"head":      textutil.Main(lines.Head),
	"join":      textutil.Main(fields.Join),
	"md5sum":    dump.Checksum("MD5", md5.New),
	"nl":        textutil.Main(lines.Nl),
	"od":        textutil.Main(dump.Od),
	"paste":     textutil.Main(fields.Paste),
	"patch":     textutil.Main(patch.Main),
	"rev":       textutil.Main(lines.Rev),
	"rg":        textutil.Main(rg.Main),
	"rgrep":     grep.With("-r"),
	"sed":       textutil.Main(sed.Main),
	"seq":       textutil.Main(seq.Main),
	"sha1sum":   dump.Checksum("SHA1", sha1.New),
	"sha224sum": dump.Checksum("SHA224", sha256.New224),
	"sha256sum": dump.Checksum("SHA256", sha256.New),
	"sha384sum": dump.Checksum("SHA384", sha512.New384),
	"sha512sum": dump.Checksum("SHA512", sha512.New),
	"sort":      textutil.Main(sort.Main),
	"tac":       textutil.Main(lines.Tac),
	"tail":      textutil.Main(lines.Tail),
	"tee":       textutil.Main(lines.Tee),
	"tr":        textutil.Main(fields.Tr),
	"uniq":      textutil.Main(fields.Uniq),
	"wc":        textutil.Main(lines.Wc),
	"xxd":       textutil.Main(dump.Xxd),
	"yes":       textutil.Main(lines.Yes),
}
