package jq

import (
	"fmt"
	"strings"

	"github.com/itchyny/gojq"
)

// A compiler turns a query into a filter. It is a value: each binding makes a new one.
type compiler struct {
	*machine
	names *name
	// height is the number of scopes that there will be at run time, and nesting that of queries.
	height, nesting int
}

// A name is a variable ($x), a label (*$x), or a function or a parameter (f/0).
type name struct {
	outer  *name
	key    string
	height int
	// body is set for a function. It is filled in last, so that the function can call itself.
	body *filter
}

func (m *machine) compile(source string) filter { return compiler{machine: m}.query(parse(source)) }

func (c compiler) bind(key string) compiler {
	c.height++
	c.names = &name{outer: c.names, key: key, height: c.height}
	return c
}

func (c compiler) lookup(key string) *name {
	n := c.names
	for n != nil && n.key != key {
		n = n.outer
	}
	return n
}

func signature(name string, arity int) string { return fmt.Sprintf("%s/%d", name, arity) }

func (c compiler) deeper() compiler {
	c.nesting++
	need(c.nesting < maxDepth, "a program nested so deeply")
	return c
}

func (c compiler) query(q *gojq.Query) filter {
	c = c.deeper()
	for _, definition := range q.FuncDefs {
		c = c.define(definition)
	}
	if q.Term != nil {
		return c.nested(c.term(q.Term))
	}
	need(q.Left != nil, "a program without a body")
	if len(q.Patterns) > 0 {
		return c.binding(q)
	}
	if unsigned := withoutSign(q); unsigned != nil {
		return pipe(c.query(unsigned), negation)
	}
	return c.operator(q.Op, c.query(q.Left), c.query(q.Right))
}

func (c compiler) define(d *gojq.FuncDef) compiler {
	need(d.Name != "null" && d.Name != "true" && d.Name != "false", "a definition of "+d.Name)
	body := new(filter)
	c.names = &name{outer: c.names, key: signature(checkName(d.Name), len(d.Args)), height: c.height, body: body}
	inner := c
	for _, param := range d.Args {
		inner = inner.bind(signature(strings.TrimPrefix(checkName(param), "$"), 0))
	}
	*body = inner.valueParams(d.Args, d.Body)
	return c
}

// valueParams binds each parameter that is written $x to the outputs of its filter.
func (c compiler) valueParams(params []string, body *gojq.Query) filter {
	if len(params) == 0 {
		return c.query(body)
	}
	bare, byValue := strings.CutPrefix(params[0], "$")
	if !byValue {
		return c.valueParams(params[1:], body)
	}
	source, rest := c.call(&gojq.Func{Name: bare}), c.deeper().bind(params[0]).valueParams(params[1:], body)
	return func(s *scope, in item, yield func(item) error) error {
		return source.each(s, in.value, func(v value) error { return rest(&scope{parent: s, value: v}, in, yield) })
	}
}

func (c compiler) call(f *gojq.Func) filter {
	if strings.HasPrefix(f.Name, "$") {
		return c.variable(f.Name)
	}
	args := make([]filter, len(f.Args))
	for i, arg := range f.Args {
		args[i] = c.query(arg)
	}
	key := signature(f.Name, len(args))
	n := c.lookup(key)
	if n == nil {
		return c.builtin(key, args)
	}
	levels := c.height - n.height
	if n.body == nil {
		return func(s *scope, in item, yield func(item) error) error {
			param := s.up(levels)
			return param.filter(param.caller, in, yield)
		}
	}
	return func(s *scope, in item, yield func(item) error) error {
		c.Tick()
		inner := s.up(levels)
		for _, arg := range args {
			inner = &scope{parent: inner, filter: arg, caller: s}
		}
		return (*n.body)(inner, in, yield)
	}
}

func (c compiler) variable(key string) filter {
	if n := c.lookup(key); n != nil {
		levels := c.height - n.height
		return function(func(s *scope, _ value) (value, error) { return s.up(levels).value, nil })
	}
	if key == "$ARGS" {
		return constant(objectOf("positional", c.positional, "named", c.named))
	}
	need(key != "$__loc__" && c.named.has(key[1:]), key)
	return constant(c.named.get(key[1:]))
}

