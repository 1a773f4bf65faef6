package tools

import (
	"github.com/berth/berth/internal/tools/archive"
	"github.com/berth/berth/internal/tools/date"
	"github.com/berth/berth/internal/tools/fileutil"
	"github.com/berth/berth/internal/tools/find"
	"github.com/berth/berth/internal/tools/ls"
	"github.com/berth/berth/internal/tools/proc"
)

var fileTools = map[string]proc.Func{
	"basename": fileutil.Basename,
	"chmod":    proc.Buffered(fileutil.Chmod),
	"cp":       proc.Buffered(fileutil.Cp),
	"date":     date.Date,
	"dirname":  fileutil.Dirname,
	"du":       proc.Buffered(fileutil.Du),
	"find":     proc.Buffered(find.Main),
	"gunzip":   archive.Gunzip,
	"gzip":     archive.Gzip,
	"ln":       fileutil.Ln,
	"ls":       proc.Buffered(ls.Main),
	"mkdir":    fileutil.Mkdir,
	"mktemp":   fileutil.Mktemp,
	"mv":       fileutil.Mv,
	"readlink": fileutil.Readlink,
	"realpath": fileutil.Realpath,
	"rm":       proc.Buffered(fileutil.Rm),
	"rmdir":    fileutil.Rmdir,
	"sleep":    date.Sleep,
	"stat":     proc.Buffered(fileutil.Stat),
	"tar":      archive.Tar,
	"touch":    fileutil.Touch,
	"truncate": fileutil.Truncate,
	"zcat":     archive.Zcat,
}
