package archive

import (
	"archive/tar"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/view"
)

type extractor struct {
	*archiver
	files *view.FS
	// open holds the directories that get their mode and time once the archive has left them.
	open []openDirectory
}

type openDirectory struct {
	name    string
	perm    uint32
	modTime int64
}

func (x *extractor) extract(h *tar.Header, content io.Reader) {
	name := h.Name
	for i := 0; i < x.strip && name != ""; i++ {
		_, name, _ = strings.Cut(name, "/")
		name = strings.TrimLeft(name, "/")
	}
	if name == "" {
		return
	}
	if x.verbosity > 0 {
		fmt.Fprintln(x.listing, x.plain(h.Name))
	}
	if x.toStdout {
		x.copy(x.Stdout, content)
		return
	}
	x.checkMember(h)
	name = strings.TrimRight(name, "/")
	x.finishDirectories(name)
	perm := uint32(h.Mode & meta.AllBits)
	if x.useUmask {
		perm &= 0o777 &^ x.files.Umask
	}
	if err := x.place(name, h, perm, content); err != nil {
		x.Check()
		x.Decline("failing to extract %q", h.Name)
	}
}

// checkMember declines what a workspace cannot hold, and what GNU would warn of.
func (x *extractor) checkMember(h *tar.Header) {
	isRoot := func(name string, id int) bool { return id == 0 && (name == "" || name == "root" || x.numericOwner) }
	switch {
	case h.Typeflag == tar.TypeLink:
		x.Decline("extracting a hard link")
	case !x.anyOwner && (!isRoot(h.Uname, h.Uid) || !isRoot(h.Gname, h.Gid)):
		x.Decline("extracting files of an owner other than root")
	case h.ModTime.Unix() < 0 || h.ModTime.After(time.Now()):
		x.Decline("extracting a file with an implausible time")
	}
}

func (x *extractor) place(name string, h *tar.Header, perm uint32, content io.Reader) error {
	// An archive may aim a member through a symlink, which GNU resists in ways of its own.
	parent := path.Dir(name)
	if err := x.files.MkdirAll(parent, 0o777); err != nil {
		return err
	} else if resolved, err := x.files.RealPath(parent); err != nil || resolved != path.Join(x.files.Cwd(), parent) {
		x.Decline("extracting through a symlink")
	}
	existing, err := x.files.Lstat(name)
	if err == nil && (h.Typeflag != tar.TypeDir || !existing.IsDir()) {
		if err := x.files.Remove(name); err != nil {
			return err
		}
	}
	switch h.Typeflag {
	case tar.TypeDir:
		x.open = append(x.open, openDirectory{name, perm, h.ModTime.UnixNano()})
		return x.files.MkdirAll(name, 0o700)
	case tar.TypeSymlink:
		err = x.files.Symlink(h.Linkname, name)
	default:
		err = x.writeFile(name, perm, content)
	}
	if err != nil {
		return err
	}
	return x.files.Lchtimes(name, h.ModTime.UnixNano())
}

func (x *extractor) writeFile(name string, perm uint32, content io.Reader) error {
	file, err := x.files.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	x.copy(file, content)
	return x.files.Chmod(name, perm)
}

// finishDirectories closes the directories that a member does not lie in.
func (x *extractor) finishDirectories(member string) {
	for last := len(x.open) - 1; last >= 0 && !strings.HasPrefix(member, x.open[last].name+"/"); last-- {
		dir := x.open[last]
		if x.files.Chmod(dir.name, dir.perm) != nil || x.files.Chtimes(dir.name, dir.modTime) != nil {
			x.Decline("failing to extract %q", dir.name)
		}
		x.open = x.open[:last]
	}
}
