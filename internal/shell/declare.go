package shell

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/shell/array"
	"github.com/berth/berth/internal/shell/script"
)

// attributeLetters lists the attributes in the order of their bits, which is also how bash prints them.
const attributeLetters = "inrtxlu"

func attributesOf(letters string) attribute {
	var attrs attribute
	for _, letter := range []byte(letters) {
		if i := strings.IndexByte(attributeLetters, letter); i >= 0 {
			attrs |= 1 << i
		}
	}
	return attrs
}

// flags returns the letters of declare's options for the variable, or "-".
func (v *variable) flags() string {
	var letters string
	if v != nil && v.list != nil {
		letters = "a"
	} else if v.isArray() {
		letters = "A"
	}
	for i := range len(attributeLetters) {
		if v.is(1 << i) {
			letters += attributeLetters[i : i+1]
		}
	}
	if letters == "" {
		return "-"
	}
	return letters
}

// A declaration is one argument of declare and its kin.
type declaration struct {
	reference
	text             string
	value            string
	assigns, appends bool
	literal          *script.Assignment
	elements         []element
	on, off          attribute
	// list and keyed ask for an indexed and an associative array.
	list, keyed   bool
	local, global bool
}

// parseDeclaration splits name[index]+=value.
func parseDeclaration(text string) (d declaration, ok bool) {
	n := script.NameLength(text)
	if n > 0 && strings.HasPrefix(text[n:], "[") {
		n = max(n, script.SubscriptEnd(text, n))
	}
	d.text = text
	rest, appends := strings.CutPrefix(text[n:], "+")
	d.value, d.assigns = strings.CutPrefix(rest, "=")
	d.appends = appends
	d.reference, ok = parseReference(text[:n])
	return d, ok && (d.assigns || n == len(text))
}

// declarations reads the operands. Like bash, it expands every array literal before any is assigned.
func (sh *Shell) declarations(c call, args []string, opts options, local bool) []*declaration {
	list := make([]*declaration, len(args))
	for i, arg := range args {
		d, ok := parseDeclaration(arg)
		if list[i] = &d; !ok {
			d.name = ""
			continue
		}
		d.on, d.off = attributesOf(opts.on), attributesOf(opts.off)
		d.list, d.keyed, d.local, d.global = opts.has('a'), opts.has('A'), local && !opts.has('g'), opts.has('g')
		if d.literal = c.arrays[len(c.args)-len(args)+i]; d.literal != nil {
			if d.literal.HasIndex || d.on&nameref != 0 {
				declineFlag("%s with this array literal", sh.builtin)
			}
			old := sh.scopes[sh.targetScope(&d)].vars[d.name]
			d.assigns, d.appends = true, d.literal.Append
			d.elements = sh.expandElements(d.literal.Elements, d.keyed || old != nil && old.table != nil)
		}
	}
	return list
}

func (sh *Shell) targetScope(d *declaration) int {
	switch {
	case d.local:
		return sh.functionScope()
	case d.global:
		return 0
	}
	_, i := sh.find(d.name)
	return i
}

func builtinDeclare(sh *Shell, c call) int {
	inFunction := sh.functionScope() > 0
	if c.args[0] == "local" && !inFunction {
		if len(c.arrays) > 0 {
			declineFlag("local with an array outside a function")
		}
		return sh.fail(1, "can only be used in a function")
	}
	opts, args, ok := sh.parseOptions(c, "+aAcfFgGiIlnprtux")
	switch {
	case !ok:
		return 2
	case strings.ContainsAny(opts.on+opts.off, "cGI"), strings.ContainsAny(opts.off, "aAfFgp"), slices.Contains(args, "-"),
		opts.has('l') && opts.has('u'), opts.has('a') && opts.has('A'), attributesOf(opts.on)&attributesOf(opts.off) != 0,
		len(c.arrays) > 0 && strings.ContainsAny(opts.on, "pfF"):
		declineFlag("%s with these options", sh.builtin)
	case opts.has('f') || opts.has('F'):
		return sh.declareFunctions(opts, args)
	case len(args) == 0 && c.args[0] == "local":
		return sh.listLocals(opts)
	case len(args) == 0:
		if strings.ContainsAny(opts.on, "aA") || opts.off != "" {
			declineFlag("listing bash's own arrays")
		}
		return sh.listVariables(attributesOf(opts.on))
	case opts.has('p'):
		return sh.showVariables(args, c.args[0] == "local")
	}
	return sh.declareAll(sh.declarations(c, args, opts, inFunction))
}

