package history

import (
	"container/heap"

	"github.com/berth/berth/internal/tools/git/object"
)

// A dateQueue gives out the newest commit first, and those of one date in the order in which they came.
type dateQueue struct {
	items  []queued
	pushed int
}

type queued struct {
	commit *object.Commit
	turn   int
}

func dateOf(c *object.Commit) int64 { return c.Committer.When.Unix }

func (q *dateQueue) Len() int      { return len(q.items) }
func (q *dateQueue) Swap(i, j int) { q.items[i], q.items[j] = q.items[j], q.items[i] }
func (q *dateQueue) Push(x any)    { q.items = append(q.items, x.(queued)) }

func (q *dateQueue) Less(i, j int) bool {
	a, b := q.items[i], q.items[j]
	return dateOf(a.commit) > dateOf(b.commit) || dateOf(a.commit) == dateOf(b.commit) && a.turn < b.turn
}

func (q *dateQueue) Pop() any {
	last := q.items[len(q.items)-1]
	q.items = q.items[:len(q.items)-1]
	return last
}

func (q *dateQueue) put(c *object.Commit) {
	q.pushed++
	heap.Push(q, queued{c, q.pushed})
}

func (q *dateQueue) take() *object.Commit { return heap.Pop(q).(queued).commit }

func (q *dateQueue) any(test func(object.ID) bool) bool {
	for _, item := range q.items {
		if test(item.commit.ID) {
			return true
		}
	}
	return false
}
