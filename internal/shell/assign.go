package shell

import (
	"errors"
	"math"
	"strings"

	"github.com/berth/berth/internal/shell/arith"
	"github.com/berth/berth/internal/shell/array"
	"github.com/berth/berth/internal/shell/script"
)

// Place implements arith.Variables.
func (sh *Shell) Place(text string) arith.Place {
	r, ok := reference{name: text}, true
	if strings.HasSuffix(text, "]") {
		r, ok = parseReference(text)
	}
	if !ok {
		decline("an empty subscript in arithmetic")
	}
	p := sh.locate(r)
	if p.invalid {
		decline("the subscript of %s in arithmetic", text)
	}
	return p
}

// Get implements arith.Place.
func (p *place) Get() string {
	text, ok := p.get()
	if !ok && p.sh.has(nounset) {
		if v := p.sh.lookup(p.name); v == nil || !v.assigned {
			p.sh.fatalf("%s: unbound variable", p.name)
		}
	}
	if p.sh.dash && strings.Trim(text, "-0123456789") != "" {
		p.sh.notInDash("arithmetic on the value " + text)
	}
	return text
}

// Set implements arith.Place.
func (p *place) Set(value string) bool { return p.set(value, false) }

// evaluate evaluates expanded text. It reports an error itself, after the name of the command if any.
func (sh *Shell) evaluate(text, command string) (int64, bool) {
	if sh.dash && (strings.ContainsAny(text, ",#[") || strings.TrimSpace(text) == "" ||
		strings.Contains(text, "**") || strings.Contains(text, "++") || strings.Contains(text, "--")) {
		sh.notInDash("$((" + text + "))")
	}
	depth := sh.depth
	value, err := arith.Eval(text, sh)
	if sh.depth = depth; err != nil && !errors.Is(err, arith.ErrRefused) {
		if command != "" {
			command += ": "
		}
		sh.errorf("%s%v", command, err)
	}
	return value, err == nil
}

// arithmetic expands and evaluates an expression, and gives up the line if that fails.
func (sh *Shell) arithmetic(expr *script.Word, command string) int64 {
	value, ok := sh.evaluate(sh.expandText(expr), command)
	if !ok {
		sh.abort()
	}
	return value
}

// integerValue evaluates what is assigned to an integer variable, or a subscript. After an error
// there, bash gives up all of a -c command but only the line of a script.
func (sh *Shell) integerValue(text string) int64 {
	value, ok := sh.evaluate(text, sh.builtin)
	if !ok {
		sh.abortAll()
	}
	return value
}

func (sh *Shell) subscript(index string) int64 {
	if strings.ContainsAny(index, "$`\"\\") {
		index = sh.expandText(sh.session.scan(index, script.Arithmetic))
	}
	builtin := sh.builtin
	sh.builtin = ""
	value := sh.integerValue(index)
	sh.builtin = builtin
	return value
}

func referenceOf(a *script.Assignment) reference { return reference{a.Name, a.Index, a.HasIndex} }

// assign performs an assignment that stands alone.
func (sh *Shell) assign(a *script.Assignment) {
	if a.IsArray {
		if a.HasIndex {
			sh.abortf("%s: cannot assign list to array member", referenceOf(a))
		}
		sh.traceText(a.Name + operatorOf(a) + formatElements(a.Elements))
		r, v := sh.resolve(reference{name: a.Name})
		if r.indexed || v.is(nameref) {
			decline("assigning an array through the name reference %s", a.Name)
		}
		if sh.isReadonly(r.name) {
			sh.abortf("%s: readonly variable", a.Name)
		}
		elements := sh.expandElements(a.Elements, v != nil && v.table != nil)
		_, i := sh.find(r.name)
		sh.fill(i, r.name, elements, a.Append)
		return
	}
	value := sh.expandText(a.Value)
	sh.traceAssignment(a, value)
	if a.Name != "_" && !sh.locate(referenceOf(a)).set(value, a.Append) {
		sh.abort()
	}
}

func operatorOf(a *script.Assignment) string {
	if a.Append {
		return "+="
	}
	return "="
}