func (sh *Shell) declareAll(list []*declaration) int {
	status := 0
	for _, d := range list {
		if d.name == "" {
			status = sh.invalidName(d.text)
		} else {
			status = max(status, sh.declare(d))
		}
	}
	return status
}

// retarget makes a declaration apply to what a name reference stands for, where bash does.
func (sh *Shell) retarget(d *declaration) {
	v := sh.scopes[sh.targetScope(d)].vars[d.name]
	if !v.is(nameref) || (d.on|d.off)&nameref != 0 {
		return
	}
	target, _ := sh.resolve(reference{name: d.name})
	if !v.assigned && d.on == 0 && d.literal == nil {
		return
	}
	_, home := sh.find(target.name)
	if !v.assigned || target.indexed || d.global || sh.isReadonly(target.name) || d.local && home != sh.functionScope() {
		declineFlag("%s through this name reference", sh.builtin)
	}
	d.name = target.name
}

func (sh *Shell) declare(d *declaration) int {
	sh.retarget(d)
	scope := sh.targetScope(d)
	old := sh.scopes[scope].vars[d.name]
	visible, home := sh.find(d.name)
	if status := sh.checkDeclaration(d, old, visible, home); status != 0 {
		return status
	}
	if d.on&nameref != 0 {
		if status := sh.checkNameref(d, old); status != 0 {
			return status
		}
	}
	v := sh.editIn(scope, d.name)
	if d.local {
		if old == nil && visible != nil {
			v.attrs = visible.attrs & exported
			if visible.is(temporary) && !d.assigns && !visible.is(local) {
				declineFlag("%s of a variable that is set in front of a command", sh.builtin)
			}
		}
		v.attrs |= local
	}
	if d.keyed && v.table == nil {
		if v.table = array.NewAssoc(); v.assigned {
			v.table.Set("0", v.text)
		}
	} else if d.list || d.indexed || d.literal != nil {
		v.makeList()
	}
	if d.on&(lowercase|uppercase) != 0 {
		v.attrs &^= lowercase | uppercase
	}
	if d.on&nameref != 0 {
		v.attrs &^= integer | lowercase | uppercase
	}
	v.attrs = v.attrs&^d.off | d.on&^readonly
	ok := !d.assigns || sh.assignDeclared(d, scope)
	sh.editIn(scope, d.name).attrs |= d.on & readonly
	return statusOf(ok)
}

func (sh *Shell) checkDeclaration(d *declaration, old, visible *variable, home int) int {
	locked := old.is(readonly) && (d.assigns || d.off&readonly != 0 || d.local && sh.builtin == "local") ||
		old == nil && (visible.is(readonly) && home == 0 || isReadonlyComputed(d.name) && (d.local || d.assigns))
	mismatched := old != nil && (d.list && old.table != nil || d.keyed && old.list != nil)
	switch {
	case (locked || mismatched) && d.literal != nil, old.is(nameref) && d.off&nameref != 0 && d.assigns,
		visible.is(temporary) && (!d.local || d.on|d.off != 0 || d.list || d.keyed || d.indexed || d.appends || d.literal != nil), d.local && !sh.scopes[len(sh.scopes)-1].function, d.global && visible != old && (d.indexed || d.appends),
		d.indexed && d.assigns && (d.on&readonly != 0 || strings.HasPrefix(d.value, "(")):
		declineFlag("%s %s in this state", sh.builtin, d.name)
	case sh.dash && (d.local && !d.assigns && visible != nil || d.appends || d.indexed):
		sh.notInDash(sh.builtin + " " + d.text)
	case locked:
		return sh.fail(1, "%s: readonly variable", d.name)
	case mismatched && d.keyed:
		return sh.fail(1, "%s: cannot convert indexed to associative array", d.name)
	case mismatched:
		return sh.fail(1, "%s: cannot convert associative to indexed array", d.name)
	}
	return 0
}

