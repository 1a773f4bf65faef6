package wasi

import (
	"errors"
	"hash/fnv"
	"io"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/view"
)

const (
	maxFiles   = 4096
	maxVectors = 1024

	flagAppend = 1

	rightRead  = 1 << 1
	rightWrite = 1 << 6
	allRights  = 1<<29 - 1
)

// A descriptor is a standard stream, a file or a directory.
type descriptor struct {
	reader io.Reader
	writer io.Writer
	// file is set unless it is a pipe. A standard stream's is the shell's to close.
	file     *view.File
	borrowed bool
	flags    uint16
	// preopen is the name by which the program knows a directory that it starts with.
	preopen string
	// listing is a directory as it was when it was last read from its start.
	listing []view.Info
}

func (d *descriptor) close(s *system) {
	if s.setListing(d, nil); d.file != nil && !d.borrowed {
		_ = d.file.Close()
	}
}

func (d *descriptor) info() view.Info {
	if d.file == nil {
		return view.Info{Kind: view.KindPipe}
	}
	return d.file.Stat()
}

// seekable fails the call for a pipe.
func (d *descriptor) seekable() *view.File {
	if d.file == nil {
		panic(notSeekable)
	}
	return d.file
}

// openInitial opens the standard streams and the directories that a program starts with. WASI has no
// working directory: the C library looks for a relative path in the one called ".".
func (s *system) openInitial() {
	p := s.proc
	s.started = time.Now()
	s.files = map[uint64]*descriptor{
		0: {reader: p.Stdin, file: proc.FileOf(p.Stdin), borrowed: true},
		1: {writer: p.Stdout, file: proc.FileOf(p.Stdout), borrowed: true},
		2: {writer: p.Stderr, file: proc.FileOf(p.Stderr), borrowed: true},
	}
	for _, name := range []string{".", job.Root, "/tmp", "/dev", mount.Root} {
		if p.FS.Reach(name, true) == view.Outside && name == mount.Root { // The job has no mounts.
			continue
		}
		if dir, err := p.FS.Open(name); err == nil {
			s.files[uint64(len(s.files))] = &descriptor{file: dir, preopen: name}
		}
	}
}

func (s *system) file(fd uint64) *descriptor {
	d := s.files[fd]
	if d == nil {
		panic(badDescriptor)
	}
	return d
}

// onFile adapts a call whose first argument is a descriptor.
func onFile(body func(*system, *descriptor, []uint64) error) func(*system, []uint64) error {
	return func(s *system, a []uint64) error { return body(s, s.file(a[0]), a) }
}

func nothing(*system, *descriptor, []uint64) error { return nil }

func (s *system) closeFile(d *descriptor, a []uint64) error {
	d.close(s)
	delete(s.files, a[0])
	return nil
}

func (s *system) renumber(d *descriptor, a []uint64) error {
	if old := s.file(a[1]); old != d {
		old.close(s)
		s.files[a[1]] = d
		delete(s.files, a[0])
	}
	return nil
}

// transfer moves bytes to or from each of a list of buffers, and stores their count. It stops at
// a short one, and with once set, at the first that moves anything, so that a pipe is not waited for twice.
func (s *system) transfer(vectors, count, result uint64, once bool, move func([]byte) (int, error)) error {
	if count > maxVectors {
		return invalid
	}
	total := 0
	for vector := range slices.Chunk(s.slice(vectors, 8*count), 8) {
		buffer := s.slice(uint64(order.Uint32(vector)), uint64(order.Uint32(vector[4:])))
		if len(buffer) == 0 {
			continue
		}
		n, err := move(buffer)
		if total += n; err != nil && total == 0 && !errors.Is(err, io.EOF) {
			return err
		}
		if n < len(buffer) || once || total > math.MaxInt32 {
			break
		}
	}
	return s.put32(result, total)
}

func (s *system) read(d *descriptor, a []uint64) error {
	if d.reader == nil {
		return badDescriptor
	}
	return s.transfer(a[1], a[2], a[3], d.file == nil, d.reader.Read)
}