func formatElements(words []*script.Word) string {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.Raw
	}
	return "(" + strings.Join(texts, " ") + ")"
}

// An element is an expanded member of an array literal.
type element struct {
	key, value       string
	keyed, appending bool
}

func (sh *Shell) expandElements(words []*script.Word, associative bool) []element {
	if associative {
		return sh.expandPairs(words)
	}
	var elements []element
	for _, w := range words {
		a := w.Assign
		if a == nil {
			for _, value := range sh.expandWord(nil, w) {
				elements = append(elements, element{value: value})
			}
			continue
		}
		if len(sh.braces(w)) > 1 {
			decline("braces in an array element with a subscript")
		}
		key := sh.expandText(sh.session.scan(a.Index, script.Key))
		elements = append(elements, element{key: key, value: sh.expandText(a.Value), keyed: true, appending: a.Append})
	}
	return elements
}

// expandPairs expands an associative array's literal: [key]=value…, or key value….
func (sh *Shell) expandPairs(words []*script.Word) []element {
	var elements []element
	plain := func(raw string) string { return sh.expandText(sh.session.scan(raw, script.Key)) }
	for i := 0; i < len(words); i++ {
		e := element{keyed: true}
		switch a := words[i].Assign; {
		case strings.HasPrefix(words[i].Raw, "~"), (a == nil) != (words[0].Assign == nil):
			decline("this literal of an associative array")
		case a != nil:
			e.key, e.value, e.appending = plain(a.Index), plain(a.Value.Raw), a.Append
		default:
			if e.key, i = plain(words[i].Raw), i+1; i < len(words) {
				e.value = plain(words[i].Raw)
			}
		}
		if e.key == "" {
			decline("an empty key in an array literal")
		}
		elements = append(elements, e)
	}
	return elements
}

// fill assigns an array literal's elements to the variable of a scope.
func (sh *Shell) fill(scope int, name string, elements []element, appending bool) {
	v := sh.editIn(scope, name)
	v.makeList()
	v.assigned = true
	if before := v.table; before != nil {
		if !appending {
			v.table = array.NewAssoc()
		}
		for _, e := range elements {
			var old string
			if e.appending {
				old, _ = before.Get(e.key)
			}
			v.table.Set(e.key, sh.convert(v, old, e.value))
		}
		return
	}
	if !appending {
		v.list = array.Of()
	}
	next := v.list.End()
	for _, e := range elements {
		if e.keyed {
			if e.key == "" || e.key == "@" || e.key == "*" {
				decline("the subscript [%s] in an array literal", e.key)
			}
			if next = sh.subscript(e.key); next < 0 {
				next += v.list.End()
			}
		}
		if next < 0 || next == math.MaxInt64 {
			decline("a subscript out of range in an array literal")
		}
		var old string
		if e.appending {
			old, _ = v.list.Get(next)
		}
		v.list.Set(next, sh.convert(v, old, e.value))
		next++
	}
	sh.changed(name)
}

// prefixScope evaluates the assignments in front of a command.
func (sh *Shell) prefixScope(assigns []*script.Word) scope {
	top := len(sh.scopes)
	sh.scopes = append(sh.scopes, scope{owner: sh.owner})
	defer sh.popScope()
	for _, w := range assigns {
		a := w.Assign
		old, _ := sh.find(a.Name)
		if a.HasIndex || a.IsArray || old.is(nameref) || a.Append && (old.isArray() || old.is(integer)) {
			decline("the assignment %s in front of a command", w.Raw)
		}
		if sh.refuses(a.Name) {
			continue
		}
		value := sh.expandText(a.Value)
		if a.Append {
			value = sh.text(a.Name) + value
		}
		sh.traceAssignment(&script.Assignment{Name: a.Name}, value)
		v := sh.editIn(top, a.Name)
		v.text, v.assigned, v.attrs = value, true, exported|temporary
		if a.Name == "GLOBIGNORE" {
			decline("GLOBIGNORE in front of a command")
		}
		sh.changed(a.Name)
	}
	return sh.scopes[top]
}
