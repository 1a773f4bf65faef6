// Package lru is a least-recently-used cache that is bounded by the cost of its values,
// usually their bytes, rather than by their number.
package lru

import (
	"container/list"
	"sync"
	"sync/atomic"
)

// A Tally counts the lookups in a process's caches of one kind.
type Tally struct{ Hits, Misses atomic.Uint64 }

// The tallies that the metrics report: of directories' nodes and of content in memory, and of blocks on disk.
var (
	Nodes   Tally
	Content Tally
	Disk    Tally
)

// A Cache is safe for concurrent use.
type Cache[K comparable, V any] struct {
	// OnEvict, if set before first use, is called with the lock held for each value that is dropped.
	OnEvict func(K, V)

	tally      *Tally
	mu         sync.Mutex
	items      map[K]*list.Element
	order      list.List
	cost, room int64
}

type item[K comparable, V any] struct {
	key   K
	value V
	cost  int64
}

// New returns a cache whose values cost at most room in total.
func New[K comparable, V any](room int64) *Cache[K, V] {
	return &Cache[K, V]{items: map[K]*list.Element{}, room: room}
}

// CountIn has the lookups of a new cache counted, and returns the cache.
func (c *Cache[K, V]) CountIn(tally *Tally) *Cache[K, V] {
	c.tally = tally
	return c
}

// Get returns the key's value and marks it as used.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element, ok := c.items[key]
	if c.tally != nil && ok {
		c.tally.Hits.Add(1)
	} else if c.tally != nil {
		c.tally.Misses.Add(1)
	}
	if !ok {
		return value, false
	}
	c.order.MoveToFront(element)
	return element.Value.(*item[K, V]).value, true
}

// Put sets the key's value, and evicts the oldest values until the rest fit.
func (c *Cache[K, V]) Put(key K, value V, cost int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element, ok := c.items[key]; ok {
		c.cost -= c.order.Remove(element).(*item[K, V]).cost
	}
	c.items[key] = c.order.PushFront(&item[K, V]{key, value, cost})
	c.cost += cost
	for c.cost > c.room {
		c.drop(c.order.Back())
	}
}

// Remove evicts the key.
func (c *Cache[K, V]) Remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element, ok := c.items[key]; ok {
		c.drop(element)
	}
}

func (c *Cache[K, V]) drop(element *list.Element) {
	dropped := c.order.Remove(element).(*item[K, V])
	delete(c.items, dropped.key)
	c.cost -= dropped.cost
	if c.OnEvict != nil {
		c.OnEvict(dropped.key, dropped.value)
	}
}
