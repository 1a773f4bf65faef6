package jq

import (
	"math"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

type operation func(a, b value) (value, error)

func comparison(holds func(order int) bool) operation {
	return func(a, b value) (value, error) { return holds(compare(a, b)), nil }
}

var operations = map[gojq.Operator]operation{
	gojq.OpAdd: add, gojq.OpSub: subtract, gojq.OpMul: multiply, gojq.OpDiv: divide, gojq.OpMod: remainder,
	gojq.OpEq: comparison(func(order int) bool { return order == 0 }),
	gojq.OpNe: comparison(func(order int) bool { return order != 0 }),
	gojq.OpLt: comparison(func(order int) bool { return order < 0 }),
	gojq.OpLe: comparison(func(order int) bool { return order <= 0 }),
	gojq.OpGt: comparison(func(order int) bool { return order > 0 }),
	gojq.OpGe: comparison(func(order int) bool { return order >= 0 }),
}

// updates give the new value at a path from the old one and the right side.
var updates = map[gojq.Operator]operation{
	gojq.OpUpdateAdd: add, gojq.OpUpdateSub: subtract, gojq.OpUpdateMul: multiply, gojq.OpUpdateDiv: divide, gojq.OpUpdateMod: remainder,
	gojq.OpAssign: func(_, b value) (value, error) { return b, nil },
	gojq.OpUpdateAlt: func(a, b value) (value, error) {
		if isTrue(a) {
			return a, nil
		}
		return b, nil
	},
}

func (c compiler) operator(op gojq.Operator, left, right filter) filter {
	truth := func(f filter) filter { return choice(f, constant(true), constant(false)) }
	switch op {
	case gojq.OpPipe:
		return pipe(left, right)
	case gojq.OpComma:
		return func(s *scope, in item, yield func(item) error) error {
			if err := left(s, in, yield); err != nil {
				return err
			}
			return right(s, in, yield)
		}
	case gojq.OpAnd:
		return choice(left, truth(right), constant(false))
	case gojq.OpOr:
		return choice(left, constant(true), truth(right))
	case gojq.OpAlt:
		return alternative(left, right)
	case gojq.OpModify:
		return modify(left, right)
	}
	if operate := operations[op]; operate != nil {
		return binary(left, right, operate)
	}
	return assign(left, right, updates[op])
}

// binary varies the right operand most slowly.
func binary(left, right filter, operate operation) filter {
	return computed(func(s *scope, in value, yield func(value) error) error {
		return right.each(s, in, func(b value) error {
			return left.each(s, in, func(a value) error {
				result, err := operate(a, b)
				if err != nil {
					return err
				}
				return yield(result)
			})
		})
	})
}

func alternative(left, right filter) filter {
	return func(s *scope, in item, yield func(item) error) error {
		found := false
		err := left(s, in, func(out item) error {
			if !isTrue(out.value) {
				return nil
			}
			found = true
			return yield(out)
		})
		if err != nil || found {
			return err
		}
		return right(s, in, yield)
	}
}

var negation = function(func(_ *scope, v value) (value, error) {
	if n, ok := v.(float64); ok {
		return -n, nil
	}
	return nil, failf("%s cannot be negated", describe(v))
})

func both[T any](a, b value) (x, y T, ok bool) {
	x, xOK := a.(T)
	y, yOK := b.(T)
	return x, y, xOK && yOK
}

func number(n float64) (value, error) {
	need(!math.IsNaN(n), "a result that is not a number")
	return n, nil
}

func cannot(verb string, a, b value) (value, error) {
	return nil, failf("%s and %s cannot be %s", describe(a), describe(b), verb)
}

func add(a, b value) (value, error) {
	if a == nil {
		return b, nil
	} else if b == nil {
		return a, nil
	} else if x, y, ok := both[float64](a, b); ok {
		return number(x + y)
	} else if x, y, ok := both[string](a, b); ok {
		return x + y, nil
	} else if x, y, ok := both[array](a, b); ok {
		return append(slices.Clip(x), y...), nil
	} else if x, y, ok := both[*object](a, b); ok {
		return x.clone().absorb(y), nil
	}
	return cannot("added", a, b)
}

func (o *object) absorb(other *object) *object {
	for i, key := range other.keys() {
		o.set(key, other.values[i])
	}
	return o
}

func subtract(a, b value) (value, error) {
	if x, y, ok := both[float64](a, b); ok {
		return number(x - y)
	} else if x, y, ok := both[array](a, b); ok {
		removed := slices.SortedFunc(slices.Values(y), compare)
		return slices.DeleteFunc(slices.Clone(x), func(v value) bool {
			_, found := slices.BinarySearchFunc(removed, v, compare)
			return found
		}), nil
	}
	return cannot("subtracted", a, b)
}

func multiply(a, b value) (value, error) {
	if x, y, ok := both[float64](a, b); ok {
		return number(x * y)
	} else if x, y, ok := both[*object](a, b); ok {
		return merge(x, y, 0), nil
	}
	for _, pair := range [][2]value{{a, b}, {b, a}} {
		text, isText := pair[0].(string)
		if count, isNumber := pair[1].(float64); isText && isNumber {
			more := toInt(count - 1)
			if more < 0 {
				return nil, nil
			}
			need(more*len(text) < math.MaxInt32, "a string this long")
			return strings.Repeat(text, more+1), nil
		}
	}
	return cannot("multiplied", a, b)
}

func merge(a, b *object, depth int) *object {
	merged := a.clone()
	for i, key := range b.keys() {
		if x, y, ok := both[*object](a.get(key), b.values[i]); ok {
			merged.set(key, merge(x, y, deeper(depth)))
		} else {
			merged.set(key, b.values[i])
		}
	}
	return merged
}

func divide(a, b value) (value, error) {
	if x, y, ok := both[float64](a, b); ok {
		need(y != 0, "a division by zero") // Between constants, it is an error of compilation.
		return number(x / y)
	} else if _, _, ok := both[string](a, b); ok {
		return split(a, b)
	}
	return cannot("divided", a, b)
}

func remainder(a, b value) (value, error) {
	x, y, ok := both[float64](a, b)
	if !ok {
		return cannot("divided (remainder)", a, b)
	}
	need(math.Abs(x) < 1<<63 && math.Abs(y) < 1<<63 && int64(y) != 0, "this remainder")
	return float64(int64(x) % int64(y)), nil
}
