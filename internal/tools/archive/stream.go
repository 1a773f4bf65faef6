// Package archive is GNU gzip and GNU tar. A damaged archive declines, so that the message,
// and how much is salvaged, come from the real program.
package archive

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/berth/berth/internal/tools/archive/deflate"
	"github.com/berth/berth/internal/tools/proc"
)

const (
	gzipMagic    = "\x1f\x8b"
	defaultLevel = 6
	bufferSize   = 32 << 10

	// An archive may expand to freeExpansion bytes, and beyond that to maxRatio times its own size.
	freeExpansion = 64 << 20
	maxRatio      = 100
)

// A meter counts what is read through it, and notices cancellation.
type meter struct {
	proc  *proc.Proc
	from  io.Reader
	count int64
	// source, if set, is the compressed stream that this one expands.
	source *meter
}

func (m *meter) Read(b []byte) (int, error) {
	m.proc.Check()
	n, err := m.from.Read(b)
	if m.count += int64(n); m.source != nil && m.count > max(freeExpansion, maxRatio*m.source.count) {
		m.proc.Limit("archive expansion", fmt.Sprintf("%d MiB or %d times its size", freeExpansion>>20, maxRatio))
	}
	return n, err
}

// peek returns a reader of the whole stream, and the stream's first bytes.
func peek(p *proc.Proc, from io.Reader) (*bufio.Reader, string) {
	buffered := bufio.NewReaderSize(&meter{proc: p, from: from}, bufferSize)
	start, _ := buffered.Peek(len(gzipMagic)) // An error comes again with the next read.
	return buffered, string(start)
}

// decompressor reads gzip's format.
func decompressor(p *proc.Proc, from *bufio.Reader) io.Reader {
	const reservedFlags = 0xe0
	source := &meter{proc: p, from: from}
	header, _ := from.Peek(4) // A short one fails below.
	reserved := len(header) == 4 && header[3]&reservedFlags != 0
	reader, err := gzip.NewReader(source)
	if err != nil || reserved {
		p.Decline("on a damaged archive")
	}
	return &meter{proc: p, from: reader, source: source}
}

// A compressor writes gzip's format.
type compressor struct {
	proc       *proc.Proc
	to         io.Writer
	body       *deflate.Writer
	crc, count uint32
}

// newCompressor writes a header with a name and a time, unless they are empty and zero.
func newCompressor(p *proc.Proc, to io.Writer, level int, name string, seconds uint32) *compressor {
	const deflated, hasName, unix = 8, 8, 3
	p.Charge(deflate.Memory)
	effort := map[int]byte{1: 4, 9: 2}[level]
	header := append(binary.LittleEndian.AppendUint32(append([]byte(gzipMagic), deflated, 0), seconds), effort, unix)
	if name != "" {
		header[3] = hasName
		header = append(header, name+"\x00"...)
	}
	write(p, to, header)
	return &compressor{proc: p, to: to, body: deflate.NewWriter(to, level)}
}

func (c *compressor) Write(data []byte) (int, error) {
	c.crc, c.count = crc32.Update(c.crc, crc32.IEEETable, data), c.count+uint32(len(data))
	return c.body.Write(data)
}

func (c *compressor) finish() {
	if c.body.Close() != nil {
		c.proc.Decline("with a write that fails")
	}
	write(c.proc, c.to, binary.LittleEndian.AppendUint64(nil, uint64(c.count)<<32|uint64(c.crc)))
	c.proc.Release(deflate.Memory)
}

func write(p *proc.Proc, to io.Writer, data []byte) {
	if _, err := to.Write(data); err != nil {
		p.Decline("with a write that fails")
	}
}

// A pump copies streams through one buffer.
type pump struct {
	*proc.Proc
	buffer []byte
}

func newPump(p *proc.Proc) pump { return pump{p, make([]byte, bufferSize)} }

func (p pump) copy(to io.Writer, from io.Reader) int64 {
	n, err := io.CopyBuffer(struct{ io.Writer }{to}, &meter{proc: p.Proc, from: from}, p.buffer)
	if err != nil {
		p.Check()
		p.Decline("on a damaged archive or an unreadable file")
	}
	return n
}

// declineSettings declines if a variable holds options.
func declineSettings(p *proc.Proc, names ...string) {
	for _, name := range names {
		if _, set := p.LookupEnv(name); set {
			p.Decline("with %s set", name)
		}
	}
}
