package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	queryTimeout = 25 * time.Second
	// A page of entries ends at either bound.
	pageEntries = 1024
	pageBytes   = 256 << 10
	pageHashes  = 16 << 10
)

func (g *guest) answerAll(queries <-chan *nats.Msg) {
	for {
		select {
		case message := <-queries:
			answer, err := g.answer(message.Data)
			if err == nil {
				err = message.Respond(guestproto.Encode(answer))
			}
			if err != nil {
				g.fail(err)
			}
		case <-g.life.Done():
			return
		}
	}
}

// answer returns an error only for a violation.
func (g *guest) answer(data []byte) (guestproto.Answer, error) {
	var query guestproto.Query
	if err := guestproto.Decode(data, &query); err != nil {
		return guestproto.Answer{}, violationf("a malformed query: %v", err)
	}
	users := g.views.users(query.View)
	if len(users) == 0 { // The kernel's read-ahead can outlast a job.
		return guestproto.Answer{Error: "no running job has that view"}, nil
	}
	ctx, cancel := context.WithTimeout(g.life, queryTimeout)
	defer cancel()
	answer, err := reader{ctx, users[0].attempt.Edit.Base()}.answer(query)
	if errors.As(err, new(violation)) {
		return answer, err
	}
	if err != nil {
		// A command sees EIO and may carry on, so what it then writes cannot be trusted.
		for _, r := range users {
			r.spoil(fmt.Errorf("read the workspace for the machine: %w", err))
		}
		return guestproto.Answer{Error: "the workspace could not be read"}, nil
	}
	g.views.countEntries(query.View, len(answer.Entries))
	return answer, nil
}

// A reader answers queries from one tree.
type reader struct {
	ctx  context.Context
	tree jetstreamfs.Tree
}

func (r reader) answer(query guestproto.Query) (guestproto.Answer, error) {
	switch query.Ask {
	case guestproto.AskList:
		return r.list(query.Path, query.After)
	case guestproto.AskEntry:
		entry, err := r.lookup(query.Path)
		if entry.Kind == 0 {
			return guestproto.Answer{}, err
		}
		return guestproto.Answer{Entries: []guestproto.Entry{wireEntry(entry)}}, nil
	case guestproto.AskBytes:
		return r.bytes(query.Spans)
	case guestproto.AskHashes:
		return r.hashes(query.Path, query.Skip)
	}
	return guestproto.Answer{}, violation("an unknown query")
}

// lookup returns the zero Entry for a path that the tree lacks.
func (r reader) lookup(path string) (jetstreamfs.Entry, error) {
	if err := checkNames(path); err != nil {
		return jetstreamfs.Entry{}, err
	}
	entry, err := r.tree.Lookup(r.ctx, path)
	// A fault of storage may wrap an errno of the host's.
	if !errors.Is(err, jetstreamfs.ErrStorage) && (errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR)) {
		return jetstreamfs.Entry{}, nil
	}
	return entry, err
}

// expect is lookup for a path that the guest can only have learnt from the worker.
func (r reader) expect(path string, kind jetstreamfs.Kind) (jetstreamfs.Entry, error) {
	entry, err := r.lookup(path)
	if err == nil && entry.Kind != kind {
		err = violationf("it named %.200q, which its job's tree has not as such", path)
	}
	return entry, err
}

// checkNames accepts only a literal path within a tree, or the root's.
func checkNames(path string) error {
	if path == "" {
		return nil
	}
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || len(name) > jetstreamfs.MaxNameBytes || strings.ContainsRune(name, 0) {
			return violationf("the bad path %.200q", path)
		}
	}
	return nil
}

func (r reader) list(path, after string) (answer guestproto.Answer, err error) {
	dir, err := r.expect(path, jetstreamfs.Dir)
	if err != nil {
		return answer, err
	}
	bytes := 0
	for entry, err := range r.tree.Entries(r.ctx, dir, after) {
		if answer.More = len(answer.Entries) == pageEntries || bytes > pageBytes; answer.More || err != nil {
			return answer, err
		}
		answer.Entries, bytes = append(answer.Entries, wireEntry(entry)), bytes+len(entry.Name)+len(entry.Target)
	}
	return answer, nil
}

func (r reader) bytes(spans []guestproto.Span) (answer guestproto.Answer, err error) {
	if len(spans) > guestproto.MaxSpans {
		return answer, violation("too many spans in a query")
	}
	room := int64(guestproto.MaxRead)
	for _, span := range spans {
		file, err := r.expect(span.Path, jetstreamfs.File)
		if err != nil {
			return answer, err
		}
		if span.Offset < 0 || span.Length <= 0 || span.Length > room || span.Offset > file.Content.Size()-span.Length {
			return answer, violationf("a read of %.200q out of bounds", span.Path)
		}
		data := make([]byte, span.Length)
		if n, err := r.tree.Open(r.ctx, file.Content).ReadAt(data, span.Offset); n < len(data) {
			return answer, errors.Join(err, io.ErrUnexpectedEOF)
		}
		answer.Bytes, room = append(answer.Bytes, data), room-span.Length
	}
	return answer, nil
}

func (r reader) hashes(path string, skip int) (answer guestproto.Answer, err error) {
	file, err := r.expect(path, jetstreamfs.File)
	if err != nil {
		return answer, err
	}
	for chunk, err := range r.tree.Chunks(r.ctx, file.Content) {
		if answer.More = len(answer.Hashes) == pageHashes; answer.More || err != nil {
			return answer, err
		}
		if skip > 0 {
			skip--
		} else {
			answer.Hashes = append(answer.Hashes, chunk.Hash)
		}
	}
	return answer, nil
}
