// Package array holds bash's two kinds of array.
package array

import (
	"cmp"
	"maps"
	"slices"
)

// Indexed is a sparse array. Its zero value is empty.
type Indexed struct {
	// Indexes is sorted, and parallel to Values.
	Indexes []int64
	Values  []string
}

// Of returns the array of the given values.
func Of(values ...string) *Indexed {
	a := &Indexed{Indexes: make([]int64, len(values)), Values: values}
	for i := range values {
		a.Indexes[i] = int64(i)
	}
	return a
}

// Clone returns a copy.
func (a *Indexed) Clone() *Indexed {
	return &Indexed{Indexes: slices.Clone(a.Indexes), Values: slices.Clone(a.Values)}
}

// End returns the index after the highest.
func (a *Indexed) End() int64 {
	if len(a.Indexes) == 0 {
		return 0
	}
	return a.Indexes[len(a.Indexes)-1] + 1
}

// Position returns where in Values the index is, or would be.
func (a *Indexed) Position(index int64) (position int, found bool) {
	if index >= 0 && index < int64(len(a.Indexes)) && a.Indexes[index] == index {
		return int(index), true
	}
	return slices.BinarySearch(a.Indexes, index)
}

// Get returns an element.
func (a *Indexed) Get(index int64) (string, bool) {
	if i, found := a.Position(index); found {
		return a.Values[i], true
	}
	return "", false
}

// Set sets an element.
func (a *Indexed) Set(index int64, value string) {
	if i, found := a.Position(index); found {
		a.Values[i] = value
	} else {
		a.Indexes, a.Values = slices.Insert(a.Indexes, i, index), slices.Insert(a.Values, i, value)
	}
}

// Delete removes an element.
func (a *Indexed) Delete(index int64) {
	if i, found := a.Position(index); found {
		a.Indexes, a.Values = slices.Delete(a.Indexes, i, i+1), slices.Delete(a.Values, i, i+1)
	}
}

// Assoc is an associative array. Scripts see the order of bash's hash table, so it keeps that:
// by bucket, and within one the newest first.
type Assoc struct {
	entries map[string]entry
	buckets uint32
	clock   int
}

type entry struct {
	value string
	added int
}

// NewAssoc returns an empty array.
func NewAssoc() *Assoc { return &Assoc{entries: map[string]entry{}, buckets: 1024} }

// Clone returns a copy.
func (a *Assoc) Clone() *Assoc {
	return &Assoc{entries: maps.Clone(a.entries), buckets: a.buckets, clock: a.clock}
}

// Len returns the number of elements.
func (a *Assoc) Len() int { return len(a.entries) }

// Get returns an element.
func (a *Assoc) Get(key string) (string, bool) {
	e, ok := a.entries[key]
	return e.value, ok
}

// Set sets an element.
func (a *Assoc) Set(key, value string) {
	if e, ok := a.entries[key]; ok {
		a.entries[key] = entry{value, e.added}
		return
	}
	if len(a.entries) >= 2*int(a.buckets) {
		for _, old := range a.Keys() {
			a.add(old, a.entries[old].value)
		}
		a.buckets *= 4
	}
	a.add(key, value)
}

func (a *Assoc) add(key, value string) {
	a.clock++
	a.entries[key] = entry{value, a.clock}
}

// Delete removes an element.
func (a *Assoc) Delete(key string) { delete(a.entries, key) }

// Keys returns the keys in bash's order.
func (a *Assoc) Keys() []string {
	type ranked struct {
		key    string
		bucket uint32
		added  int
	}
	order := make([]ranked, 0, len(a.entries))
	for key, e := range a.entries {
		order = append(order, ranked{key, Hash(key) & (a.buckets - 1), e.added})
	}
	slices.SortFunc(order, func(x, y ranked) int { return cmp.Or(cmp.Compare(x.bucket, y.bucket), y.added-x.added) })
	keys := make([]string, len(order))
	for i, r := range order {
		keys[i] = r.key
	}
	return keys
}

// Values returns the values in the order of Keys.
func (a *Assoc) Values() []string {
	values := a.Keys()
	for i, key := range values {
		values[i] = a.entries[key].value
	}
	return values
}

// Hash is that of bash's tables: 32-bit FNV-1 over signed bytes.
func Hash(key string) uint32 {
	hash := uint32(2166136261)
	for i := range len(key) {
		hash = hash*16777619 ^ uint32(int8(key[i]))
	}
	return hash
}
