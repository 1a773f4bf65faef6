package shell

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/shell/array"
	"github.com/berth/berth/internal/shell/script"
)

type attribute uint16

const (
	integer attribute = 1 << iota
	nameref
	readonly
	traced
	exported
	lowercase
	uppercase
	local
	// temporary marks a variable that was assigned in front of a command.
	temporary
)

// A variable is a string, or an array if list or table is set.
type variable struct {
	attrs attribute
	// assigned is false for a variable that is only declared.
	assigned bool
	text     string
	list     *array.Indexed
	table    *array.Assoc
	owner    uint64
}

func (v *variable) is(a attribute) bool { return v != nil && v.attrs&a != 0 }

func (v *variable) isArray() bool { return v != nil && (v.list != nil || v.table != nil) }

// scalar is the value of $name.
func (v *variable) scalar() (string, bool) {
	switch {
	case v == nil:
		return "", false
	case v.list != nil:
		return v.list.Get(0)
	case v.table != nil:
		return v.table.Get("0")
	}
	return v.text, v.assigned
}

func (v *variable) values() []string {
	switch {
	case v == nil || !v.assigned:
		return nil
	case v.list != nil:
		return v.list.Values
	case v.table != nil:
		return v.table.Values()
	}
	return []string{v.text}
}

func (v *variable) keys() []string {
	switch {
	case v == nil || !v.assigned:
		return nil
	case v.table != nil:
		return v.table.Keys()
	case v.list == nil:
		return []string{"0"}
	}
	keys := make([]string, len(v.list.Indexes))
	for i, index := range v.list.Indexes {
		keys[i] = strconv.FormatInt(index, 10)
	}
	return keys
}

// makeList turns a string into an indexed array.
func (v *variable) makeList() {
	if !v.isArray() {
		if v.list = array.Of(); v.assigned {
			v.list.Set(0, v.text)
		}
		v.text = ""
	}
}

// A scope holds the globals, a function's locals, or the assignments in front of a command.
type scope struct {
	vars     map[string]*variable
	function bool
	owner    uint64
}

// find returns a variable and the index of its scope, without following a name reference.
func (sh *Shell) find(name string) (*variable, int) {
	for i := len(sh.scopes) - 1; i >= 0; i-- {
		if v := sh.scopes[i].vars[name]; v != nil {
			return v, i
		}
	}
	return nil, 0
}

// lookup is find, with the variables that the shell computes.
func (sh *Shell) lookup(name string) *variable {
	if v, _ := sh.find(name); v != nil {
		return v
	}
	sh.mindLent(name)
	return sh.computed(name)
}

// get returns $name.
func (sh *Shell) get(name string) (string, bool) {
	if v := sh.lookup(name); !v.is(nameref) {
		return v.scalar()
	}
	return sh.locate(reference{name: name}).get()
}

func (sh *Shell) text(name string) string {
	text, _ := sh.get(name)
	return text
}

func (sh *Shell) ownScope(i int) map[string]*variable {
	s := &sh.scopes[i]
	if s.owner != sh.owner {
		s.vars, s.owner = maps.Clone(s.vars), sh.owner
	}
	if s.vars == nil {
		s.vars = map[string]*variable{}
	}
	return s.vars
}

// editIn returns the variable of a scope for changing, and declares it there if need be.
func (sh *Shell) editIn(i int, name string) *variable {
	old := sh.scopes[i].vars[name]
	if old != nil && old.owner == sh.owner {
		return old
	}
	v := &variable{}
	if old == nil {
		sh.admit(name)
	} else if *v = *old; v.list != nil {
		v.list = v.list.Clone()
	} else if v.table != nil {
		v.table = v.table.Clone()
	}
	v.owner = sh.owner
	sh.ownScope(i)[name] = v
	return v
}

func (sh *Shell) edit(name string) *variable {
	_, i := sh.find(name)
	return sh.editIn(i, name)
}

// functionScope returns the index of the innermost function's scope, or 0.
func (sh *Shell) functionScope() int {
	i := len(sh.scopes) - 1
	for i > 0 && !sh.scopes[i].function {
		i--
	}
	return i
}

func (sh *Shell) popScope() {
	last := len(sh.scopes) - 1
	if sh.scopes[last].vars["PATH"] != nil {
		sh.hashed = nil
	}
	sh.scopes = sh.scopes[:last]
}

