package fileutil

import (
	"os"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

// Truncate sets the sizes of files.
func Truncate(p *proc.Proc) int {
	r := &run{Proc: p}
	var sizes []string
	create := os.O_CREATE
	flags := p.Flags()
	flags.Value("-s --size", func(size string) { sizes = append(sizes, size) })
	flags.On("-c --no-create", func() { create = 0 })
	files := flags.Parse(p.Args[1:])
	if p.CheckLocale(true); len(sizes) != 1 {
		p.Decline("without one size")
	}
	resize := parseResize(p, sizes[0])
	if len(files) == 0 {
		p.UsageErrorf(1, "missing file operand")
	}
	for _, name := range files {
		p.Check()
		file, err := p.FS.OpenFile(name, os.O_WRONLY|create, 0o666)
		if err != nil {
			if create != 0 || !isMissing(err) {
				r.failf("cannot open %s for writing: %v", p.QuoteName(name), err)
			}
			continue
		}
		info := file.Stat()
		if info.Kind != view.KindFile || file.Truncate(max(0, resize(info.Size))) != nil {
			p.Decline("on %s", name)
		}
		_ = file.Close() // It never fails.
	}
	return r.status
}

// parseResize reads a size, which may start with an operator that relates it to the old one.
func parseResize(p *proc.Proc, size string) func(old int64) int64 {
	numeral := strings.TrimLeft(size, "+-<>/%")
	operator := size[:len(size)-len(numeral)]
	digits := strings.TrimRight(numeral, "kKMGiB")
	unit := map[string]int64{
		"": 1, "k": 1 << 10, "K": 1 << 10, "KiB": 1 << 10, "M": 1 << 20, "MiB": 1 << 20, "G": 1 << 30, "GiB": 1 << 30,
		"kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9,
	}[numeral[len(digits):]]
	count, err := strconv.ParseUint(digits, 10, 31)
	n := int64(count) * unit
	resize := map[string]func(int64) int64{
		"":  func(int64) int64 { return n },
		"+": func(old int64) int64 { return old + n },
		"-": func(old int64) int64 { return old - n },
		"<": func(old int64) int64 { return min(old, n) },
		">": func(old int64) int64 { return max(old, n) },
		"/": func(old int64) int64 { return old / n * n },
		"%": func(old int64) int64 { return meta.Units(old, n) * n },
	}[operator]
	if err != nil || unit == 0 || resize == nil || n == 0 && strings.ContainsAny(operator, "/%") {
		p.Decline("-s %s", size)
	}
	return resize
}
