package jq

import (
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

func (c compiler) term(t *gojq.Term) filter {
	suffixes := t.SuffixList
	need(len(suffixes) < maxDepth, "so many indexes")
	optional := func(i int) bool { return i < len(suffixes) && suffixes[i].Optional }
	var f filter
	switch {
	case t.Type == gojq.TermTypeIndex:
		f = c.index(identity, t.Index, optional(0))
	case c.isEnvironment(t):
		f = constant(c.environment())
	default:
		f = c.primary(t)
	}
	indexable := !isCompound(t)
	for i, suffix := range suffixes {
		need(indexable || suffix.Optional, "an index after an expression")
		switch {
		case isTry(t, i):
			f, indexable = c.try(f, ignore), false
		case suffix.Iter:
			f = pipe(f, c.iterate(optional(i+1)))
		case !suffix.Optional:
			f = c.index(f, suffix.Index, optional(i+1))
		}
		f = c.nested(f)
	}
	return f
}

// isEnvironment recognizes env.NAME and $ENV.NAME. The whole has an order that is bash's secret.
func (c compiler) isEnvironment(t *gojq.Term) bool {
	if t.Func == nil || len(t.Func.Args) > 0 || len(t.SuffixList) == 0 || t.SuffixList[0].Index == nil {
		return false
	}
	return t.Func.Name == "env" && c.lookup("env/0") == nil || t.Func.Name == "$ENV" && c.lookup("$ENV") == nil
}

func (m *machine) environment() *object {
	o := newObject()
	for _, entry := range m.Env {
		name, setting, _ := strings.Cut(validText(entry), "=")
		o.set(name, setting)
	}
	return o
}

func (c compiler) primary(t *gojq.Term) filter {
	switch t.Type {
	case gojq.TermTypeIdentity:
		return identity
	case gojq.TermTypeRecurse:
		return c.builtin("recurse/0", nil)
	case gojq.TermTypeNull:
		return constant(nil)
	case gojq.TermTypeTrue, gojq.TermTypeFalse:
		return constant(t.Type == gojq.TermTypeTrue)
	case gojq.TermTypeNumber:
		n, ok := parseNumber(t.Number)
		need(ok, "the number "+t.Number)
		return constant(n)
	case gojq.TermTypeString:
		return c.text(t.Str, "@text")
	case gojq.TermTypeFormat:
		if t.Str != nil {
			return c.text(t.Str, t.Format)
		}
		return formatter(t.Format)
	case gojq.TermTypeUnary:
		need(t.Unary.Op == gojq.OpSub, "a unary plus")
		return pipe(c.deeper().term(t.Unary.Term), negation)
	case gojq.TermTypeArray:
		if t.Array.Query == nil {
			return constant(array{})
		}
		return collect(c.query(t.Array.Query))
	case gojq.TermTypeObject:
		return c.object(t.Object.KeyVals)
	case gojq.TermTypeFunc:
		return c.call(t.Func)
	case gojq.TermTypeIf:
		return c.conditional(append([]*gojq.IfElif{{Cond: t.If.Cond, Then: t.If.Then}}, t.If.Elif...), t.If.Else)
	case gojq.TermTypeTry:
		return c.tryCatch(t.Try)
	case gojq.TermTypeReduce:
		r := t.Reduce
		return c.fold(&gojq.Foreach{Query: r.Query, Patterns: r.Patterns, Start: r.Start, Update: r.Update}, false)
	case gojq.TermTypeForeach:
		return c.fold(t.Foreach, true)
	case gojq.TermTypeLabel:
		return c.label(t.Label)
	case gojq.TermTypeBreak:
		return c.breakTo(t.Break)
	}
	return c.query(t.Query)
}

func collect(f filter) filter {
	return function(func(s *scope, in value) (value, error) { return f.all(s, in) })
}

func (m *machine) iterate(optional bool) filter {
	return func(_ *scope, in item, yield func(item) error) error {
		list, err := elements(in.value)
		if err != nil && optional {
			return nil
		}
		o, isObject := in.value.(*object)
		for i := 0; i < len(list) && err == nil; i++ {
			m.Tick()
			switch {
			case in.path == nil:
				err = yield(item{value: list[i]})
			case isObject:
				err = yield(in.child(o.keys()[i], list[i]))
			default:
				err = yield(in.child(float64(i), list[i]))
			}
		}
		return err
	}
}

func (c compiler) index(subject filter, x *gojq.Index, optional bool) filter {
	switch {
	case x.IsSlice:
		bound := func(q *gojq.Query) filter {
			if q == nil {
				return constant(nil)
			}
			return c.query(q)
		}
		return indexBy(subject, construct([]filter{constant("start"), bound(x.Start), constant("end"), bound(x.End)}), optional)
	case x.Str != nil:
		return indexBy(subject, c.text(x.Str, "@text"), optional)
	case x.Start != nil:
		return indexBy(subject, c.query(x.Start), optional)
	}
	return indexByKey(subject, x.Name, optional)
}

// indexBy evaluates the key on the input of the subject, and before it.
func indexBy(subject, key filter, optional bool) filter {
	return func(s *scope, in item, yield func(item) error) error {
		return key.each(s, in.value, func(k value) error { return indexByKey(subject, k, optional)(s, in, yield) })
	}
}

func indexByKey(subject filter, key value, optional bool) filter {
	return pipe(subject, func(_ *scope, in item, yield func(item) error) error {
		v, err := index(in.value, key)
		if err == nil {
			return yield(in.child(key, v))
		} else if optional {
			return nil
		}
		return err
	})
}

// text compiles a string. Of several interpolations, the last varies most slowly.
func (c compiler) text(str *gojq.String, format string) filter {
	convert := formatter(format)
	f := constant(checkLiteral(str.Str))
	for _, part := range str.Queries {
		c = c.deeper()
		next := c.query(part)
		if part.Term.Type != gojq.TermTypeString {
			next = pipe(next, convert)
		}
		f = binary(f, next, add)
	}
	return f
}

func (c compiler) object(members []*gojq.ObjectKeyVal) filter {
	var parts []filter
	for _, member := range members {
		c = c.deeper()
		name, isVariable := strings.CutPrefix(member.Key, "$")
		key := constant(name)
		if member.KeyQuery != nil {
			key = c.query(member.KeyQuery)
		} else if member.KeyString != nil {
			key = c.text(member.KeyString, "@text")
		}
		switch {
		case member.Val != nil:
			need(!isVariable && isMemberValue(member.Val), "an object whose value needs parentheses")
			parts = append(parts, key, c.query(member.Val))
		case isVariable:
			parts = append(parts, key, c.variable(member.Key))
		default:
			need(!slices.Contains(keywords, name) && (member.KeyString == nil || len(member.KeyString.Queries) == 0), "this key alone")
			parts = append(parts, key, indexBy(identity, key, false))
		}
	}
	return construct(parts)
}

// construct makes an object for each combination of alternating keys and values. The first varies most slowly.
func construct(parts []filter) filter {
	return computed(func(s *scope, in value, yield func(value) error) error {
		chosen := make(array, len(parts))
		var choose func(i int) error
		choose = func(i int) error {
			if i == len(parts) {
				return yield(objectOf(chosen...))
			}
			return parts[i].each(s, in, func(v value) error {
				_, isText := v.(string)
				need(isText || i%2 == 1, "a key that is not a string")
				chosen[i] = v
				return choose(i + 1)
			})
		}
		return choose(0)
	})
}

func (c compiler) conditional(branches []*gojq.IfElif, otherwise *gojq.Query) filter {
	if need(otherwise != nil, "if without else"); len(branches) == 0 {
		return c.query(otherwise)
	}
	return choice(c.query(branches[0].Cond), c.query(branches[0].Then), c.deeper().conditional(branches[1:], otherwise))
}

func choice(condition, then, otherwise filter) filter {
	return func(s *scope, in item, yield func(item) error) error {
		return condition.each(s, in.value, func(v value) error {
			if isTrue(v) {
				return then(s, in, yield)
			}
			return otherwise(s, in, yield)
		})
	}
}

func (c compiler) tryCatch(t *gojq.Try) filter {
	need(t.Body.Term != nil && (t.Catch == nil || t.Catch.Term != nil), "an expression after try")
	need(!isNegation(t.Body) && (t.Catch == nil || !isNegation(t.Catch)), "a minus after try")
	if t.Catch == nil {
		return c.try(c.query(t.Body), ignore)
	}
	need(!endsInTry(t.Body.Term) && !endsInTry(t.Catch.Term), "a ? after try")
	handler, term := c.query(t.Catch), t.Catch.Term
	isLiteral := len(term.SuffixList) == 0 && (term.Type == gojq.TermTypeString && len(term.Str.Queries) == 0 ||
		slices.Contains([]gojq.TermType{gojq.TermTypeNull, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNumber}, term.Type))
	return c.try(c.query(t.Body), func(s *scope, f *failure, yield func(item) error) error {
		if isLiteral {
			return handler(s, item{}, yield)
		}
		return handler(s, item{value: f.message()}, yield)
	})
}
