package jq

import (
	"errors"
	"strings"

	"github.com/berth/berth/internal/tools/libm"
)

// builtin returns the filter of a built-in function, or declines one that is not served.
func (m *machine) builtin(key string, args []filter) filter {
	name, _, _ := strings.Cut(key, "/")
	if compute := unaryFunctions[name]; compute != nil && len(args) == 0 {
		return function(func(_ *scope, in value) (value, error) { return compute(in) })
	}
	if operate := binaryFunctions[name]; operate != nil && len(args) == 1 {
		return binary(identity, args[0], operate)
	}
	for _, family := range []func(string, []filter) filter{m.selector, m.generator, m.pathFunction, m.aggregate, m.regexFunction, m.effect} {
		if f := family(key, args); f != nil {
			return f
		}
	}
	decline("with %s", key)
	return nil
}

func empty(*scope, item, func(item) error) error { return nil }

func test(holds func(value) bool) filter {
	return function(func(_ *scope, in value) (value, error) { return holds(in), nil })
}

var kindSelectors = map[string]string{
	"nulls/0": "null", "booleans/0": "boolean", "numbers/0": "number", "strings/0": "string", "arrays/0": "array",
	"objects/0": "object", "iterables/0": "array object", "scalars/0": "null boolean number string",
	"values/0": "boolean number string array object",
}

// selector holds the functions that pass on parts of their input, and so keep paths.
// Like its siblings, it returns nil for another function.
func (m *machine) selector(key string, args []filter) filter {
	if kinds := kindSelectors[key]; kinds != "" {
		return choice(test(func(v value) bool { return strings.Contains(kinds, kindOf(v)) }), identity, empty)
	}
	switch key {
	case "empty/0":
		return empty
	case "select/1":
		return choice(args[0], identity, empty)
	case "recurse/0":
		return m.recurse(m.iterate(true))
	case "recurse/1":
		return m.recurse(args[0])
	case "recurse/2":
		return m.recurse(pipe(args[0], choice(args[1], identity, empty)))
	case "first/0":
		return indexByKey(identity, 0.0, false)
	case "last/0":
		return indexByKey(identity, -1.0, false)
	case "nth/1":
		return indexBy(identity, args[0], false)
	case "first/1":
		return take(1, args[0])
	}
	return nil
}

func (m *machine) recurse(next filter) filter {
	var again filter
	again = m.nested(func(s *scope, in item, yield func(item) error) error {
		if err := yield(in); err != nil {
			return err
		}
		return next(s, in, func(child item) error { return again(s, child, yield) })
	})
	return again
}

// take stops a filter after n outputs, but never before the first.
func take(n float64, f filter) filter {
	return func(s *scope, in item, yield func(item) error) error {
		left := n
		return breakable(func(stop error) error {
			return f(s, in, func(out item) error {
				if err := yield(out); err != nil {
					return err
				}
				if left--; left <= 0 {
					return stop
				}
				return nil
			})
		})
	}
}

// withValues evaluates arguments that must have one output each, and makes a filter with them.
func (m *machine) withValues(args []filter, build func(values array) filter) filter {
	return computed(func(s *scope, in value, yield func(value) error) (err error) {
		values := make(array, len(args))
		for i, arg := range args {
			if values[i], err = m.untried(arg).only(s, in); err != nil {
				need(len(args) == 1, "an error in one of several arguments") // Their order differs by function.
				return err
			}
		}
		return build(values).each(s, in, yield)
	})
}

func (m *machine) withNumbers(args []filter, build func(numbers []float64) filter) filter {
	return m.withValues(args, func(values array) filter {
		numbers := make([]float64, len(values))
		for i, v := range values {
			var ok bool
			numbers[i], ok = v.(float64)
			need(ok, "an argument that is not a number")
		}
		return build(numbers)
	})
}

