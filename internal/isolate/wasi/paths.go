package wasi

import (
	"os"
	"path"
	"strings"
	"time"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const followSymlinks = 1

func (s *system) text(pointer, length uint64) string {
	if length > jetstreamfs.MaxPathBytes {
		panic(nameTooLong)
	}
	return string(s.slice(pointer, length))
}

// locate takes a directory's descriptor and a path below it. Where the shell would send the job to Linux,
// which cannot run the program, the call fails instead. New says that the path is one of /tmp that is not there.
func (s *system) locate(fd, pointer, length uint64, follow bool) (full string, isNew bool) {
	dir, name := s.file(fd).info(), s.text(pointer, length)
	switch {
	case !dir.IsDir():
		panic(notDirectory)
	case name == "":
		panic(noEntry)
	case strings.HasPrefix(name, "/"):
		panic(notCapable)
	}
	full = dir.Path + "/" + name
	reach := s.proc.FS.Reach(full, follow)
	if reach == view.Outside {
		panic(notCapable)
	}
	return full, reach == view.NewInTmp
}

// existing is locate for calls that need something to be there.
func (s *system) existing(fd, pointer, length uint64, follow bool) string {
	full, isNew := s.locate(fd, pointer, length, follow)
	if isNew {
		panic(noEntry)
	}
	return full
}

// isOurs reports whether a resolved path lies below the workspace, /tmp or the mounts, where the view answers for any change.
func isOurs(resolved string) bool {
	return strings.HasPrefix(resolved, job.Root+"/") || strings.HasPrefix(resolved, "/tmp/") || strings.HasPrefix(resolved, mount.Root+"/")
}

// removable is existing for a name that is to go.
func (s *system) removable(fd, pointer, length uint64) string {
	full := s.existing(fd, pointer, length, false)
	if info, err := s.proc.FS.Lstat(full); err == nil && !isOurs(info.Path) {
		panic(notCapable)
	}
	return full
}

func (s *system) mkdir(a []uint64) error {
	full, _ := s.locate(a[0], a[1], a[2], false)
	return s.proc.FS.Mkdir(full, 0o777)
}

func (s *system) rmdir(a []uint64) error  { return s.proc.FS.Rmdir(s.removable(a[0], a[1], a[2])) }
func (s *system) unlink(a []uint64) error { return s.proc.FS.Remove(s.removable(a[0], a[1], a[2])) }

func (s *system) rename(a []uint64) error {
	to, _ := s.locate(a[3], a[4], a[5], false)
	return s.proc.FS.Rename(s.removable(a[0], a[1], a[2]), to)
}

func (s *system) symlink(a []uint64) error {
	full, _ := s.locate(a[2], a[3], a[4], false)
	return s.proc.FS.Symlink(s.text(a[0], a[1]), full)
}

func (s *system) readlink(a []uint64) error {
	target, err := s.proc.FS.Readlink(s.existing(a[0], a[1], a[2], false))
	if err != nil {
		return err
	}
	return s.put32(a[5], copy(s.slice(a[3], a[4]), target))
}

func (s *system) stat(a []uint64) error {
	follow, describe := a[1]&followSymlinks != 0, s.proc.FS.Lstat
	if follow {
		describe = s.proc.FS.Stat
	}
	info, err := describe(s.existing(a[0], a[2], a[3], follow))
	if err != nil {
		return err
	}
	return s.putStat(a[4], info)
}

func (s *system) setPathTimes(a []uint64) error {
	follow := a[1]&followSymlinks != 0
	return s.setTimes(s.existing(a[0], a[2], a[3], follow), follow, a[5], a[6])
}

// setTimes sets the one time that a workspace keeps, if the flags say to.
func (s *system) setTimes(full string, follow bool, modTime, flags uint64) error {
	const setModified, setModifiedNow = 4, 8
	fs := s.proc.FS
	switch {
	case flags&setModifiedNow != 0:
		modTime = uint64(time.Now().UnixNano())
	case flags&setModified == 0:
		_, err := fs.Lstat(full)
		return err
	}
	if follow {
		return fs.Chtimes(full, int64(modTime))
	}
	return fs.Lchtimes(full, int64(modTime))
}

func (s *system) open(a []uint64) error {
	const create, directory, exclusive, truncate = 1, 2, 4, 8
	fs, follow, wanted, rights := s.proc.FS, a[1]&followSymlinks != 0, a[4], a[5]
	full, isNew := s.locate(a[0], a[2], a[3], follow)
	if len(s.files) >= maxFiles {
		return tooManyFiles
	}
	flags := os.O_RDONLY
	if rights&rightWrite != 0 && wanted&directory == 0 {
		if flags = os.O_WRONLY; rights&rightRead != 0 {
			flags = os.O_RDWR
		}
	}
	for theirs, ours := range map[uint64]int{create: os.O_CREATE, exclusive: os.O_EXCL, truncate: os.O_TRUNC} {
		if wanted&theirs != 0 {
			flags |= ours
		}
	}
	switch {
	case isNew && wanted&create == 0:
		return noEntry
	case isNew:
		flags |= os.O_TRUNC // So the view knows that no file of the machine's shows through.
	case !follow && wanted&exclusive == 0:
		if _, err := fs.Readlink(full); err == nil {
			return loop
		}
	}
	file, err := fs.OpenFile(full, flags, 0o666)
	if err != nil {
		return err
	}
	d := &descriptor{file: file, flags: uint16(a[7] & flagAppend)}
	if wanted&directory != 0 && !file.Stat().IsDir() {
		d.close(s)
		return notDirectory
	}
	if flags&os.O_WRONLY == 0 {
		d.reader = file
	}
	if flags&(os.O_WRONLY|os.O_RDWR) != 0 {
		d.writer = file
	}
	fd := uint64(0)
	for s.files[fd] != nil {
		fd++
	}
	s.files[fd] = d
	return s.put32(a[8], int(fd))
}

// setListing charges the job for what a descriptor keeps.
func (s *system) setListing(d *descriptor, listing []view.Info) {
	size := func(entries []view.Info) (total int64) {
		for _, entry := range entries {
			total += int64(160 + len(entry.Path))
		}
		return total
	}
	s.proc.Release(size(d.listing))
	d.listing = nil
	s.proc.Charge(size(listing))
	d.listing = listing
}

// readDir fills a buffer with entries, the last of them perhaps in part. A cookie counts them.
func (s *system) readDir(d *descriptor, a []uint64) error {
	out, cookie, dir := s.slice(a[1], a[2]), a[3], d.info()
	if !dir.IsDir() {
		return notDirectory
	} else if dir.Path != job.Root && !dir.ReadOnly && !isOurs(dir.Path) {
		return notCapable
	}
	if cookie == 0 || d.listing == nil {
		if s.proc.FS.Reach(dir.Path, true) != view.Inside {
			return noEntry
		}
		entries, err := s.proc.FS.ReadDir(dir.Path)
		if err != nil {
			return err
		}
		dots := []view.Info{{Name: ".", Kind: view.KindDir, Path: dir.Path}, {Name: "..", Kind: view.KindDir, Path: path.Dir(dir.Path)}}
		s.setListing(d, append(dots, entries...))
	}
	used := 0
	for ; cookie < uint64(len(d.listing)) && used < len(out); cookie++ {
		entry := d.listing[cookie]
		record := order.AppendUint64(order.AppendUint64(nil, cookie+1), inode(entry))
		record = order.AppendUint32(order.AppendUint32(record, uint32(len(entry.Name))), uint32(fileTypes[entry.Kind]))
		used += copy(out[used:], append(record, entry.Name...))
	}
	return s.put32(a[4], used)
}
