package jq

import (
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

func (m *machine) aggregate(key string, args []filter) filter {
	each := m.iterate(false)
	switch key {
	case "map/1":
		return collect(pipe(each, args[0]))
	case "with_entries/1":
		return pipe(pipe(m.builtin("to_entries/0", nil), m.builtin("map/1", args)), m.builtin("from_entries/0", nil))
	case "any/0", "all/0":
		return quantifier(each, identity, key == "any/0")
	case "any/1", "all/1":
		return quantifier(each, args[0], key == "any/1")
	case "any/2", "all/2":
		return quantifier(args[0], args[1], key == "any/2")
	case "IN/1":
		equal := binary(identity, args[0], operations[gojq.OpEq])
		return pipe(collect(take(1, choice(equal, identity, empty))), test(func(v value) bool { return len(v.(array)) > 0 }))
	case "walk/1":
		return m.walk(args[0])
	}
	name, keyed := strings.CutSuffix(key, "_by/1")
	if arrange := arrangements[strings.TrimSuffix(name, "/0")]; arrange != nil && key != "group/0" {
		if !keyed {
			return arranged(identity, arrange)
		}
		return arranged(args[0], arrange)
	}
	return nil
}

// quantifier is any or all. Like jq, it stops only when the source has yielded once more.
func quantifier(source, condition filter, sought bool) filter {
	return function(func(s *scope, in value) (value, error) {
		found := false
		err := breakable(func(stop error) error {
			return source.each(s, in, func(v value) error {
				if found {
					return stop
				}
				verdict, err := condition.only(s, v)
				found = err == nil && isTrue(verdict) == sought
				return err
			})
		})
		return found == sought, err
	})
}

func (m *machine) walk(f filter) filter {
	var visit filter
	visit = m.nested(pipe(function(func(s *scope, in value) (_ value, err error) {
		switch in := in.(type) {
		case array:
			return pipe(m.iterate(false), visit).all(s, in)
		case *object:
			result := in.clone()
			for i := 0; i < len(in.values) && err == nil; i++ {
				result.values[i], err = visit.only(s, in.values[i])
			}
			return result, err
		}
		return in, nil
	}), f))
	return visit
}

// arrangements make a result from an array's elements, sorted by their keys and grouped by equal ones.
var arrangements = map[string]func(groups []array) value{
	"sort":  func(groups []array) value { return append(array{}, slices.Concat(groups...)...) },
	"group": func(groups []array) value { return arrayOf(groups) },
	"unique": func(groups []array) value {
		firsts := array{}
		for _, group := range groups {
			firsts = append(firsts, group[0])
		}
		return firsts
	},
	"min": func(groups []array) value { return append(groups, array{nil})[0][0] },
	"max": func(groups []array) value {
		all := append(array{nil}, slices.Concat(groups...)...)
		return all[len(all)-1]
	},
}

func arranged(key filter, arrange func([]array) value) filter {
	type keyed struct{ key, element value }
	return function(func(s *scope, in value) (value, error) {
		list, isArray := in.(array)
		if !isArray {
			return nil, errUnworded
		}
		pairs := make([]keyed, len(list))
		for i, element := range list {
			keys, err := key.all(s, element)
			if pairs[i] = (keyed{keys, element}); err != nil {
				return nil, err
			}
		}
		slices.SortStableFunc(pairs, func(a, b keyed) int { return compare(a.key, b.key) })
		var groups []array
		for i, pair := range pairs {
			if i == 0 || compare(pairs[i-1].key, pair.key) != 0 {
				groups = append(groups, nil)
			}
			groups[len(groups)-1] = append(groups[len(groups)-1], pair.element)
		}
		return arrange(groups), nil
	})
}
