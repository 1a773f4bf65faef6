package isolate

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/isolate/image"
	"github.com/berth/berth/internal/isolate/kernel"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// warmUp takes the guest through its usual paths, so that jobs find their lazy state made.
const warmUp = `f() { echo "$1" ${2:-x} $((1 + 1)); }; v=$(f a | { read -r a; printf '%s\n' "$a"; } | :) 2>&1; [[ $v ]] || :
cd . && cat /dev/null | cat - 2> /dev/null | cat | wc -l; : $(cat <<< "$v" | wc -c) * {1..40}`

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

func (r *Runtime) takeSnapshot(ctx context.Context, module []byte) (*snapshot, error) {
	m, err := newMemory(nil, 0)
	if err != nil {
		return nil, err
	}
	in, err := r.instantiate(m)
	if err != nil {
		return nil, err
	}
	defer in.close()
	if err := in.boot(ctx, module); err != nil {
		return nil, err
	}
	s := &snapshot{}
	for _, global := range in.globals {
		s.globals = append(s.globals, global.Get())
	}
	if s.file, err = snapshotFile(); err != nil {
		return nil, err
	}
	if _, err = s.file.Write(m.current); err == nil {
		s.image, err = unix.Mmap(int(s.file.Fd()), 0, len(m.current), unix.PROT_READ, unix.MAP_SHARED)
	}
	if err != nil {
		return nil, errors.Join(err, s.file.Close())
	}
	return s, nil
}

// boot starts the guest's runtime and warms it up.
func (in *instance) boot(ctx context.Context, module []byte) error {
	if err := image.LoadData(module, in.memory.current); err != nil {
		return err
	}
	if _, err := in.module.ExportedFunction("_initialize").Call(in.ctx); err != nil {
		return err
	}
	if err := in.rehearse(ctx); err != nil {
		return err
	}
	if _, err := in.module.ExportedFunction("settle").Call(in.ctx); err != nil {
		return err
	}
	return in.rehearse(ctx) // again, to refill the allocator's caches that collecting has emptied
}

func (in *instance) rehearse(ctx context.Context) error {
	k := kernel.New(ctx, &job.Attempt{
		Command: warmUp, Cwd: job.Root, Env: job.BaseEnv(), Edit: jetstreamfs.NewScratch(nil),
		Stdout: io.Discard, Stderr: io.Discard,
	}, defaultMemory)
	in.run(k, defaultMemory)
	_, err := k.Finish()
	return errors.Join(err, ctx.Err())
}

// findHotPages runs the warm-up on a copy of the snapshot, to see which pages a small job writes.
func (r *Runtime) findHotPages(ctx context.Context) error {
	in, err := r.fromSnapshot()
	if err != nil {
		return err
	}
	defer in.close()
	if err := in.rehearse(ctx); err != nil {
		return err
	}
	s := r.snapshot
	s.hot = make([]bool, len(s.image)/hostPage)
	for page := range s.hot {
		s.hot[page] = !bytes.Equal(pages(s.image, page, page+1), pages(in.memory.current, page, page+1))
	}
	return nil
}

func (r *Runtime) fromSnapshot() (*instance, error) {
	s := r.snapshot
	m, err := newMemory(s.file, len(s.image))
	if err != nil {
		return nil, err
	}
	in, err := r.instantiate(m)
	if err != nil {
		return nil, err
	}
	if _, ok := in.module.Memory().Grow(uint32((len(s.image) - len(m.current)) / pageSize)); !ok {
		in.close()
		return nil, errors.New("the snapshot does not fit the guest's memory")
	}
	s.restore(in)
	return in, nil
}

// restore sets the globals, and writes the hot pages now so that the job does not fault on them.
func (s *snapshot) restore(in *instance) {
	for n, value := range s.globals {
		in.globals[n].Set(value)
	}
	for page, hot := range s.hot {
		if hot {
			copy(pages(in.memory.current, page, page+1), pages(s.image, page, page+1))
		}
	}
}

func (s *snapshot) fits(in *instance) bool {
	return !in.crashed && len(in.memory.current) == len(s.image)
}

// renew gives a spent instance the snapshot's state. Memory and globals are all the state that it
// has: the rewriter admits no instruction that changes a table.
func (s *snapshot) renew(in *instance) bool {
	written := writtenPages(in.memory.current)
	for page := 0; page < len(s.hot); page++ {
		first := page
		for page < len(s.hot) && !s.hot[page] && written(page) {
			page++
		}
		if page > first && revert(pages(in.memory.current, first, page), s.file, first*hostPage) != nil {
			return false
		}
	}
	s.restore(in)
	in.lastWords = nil
	return true
}