func (m *machine) generator(key string, args []filter) filter {
	switch key {
	case "range/1":
		return m.withNumbers(args, func(n []float64) filter { return m.count(0, n[0], 1) })
	case "range/2":
		return m.withNumbers(args, func(n []float64) filter { return m.count(n[0], n[1], 1) })
	case "range/3":
		return m.withNumbers(args, func(n []float64) filter { return m.count(n[0], n[1], n[2]) })
	case "limit/2":
		return m.withNumbers(args[:1], func(n []float64) filter {
			if n[0] < 0 {
				return args[1]
			}
			return take(n[0], args[1])
		})
	case "last/1":
		return pipe(collect(args[0]), indexByKey(identity, -1.0, false))
	case "isempty/1":
		return pipe(collect(take(1, args[0])), test(func(v value) bool { return len(v.(array)) == 0 }))
	case "while/2", "until/2":
		return m.loop(m.untried(args[0]), m.untried(args[1]), key == "while/2")
	case "pow/2":
		return m.withNumbers(args, func(n []float64) filter { return constant(sure(libm.Pow(n[0], n[1]))) })
	}
	return nil
}

func (m *machine) count(from, to, by float64) filter {
	return computed(func(_ *scope, _ value, yield func(value) error) (err error) {
		for n := from; err == nil && (by > 0 && n < to || by < 0 && n > to); n += by {
			m.Tick()
			err = yield(n)
		}
		return err
	})
}

// loop is while, which yields each state, or until, which yields the last.
func (m *machine) loop(condition, update filter, isWhile bool) filter {
	return computed(func(s *scope, state value, yield func(value) error) error {
		for {
			m.Tick()
			verdict, err := condition.only(s, state)
			if err == nil && isTrue(verdict) {
				err = yield(state)
			}
			if err != nil || isTrue(verdict) != isWhile {
				return err
			}
			if state, err = update.only(s, state); err != nil {
				return err
			}
		}
	})
}

func pathsOf(f filter) filter {
	return computed(func(s *scope, in value, yield func(value) error) error {
		return f.paths(s, in, func(path array) error { return yield(path) })
	})
}

func (m *machine) pathFunction(key string, args []filter) filter {
	descendants := pipe(m.iterate(true), m.recurse(m.iterate(true)))
	switch key {
	case "path/1":
		return pathsOf(args[0])
	case "paths/0":
		return pathsOf(descendants)
	case "paths/1":
		return pathsOf(pipe(descendants, choice(args[0], identity, empty)))
	case "leaf_paths/0":
		return m.pathFunction("paths/1", []filter{m.selector("scalars/0", nil)})
	case "del/1":
		return binary(identity, collect(pathsOf(args[0])), binaryFunctions["delpaths"])
	case "map_values/1":
		return modify(m.iterate(false), args[0])
	case "setpath/2":
		return m.withValues(args, func(values array) filter {
			return function(func(_ *scope, in value) (value, error) {
				if path, ok := values[0].(array); ok {
					return setPath(in, path, values[1], 0)
				}
				return nil, errUnworded
			})
		})
	}
	return nil
}

func (m *machine) effect(key string, args []filter) filter {
	switch key {
	case "error/0":
		return raise
	case "error/1":
		return func(s *scope, in item, yield func(item) error) error {
			return pipe(args[0], raise)(s, item{value: in.value}, yield)
		}
	case "debug/0":
		return func(_ *scope, in item, yield func(item) error) error {
			m.warn("%s\n", style{sortsKeys: m.style.sortsKeys, inASCII: m.style.inASCII}.append(nil, array{"DEBUG:", in.value}, 0))
			return yield(in)
		}
	case "input/0":
		return function(func(*scope, value) (value, error) {
			v, ok := m.nextInput()
			need(ok, "input after the last")
			return v, nil
		})
	case "inputs/0":
		return computed(m.inputs)
	case "input_filename/0":
		return function(func(*scope, value) (value, error) {
			need(m.decoder != nil && !m.exhausted, "input_filename outside a file")
			return validText(m.name), nil
		})
	}
	return nil
}

// raise is error. In jq 1.6, an error of null is no error, and yields nothing.
func raise(_ *scope, in item, _ func(item) error) error {
	if in.value == nil {
		return nil
	}
	return &failure{value: in.value}
}

func (m *machine) inputs(_ *scope, _ value, yield func(value) error) error {
	for v, ok := m.nextInput(); ok; v, ok = m.nextInput() {
		if err := yield(v); err != nil {
			f, failed := errors.AsType[*failure](err)
			need(!failed || f.value != "break", `the error "break"`) // jq ends its inputs with that.
			return err
		}
	}
	return nil
}
