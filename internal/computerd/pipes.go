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

// pipes are the shell's descriptors: stdin, stdout, stderr and perhaps its prelude.
type pipes struct {
	theirs []int
	ours   []*os.File
	// silent is closed when both outputs have ended.
	silent chan struct{}
	closed chan struct{}
}

func newPipes(prelude bool) (*pipes, error) {
	p := &pipes{silent: make(chan struct{}), closed: make(chan struct{})}
	theyRead := []bool{true, false, false}
	if prelude {
		theyRead = append(theyRead, true)
	}
	for _, theyRead := range theyRead {
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			p.close()
			return nil, fmt.Errorf("make a pipe: %w", err)
		}
		ours, theirs := ends[0], ends[1]
		if theyRead {
			ours, theirs = theirs, ours
		}
		_ = unix.SetNonblock(ours, true) // It cannot fail on a new pipe.
		p.ours, p.theirs = append(p.ours, os.NewFile(uintptr(ours), "pipe")), append(p.theirs, theirs)
	}
	return p, nil
}

// connect starts copying, once the shell has its ends.
func (p *pipes) connect(t *task, prelude string) {
	p.closeTheirs()
	if prelude != "" {
		go func() {
			_, _ = p.ours[3].WriteString(prelude) // It fails if the shell has been killed.
			_ = p.ours[3].Close()
		}()
	}
	go p.feed(t)
	go func() {
		defer close(p.silent)
		var stderr sync.WaitGroup
		defer stderr.Wait()
		stderr.Go(func() { pump(p.ours[2], func(data []byte) { t.reportData(guestproto.Report{Stderr: data}) }) })
		pump(p.ours[1], func(data []byte) { t.reportData(guestproto.Report{Stdout: data}) })
	}()
}

// feed copies stdin until it ends or nobody reads it.
func (p *pipes) feed(t *task) {
	defer p.ours[0].Close()
	for {
		select {
		case data := <-t.stdin:
			if len(data) == 0 {
				return
			}
			if _, err := p.ours[0].Write(data); err != nil {
				return
			}
			t.report(guestproto.Report{TookStdin: true})
		case <-p.closed:
			return
		}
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

// drain returns once the output is sent. The job's processes are gone, but another job may have
// opened its pipes, so it does not wait for their end.
func (p *pipes) drain() {
	for _, pipe := range p.ours[1:3] {
		_ = pipe.SetReadDeadline(time.Now()) // Pipes have deadlines.
	}
	<-p.silent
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
	for _, pipe := range p.ours {
		_ = pipe.Close() // Some are closed already.
	}
}
