package instance

import (
	"bytes"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

var hostPage = os.Getpagesize()

func pages(memory []byte, first, end int) []byte { return memory[first*hostPage : end*hostPage] }

// A snapshot is the state of a guest between two jobs.
type snapshot struct {
	file *os.File
	// image is the file, mapped for reading.
	image   []byte
	globals []uint64
	// hot marks the pages that every job writes.
	hot []bool
}

func (s *snapshot) close() error { return errors.Join(unix.Munmap(s.image), s.file.Close()) }

func takeSnapshot(in *Instance) (_ *snapshot, err error) {
	s := &snapshot{hot: make([]bool, len(in.Memory.Bytes)/hostPage)}
	for _, global := range in.globals {
		s.globals = append(s.globals, global.Get())
	}
	if s.file, err = snapshotFile(); err != nil {
		return nil, err
	}
	if _, err = s.file.Write(in.Memory.Bytes); err == nil {
		s.image, err = unix.Mmap(int(s.file.Fd()), 0, len(in.Memory.Bytes), unix.PROT_READ, unix.MAP_SHARED)
	}
	if err != nil {
		return nil, errors.Join(err, s.file.Close())
	}
	return s, nil
}

// markHot takes as hot the pages in which an instance differs.
func (s *snapshot) markHot(in *Instance) {
	for page := range s.hot {
		s.hot[page] = !bytes.Equal(pages(s.image, page, page+1), pages(in.Memory.Bytes, page, page+1))
	}
}

// adopt gives a new instance the snapshot's state.
func (s *snapshot) adopt(in *Instance) error {
	if _, ok := in.Module.Memory().Grow(uint32((len(s.image) - len(in.Memory.Bytes)) / PageSize)); !ok {
		return errors.New("the snapshot does not fit the guest's memory")
	}
	if err := mapPrivate(in.Memory.Bytes, s.file, 0); err != nil {
		return err
	}
	s.restore(in)
	return nil
}

// restore sets the globals, and writes the hot pages now so that the job does not fault on them.
func (s *snapshot) restore(in *Instance) {
	for n, value := range s.globals {
		in.globals[n].Set(value)
	}
	for page, hot := range s.hot {
		if hot {
			copy(pages(in.Memory.Bytes, page, page+1), pages(s.image, page, page+1))
		}
	}
}

func (s *snapshot) fits(in *Instance) bool {
	return !in.Crashed && len(in.Memory.Bytes) == len(s.image)
}

// Overwriting a page is far cheaper than dropping it and faulting on it again. So an instance keeps this much besides its hot pages.
const maxKeptBytes = 512 << 10

// renew gives a spent instance the snapshot's state.
func (s *snapshot) renew(in *Instance) bool {
	written := writtenPages(in.Memory.Bytes)
	var runs [][2]int
	size := 0
	for page := 0; page < len(s.hot); page++ {
		first := page
		for page < len(s.hot) && !s.hot[page] && written(page) {
			page++
		}
		if page > first {
			runs, size = append(runs, [2]int{first, page}), size+(page-first)*hostPage
		}
	}
	for _, run := range runs {
		if region := pages(in.Memory.Bytes, run[0], run[1]); size <= maxKeptBytes {
			copy(region, pages(s.image, run[0], run[1]))
		} else if revert(region, s.file, run[0]*hostPage) != nil {
			return false
		}
	}
	s.restore(in)
	return true
}