// names returns the names of all variables that the shell does not compute, sorted.
func (sh *Shell) names() []string {
	var names []string
	for _, s := range sh.scopes {
		names = slices.AppendSeq(names, maps.Keys(s.vars))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// A reference is name or name[index], with the index not yet expanded.
type reference struct {
	name, index string
	indexed     bool
}

func parseReference(text string) (reference, bool) {
	if script.IsName(text) {
		return reference{name: text}, true
	}
	name, index, ok := script.SplitSubscript(text)
	return reference{name, index, true}, ok
}

func (r reference) String() string {
	if r.indexed {
		return r.name + "[" + r.index + "]"
	}
	return r.name
}

func (r reference) whole() bool { return r.indexed && (r.index == "@" || r.index == "*") }

// maxNameReferences is bash's bound on a chain of them.
const maxNameReferences = 8

// resolve follows name references, and returns the variable at their end, if there is one.
func (sh *Shell) resolve(r reference) (reference, *variable) {
	for range maxNameReferences {
		v := sh.lookup(r.name)
		if !v.is(nameref) || !v.assigned {
			return r, v
		}
		target, ok := parseReference(v.text)
		if !ok || target.indexed && r.indexed {
			decline("the name reference %s=%s", r.name, v.text)
		}
		if r.name = target.name; target.indexed {
			r = target
		}
	}
	decline("a circular name reference")
	return r, nil
}

// A place is a variable or an element, with its subscript evaluated.
type place struct {
	sh *Shell
	reference
	key      string
	position int64
	// invalid says that the subscript is empty, or counts back too far.
	invalid bool
}

func (sh *Shell) locate(r reference) *place {
	r, v := sh.resolve(r)
	p := &place{sh: sh, reference: r, key: "0"}
	switch {
	case !r.indexed:
	case v != nil && v.table != nil:
		p.key = sh.expandText(sh.session.scan(r.index, script.Key))
		p.invalid = p.key == ""
	case r.index == "" || r.whole():
		p.invalid = true
	default:
		if p.position = sh.subscript(r.index); p.position == math.MaxInt64 {
			decline("the greatest subscript")
		} else if p.position < 0 {
			if v = sh.lookup(r.name); v != nil && v.list != nil {
				p.position += v.list.End()
			} else if v != nil {
				decline("a negative subscript on what is no array")
			}
			p.invalid = p.position < 0
		}
	}
	return p
}

func (p *place) get() (string, bool) {
	switch v := p.sh.lookup(p.name); {
	case v == nil || p.invalid:
		return "", false
	case v.table != nil:
		return v.table.Get(p.key)
	case v.list != nil:
		return v.list.Get(p.position)
	case p.position == 0:
		return v.text, v.assigned
	}
	return "", false
}

// set assigns or appends. It reports a failure itself.
func (p *place) set(value string, appending bool) bool {
	sh := p.sh
	if p.invalid {
		sh.reportf("%s: bad array subscript", p.reference)
		return false
	}
	if sh.refuses(p.name) {
		return false
	}
	if old, _ := sh.find(p.name); old != nil {
		var before string
		if appending {
			before, _ = p.get()
		}
		if value = sh.convert(old, before, value); old.is(nameref) {
			if _, ok := parseReference(value); !ok || p.indexed {
				decline("this assignment to the name reference %s", p.name)
			}
		}
	}
	v := sh.edit(p.name)
	if p.indexed {
		v.makeList()
	}
	switch {
	case v.table != nil:
		v.table.Set(p.key, value)
	case v.list != nil:
		v.list.Set(p.position, value)
	default:
		if v.text = value; sh.has(allexport) {
			v.attrs |= exported
		}
	}
	v.assigned = true
	sh.changed(p.name)
	return true
}

// refuses reports that a variable is read-only, if it is.
func (sh *Shell) refuses(name string) bool {
	if !sh.isReadonly(name) {
		return false
	}
	if sh.errorf("%s: readonly variable", name); sh.has(errexit) && !sh.errexitLifted {
		sh.exitHere(max(sh.status, 1))
	}
	return true
}

func (sh *Shell) isReadonly(name string) bool {
	v, _ := sh.find(name)
	return v.is(readonly) || v == nil && isReadonlyComputed(name)
}

// convert returns before followed by value, as the variable's attributes have it.
func (sh *Shell) convert(v *variable, before, value string) string {
	switch {
	case v.is(integer):
		return strconv.FormatInt(sh.integerValue(before)+sh.integerValue(value), 10)
	case v.is(lowercase):
		return sh.mapCase(before+value, ",,", nil)
	case v.is(uppercase):
		return sh.mapCase(before+value, "^^", nil)
	}
	return before + value
}

func (sh *Shell) set(name, value string) bool {
	return sh.locate(reference{name: name}).set(value, false)
}

// setList makes a variable an indexed array of the values.
func (sh *Shell) setList(name string, values []string) bool {
	r, old := sh.resolve(reference{name: name})
	if r.indexed || old != nil && old.table != nil || old.is(nameref) || old.is(readonly) && r.name != name {
		decline("filling %s, which is no writable indexed array,", name)
	}
	if sh.refuses(r.name) {
		return false
	}
	for i, value := range values {
		values[i] = sh.convert(old, "", value)
	}
	v := sh.edit(r.name)
	v.list, v.text, v.assigned = array.Of(values...), "", true
	return true
}

// remove unsets a variable. A local of the running function stays local.
func (sh *Shell) remove(name string) {
	v, i := sh.find(name)
	switch {
	case v == nil:
		sh.admit(name)
	case v.is(local) && i == sh.functionScope():
		blank := &variable{attrs: local, owner: sh.owner}
		if v.is(temporary) {
			blank.attrs |= v.attrs & exported
		}
		sh.ownScope(i)[name] = blank
	default:
		delete(sh.ownScope(i), name)
	}
	sh.changed(name)
}
