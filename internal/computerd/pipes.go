//go:build linux

package computerd

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/guestproto"
)

// maxPipeBytes is the most that a job can make a pipe hold.
const maxPipeBytes = 1 << 20

var outputBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// pipes are the shell's descriptors: stdin, stdout and stderr, which may all be one terminal, and perhaps its prelude.
type pipes struct {
	theirs []int
	// A terminal is input and stdout in one file, and has no stderr.
	input, stdout, stderr, prelude *os.File
	// terminal is its path in the job's root, or empty.
	terminal string
	// silent is closed when the outputs have ended.
	silent chan struct{}
	closed chan struct{}
}

func (t *task) newPipes(prelude bool) (p *pipes, err error) {
	p = &pipes{closed: make(chan struct{})}
	if t.Terminal != nil {
		err = p.addTerminal(t.daemon.layout.Root, *t.Terminal)
	} else {
		err = errors.Join(p.add(&p.input, true), p.add(&p.stdout, false), p.add(&p.stderr, false))
	}
	if err == nil && prelude {
		err = p.add(&p.prelude, true)
	}
	if err != nil {
		p.close()
	}
	return p, err
}

func (p *pipes) add(file **os.File, theyRead bool) error {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return fmt.Errorf("make a pipe: %w", err)
	}
	ours, theirs := ends[0], ends[1]
	if theyRead {
		ours, theirs = theirs, ours
	}
	_ = unix.SetNonblock(ours, true) // It cannot fail on a new pipe.
	*file, p.theirs = os.NewFile(uintptr(ours), "pipe"), append(p.theirs, theirs)
	return nil
}

// connect starts copying, once the shell has its ends.
func (p *pipes) connect(t *task, prelude string) {
	p.closeTheirs()
	if prelude != "" {
		go func() {
			_, _ = p.prelude.WriteString(prelude) // It fails if the shell has been killed.
			_ = p.prelude.Close()
		}()
	}
	go p.feed(t)
	p.listen(t)
}

// listen sends the output until it ends, or until drain.
func (p *pipes) listen(t *task) {
	silent := make(chan struct{})
	p.silent = silent
	p.setDeadline(time.Time{})
	go func() {
		defer close(silent)
		var stderr sync.WaitGroup
		defer stderr.Wait()
		if p.stderr != nil {
			stderr.Go(func() { pump(p.stderr, func(data []byte) { t.reportData(guestproto.Report{Stderr: data}) }) })
		}
		pump(p.stdout, func(data []byte) { t.reportData(guestproto.Report{Stdout: data}) })
	}()
}

// feed copies stdin until it ends or nobody reads it.
func (p *pipes) feed(t *task) {
	defer p.endInput()
	if t.HasStdin {
		t.report(guestproto.Report{TookStdin: true})
	}
	for midLine := false; ; {
		select {
		case data := <-t.stdin:
			if len(data) == 0 {
				p.typeEnd(midLine)
				return
			}
			if _, err := p.input.Write(data); err != nil {
				return
			}
			midLine = data[len(data)-1] != '\n'
			t.report(guestproto.Report{TookStdin: true})
		case <-p.closed:
			return
		}
	}
}

// endInput spares a terminal, since closing that would hang up on the job.
func (p *pipes) endInput() {
	if p.terminal == "" {
		_ = p.input.Close() // It may be closed already.
	}
}

// pump sends what a pipe yields until its end. After a deadline, it sends only what is there.
func pump(pipe *os.File, send func([]byte)) {
	buf, _ := outputBuffers.Get().(*[64 << 10]byte)
	defer outputBuffers.Put(buf)
	n, err := pipe.Read(buf[:])
	for ; err == nil; n, err = pipe.Read(buf[:]) {
		send(buf[:n])
	}
	raw, rawErr := pipe.SyscallConn()
	if !errors.Is(err, os.ErrDeadlineExceeded) || rawErr != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) { // The pipe stays open until the pump has returned.
		for left := maxPipeBytes; left > 0; left -= n {
			if n, _ = unix.Read(int(fd), buf[:]); n <= 0 {
				return
			}
			send(buf[:n])
		}
	})
}

// drain returns once the output is sent. The job's processes are gone or paused, but another job
// may have opened its pipes, so it does not wait for their end.
func (p *pipes) drain() {
	p.setDeadline(time.Now())
	<-p.silent
}

func (p *pipes) setDeadline(at time.Time) {
	_, _ = p.stdout.SetReadDeadline(at), p.stderr.SetReadDeadline(at) // Only a nil file has none.
}

func (p *pipes) closeTheirs() {
	for _, fd := range p.theirs {
		dirfd.Close(fd)
	}
	p.theirs = nil
}

func (p *pipes) close() {
	close(p.closed)
	p.closeTheirs()
	for _, pipe := range []*os.File{p.input, p.stdout, p.stderr, p.prelude} {
		_ = pipe.Close() // Some are nil, or closed already.
	}
}
