package awk

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
)

// An array is an associative array that lists its keys in mawk's order.
//
// mawk lists keys by hash bucket, and within a bucket the most recently looked up first. It keeps
// apart lookups by integer and by string, and hashes nothing by string until it must. So each
// element records when it was last found in either way, and keys sorts by that.
type array struct {
	elements map[string]*element
	buckets  int
	clock    uint64
	// clearings counts the times that the array was emptied.
	clearings int
	// byString says that some key has been treated as a string.
	byString bool
	// dense says that split made the array, and that nothing but its own indexes has touched it.
	dense bool
}

type element struct {
	value
	key string
	// These are times of the array's clock, or zero for never.
	foundByString, foundByInt uint64
}

const (
	firstBuckets      = 64
	bucketGrowth      = 2
	elementsPerBucket = 12
)

func (a *array) clear() { *a = array{clearings: a.clearings + 1} }

func (a *array) tick() uint64 {
	a.clock++
	return a.clock
}

// at returns the element of a key, creating it if need be.
func (a *array) at(m *machine, key value) *value { return &a.find(m, key, true).value }

func (a *array) has(m *machine, key value) bool { return a.find(m, key, false) != nil }

func (a *array) remove(m *machine, key value) {
	e := a.find(m, key, false)
	if e == nil {
		return
	}
	a.dense = false
	if delete(a.elements, e.key); len(a.elements) == 0 {
		a.clear()
	}
}

func (a *array) find(m *machine, key value, create bool) *element {
	if len(a.elements) == 0 && !create {
		return nil
	}
	if i, ok := asIndex(key); ok {
		return a.findInt(strconv.Itoa(i), create)
	}
	a.hashByString()
	name := m.text(key)
	e := a.elements[name]
	if e == nil && create {
		e = a.add(name)
	}
	if e != nil {
		e.foundByString = a.tick()
	}
	return e
}

func asIndex(key value) (int, bool) {
	if key.kind != numberKind {
		return 0, false
	}
	return asInt(key.n)
}

func (a *array) findInt(name string, create bool) *element {
	e := a.elements[name]
	switch {
	case e == nil && !create:
		return nil
	case e == nil:
		e, a.dense = a.add(name), false
	case a.dense:
		return e
	}
	if e.foundByInt == 0 && a.byString {
		e.foundByString = a.tick()
	}
	e.foundByInt = a.tick()
	return e
}

func (a *array) add(key string) *element {
	if a.elements == nil {
		a.elements, a.buckets = map[string]*element{}, firstBuckets
	}
	e := &element{key: strings.Clone(key)} // the key may be a slice of a large input buffer
	a.elements[e.key] = e
	if len(a.elements) > a.buckets*elementsPerBucket {
		a.buckets *= bucketGrowth
	}
	return e
}

// fill makes the array hold the parts at 1, 2, 3 and so on.
func (a *array) fill(parts []string) {
	a.clear()
	for i, part := range parts {
		a.findInt(strconv.Itoa(i+1), true).value = input(part)
	}
	a.dense = len(parts) > 0
}

func (a *array) hashByString() {
	if a.byString {
		return
	}
	a.byString, a.dense = true, false
	for _, e := range a.sorted(func(e *element) (int, uint64) {
		i, _ := strconv.Atoi(e.key) // until now every key was an integer
		return i, e.foundByInt
	}) {
		e.foundByString = a.tick()
	}
}

// keys returns the elements in the order of for (k in a).
func (a *array) keys() []*element {
	if len(a.elements) == 0 {
		return nil
	}
	a.hashByString()
	return a.sorted(func(e *element) (int, uint64) {
		hash := fnv.New32a()
		hash.Write([]byte(e.key))
		return int(hash.Sum32()), e.foundByString
	})
}

func (a *array) sorted(rank func(*element) (hash int, found uint64)) []*element {
	type ranked struct {
		*element
		bucket int
		found  uint64
	}
	list := make([]ranked, 0, len(a.elements))
	for _, e := range a.elements {
		hash, found := rank(e)
		list = append(list, ranked{e, hash & (a.buckets - 1), found})
	}
	slices.SortFunc(list, func(x, y ranked) int {
		return cmp.Or(cmp.Compare(x.bucket, y.bucket), cmp.Compare(y.found, x.found))
	})
	elements := make([]*element, len(list))
	for i, r := range list {
		elements[i] = r.element
	}
	return elements
}
