package archive

import (
	"archive/tar"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/walk"
	"github.com/berth/berth/internal/view"
)

const (
	recordSize = 20 * blockSize
	nameField  = 100
	// maxField is one more than a size or a time can be in octal.
	maxField = 1 << 33
)

// A packer writes GNU's format. Package tar's differs in fields that readers ignore, but a checksum would not.
type packer struct {
	*archiver
	to      io.Writer
	written int64
	// home is the directory that holds the archive, and packed holds the paths of its members.
	home   string
	packed map[string]bool
}

func (a *archiver) create() {
	if len(a.operands) == 0 || a.strip > 0 {
		a.Decline("-c with these options")
	}
	if extension := path.Ext(a.file); a.bySuffix {
		if a.gzipped = extension == ".gz" || extension == ".tgz"; !a.gzipped && extension != ".tar" {
			a.Decline("-a for %s", a.file)
		}
	}
	p := &packer{archiver: a, to: a.Stdout, packed: map[string]bool{}}
	file := proc.FileOf(a.Stdout)
	if a.file != "-" {
		var err error
		if file, err = a.FS.Create(a.file); err != nil {
			a.cannotOpen(err)
		}
		defer file.Close()
		if p.to = file; file.Stat().Kind != view.KindFile && a.file != "/dev/null" {
			a.Decline("onto %s", a.file)
		}
	}
	if file != nil {
		p.packed[file.Stat().Path], p.home = true, path.Dir(file.Stat().Path)
	}
	if a.gzipped {
		a.StandsInFor("gzip")
		c := newCompressor(a.Proc, p.to, defaultLevel, "", 0)
		p.to = c
		p.packAll()
		c.finish()
	} else {
		p.packAll()
	}
}

func (p *packer) packAll() {
	original := p.FS
	for _, o := range p.operands {
		if escapes(o.name) || strings.Contains(o.name, `\`) {
			p.Decline("on the name %q", o.name)
		}
		name := strings.TrimRight(o.name, "/")
		if p.Check(); o.excludes(name) {
			continue
		}
		walker := walk.Walker{
			Proc:  p.Proc,
			Enter: func(e *walk.Entry) bool { return !o.excludes(e.Shown) && p.pack(e) },
			Fail:  func(name string, err error) { p.failf(name, "Cannot stat: %v", err) },
		}
		p.FS = p.enter(o)
		walker.Walk(name)
		p.FS = original
	}
	p.put(make([]byte, 2*blockSize))
	p.padTo(recordSize)
}

func (p *packer) pack(e *walk.Entry) bool {
	const costPerPath = 64
	meta.Stored(p.Proc, e.Info)
	// GNU stores a second visit as a hard link, and races with its own writes to the archive.
	if p.packed[e.Path] || e.Path == p.home {
		p.Decline("on %s, which holds the archive or is already in it,", e.Shown)
	}
	if len(p.operands) > 1 {
		p.Charge(int64(costPerPath + len(e.Path)))
		p.packed[e.Path] = true
	}
	h := tar.Header{Typeflag: tar.TypeReg, Name: e.Shown, Mode: int64(meta.Perm(e.Info)), Linkname: e.Target}
	switch e.Kind {
	case view.KindDir:
		h.Typeflag, h.Name = tar.TypeDir, e.Shown+"/"
	case view.KindSymlink:
		h.Typeflag = tar.TypeSymlink
	default:
		h.Size = e.Size
	}
	if e.ModTime < 0 || e.ModTime/1e9 >= maxField || h.Size >= maxField {
		p.Decline("on the time or size of %s", e.Shown)
	}
	if p.verbosity > 0 {
		fmt.Fprintln(p.listing, p.plain(h.Name))
	}
	p.putLongName(tar.TypeGNULongLink, h.Linkname)
	p.putLongName(tar.TypeGNULongName, h.Name)
	if p.putHeader(h, e.ModTime/1e9); h.Size > 0 {
		p.putContent(e.Path, h.Size)
	}
	return true
}

func (p *packer) putContent(name string, size int64) {
	file, err := p.FS.Open(name)
	if err != nil {
		p.Decline("on a file that has gone")
	}
	defer file.Close()
	if p.copy(p.to, file) != size {
		p.Decline("on a file that changes")
	}
	p.written += size
	p.padTo(blockSize)
}

func (p *packer) putLongName(kind byte, name string) {
	if len(name) > nameField {
		p.putHeader(tar.Header{Typeflag: kind, Name: "././@LongLink", Mode: 0o644, Size: int64(len(name) + 1)}, 0)
		p.put([]byte(name + "\x00"))
		p.padTo(blockSize)
	}
}

func (p *packer) putHeader(h tar.Header, seconds int64) {
	const checksumAt = 148
	field := func(text string, size int) string { return (text + strings.Repeat("\x00", size))[:size] }
	owner := "root"
	if p.numericOwner {
		owner = ""
	}
	block := []byte(field(fmt.Sprintf("%s%07o\x00%07o\x00%07o\x00%011o\x00%011o\x00        %c%sustar  \x00%s%s",
		field(h.Name, nameField), h.Mode, 0, 0, h.Size, seconds, h.Typeflag, field(h.Linkname, nameField), field(owner, 32), owner), blockSize))
	sum := 0
	for _, c := range block {
		sum += int(c)
	}
	copy(block[checksumAt:], fmt.Sprintf("%06o\x00", sum))
	p.put(block)
}

func (p *packer) put(data []byte) {
	write(p.Proc, p.to, data)
	p.written += int64(len(data))
}

func (p *packer) padTo(unit int64) { p.put(make([]byte, meta.Units(p.written, unit)*unit-p.written)) }
