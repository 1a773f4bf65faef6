package archive

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

// gzip's exit statuses. An error outranks a warning.
const (
	gzipError   = 1
	gzipWarning = 2
)

// suffixes are the endings that gzip takes for a compressed file's, in any case.
var suffixes = []string{".gz", ".tgz", ".z", ".taz", "-gz", "-z", "_z"}

type zipper struct {
	pump
	decompress, toStdout, test, keep, force, noName bool
	level, status                                   int
}

// Gzip compresses or expands files.
func Gzip(p *proc.Proc) int { return (&zipper{}).run(p) }

// Gunzip is gzip -d.
func Gunzip(p *proc.Proc) int {
	p.StandsInFor("gzip")
	return (&zipper{decompress: true}).run(p)
}

// Zcat is gzip -dc.
func Zcat(p *proc.Proc) int {
	p.StandsInFor("gzip")
	return (&zipper{decompress: true, toStdout: true}).run(p)
}

func (z *zipper) run(p *proc.Proc) int {
	z.pump, z.level = newPump(p), defaultLevel
	declineSettings(p, "GZIP")
	flags := p.Flags()
	flags.Bool("-d --decompress --uncompress", &z.decompress)
	flags.Bool("-c --stdout --to-stdout", &z.toStdout)
	flags.On("-t --test", func() { z.test, z.decompress, z.toStdout = true, true, true })
	flags.Bool("-k --keep", &z.keep)
	flags.Bool("-f --force", &z.force)
	flags.Bool("-n --no-name", &z.noName)
	flags.On("--fast", func() { z.level = 1 })
	flags.On("--best", func() { z.level = 9 })
	for level := 1; level <= 9; level++ {
		flags.On("-"+strconv.Itoa(level), func() { z.level = level })
	}
	names := flags.Parse(p.Args[1:])
	if len(names) == 0 {
		names = []string{"-"}
	}
	for _, name := range names {
		if name != "-" {
			z.file(name)
			continue
		}
		var info view.Info
		if file := proc.FileOf(p.Stdin); file != nil {
			info = file.Stat()
		}
		if from, ok := z.input("stdin", p.Stdin); ok {
			z.convert(p.Stdout, from, "", info)
		} else {
			break
		}
	}
	return z.status
}

// report words a message as gzip's, whichever of its names was called.
func (z *zipper) report(status int, format string, args ...any) {
	fmt.Fprintf(z.Stderr, "gzip: "+format+"\n", args...)
	if z.status != gzipError && status != 0 {
		z.status = status
	}
}

func (z *zipper) file(name string) {
	name, info, ok := z.find(name)
	if !ok {
		return
	}
	var output string
	if !z.toStdout {
		if output, ok = z.outputName(name); !ok {
			return
		}
	}
	file, err := z.FS.Open(name)
	if err != nil {
		z.Decline("on %s", name)
	}
	defer file.Close()
	from, ok := z.input(name, file)
	if !ok {
		return
	}
	if z.toStdout {
		z.convert(z.Stdout, from, path.Base(name), info)
	} else if to := z.create(output); to != nil {
		defer to.Close()
		z.convert(to, from, path.Base(name), info)
		// These cannot fail on files that are there, except by abandoning the attempt.
		_, _ = z.FS.Chmod(output, info.Perm), z.FS.Chtimes(output, info.ModTime)
		if !z.keep {
			_ = z.FS.Remove(name)
		}
	}
}

// find describes an operand, which when expanding may lack its suffix.
func (z *zipper) find(name string) (string, view.Info, bool) {
	stat := z.FS.Lstat
	if z.toStdout {
		stat = z.FS.Stat
	}
	info, err := stat(name)
	if errors.Is(err, syscall.ENOENT) && z.decompress && suffixOf(name) == "" {
		for _, other := range []string{".z", "-z", ".Z"} {
			if _, err := stat(name + other); err == nil {
				z.Decline("on %s", name+other)
			}
		}
		name += ".gz"
		info, err = stat(name)
	}
	switch {
	case err != nil:
		z.report(gzipError, "%s: %s", name, proc.Strerror(err))
	case info.IsDir():
		z.report(gzipWarning, "%s is a directory -- ignored", name)
	case !z.toStdout && (info.Kind != view.KindFile || info.Perm > 0o777):
		z.Decline("on %s", name)
	default:
		return name, info, true
	}
	return name, info, false
}

// suffixOf returns the ending by which gzip knows a name for a compressed file's.
func suffixOf(name string) string {
	base := name[strings.LastIndexByte(name, '/')+1:]
	i := slices.IndexFunc(suffixes, func(suffix string) bool {
		return len(base) > len(suffix) && strings.EqualFold(base[len(base)-len(suffix):], suffix)
	})
	if i < 0 {
		return ""
	}
	return name[len(name)-len(suffixes[i]):]
}

func (z *zipper) outputName(name string) (string, bool) {
	suffix := suffixOf(name)
	switch {
	case !z.decompress && (suffix == "" || z.force):
		return name + ".gz", true
	case !z.decompress:
		z.report(0, "%s already has %s suffix -- unchanged", name, suffix)
	case suffix == "":
		z.report(gzipWarning, "%s: unknown suffix -- ignored", name)
	case strings.EqualFold(suffix, ".tgz"), strings.EqualFold(suffix, ".taz"):
		return strings.TrimSuffix(name, suffix) + ".tar", true
	default:
		return strings.TrimSuffix(name, suffix), true
	}
	return "", false
}

// input returns what is to be written for a stream, short of compressing it.
func (z *zipper) input(name string, from io.Reader) (io.Reader, bool) {
	if !z.decompress {
		return from, true
	}
	buffered, start := peek(z.Proc, from)
	// gzip also reads zip files, and older formats that start with 0x1f.
	foreign := start == "PK" || strings.HasPrefix(start, gzipMagic[:1])
	switch {
	case start == gzipMagic:
		return decompressor(z.Proc, buffered), true
	case z.force && (z.toStdout || name == "stdin") && !z.test && !foreign:
		return buffered, true
	case foreign || len(start) < len(gzipMagic) || z.force:
		z.Decline("on a damaged archive")
	}
	fmt.Fprintln(z.Stderr)
	z.report(gzipError, "%s: not in gzip format", name)
	return nil, false
}

func (z *zipper) create(name string) *view.File {
	if z.force {
		_ = z.FS.Remove(name) // If it stays, that shows below.
	}
	file, err := z.FS.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, syscall.EEXIST) && !z.force {
		z.report(gzipWarning, "%s already exists;\tnot overwritten", name)
	} else if err != nil {
		z.Decline("onto %s", name)
	}
	return file
}

func (z *zipper) convert(to io.Writer, from io.Reader, name string, info view.Info) {
	if z.test {
		to = io.Discard
	}
	if z.decompress {
		z.copy(to, from)
		return
	}
	var seconds int64
	if z.noName {
		name = ""
	} else if info.Kind == view.KindFile {
		if seconds = info.ModTime / 1e9; seconds <= 0 || seconds > math.MaxUint32 {
			z.Decline("on a file whose time its format cannot hold")
		}
	}
	c := newCompressor(z.Proc, to, z.level, name, uint32(seconds))
	z.copy(c, from)
	c.finish()
}
