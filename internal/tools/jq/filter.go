package jq

import "errors"

// A filter yields its outputs for an input. It stops at the first error, its own or one that yield returns.
type filter func(s *scope, in item, yield func(item) error) error

// An item is a value on its way through filters.
type item struct {
	value value
	// path says where the value came from. It is nil except inside path(f) and its kin.
	path *step
}

// A step is the last key of a path. The empty path is a step without a parent.
type step struct {
	parent *step
	key    value
}

func (it item) child(key, v value) item {
	if it.path == nil {
		return item{value: v}
	}
	return item{v, &step{it.path, key}}
}

// A scope is one binding, and through its parent all those around it.
type scope struct {
	parent *scope
	value  value
	// A parameter is a filter with the scope of its caller, and a label is the error that breaks out of it.
	filter filter
	caller *scope
	stop   error
}

func (s *scope) up(levels int) *scope {
	for range levels {
		s = s.parent
	}
	return s
}

// A generator is a filter whose outputs have no paths.
type generator func(s *scope, in value, yield func(value) error) error

// computed makes a filter of a generator. jq accepts a computed value as a path only if it
// happens to be the very value at that path, so that declines.
func computed(generate generator) filter {
	return func(s *scope, in item, yield func(item) error) error {
		if in.path != nil {
			decline("with a computed value for a path")
		}
		return generate(s, in.value, func(v value) error { return yield(item{value: v}) })
	}
}

// function makes a filter that has one output.
func function(compute func(s *scope, in value) (value, error)) filter {
	return computed(func(s *scope, in value, yield func(value) error) error {
		v, err := compute(s, in)
		if err != nil {
			return err
		}
		return yield(v)
	})
}

func constant(v value) filter { return function(func(*scope, value) (value, error) { return v, nil }) }

func identity(_ *scope, in item, yield func(item) error) error { return yield(in) }

func pipe(first, second filter) filter {
	return func(s *scope, in item, yield func(item) error) error {
		return first(s, in, func(next item) error { return second(s, next, yield) })
	}
}

// each yields the filter's outputs without their paths.
func (f filter) each(s *scope, in value, yield func(value) error) error {
	return f(s, item{value: in}, func(out item) error { return yield(out.value) })
}

func (f filter) all(s *scope, in value) (array, error) {
	outputs := array{}
	err := f.each(s, in, func(v value) error {
		outputs = append(outputs, v)
		return nil
	})
	return outputs, err
}

// only returns the output of a filter that stands where a builtin makes sense of exactly one.
func (f filter) only(s *scope, in value) (value, error) {
	outputs, err := f.all(s, in)
	if err != nil && len(outputs) == 0 {
		return nil, err
	}
	if err != nil || len(outputs) != 1 {
		decline("with an argument that has %d outputs", len(outputs))
	}
	return outputs[0], nil
}

// paths yields the path of each of the filter's outputs.
func (f filter) paths(s *scope, in value, yield func(array) error) error {
	return f(s, item{in, &step{}}, func(out item) error {
		if out.path == nil {
			decline("with a computed value for a path")
		}
		length := 0
		for at := out.path; at.parent != nil; at = at.parent {
			length++
		}
		path := make(array, length)
		for at := out.path; at.parent != nil; at = at.parent {
			length--
			path[length] = at.key
		}
		return yield(path)
	})
}

// try runs handler on a failure of the body. In jq 1.6 a try also catches what goes wrong after
// it has yielded, even a break, and may leave reductions around it half done. That declines.
func (m *machine) try(body filter, handler func(*scope, *failure, func(item) error) error) filter {
	return func(s *scope, in item, yield func(item) error) error {
		m.tries++
		err := body(s, in, func(out item) error {
			need(yield(out) == nil, "an error or a break that follows a try")
			return nil
		})
		m.tries--
		if f, failed := errors.AsType[*failure](err); failed {
			return handler(s, f, yield)
		}
		need(err == nil, "a break out of a try")
		return nil
	}
}

// untried guards an argument whose output is set aside before it is used. In jq, a try within it
// would still be in force by then.
func (m *machine) untried(f filter) filter {
	return func(s *scope, in item, yield func(item) error) error {
		before := m.tries
		return f(s, in, func(out item) error {
			need(m.tries == before, "a try in this argument")
			return yield(out)
		})
	}
}

func ignore(*scope, *failure, func(item) error) error { return nil }

// maxNesting bounds the filters that are running at once, and so the stack.
const maxNesting = 5000

// nested counts a filter towards maxNesting.
func (m *machine) nested(f filter) filter {
	return func(s *scope, in item, yield func(item) error) error {
		if m.depth++; m.depth > maxNesting {
			decline("with recursion so deep")
		}
		err := f(s, in, yield)
		m.depth--
		return err
	}
}
