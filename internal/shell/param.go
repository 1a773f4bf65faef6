package shell

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/shell/script"
)

// A value is what a parameter stands for: one string, or the elements of @ or *.
type value struct {
	text       string
	items      []string
	set        bool
	list, star bool
	// ref is the parameter after any indirection, and place where an element of it is.
	ref      reference
	place    *place
	variable *variable
}

func (v value) mapped(f func(string) string) value {
	if !v.list {
		if v.set {
			v.text = f(v.text)
		}
		return v
	}
	items := make([]string, len(v.items))
	for i, item := range v.items {
		items[i] = f(item)
	}
	v.items = items
	return v
}

func (sh *Shell) specialParam(name string) (string, bool) {
	switch name {
	case "#":
		return strconv.Itoa(len(sh.args)), true
	case "?":
		return strconv.Itoa(sh.status), true
	case "-":
		return sh.flagLetters(), true
	case "!":
		if sh.lastJob == 0 {
			return "", false
		}
		return strconv.Itoa(sh.lastJob), true
	case "$":
		decline("the process number $$")
	}
	switch n, err := strconv.Atoi(name); {
	case err != nil || n > len(sh.args):
		return "", false
	case n == 0:
		return sh.name, true
	default:
		return sh.args[n-1], true
	}
}

func (sh *Shell) fetch(r reference) value {
	v := value{ref: r}
	switch {
	case r.name == "@" || r.name == "*":
		v.items, v.list, v.star, v.set = sh.args, true, r.name == "*", len(sh.args) > 0
		return v
	case script.NameLength(r.name[:1]) == 0:
		v.text, v.set = sh.specialParam(r.name)
		return v
	}
	r, v.variable = sh.resolve(r)
	switch {
	case r.whole():
		v.items, v.list, v.star = v.variable.values(), true, r.index == "*"
		v.set = len(v.items) > 0
	case r.indexed:
		if v.place = sh.locate(r); v.place.invalid {
			sh.reportf("%s: bad array subscript", r.name)
		}
		v.text, v.set = v.place.get()
	default:
		v.text, v.set = v.variable.scalar()
	}
	return v
}

// indirect returns the value of ${!…}.
func (sh *Shell) indirect(p *script.Param) value {
	r := reference{p.Name, p.Index, p.HasIndex}
	if v := sh.lookup(p.Name); v.is(nameref) && !r.indexed {
		if target, _ := sh.resolve(r); v.assigned && p.Op == "" && !target.indexed {
			return value{text: target.name, set: true}
		}
		decline("%s on a name reference", p.Raw)
	}
	pointer := sh.fetch(r)
	if pointer.list && r.indexed && p.Op == "" {
		keys := pointer.variable.keys()
		if pointer.star && len(keys) > 1 && sh.ifs() == "" {
			decline("%s with an empty IFS", p.Raw)
		}
		return value{items: keys, list: true, star: pointer.star, set: len(keys) > 0}
	}
	if len(pointer.items) > 1 {
		decline("%s through several words", p.Raw)
	} else if pointer.list {
		pointer.text = strings.Join(pointer.items, "")
	}
	if !pointer.set {
		if script.IsName(p.Name) && pointer.variable == nil {
			sh.abortf("%s: invalid indirect expansion", r)
		}
		if pointer.list || strings.HasSuffix(p.Op, "=") {
			decline("%s without a target", p.Raw)
		}
		return value{ref: r}
	}
	if script.IsParam(pointer.text) {
		return sh.fetch(reference{name: pointer.text})
	}
	target, ok := parseReference(pointer.text)
	if !ok {
		sh.abortf("%s: invalid variable name", pointer.text)
	}
	return sh.fetch(target)
}

// label names a parameter in a message.
func label(p *script.Param) string {
	name := reference{p.Name, p.Index, p.HasIndex}.String()
	switch {
	case p.Indirect:
		return "!" + name
	case !strings.HasPrefix(p.Raw, "${") && !script.IsName(name):
		return "$" + name
	}
	return name
}

func (x *expansion) emit(v value, o origin) {
	if v.list {
		x.list(v.items, v.star, o)
	} else {
		x.add(v.text, o)
	}
}

