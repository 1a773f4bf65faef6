package proc

import (
	"bufio"
	"io"
)

// Buffered gives a utility a buffered standard output. As in the GNU tools, the buffer is flushed
// before each message on standard error, before Spawn, and when the utility returns.
func Buffered(utility Func) Func {
	return func(p *Proc) int {
		stdout, stderr, spawn := p.Stdout, p.Stderr, p.Spawn
		buffer := bufio.NewWriterSize(stdout, 16<<10)
		messages := flushFirst{buffer, stderr}
		p.Stdout, p.Stderr = buffer, messages
		p.Spawn = func(child Child) int {
			_ = buffer.Flush() // A standard stream unwinds instead of failing.
			p.Stdout, p.Stderr = stdout, stderr
			defer func() { p.Stdout, p.Stderr = buffer, messages }()
			return spawn(child)
		}
		status := utility(p)
		_ = buffer.Flush()
		return status
	}
}

type flushFirst struct {
	first *bufio.Writer
	then  io.Writer
}

func (w flushFirst) Write(b []byte) (int, error) {
	_ = w.first.Flush()
	return w.then.Write(b)
}
