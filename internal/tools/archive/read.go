package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/date"
	"github.com/berth/berth/internal/tools/glob"
	"github.com/berth/berth/internal/tools/meta"
)

// knownRecords are the extended headers that GNU takes without a word, and package tar alike.
var knownRecords = strings.Fields("atime comment ctime gid gname linkpath mtime path size uid uname")

var typeLetters = map[byte]string{tar.TypeReg: "-", tar.TypeDir: "d", tar.TypeSymlink: "l", tar.TypeLink: "h"}

// read lists or extracts.
func (a *archiver) read() {
	const headerMemory = 4 << 20 // Package tar holds up to 1 MiB for each kind of extended header.
	a.Charge(headerMemory)
	for _, o := range a.operands {
		if glob.HasWildcards(o.name) || strings.Contains(o.name, `\`) || escapes(o.name) || len(o.dirs) != len(a.last.dirs) {
			a.Decline("with the member %q", o.name)
		}
	}
	from := a.Stdin
	if a.file != "-" {
		file, err := a.FS.Open(a.file)
		if err != nil {
			a.cannotOpen(err)
		}
		defer file.Close()
		from = file
	}
	buffered, start := peek(a.Proc, from)
	// GNU recognizes compression by itself only in a file.
	if from = buffered; a.gzipped || start == gzipMagic && a.file != "-" {
		a.StandsInFor("gzip")
		from, a.gzipped = decompressor(a.Proc, buffered), true
	}
	x := &extractor{archiver: a, files: a.enter(a.last)}
	found := make([]bool, len(a.operands))
	ownersWidth := len("user/group    size ")
	a.eachMember(from, func(h *tar.Header, content io.Reader) {
		switch {
		case !a.selects(strings.TrimRight(h.Name, "/"), found):
		case a.mode == 'x':
			x.extract(h, content)
		case a.verbosity == 0:
			fmt.Fprintln(a.listing, a.plain(h.Name))
		default:
			ownersWidth = a.describe(h, ownersWidth)
		}
	})
	if x.finishDirectories(""); a.gzipped {
		a.copy(io.Discard, from) // The checksum comes last.
	}
	for i, o := range a.operands {
		if !found[i] {
			a.failf(o.name, "Not found in archive")
		}
	}
}

func (a *archiver) eachMember(from io.Reader, visit func(*tar.Header, io.Reader)) {
	counted := &meter{proc: a.Proc, from: from}
	members := tar.NewReader(counted)
	for {
		end := meta.Units(counted.count, blockSize) * blockSize
		h, err := members.Next()
		if errors.Is(err, io.EOF) && counted.count == end+2*blockSize {
			return
		} else if err != nil {
			a.Check()
			a.Decline("on a damaged archive")
		}
		isGlobal := h.Typeflag == tar.TypeXGlobalHeader
		for key := range h.PAXRecords {
			if !slices.Contains(knownRecords, key) || isGlobal && key != "comment" {
				a.Decline("on the extended header %q", key)
			}
		}
		if isGlobal {
			continue
		}
		if escapes(h.Name) || typeLetters[h.Typeflag] == "" || h.Typeflag == tar.TypeLink && escapes(h.Linkname) ||
			h.Typeflag != tar.TypeReg && h.Size != 0 || h.Typeflag != tar.TypeDir && strings.HasSuffix(h.Name, "/") {
			a.Decline("on the member %q", h.Name)
		}
		visit(h, members)
		a.copy(io.Discard, members)
	}
}

// selects reports whether a member is wanted, and notes the operand that names it.
func (a *archiver) selects(name string, found []bool) bool {
	wanted := len(a.operands) == 0
	for i, o := range a.operands {
		if strings.HasPrefix(name+"/", strings.TrimRight(o.name, "/")+"/") {
			if wanted {
				a.Decline("with operands that overlap")
			}
			found[i], wanted = true, true
		}
	}
	return wanted && !a.last.excludes(name)
}

// describe prints a line of tar -tv. The column of owners and sizes only ever widens.
func (a *archiver) describe(h *tar.Header, width int) (newWidth int) {
	date.NeedUTC(a.Proc)
	owner := func(name string, id int) string {
		if name == "" || a.numericOwner {
			return strconv.Itoa(id)
		}
		return name
	}
	owners, size := owner(h.Uname, h.Uid)+"/"+owner(h.Gname, h.Gid), strconv.FormatInt(h.Size, 10)
	width = max(width, len(owners)+1+len(size))
	name := a.plain(h.Name)
	switch h.Typeflag {
	case tar.TypeSymlink:
		name += " -> " + a.plain(h.Linkname)
	case tar.TypeLink:
		name += " link to " + a.plain(h.Linkname)
	}
	fmt.Fprintf(a.listing, "%s%s %s%*s %s %s\n", typeLetters[h.Typeflag], meta.PermString(uint32(h.Mode&meta.AllBits)),
		owners, width-len(owners), size, date.Format(a.Proc, "%F %R", h.ModTime), name)
	return width
}
