package jq

import (
	"math"
	"slices"
)

// index is .[key].
func index(v, key value) (value, error) {
	switch k := key.(type) {
	case string:
		if o, ok := v.(*object); ok {
			return o.get(k), nil
		} else if v != nil && len(k) < 30 {
			return nil, failf(`Cannot index %s with string "%s"`, kindOf(v), k)
		} else if v != nil {
			return nil, errUnworded
		}
		return nil, nil
	case float64:
		if list, ok := v.(array); ok {
			if i := position(list, k); k == math.Trunc(k) && i >= 0 && i < len(list) {
				return list[i], nil
			}
			return nil, nil
		} else if v == nil {
			return nil, nil
		}
	case *object:
		if list, ok := v.(array); ok {
			start, end, err := bounds(k, len(list))
			return list[start:end:end], err
		} else if text, ok := v.(string); ok {
			runes := []rune(text)
			start, end, err := bounds(k, len(runes))
			return string(runes[start:end]), err
		} else if v == nil {
			return nil, nil
		}
	case array:
		if list, ok := v.(array); ok {
			return occurrences(list, k), nil
		}
	}
	return nil, failf("Cannot index %s with %s", kindOf(v), kindOf(key))
}

// position counts a negative index from the end.
func position(list array, n float64) int {
	i := toInt(n)
	if i < 0 {
		return i + len(list)
	}
	return i
}

// bounds reads the object that stands for a slice.
func bounds(slice *object, length int) (start, end int, err error) {
	limits := [2]float64{0, float64(length)}
	for i, key := range []string{"start", "end"} {
		n, isNumber := slice.get(key).(float64)
		switch {
		case !slice.has(key) || !isNumber && slice.get(key) != nil:
			return 0, 0, errUnworded
		case isNumber && n < 0:
			limits[i] = max(0, n+float64(length))
		case isNumber:
			limits[i] = min(n, float64(length))
		}
	}
	need(limits[0] < limits[1] || limits[0] == math.Trunc(limits[0]), "an empty slice at a fraction")
	return int(limits[0]), int(math.Ceil(max(limits[0], limits[1]))), nil
}

func occurrences(list, part array) array {
	need(len(part) == 1, "a search for a run of elements")
	found := array{}
	for i, v := range list {
		if compare(v, part[0]) == 0 {
			found = append(found, float64(i))
		}
	}
	return found
}

func getPath(v value, path array) (_ value, err error) {
	for i := 0; i < len(path) && err == nil; i++ {
		v, err = index(v, path[i])
	}
	return v, err
}

// setPath returns v with another value at a path. The first owned containers on the way are the
// caller's own, and are changed in place.
func setPath(v value, path array, to value, owned int) (value, error) {
	if deeper(len(path)); len(path) == 0 {
		return to, nil
	}
	child, err := index(v, path[0])
	if err == nil {
		child, err = setPath(child, path[1:], to, owned-1)
	}
	if err != nil {
		return nil, err
	}
	list, isArray := v.(array)
	switch key := path[0].(type) {
	case string:
		o, _ := v.(*object) // It could be indexed, so it is otherwise null.
		if o == nil {
			o = newObject()
		} else if owned <= 0 {
			o = o.clone()
		}
		o.set(key, child)
		return o, nil
	case float64:
		i := position(list, key)
		if need(i < 1<<24 && key == math.Trunc(key), "this index"); i < 0 {
			return nil, failf("Out of bounds negative array index")
		} else if owned <= 0 {
			list = slices.Clone(list)
		}
		list = append(list, make(array, max(0, i+1-len(list)))...)
		list[i] = child
		return list, nil
	case *object:
		start, end, err := bounds(key, len(list))
		if inserted, ok := child.(array); ok && err == nil && (isArray || v == nil) {
			return slices.Concat(list[:start], inserted, list[end:]), nil
		}
	}
	return nil, errUnworded
}

// An editor sets one path after another, and copies each container only when it first changes it.
type editor struct {
	root value
	// last is the path that was last set, and nil before that.
	last array
}

