package awk

// The methods below go from the loosest binding to the tightest.

func (p *parser) expression() expression {
	defer p.restoreNesting(p.nesting)
	p.descend()
	e := p.disjunction()
	if !p.accept("?") {
		return e
	}
	c := &conditional{condition: e, then: p.expression()}
	p.expect(":")
	c.otherwise = p.expression()
	return c
}

// chain parses operands that are joined, from the left, by any of the symbols.
func (p *parser) chain(operand func() expression, join func(op string, l, r expression) expression, symbols ...string) expression {
	defer p.restoreNesting(p.nesting)
	e := operand()
	for p.at(symbols...) && !p.atRedirection() {
		p.descend()
		op := p.next().text
		e = join(op, e, operand())
	}
	return e
}

func (p *parser) atRedirection() bool { return p.inPrint && p.parens == 0 && p.at(">", ">=", "|") }

func joinLogical(op string, l, r expression) expression { return &logical{op == "||", l, r} }

func joinArithmetic(op string, l, r expression) expression { return &arithmetic{op[0], l, r} }

func (p *parser) disjunction() expression { return p.chain(p.conjunction, joinLogical, "||") }

func (p *parser) conjunction() expression { return p.chain(p.membership, joinLogical, "&&") }

func (p *parser) membership() expression {
	e := p.chain(p.comparison, func(op string, l, r expression) expression {
		return &match{op == "~", l, r}
	}, "~", "!~")
	if !p.accept("in") {
		return e
	}
	e = &contains{e, p.arrayName()}
	if p.accept("==") { // the idiom k in a == 0
		e = newComparison("==", e, p.assignment())
	}
	if p.at("<", "<=", "==", "!=", ">=", ">", "~", "!~", "in") && !p.atRedirection() {
		p.fail() // An enclosing assignment would take the operator, where mawk gives it to this test.
	}
	return e
}

func (p *parser) comparison() expression {
	return p.chain(p.assignment, newComparison, "<", "<=", "==", "!=", ">=", ">")
}

// assignment binds tightly to its left and loosely to its right, so a && b = c is legal.
func (p *parser) assignment() expression {
	if p.atKeyList() {
		key := &subscripts{p.arguments(p.expression)}
		p.expect("in")
		return &contains{key, p.arrayName()}
	}
	e := p.concatenation()
	if !p.at("=", "+=", "-=", "*=", "/=", "%=", "^=") {
		return e
	}
	return &assignment{target: p.asTarget(e), op: p.next().text[0], source: p.expression()}
}

// atKeyList reports whether parentheses with a comma of their own come next.
func (p *parser) atKeyList() bool {
	if !p.at("(") {
		return false
	}
	for i, depth := 1, 1; depth > 0 && p.peekAt(i).kind != endToken; i++ {
		switch t := p.peekAt(i); {
		case t.is("("), t.is("["):
			depth++
		case t.is(")"), t.is("]"):
			depth--
		case t.is(",") && depth == 1:
			return true
		}
	}
	return false
}

func (p *parser) asTarget(e expression) target {
	t, ok := e.(target)
	if !ok {
		p.fail()
	}
	return t
}

