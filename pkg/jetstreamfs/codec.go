package jetstreamfs

import (
	"encoding/binary"

	"github.com/berth/berth/internal/packfile"
	"github.com/berth/berth/pkg/chunks"
)

// How an entry's content is written.
const (
	contentByRef = iota
	contentInline
)

// An encoder builds a linked chunk. References are taken in the order in which the body needs them.
type encoder struct{ packfile.Linked }

func (e *encoder) uint(n uint64) { e.Body = binary.AppendUvarint(e.Body, n) }
func (e *encoder) int(n int64)   { e.Body = binary.AppendVarint(e.Body, n) }

func (e *encoder) string(s string) {
	e.uint(uint64(len(s)))
	e.Body = append(e.Body, s...)
}

// link writes a stored link, or nil.
func (e *encoder) link(l *link) {
	if l == nil {
		e.int(0)
		return
	}
	e.int(l.usage.Entries)
	e.int(l.usage.Bytes)
	e.int(int64(l.longest))
	e.Refs = append(e.Refs, l.ref)
}

// entry writes all but the name. Its children must be stored.
func (e *encoder) entry(entry *Entry) {
	e.uint(uint64(entry.Kind))
	e.uint(uint64(entry.Perm) | uint64(entry.Owner.User)<<16 | uint64(entry.Owner.Group)<<32)
	e.int(entry.ModTime)
	e.Body = binary.BigEndian.AppendUint64(e.Body, entry.stamp)
	e.string(entry.Target)
	e.link(entry.children)
	content := entry.Content
	e.int(content.size)
	switch {
	case content.size == 0:
	case content.inline != nil:
		e.uint(contentInline)
		e.Body = append(e.Body, content.inline...)
	default:
		e.uint(contentByRef)
		e.Refs = append(e.Refs, content.ref)
	}
}

func (e *encoder) node(n *node) {
	e.uint(uint64(n.level))
	e.uint(uint64(len(n.entries)))
	for _, entry := range n.entries {
		e.string(entry.Name)
		if n.level > 0 {
			e.link(entry.children)
		} else {
			e.entry(entry)
		}
	}
}

// A decoder reverses an encoder. After a fault it returns zeros, and finish reports it.
type decoder struct {
	packfile.Linked
	damaged bool
}

func (d *decoder) finish() error {
	if d.damaged || len(d.Body) > 0 || len(d.Refs) > 0 {
		return chunks.ErrCorrupt
	}
	return nil
}

func (d *decoder) take(n uint64) []byte {
	if d.damaged || n > uint64(len(d.Body)) {
		d.damaged = true
		return nil
	}
	taken := d.Body[:n:n]
	d.Body = d.Body[n:]
	return taken
}

func (d *decoder) uint() uint64 {
	value, n := binary.Uvarint(d.Body)
	if d.damaged = d.damaged || n <= 0; d.damaged {
		return 0
	}
	d.Body = d.Body[n:]
	return value
}

func (d *decoder) int() int64 {
	zigzag := d.uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (d *decoder) string() string { return string(d.take(d.uint())) }

// count reads the length of a list whose items take at least a byte each.
func (d *decoder) count() int {
	n := d.uint()
	if d.damaged = d.damaged || n > uint64(len(d.Body)); d.damaged {
		return 0
	}
	return int(n)
}

func (d *decoder) ref() packfile.Ref {
	if d.damaged = d.damaged || len(d.Refs) == 0; d.damaged {
		return packfile.Ref{}
	}
	ref := d.Refs[0]
	d.Refs = d.Refs[1:]
	return ref
}

func (d *decoder) link() *link {
	entries := d.int()
	if entries == 0 {
		return nil
	}
	return &link{usage: Usage{Entries: entries, Bytes: d.int()}, longest: int(d.int()), ref: d.ref()}
}

func (d *decoder) entry(entry *Entry) {
	kind, mode := Kind(d.uint()), d.uint()
	entry.Kind, entry.Perm, entry.ModTime = kind, uint32(uint16(mode)), d.int()
	entry.Owner = Owner{User: uint16(mode >> 16), Group: uint16(mode >> 32)}
	if stamp := d.take(8); stamp != nil {
		entry.stamp = binary.BigEndian.Uint64(stamp)
	}
	entry.Target, entry.children = d.string(), d.link()
	content := &entry.Content
	if content.size = d.int(); content.size == 0 {
		return
	}
	if d.uint() == contentInline {
		content.inline = d.take(uint64(content.size))
		content.ref.Hash = chunks.Sum(content.inline)
	} else {
		content.ref = d.ref()
	}
}

func decodeNode(chunk packfile.Linked) (*node, error) {
	d := decoder{Linked: chunk}
	n := &node{level: int(d.uint())}
	entries := make([]Entry, d.count())
	n.entries = make([]*Entry, len(entries))
	for i := range entries {
		entry := &entries[i]
		if entry.Name = d.string(); n.level > 0 {
			entry.children = d.link()
		} else {
			d.entry(entry)
		}
		n.entries[i] = entry
	}
	return n, d.finish()
}