// A binder extends a scope with the variables of a pattern.
type binder func(s *scope, v value) (*scope, error)

func (c compiler) patterns(alternatives []*gojq.Pattern) (compiler, binder) {
	need(len(alternatives) == 1, "alternative patterns")
	// Each variable is bound to the value at a path.
	var paths []array
	seen := map[string]bool{}
	var visit func(p *gojq.Pattern, path array)
	visit = func(p *gojq.Pattern, path array) {
		deeper(len(path))
		below := func(key value) array { return append(path[:len(path):len(path)], key) }
		if p.Name != "" {
			need(!seen[p.Name], "a variable twice in a pattern")
			c, paths, seen[p.Name] = c.bind(checkName(p.Name)), append(paths, path), true
		}
		for i := len(p.Array) - 1; i >= 0; i-- { // jq's order, which shows in its errors
			visit(p.Array[i], below(float64(i)))
		}
		for _, member := range p.Object {
			key, isVariable := strings.CutPrefix(member.Key, "$")
			need(member.KeyQuery == nil && isVariable == (member.Val == nil), "this key in a pattern")
			if member.KeyString != nil {
				need(len(member.KeyString.Queries) == 0, "this key in a pattern")
				key = checkLiteral(member.KeyString.Str)
			}
			if isVariable {
				visit(&gojq.Pattern{Name: member.Key}, below(key))
			} else {
				visit(member.Val, below(key))
			}
		}
	}
	visit(alternatives[0], nil)
	return c, func(s *scope, v value) (*scope, error) {
		for _, path := range paths {
			part, err := getPath(v, path)
			if err != nil {
				return nil, err
			}
			s = &scope{parent: s, value: part}
		}
		return s, nil
	}
}

// bindings yields a scope for each output of a source that is matched with a pattern.
type bindings func(s *scope, in value, yield func(*scope) error) error

func (c compiler) bindings(q *gojq.Query, patterns []*gojq.Pattern) (compiler, bindings) {
	need(isTerm(q), "an expression before as")
	source := c.query(q)
	inner, bind := c.patterns(patterns)
	return inner, func(s *scope, in value, yield func(*scope) error) error {
		return source.each(s, in, func(v value) error {
			bound, err := bind(s, v)
			if err != nil {
				return err
			}
			return yield(bound)
		})
	}
}

func (c compiler) binding(q *gojq.Query) filter {
	inner, each := c.bindings(q.Left, q.Patterns)
	body := inner.query(q.Right)
	return func(s *scope, in item, yield func(item) error) error {
		need(in.path == nil || q.Patterns[0].Name != "", "a pattern inside a path")
		return each(s, in.value, func(bound *scope) error { return body(bound, in, yield) })
	}
}

// fold is reduce, or with an extract foreach. An update without outputs leaves null.
func (c compiler) fold(f *gojq.Foreach, extracts bool) filter {
	inner, each := c.bindings(f.Query, f.Patterns)
	start, update, extract := c.untried(c.query(f.Start)), inner.query(f.Update), filter(identity)
	if f.Extract != nil {
		extract = inner.query(f.Extract)
	}
	return computed(func(s *scope, in value, yield func(value) error) error {
		state, err := start.only(s, in)
		if err != nil {
			return err
		}
		err = each(s, in, func(bound *scope) error {
			previous := state
			state = nil
			return update.each(bound, previous, func(v value) error {
				if state = v; extracts {
					return extract.each(bound, v, yield)
				}
				return nil
			})
		})
		if err != nil || extracts {
			return err
		}
		return yield(state)
	})
}

func (c compiler) label(l *gojq.Label) filter {
	body := c.bind("*" + checkName(l.Ident)).query(l.Body)
	return func(s *scope, in item, yield func(item) error) error {
		return breakable(func(stop error) error { return body(&scope{parent: s, stop: stop}, in, yield) })
	}
}

func (c compiler) breakTo(label string) filter {
	n := c.lookup("*" + label)
	need(n != nil, "a break without its label")
	return func(s *scope, _ item, _ func(item) error) error { return s.up(c.height - n.height).stop }
}