func (p *parser) concatenation() expression {
	parts := []expression{p.sum()}
	for t := p.peek(); t.kind > symbolToken || p.at("(", "$", "!", "++", "--"); t = p.peek() {
		if t.kind == regexToken { // After ++, mawk takes it for true whatever the record.
			p.fail()
		}
		parts = append(parts, p.sum())
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return &concatenation{parts}
}

func (p *parser) sum() expression { return p.chain(p.product, joinArithmetic, "+", "-") }

func (p *parser) product() expression { return p.chain(p.unary, joinArithmetic, "*", "/", "%") }

func (p *parser) unary() expression {
	defer p.restoreNesting(p.nesting)
	if p.at("!", "-", "+") {
		p.descend()
		return &unary{p.next().text[0], p.unary()}
	}
	e := p.power()
	if p.atRedirection() || !p.accept("|") {
		return e
	}
	// In mawk the pipe binds tighter than concatenation: "echo " x | getline runs x.
	p.expect("getline")
	return &getline{command: e, into: p.getlineTarget()}
}

func (p *parser) power() expression {
	defer p.restoreNesting(p.nesting)
	e := p.postfix()
	if !p.accept("^") {
		return e
	}
	p.descend()
	if p.at("!", "-", "+") {
		return &arithmetic{'^', e, p.unary()}
	}
	return &arithmetic{'^', e, p.power()}
}

func step(symbol string) float64 {
	if symbol == "++" {
		return 1
	}
	return -1
}

func (p *parser) postfix() expression {
	if p.at("++", "--") {
		return &increment{by: step(p.next().text), target: p.asTarget(p.primary())}
	}
	e := p.primary()
	if !p.at("++", "--") {
		return e
	}
	t, assignable := e.(target)
	if f, isField := e.(*field); isField && f.ambiguous {
		p.fail()
	}
	if g, isGroup := e.(*group); isGroup && isFieldLike(g.inner) {
		p.fail()
	}
	if !assignable {
		return e
	}
	return &increment{by: step(p.next().text), target: t, after: true}
}

// isFieldLike reports whether mawk would still assign to e inside parentheses.
func isFieldLike(e expression) bool {
	switch e := e.(type) {
	case *group:
		return isFieldLike(e.inner)
	case *variable:
		return e.name == "FS" || e.name == "RS" || e.name == "OFMT" || e.name == "CONVFMT"
	case *field, fieldCount:
		return true
	}
	return false
}

func (p *parser) primary() expression {
	defer p.restoreNesting(p.nesting)
	p.descend()
	switch t := p.next(); {
	case t.kind == numberToken:
		return &constant{number(t.number)}
	case t.kind == stringToken:
		return &constant{text(t.text)}
	case t.kind == regexToken:
		return compilePattern(t.text)
	case t.kind == nameToken:
		return p.reference(t.text)
	case t.kind == callToken:
		c := &call{function: p.functionNamed(t.text), pending: p.pos - p.statementStart}
		c.args = p.arguments(p.nameOrExpression)
		p.noteCall(c)
		return c
	case t.kind == builtinToken:
		return p.builtin(t.text)
	case t.is("$"):
		return p.field()
	case t.is("getline"):
		return p.getline()
	case t.is("("):
		p.parens++
		e := p.expression()
		p.parens--
		p.expect(")")
		if re, ok := e.(*pattern); ok {
			return re
		}
		return &group{e}
	}
	p.fail()
	return nil
}

func (p *parser) reference(name string) expression {
	switch {
	case name == "NF":
		return fieldCount{}
	case p.at("["):
		return &index{p.variable(name).usedAs(asArray), p.subscript()}
	}
	return p.variable(name).usedAs(asScalar)
}

func (p *parser) field() expression {
	if p.at("++", "--") {
		return &field{index: p.postfix(), ambiguous: true}
	}
	if _, whole := asInt(p.peek().number); !whole || p.at("getline") {
		p.fail()
	}
	ambiguous := p.at("$") || p.peek().text == "NF"
	return &field{index: p.primary(), ambiguous: ambiguous}
}

func (p *parser) getlineTarget() target {
	if p.peek().kind == nameToken || p.at("$") {
		return p.asTarget(p.primary())
	}
	if p.at("(") {
		p.fail()
	}
	return nil
}

func (p *parser) getline() expression {
	g := &getline{into: p.getlineTarget()}
	if p.accept("<") {
		g.file = p.primary()
	}
	if p.at("^", "++", "--", "|") {
		p.fail()
	}
	return g
}

func (p *parser) subscript() expression {
	p.expect("[")
	keys := p.list(p.expression)
	p.expect("]")
	if len(keys) == 1 {
		return keys[0]
	}
	return &subscripts{keys}
}

func (p *parser) list(item func() expression) []expression {
	list := []expression{item()}
	for p.accept(",") {
		if list = append(list, item()); len(list) > maxNesting {
			decline("with so many arguments")
		}
	}
	return list
}

func (p *parser) arguments(item func() expression) (args []expression) {
	p.expect("(")
	p.parens++
	if !p.at(")") {
		args = p.list(item)
	}
	p.parens--
	p.expect(")")
	return args
}

// nameOrExpression parses an argument that may name an array.
func (p *parser) nameOrExpression() expression {
	if t, after := p.peek(), p.peekAt(1); t.kind == nameToken && t.text != "NF" && (after.is(",") || after.is(")")) {
		return p.variable(p.name())
	}
	return p.expression()
}

func (p *parser) builtin(name string) expression {
	b := &builtin{name: name}
	if name != "length" || p.at("(") {
		b.args = p.arguments(p.nameOrExpression)
	}
	if arity := arities[name]; len(b.args) < arity[0] || len(b.args) > arity[1] {
		decline("with this call of %s", name)
	}
	for i, arg := range b.args {
		v, isName := arg.(*variable)
		switch wantsArray := name == "split" && i == 1; {
		case wantsArray && !isName:
			p.fail()
		case wantsArray:
			v.usedAs(asArray)
		case isName && (name != "length" || v.use != asArray):
			v.usedAs(asScalar)
		}
	}
	if name != "sub" && name != "gsub" {
		return b
	}
	s := &substitution{all: name == "gsub", pattern: b.args[0], replacement: b.args[1], target: wholeRecord()}
	if len(b.args) == 3 {
		s.target = p.asTarget(b.args[2])
	}
	return s
}

func wholeRecord() *field { return &field{index: &constant{number(0)}} }
