package jetstreamfs

import (
	"context"

	"github.com/berth/berth/internal/lru"
	"github.com/berth/berth/internal/packfile"
)

// Caches are keyed by location, not by hash: a node holds its children's locations, and those
// of an equal node in another pack may be due for deletion.
type caches struct {
	nodes  *lru.Cache[packfile.Location, *node]
	chunks *lru.Cache[packfile.Location, []byte]
}

// What a decoded entry and a cache slot take in memory, roughly.
const (
	entryCost = 220
	slotCost  = 160
)

func newCaches(bytes int64) caches {
	return caches{
		nodes:  lru.New[packfile.Location, *node](bytes / 4).CountIn(&lru.Nodes),
		chunks: lru.New[packfile.Location, []byte](bytes - bytes/4).CountIn(&lru.Content),
	}
}

func (c caches) keepNode(ref packfile.Ref, n *node) {
	c.nodes.Put(ref.Location, n, int64(slotCost+entryCost*len(n.entries))+int64(ref.Length)/2)
}

func (c caches) keepChunk(ref packfile.Ref, data []byte) {
	c.chunks.Put(ref.Location, data, int64(slotCost+len(data)))
}

// A source reads and writes the nodes and content of one family of workspaces, for one user.
type source struct {
	caches
	writer *packfile.Writer
}

func (s *source) load(ctx context.Context, l *link) (*node, error) {
	if l.node != nil {
		return l.node, nil
	}
	if n, ok := s.nodes.Get(l.ref.Location); ok {
		return n, nil
	}
	chunk, err := s.writer.ReadLinked(ctx, l.ref)
	if err != nil {
		return nil, storageError{err}
	}
	n, err := decodeNode(chunk)
	if err != nil {
		return nil, storageError{err}
	}
	s.keepNode(l.ref, n)
	return n, nil
}

// A saver writes what exists only in memory to packs. It writes shared nodes once.
type saver struct {
	*source
	saved map[*node]*link
}

func (s *source) newSaver() saver { return saver{s, map[*node]*link{}} }

// link returns l with everything below it stored. That is durable once the writer is flushed.
func (s saver) link(ctx context.Context, l *link) (*link, error) {
	if l == nil || l.node == nil {
		return l, nil
	}
	if done, ok := s.saved[l.node]; ok {
		return done, nil
	}
	// The copies share one allocation, and keep no older node's entries alive.
	entries := make([]Entry, len(l.node.entries))
	stored := &node{level: l.node.level, entries: make([]*Entry, len(entries))}
	for i, entry := range l.node.entries {
		var err error
		if entries[i], err = s.entry(ctx, *entry); err != nil {
			return nil, err
		}
		stored.entries[i] = &entries[i]
	}
	var e encoder
	e.node(stored)
	ref, err := s.writer.AddLinked(ctx, e.Linked)
	if err != nil {
		return nil, storageError{err}
	}
	s.keepNode(ref, stored)
	s.saved[l.node] = &link{ref: ref, usage: l.usage, longest: l.longest}
	return s.saved[l.node], nil
}

func (s saver) entry(ctx context.Context, entry Entry) (_ Entry, err error) {
	if entry.Content, err = s.saveContent(ctx, entry.Content); err != nil {
		return Entry{}, err
	}
	entry.children, err = s.link(ctx, entry.children)
	return entry, err
}

// saveContent moves inline content to a pack.
func (s *source) saveContent(ctx context.Context, content Content) (Content, error) {
	if content.inline == nil {
		return content, nil
	}
	ref, err := s.writer.Add(ctx, content.ref.Hash, content.inline)
	if err != nil {
		return Content{}, storageError{err}
	}
	return Content{size: content.size, ref: ref}, nil
}