func (e *editor) set(path array, to value) (err error) {
	owned := 0
	for owned < min(len(path), len(e.last)) && kindOf(path[owned]) != "object" && kindOf(e.last[owned]) != "object" {
		if owned++; compare(path[owned-1], e.last[owned-1]) != 0 {
			break
		}
	}
	e.root, err = setPath(e.root, path, to, owned)
	e.last = path
	return err
}

// assign is = and the arithmetic updates, whose right side sees the whole input.
func assign(paths, source filter, update operation) filter {
	return computed(func(s *scope, in value, yield func(value) error) error {
		return source.each(s, in, func(operand value) error {
			e := editor{root: in}
			if err := paths.paths(s, in, func(path array) error {
				v, err := getPath(e.root, path)
				if err == nil {
					v, err = update(v, operand)
				}
				if err != nil {
					return err
				}
				return e.set(path, v)
			}); err != nil {
				return err
			}
			return yield(e.root)
		})
	})
}

// modify is |=. It takes the update's first output, and without one deletes the path there and then.
func modify(paths, update filter) filter {
	return function(func(s *scope, in value) (value, error) {
		e := editor{root: in}
		err := paths.paths(s, in, func(path array) error {
			old, err := getPath(e.root, path)
			if err != nil {
				return err
			}
			return breakable(func(stop error) error {
				if err := update.each(s, old, func(v value) error {
					if err := e.set(path, v); err != nil {
						return err
					}
					return stop
				}); err != nil {
					return err
				}
				e.last = nil
				e.root, err = deletePaths(e.root, []array{path})
				return err
			})
		})
		return e.root, err
	})
}

// deletePaths removes all the paths at once, so that one removal does not shift the next.
func deletePaths(v value, paths []array) (value, error) {
	if slices.ContainsFunc(paths, func(path array) bool { return len(path) == 0 }) {
		return nil, nil
	}
	paths = slices.SortedFunc(slices.Values(paths), func(a, b array) int { return compare(a, b) })
	e := editor{root: v}
	var removed array
	for len(paths) > 0 {
		key, n := paths[0][0], 0
		var below []array
		for ; n < len(paths) && compare(paths[n][0], key) == 0; n++ {
			deeper(len(paths[n]))
			below = append(below, paths[n][1:])
		}
		if paths = paths[n:]; len(below[0]) == 0 {
			removed = append(removed, key)
			continue
		}
		child, err := index(e.root, key)
		if err == nil && child != nil {
			if child, err = deletePaths(child, below); err == nil {
				err = e.set(array{key}, child)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return deleteKeys(e.root, removed)
}

// deleteKeys needs the keys in order.
func deleteKeys(v value, keys array) (value, error) {
	if v == nil || len(keys) == 0 {
		return v, nil
	}
	switch v := v.(type) {
	case *object:
		if kindOf(keys[0]) != "string" || kindOf(keys[len(keys)-1]) != "string" {
			break
		}
		kept := newObject()
		for i, key := range v.keys() {
			if _, found := slices.BinarySearchFunc(keys, value(key), compare); !found {
				kept.set(key, v.values[i])
			}
		}
		return kept, nil
	case array:
		return deleteElements(v, keys)
	}
	return nil, errUnworded
}

func deleteElements(list, keys array) (value, error) {
	gone := make([]bool, len(list))
	for _, key := range keys {
		var start, end int
		switch key := key.(type) {
		case float64:
			start = position(list, key)
			end = start + 1
			need(key == math.Trunc(key) && start >= 0, "this index")
		case *object:
			var err error
			if start, end, err = bounds(key, len(list)); err != nil {
				return nil, err
			}
		default:
			return nil, errUnworded
		}
		for i := start; i < min(end, len(list)); i++ {
			gone[i] = true
		}
	}
	kept := array{}
	for i, v := range list {
		if !gone[i] {
			kept = append(kept, v)
		}
	}
	return kept, nil
}