func (s *system) write(d *descriptor, a []uint64) error {
	if d.writer == nil {
		return badDescriptor
	}
	if d.flags&flagAppend != 0 && d.file != nil {
		_, _ = d.file.Seek(0, io.SeekEnd) // What cannot seek has no other place to write.
	}
	return s.transfer(a[1], a[2], a[3], false, d.writer.Write)
}

func (s *system) readAt(d *descriptor, a []uint64) error {
	return s.transfer(a[1], a[2], a[4], false, io.NewSectionReader(d.seekable(), int64(a[3]), math.MaxInt64).Read)
}

func (s *system) writeAt(d *descriptor, a []uint64) error {
	file := d.seekable()
	back, err := file.Seek(0, io.SeekCurrent)
	if err == nil {
		_, err = file.Seek(int64(a[3]), io.SeekStart)
	}
	if err != nil {
		return err
	}
	defer file.Seek(back, io.SeekStart) //nolint:errcheck // It has just been there.
	return s.transfer(a[1], a[2], a[4], false, file.Write)
}

func (s *system) seek(d *descriptor, a []uint64) error {
	if a[2] > io.SeekEnd {
		return invalid
	}
	offset, err := d.seekable().Seek(int64(a[1]), int(a[2]))
	if err != nil {
		return err
	}
	return s.put64(a[3], uint64(offset))
}

func (s *system) tell(d *descriptor, a []uint64) error {
	return s.seek(d, []uint64{a[0], 0, io.SeekCurrent, a[1]})
}

func (s *system) truncate(d *descriptor, a []uint64) error { return d.seekable().Truncate(int64(a[1])) }

func (s *system) allocate(d *descriptor, a []uint64) error {
	if end := int64(a[1] + a[2]); end < 0 || end > d.seekable().Stat().Size {
		return d.seekable().Truncate(end)
	}
	return nil
}

// fileTypes has none for a pipe, which WASI calls unknown.
var fileTypes = map[view.Kind]byte{view.KindDevice: 2, view.KindDir: 3, view.KindFile: 4, view.KindSymlink: 7}

// getFlags gives every file the right to seek, without which a device would be taken for a terminal.
func (s *system) getFlags(d *descriptor, a []uint64) error {
	out, info, rights := s.slice(a[1], 24), d.info(), uint64(allRights)
	if d.reader == nil && !info.IsDir() {
		rights &^= rightRead
	}
	if d.writer == nil && !info.IsDir() {
		rights &^= rightWrite
	}
	clear(out)
	out[0] = fileTypes[info.Kind]
	order.PutUint16(out[2:], d.flags)
	order.PutUint64(out[8:], rights)
	order.PutUint64(out[16:], allRights)
	return nil
}

// setFlags keeps only appending: nothing here fails rather than block.
func (s *system) setFlags(d *descriptor, a []uint64) error {
	d.flags = uint16(a[1] & flagAppend)
	return nil
}

func inode(info view.Info) uint64 {
	sum := fnv.New64a()
	sum.Write([]byte(info.Path))
	return sum.Sum64()>>1 | 1
}

func (s *system) putStat(pointer uint64, info view.Info) error {
	out, changed := s.slice(pointer, 64), uint64(info.ModTime)
	for i, field := range []uint64{1, inode(info), uint64(fileTypes[info.Kind]), 1, uint64(info.Size), changed, changed, changed} {
		order.PutUint64(out[8*i:], field)
	}
	return nil
}

func (s *system) statFile(d *descriptor, a []uint64) error { return s.putStat(a[1], d.info()) }

func (s *system) setFileTimes(d *descriptor, a []uint64) error {
	return s.setTimes(d.info().Path, true, a[2], a[3])
}

func (s *system) describePreopen(d *descriptor, a []uint64) error {
	if d.preopen == "" {
		return badDescriptor
	}
	return s.put64(a[1], uint64(len(d.preopen))<<32)
}

func (s *system) namePreopen(d *descriptor, a []uint64) error {
	if d.preopen == "" {
		return badDescriptor
	} else if copy(s.slice(a[1], a[2]), d.preopen) < len(d.preopen) {
		return nameTooLong
	}
	return nil
}