func (x *expansion) param(p *script.Param, o origin) {
	sh := x.sh
	var v value
	switch {
	case p.Op == "names":
		x.names(p, o)
		return
	case p.Length:
		x.add(strconv.Itoa(sh.length(p)), o)
		return
	case p.Indirect:
		v = sh.indirect(p)
	default:
		v = sh.fetch(reference{p.Name, p.Index, p.HasIndex})
	}
	switch p.Op {
	case "-", ":-", "+", ":+", "=", ":=", "?", ":?":
		x.conditional(p, v, o)
		return
	}
	if !v.set && !v.list && sh.has(nounset) {
		sh.fatalf("%s: unbound variable", label(p))
	}
	if p.Op != "" {
		if v.list {
			sh.notInDash(p.Raw)
		}
		if v = sh.operate(p, v); len(v.items) > 1 && !v.star && !x.fields && sh.separator() != " " {
			decline("%s as one word, with this IFS,", p.Raw)
		}
	}
	x.emit(v, o)
}

func (x *expansion) names(p *script.Param, o origin) {
	hasPrefix := func(name string) bool { return strings.HasPrefix(name, p.Name) }
	if p.Name == "_" || slices.ContainsFunc(computedNames, hasPrefix) || slices.ContainsFunc(machineNames, hasPrefix) {
		decline("listing bash's own variables")
	}
	if slices.ContainsFunc(lentNames, hasPrefix) {
		x.sh.machine.MindLent("listing the environment")
	}
	names := slices.DeleteFunc(x.sh.names(), func(name string) bool { return !hasPrefix(name) || !x.sh.lookup(name).assigned })
	if p.Index == "*" && x.sh.ifs() == "" {
		o = quoted
	}
	x.list(names, p.Index == "*", o)
}

func (sh *Shell) length(p *script.Param) int {
	r := reference{p.Name, p.Index, p.HasIndex}
	if r.indexed {
		target, v := sh.resolve(r)
		switch {
		case (v == nil || !v.assigned || !v.isArray()) && sh.has(nounset):
			decline("%s of what is no array, under nounset,", p.Raw)
		case v == nil:
			return 0
		case r.whole() && v.table != nil:
			return v.table.Len()
		case !r.whole():
			element := sh.locate(target)
			if element.invalid {
				decline("%s with a bad subscript", p.Raw)
			}
			text, _ := element.get()
			return sh.characters(text)
		}
	}
	v := sh.fetch(r)
	switch {
	case v.list && !r.whole() && script.IsName(r.name), v.place != nil:
		decline("%s through a name reference", p.Raw)
	case v.list:
		sh.notInDash(p.Raw)
		return len(v.items)
	case !v.set && sh.has(nounset):
		sh.fatalf("%s: unbound variable", p.Name)
	}
	return sh.characters(v.text)
}

func (sh *Shell) characters(text string) int {
	if sh.bytewise(text) {
		return len(text)
	}
	return utf8.RuneCountInString(text)
}

// isNull reports whether the operators with a colon take a value for empty.
func (x *expansion) isNull(v value, o origin) bool {
	switch {
	case !v.list:
		return v.text == ""
	case len(v.items) < 2:
		return len(v.items) == 0 || v.items[0] == ""
	case strings.Join(v.items, "") != "" || !v.star || x.sh.separator() != "":
		return false
	}
	return o == quoted || !x.fields
}

// conditional expands ${name-word} and its kin.
func (x *expansion) conditional(p *script.Param, v value, o origin) {
	sh, op := x.sh, p.Op[len(p.Op)-1]
	if v.list && len(v.items) == 0 && p.Op[0] != ':' {
		sh.notInDash(p.Raw)
	}
	missing := !v.set || p.Op[0] == ':' && x.isNull(v, o)
	if missing && v.set && v.list && p.Indirect {
		decline("%s on empty elements", p.Raw)
	}
	switch {
	case op == '+' && missing:
		if v.list && !v.set || v.list && p.Indirect {
			x.emit(v, o)
		}
	case op != '+' && !missing:
		x.emit(v, o)
	case op == '+' || op == '-':
		outer := x.sawList
		x.parts(p.Arg.Parts, o)
		x.sawList = outer
	case op == '=':
		x.add(sh.assignDefault(p, v), o)
	case p.Arg.Raw != "":
		sh.fatalf("%s: %s", label(p), sh.expandText(p.Arg))
	case p.Op == "?":
		sh.fatalf("%s: parameter not set", label(p))
	default:
		sh.fatalf("%s: parameter null or not set", label(p))
	}
}

func (sh *Shell) assignDefault(p *script.Param, v value) string {
	if !script.IsName(v.ref.name) {
		sh.abortf("$%s: cannot assign in this way", v.ref.name)
	}
	if v.list || sh.isReadonly(v.ref.name) || v.place != nil && (v.place.invalid || p.Indirect) {
		decline("%s, which cannot assign,", p.Raw)
	}
	text := sh.expandText(p.Arg)
	if v.place == nil {
		v.place = sh.locate(v.ref)
	}
	if !v.place.set(text, false) {
		sh.abort()
	}
	text, _ = v.place.get()
	return text
}
