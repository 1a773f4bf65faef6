package ls

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/tools/date"
	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/view"
)

// halfYear is how long a file's time shows with its hour in place of its year.
const halfYear = 31556952 / 2 * time.Second

// print lists files in columns that are wide enough for all of measured.
func (l *lister) print(files, measured []*file) {
	var blocksWidth, linksWidth, sizeWidth int
	links := map[*file]string{}
	for _, f := range measured {
		if l.blocks {
			blocksWidth = max(blocksWidth, len(l.size(meta.DiskBytes(f.Info), 1024)))
		}
		if l.long {
			l.Check()
			links[f] = strconv.Itoa(meta.Links(l.Proc, f.Info))
			linksWidth, sizeWidth = max(linksWidth, len(links[f])), max(sizeWidth, len(l.size(f.Size, 1)))
		}
	}
	for _, f := range files {
		if l.blocks {
			fmt.Fprintf(l.Stdout, "%*s ", blocksWidth, l.size(meta.DiskBytes(f.Info), 1024))
		}
		name := f.shown + l.indicator(f.Info)
		if l.long {
			fmt.Fprintf(l.Stdout, "%s %*s %s%*s %s ",
				meta.ModeString(f.Info), linksWidth, links[f], l.owners(), sizeWidth, l.size(f.Size, 1), l.time(f))
			if f.Kind == view.KindSymlink {
				name = f.shown + " -> " + f.Target + l.indicator(f.target)
			}
		}
		_, _ = io.WriteString(l.Stdout, name+"\n")
	}
}

func (l *lister) size(bytes, unit int64) string {
	if l.humanBase > 0 {
		return meta.Human(bytes, l.humanBase)
	}
	return strconv.FormatInt(meta.Units(bytes, unit), 10)
}

func (l *lister) owners() string {
	owner, columns := "root ", 0
	if l.numeric {
		owner = "0 "
	}
	for _, omitted := range []bool{l.noOwner, l.noGroup} {
		if !omitted {
			columns++
		}
	}
	return strings.Repeat(owner, columns)
}

func (l *lister) time(f *file) string {
	t, format := time.Unix(0, f.ModTime), l.oldFormat
	if age := time.Since(t); age >= 0 && age < halfYear {
		format = l.nearFormat
	}
	return date.Format(l.Proc, format, t)
}

func (l *lister) indicator(info view.Info) string {
	var mark string
	switch {
	case info.IsDir():
		mark = "/"
	case info.Kind == view.KindSymlink:
		mark = "@"
	case info.Kind == view.KindFile && info.Perm&0o111 != 0:
		mark = "*"
	case info.Kind == view.KindPipe:
		l.Decline("on a pipe")
	}
	if !strings.Contains(l.indicators, mark) {
		return ""
	}
	return mark
}
