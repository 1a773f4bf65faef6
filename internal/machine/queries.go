package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/chunker"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	queryTimeout = 25 * time.Second
	// aheadTime is how long an answer may be held up by what the guest does not need yet.
	aheadTime = 4 * time.Millisecond
	// A page of entries ends at either bound.
	pageEntries = 1024
	pageBytes   = 256 << 10
	pageHashes  = 16 << 10
)

func (g *guest) answerAll(queries <-chan message) {
	for {
		select {
		case query := <-queries:
			answer, err := g.answer(query.data)
			if err == nil {
				err = guestproto.Send(answer, func(data []byte) error {
					g.channel.publish(query.reply, "", data)
					return nil
				})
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
	if query.Ask == guestproto.AskKeep {
		return g.keep(query.Changes)
	} else if query.View == guestproto.ImageView || query.View == guestproto.SavedView {
		return g.answerAboutLayer(query)
	} else if query.View >= guestproto.MountViews {
		return g.answerAboutMounts(query)
	}
	users := g.views.users(query.View)
	if len(users) == 0 { // The kernel's read-ahead can outlast a job.
		return guestproto.Answer{Error: "no running job has that view"}, nil
	}
	ctx, cancel := context.WithTimeout(g.life, queryTimeout)
	defer cancel()
	answer, err := reader{ctx, *users[0].tree.Load()}.answer(query)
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
	for _, data := range answer.Bytes {
		users[len(users)-1].syncedIn.Add(int64(len(data))) // A query names no job, and the latest has read least.
	}
	entries := len(answer.Entries)
	for _, listing := range answer.Listings {
		entries += len(listing.Entries)
	}
	g.views.countEntries(query.View, entries)
	return answer, nil
}

// A reader answers queries from one tree.
type reader struct {
	ctx  context.Context
	tree jetstreamfs.Tree
}

func (r reader) answer(query guestproto.Query) (guestproto.Answer, error) {
	if max(len(query.Spans), len(query.Ahead)) > guestproto.MaxPaths {
		return guestproto.Answer{}, violation("too many paths in a query")
	}
	switch query.Ask {
	case guestproto.AskList:
		return r.list(query)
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
	case guestproto.AskHoles:
		return r.holes(query.Path)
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

func (r reader) list(query guestproto.Query) (answer guestproto.Answer, err error) {
	dir, err := r.expect(query.Path, jetstreamfs.Dir)
	if err != nil {
		return answer, err
	}
	ahead := lister{reader: r, entries: min(query.Budget, pageEntries), bytes: pageBytes, deadline: time.Now().Add(aheadTime)}
	page, more, err := ahead.page(dir, query.After)
	if answer.Entries, answer.More = wireEntries(page), more; err != nil || more {
		return answer, err
	}
	ahead.addBelow(query.Path, page)
	for _, path := range query.Ahead {
		if ahead.spent() {
			break
		}
		if dir, err = r.expect(path, jetstreamfs.Dir); errors.As(err, new(violation)) {
			return answer, err
		}
		ahead.add(path, dir)
	}
	answer.Listings = ahead.listings
	return answer, nil
}

// A lister lists directories depth first, until its budget is spent. One that cannot be read is
// left out, since the job may never come to it.
type lister struct {
	reader
	entries, bytes int
	deadline       time.Time
	listings       []guestproto.Listing
}

func (l *lister) spent() bool { return l.entries <= 0 || l.bytes <= 0 || time.Now().After(l.deadline) }

func (l *lister) page(dir jetstreamfs.Entry, after string) (page []jetstreamfs.Entry, more bool, err error) {
	bytes := 0
	for entry, entryErr := range l.tree.Entries(l.ctx, dir, after) {
		if more, err = len(page) == pageEntries || bytes > pageBytes, entryErr; more || err != nil {
			break
		}
		page, bytes = append(page, entry), bytes+len(entry.Name)+len(entry.Target)
	}
	l.entries, l.bytes = l.entries-len(page)-1, l.bytes-bytes
	return page, more, err
}

func (l *lister) add(path string, dir jetstreamfs.Entry) {
	if dir.Kind != jetstreamfs.Dir {
		return
	}
	if page, more, err := l.page(dir, ""); err == nil && !more {
		l.listings, l.bytes = append(l.listings, guestproto.Listing{Path: path, Entries: wireEntries(page)}), l.bytes-len(path)
		l.addBelow(path, page)
	}
}

func (l *lister) addBelow(path string, page []jetstreamfs.Entry) {
	for _, entry := range page {
		if entry.Kind == jetstreamfs.Dir && !l.spent() {
			l.add(strings.TrimPrefix(path+"/"+entry.Name, "/"), entry)
		}
	}
}

func wireEntries(page []jetstreamfs.Entry) []guestproto.Entry {
	entries := make([]guestproto.Entry, len(page))
	for i, entry := range page {
		entries[i] = wireEntry(entry)
	}
	return entries
}

func (r reader) bytes(spans []guestproto.Span) (answer guestproto.Answer, err error) {
	room, deadline := int64(guestproto.MaxRead), time.Now().Add(aheadTime)
	for i, span := range spans {
		data, err := r.span(span, room)
		if err != nil && (i == 0 || errors.As(err, new(violation))) {
			return answer, err
		}
		if err == nil {
			answer.Bytes, room = append(answer.Bytes, data), room-span.Length
		}
		if err != nil || time.Now().After(deadline) {
			break
		}
	}
	return answer, nil
}

func (r reader) span(span guestproto.Span, room int64) ([]byte, error) {
	file, err := r.expect(span.Path, jetstreamfs.File)
	if err != nil {
		return nil, err
	}
	if span.Offset < 0 || span.Length <= 0 || span.Length > room || span.Offset > file.Content.Size()-span.Length {
		return nil, violationf("a read of %.200q out of bounds", span.Path)
	}
	data := make([]byte, span.Length)
	if n, err := r.tree.Open(r.ctx, file.Content).ReadAt(data, span.Offset); n < len(data) {
		return nil, cmp.Or(err, io.ErrUnexpectedEOF)
	}
	return data, nil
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

func (r reader) holes(path string) (answer guestproto.Answer, err error) {
	file, err := r.expect(path, jetstreamfs.File)
	if err != nil {
		return answer, err
	}
	offset, lastEnd := int64(0), int64(-1)
	for chunk, err := range r.tree.Chunks(r.ctx, file.Content) {
		if err != nil || (offset != lastEnd && len(answer.Holes) == guestproto.MaxHoles) {
			return answer, err
		}
		if chunk.Hash == chunker.HoleHash() {
			if offset != lastEnd {
				answer.Holes = append(answer.Holes, guestproto.Span{Offset: offset})
			}
			answer.Holes[len(answer.Holes)-1].Length += chunk.Size
			lastEnd = offset + chunk.Size
		}
		offset += chunk.Size
	}
	return answer, nil
}
