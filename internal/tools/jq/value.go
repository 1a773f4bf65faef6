package jq

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// A value is nil, a bool, a float64 that is not NaN, a valid UTF-8 string, an array or an *object.
// Values are shared, so only their maker may change them.
type (
	value = any
	array = []value
)

// An object keeps its keys in the order of their insertion.
type object struct {
	// shape may go on past values: an object shares it with those that were made by adding to it.
	shape  *shape
	values []value
}

type shape struct {
	keys []string
	// index is nil while a scan of keys is as quick.
	index map[string]int
}

const indexedFrom = 16

func newObject() *object { return &object{shape: &shape{}} }

// objectOf makes an object of alternating keys and values.
func objectOf(pairs ...value) *object {
	o := newObject()
	for i := 0; i < len(pairs); i += 2 {
		o.set(pairs[i].(string), pairs[i+1])
	}
	return o
}

func (o *object) keys() []string { return o.shape.keys[:len(o.values)] }

func (o *object) sortedKeys() []string { return slices.Sorted(slices.Values(o.keys())) }

func (o *object) position(key string) int {
	if o.shape.index == nil {
		return slices.Index(o.keys(), key)
	}
	if i, ok := o.shape.index[key]; ok && i < len(o.values) {
		return i
	}
	return -1
}

func (o *object) has(key string) bool { return o.position(key) >= 0 }

func (o *object) get(key string) value {
	if i := o.position(key); i >= 0 {
		return o.values[i]
	}
	return nil
}

func (o *object) clone() *object { return &object{o.shape, slices.Clone(o.values)} }

func (o *object) set(key string, v value) {
	if i := o.position(key); i >= 0 {
		o.values[i] = v
		return
	}
	if len(o.shape.keys) > len(o.values) {
		o.shape = &shape{keys: slices.Clone(o.keys())}
	}
	s := o.shape
	s.keys, o.values = append(s.keys, key), append(o.values, v)
	if s.index != nil {
		s.index[key] = len(s.keys) - 1
	} else if len(s.keys) >= indexedFrom {
		s.index = map[string]int{}
		for i, key := range s.keys {
			s.index[key] = i
		}
	}
}

var kindNames = []string{"null", "boolean", "boolean", "number", "string", "array", "object"}

// rank orders the kinds, with false and true as two.
func rank(v value) int {
	switch v := v.(type) {
	case nil:
		return 0
	case bool:
		if v {
			return 2
		}
		return 1
	case float64:
		return 3
	case string:
		return 4
	case array:
		return 5
	}
	return 6
}

func kindOf(v value) string { return kindNames[rank(v)] }

func isTrue(v value) bool { return rank(v) > 1 }

// maxDepth is how deeply jq lets JSON nest when it reads or prints. We descend no further into any value.
const maxDepth = 250

func deeper(depth int) int {
	if depth >= maxDepth {
		decline("with a value nested so deeply")
	}
	return depth + 1
}

func compare(a, b value) int { return compareAt(a, b, 0) }

func compareAt(a, b value, depth int) int {
	if order := cmp.Compare(rank(a), rank(b)); order != 0 {
		return order
	}
	below := func(a, b value) int { return compareAt(a, b, deeper(depth)) }
	switch a := a.(type) {
	case float64:
		return cmp.Compare(a, b.(float64))
	case string:
		return strings.Compare(a, b.(string))
	case array:
		return slices.CompareFunc(a, b.(array), below)
	case *object:
		b, keys := b.(*object), a.sortedKeys()
		order := slices.Compare(keys, b.sortedKeys())
		for i := 0; order == 0 && i < len(keys); i++ {
			order = below(a.get(keys[i]), b.get(keys[i]))
		}
		return order
	}
	return 0
}

// elements returns what .[] yields.
func elements(v value) (array, error) {
	switch v := v.(type) {
	case array:
		return v, nil
	case *object:
		return v.values, nil
	}
	return nil, failf("Cannot iterate over %s", describe(v))
}

func arrayOf[T any](items []T) array {
	list := make(array, len(items))
	for i, item := range items {
		list[i] = item
	}
	return list
}

// toInt truncates a number as C does, and declines where that is undefined.
func toInt(n float64) int {
	if math.Abs(n) > math.MaxInt32 {
		decline("with %g as an integer", n)
	}
	return int(n)
}