func (sh *Shell) checkNameref(d *declaration, old *variable) int {
	target, given := d.value, d.assigns
	if !given && old != nil {
		target, given = old.text, old.assigned
	}
	r, valid := parseReference(target)
	switch {
	case d.appends, d.list, d.keyed, d.on&integer != 0, old.is(readonly), given && target == "", r.name == d.name && (sh.functionScope() > 0 || !d.assigns):
		declineFlag("this name reference")
	case d.indexed || old.isArray() && (!d.assigns || valid && r.name != d.name):
		return sh.fail(1, "%s: reference variable cannot be an array", d.reference)
	case r.name == d.name:
		return sh.fail(1, "%s: nameref variable self references not allowed", d.name)
	case given && !valid:
		return sh.fail(1, "`%s': invalid variable name for name reference", target)
	}
	return 0
}

func (sh *Shell) assignDeclared(d *declaration, scope int) bool {
	v := sh.scopes[scope].vars[d.name]
	inParentheses := strings.HasPrefix(d.value, "(") && strings.HasSuffix(d.value, ")")
	switch {
	case d.literal != nil:
		sh.fill(scope, d.name, d.elements, d.appends)
	case v.isArray() && inParentheses && (d.list || d.keyed || sh.builtin != "export" && sh.builtin != "readonly"):
		words := must(script.ScanArray(d.value[1 : len(d.value)-1]))
		sh.fill(scope, d.name, sh.expandElements(words, v.table != nil), d.appends)
	case d.on&nameref != 0:
		v.text, v.assigned = d.value, true
	default:
		// Scopes nearer than the target's must not catch the assignment.
		all := sh.scopes
		if _, home := sh.find(d.name); home != scope {
			sh.scopes = all[: scope+1 : scope+1]
			defer func() { sh.scopes = all }()
		}
		return sh.locate(d.reference).set(d.value, d.appends)
	}
	return true
}

// builtinExport is export and readonly.
func builtinExport(sh *Shell, c call) int {
	opts, args, ok := sh.parseOptions(c, "aAfnp")
	letter := map[string]string{"export": "x", "readonly": "r"}[c.args[0]]
	switch {
	case !ok:
		return 2
	case opts.has('n') && letter == "r", len(args) == 0 && strings.ContainsAny(opts.on, "aAf"):
		declineFlag("%s with these options", sh.builtin)
	case len(args) == 0:
		return sh.listVariables(attributesOf(letter))
	case opts.has('n'):
		opts.off = letter
	default:
		opts.on += letter
	}
	if opts.on = strings.ReplaceAll(opts.on, "n", ""); opts.has('f') {
		return sh.markFunctions(opts, args)
	}
	status := 0
	for _, d := range sh.declarations(c, args, opts, false) {
		if d.name != "" && d.assigns && !d.list && !d.keyed {
			sh.traceAssignment(&script.Assignment{Name: d.name, Append: d.appends}, d.value)
		}
		switch target, v := sh.resolve(reference{name: d.name}); {
		case d.name == "":
			status = sh.invalidName(d.text)
		case d.indexed:
			status = sh.invalidName(d.String())
		case d.assigns && d.literal == nil && !d.list && !d.keyed && sh.refuses(target.name):
			if status = 1; v != nil {
				v = sh.edit(target.name)
				v.attrs = v.attrs&^d.off | d.on
			}
		case !d.assigns && v == nil && d.off != 0:
		default:
			d.list, d.keyed = d.list && d.assigns, d.keyed && d.assigns
			status = max(status, sh.declare(d))
		}
	}
	return status
}
