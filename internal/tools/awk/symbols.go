package awk

// A use is what a name stands for. mawk settles that before it runs anything.
type use uint8

const (
	unused use = iota
	asScalar
	asArray
)

// A cell is the storage of a variable.
type cell struct {
	value
	array *array
}

// A variable is a global, which holds its own cell, or a function's parameter.
type variable struct {
	cell
	name  string
	local bool
	index int // of a local, in its frame
	use   use
	// same leads to a variable that must have the same use, because one is passed as the other.
	same *variable
}

type function struct {
	params  []*variable
	body    statement
	defined bool
}

type rule struct {
	pattern, until expression
	action         statement
	inRange        bool
}

// code is a parsed program. It holds the program's variables too, so it runs once.
type code struct {
	begin, end block
	rules      []*rule
	hasEnd     bool
	globals    map[string]*variable
	functions  map[string]*function
}

const (
	argvName    = "ARGV"
	environName = "ENVIRON"
)

func newCode() *code {
	c := &code{globals: map[string]*variable{}, functions: map[string]*function{}}
	for name, initial := range map[string]value{
		"ARGC": {}, "CONVFMT": text("%.6g"), "FILENAME": text(""), "FNR": number(0), "FS": text(" "),
		"NR": number(0), "OFMT": text("%.6g"), "OFS": text(" "), "ORS": text("\n"), "RLENGTH": {},
		"RS": text("\n"), "RSTART": {}, "SUBSEP": text("\x1c"),
	} {
		c.globals[name] = &variable{name: name, use: asScalar, cell: cell{value: initial}}
	}
	c.globals[argvName] = &variable{name: argvName, use: asArray}
	c.globals[environName] = &variable{name: environName, use: asArray}
	return c
}

func (v *variable) root() *variable {
	for v.same != nil {
		if v.same.same != nil {
			v.same = v.same.same
		}
		v = v.same
	}
	return v
}

func (v *variable) usedAs(u use) *variable {
	root := v.root()
	if root.use != unused && u != unused && root.use != u {
		decline("with %s as both a scalar and an array", v.name)
	}
	root.use = max(root.use, u)
	return v
}

func (p *parser) variable(name string) *variable {
	if p.function != nil {
		for _, param := range p.function.params {
			if param.name == name {
				return param
			}
		}
	}
	if name == "NF" {
		p.fail()
	}
	if p.code.globals[name] == nil {
		p.code.globals[name] = &variable{name: name}
	}
	return p.code.globals[name]
}

func (p *parser) functionNamed(name string) *function {
	if p.code.functions[name] == nil {
		p.code.functions[name] = &function{}
	}
	return p.code.functions[name]
}

// noteCall keeps a call for resolve. A global that it passes as an array is known for one from
// here on, which length needs: mawk takes any other name for a scalar.
func (p *parser) noteCall(c *call) {
	p.calls = append(p.calls, c)
	for i, param := range c.function.params[:min(len(c.args), len(c.function.params))] {
		if v, isName := c.args[i].(*variable); isName && !v.local && param.use == asArray && c.function.body != nil {
			v.usedAs(asArray)
		}
	}
}

// resolve checks the calls, and settles which names are arrays.
func (p *parser) resolve() {
	for name, f := range p.code.functions {
		if !f.defined || p.code.globals[name] != nil || name == "NF" {
			decline("with the misused function %s", name)
		}
		for _, param := range f.params {
			if p.code.functions[param.name] != nil {
				p.fail()
			}
		}
	}
	for _, c := range p.calls {
		if len(c.args) > len(c.function.params) {
			decline("with too many arguments in a call")
		}
		for i, arg := range c.args {
			param := c.function.params[i]
			passed, isName := arg.(*variable)
			if !isName {
				param.usedAs(asScalar)
			} else if from, to := passed.root(), param.root(); from != to {
				to.usedAs(from.use)
				from.same = to
			}
		}
	}
	for _, v := range p.code.globals {
		if v.root().use == asArray {
			v.array = &array{}
		}
	}
}
