package awk

import "slices"

// maxNesting bounds the depth of the syntax tree, and keeps it well inside mawk's parser stack.
const maxNesting = 100

// A parser accepts a subset of mawk's grammar, and declines everything else.
type parser struct {
	tokens []token
	pos    int
	code   *code
	calls  []*call

	function       *function
	inRule         bool
	loops, nesting int
	// statementStart is the position of the innermost statement.
	statementStart int
	// parens counts open parentheses. Outside them, > in a print statement redirects.
	parens  int
	inPrint bool
}

func parse(source string) *code {
	p := &parser{tokens: scan(source), code: newCode()}
	for p.accept("\n"); p.peek().kind != endToken; {
		p.item()
	}
	p.resolve()
	return p.code
}

func (p *parser) fail() { decline("with a syntax error") }

func (p *parser) peek() token { return p.peekAt(0) }

func (p *parser) peekAt(n int) token { return p.tokens[min(p.pos+n, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.peek()
	p.pos++
	return t
}

func (p *parser) at(symbols ...string) bool {
	t := p.peek()
	return t.kind == symbolToken && slices.Contains(symbols, t.text)
}

func (p *parser) accept(symbol string) bool {
	if !p.peek().is(symbol) {
		return false
	}
	p.pos++
	return true
}

func (p *parser) expect(symbol string) {
	if !p.accept(symbol) {
		p.fail()
	}
}

func (p *parser) name() string {
	if p.peek().kind != nameToken {
		p.fail()
	}
	return p.next().text
}

func (p *parser) skipNewlines() {
	for p.at("\n") {
		p.pos++
	}
}

// descend counts a level of the tree. Whoever calls it restores p.nesting.
func (p *parser) descend() {
	if p.nesting++; p.nesting > maxNesting {
		decline("with a program nested so deeply")
	}
}

func (p *parser) restoreNesting(to int) { p.nesting = to }

func (p *parser) item() {
	p.function, p.inRule, p.statementStart = nil, false, p.pos
	switch {
	case p.accept("BEGIN"):
		p.code.begin = append(p.code.begin, p.block())
	case p.accept("END"):
		p.code.end, p.code.hasEnd = append(p.code.end, p.block()), true
	case p.accept("function"):
		p.definition()
	default:
		p.rule()
	}
}

func (p *parser) rule() {
	p.inRule = true
	r := &rule{action: &printStatement{}}
	p.code.rules = append(p.code.rules, r)
	if !p.at("{") {
		if r.pattern = p.expression(); p.accept(",") {
			r.until = p.expression()
		}
	}
	if p.at("{") {
		r.action = p.block()
	} else if !p.accept(";") {
		p.expect("\n")
	}
	p.skipNewlines()
}

func (p *parser) definition() {
	t := p.next()
	f := p.functionNamed(t.text)
	if t.kind != nameToken && t.kind != callToken || f.defined {
		p.fail()
	}
	f.defined, p.function = true, f
	builtIn := newCode().globals
	for p.expect("("); !p.accept(")"); {
		if len(f.params) > 0 {
			p.expect(",")
		}
		name := p.name()
		taken := slices.ContainsFunc(f.params, func(v *variable) bool { return v.name == name })
		if taken || builtIn[name] != nil || name == "NF" || len(f.params) == maxNesting {
			p.fail()
		}
		f.params = append(f.params, &variable{name: name, local: true, index: len(f.params)})
	}
	p.skipNewlines()
	f.body = p.block()
}

// block parses braces, with the one semicolon and the newlines that may follow them.
func (p *parser) block() statement {
	var list block
	for p.expect("{"); !p.accept("}"); {
		list = append(list, p.statement())
	}
	p.accept(";")
	p.skipNewlines()
	if len(list) == 1 {
		return list[0]
	}
	return list
}

func (p *parser) statement() statement {
	defer p.restoreNesting(p.nesting)
	p.descend()
	p.statementStart = p.pos
	switch {
	case p.at("{"):
		return p.block()
	case p.accept(";"):
		return block(nil)
	case p.accept("if"):
		s := &ifStatement{condition: p.condition(), then: p.body(), otherwise: block(nil)}
		if p.at("else") {
			p.expectAfterBody("else")
			s.otherwise = p.statement()
		}
		return s
	case p.accept("while"):
		return &loop{condition: p.condition(), body: p.loopBody()}
	case p.accept("for"):
		return p.forStatement()
	}
	s := p.simpleStatement()
	if !p.at("}") && !p.accept(";") {
		p.expect("\n")
	}
	p.skipNewlines()
	return s
}

// expectAfterBody reads a keyword that continues a statement, which "};" would have ended.
func (p *parser) expectAfterBody(keyword string) {
	if p.peekAt(-1).is(";") && p.peekAt(-2).is("}") {
		p.fail()
	}
	p.expect(keyword)
}

func (p *parser) condition() expression {
	p.expect("(")
	e := p.expression()
	p.expect(")")
	return e
}

func (p *parser) body() statement {
	p.skipNewlines()
	return p.statement()
}

func (p *parser) loopBody() statement {
	p.loops++
	defer func() { p.loops-- }()
	return p.body()
}

func (p *parser) forStatement() statement {
	p.expect("(")
	if p.peekAt(1).is("in") && p.peekAt(3).is(")") {
		s := &forIn{key: p.variable(p.name()).usedAs(asScalar)}
		p.expect("in")
		s.array = p.arrayName()
		p.expect(")")
		s.body = p.loopBody()
		return s
	}
	clause := func(end string) (e expression) {
		if !p.at(end) {
			e = p.expression()
		}
		p.expect(end)
		return e
	}
	return &loop{first: clause(";"), condition: clause(";"), step: clause(")"), body: p.loopBody()}
}

func (p *parser) arrayName() *variable { return p.variable(p.name()).usedAs(asArray) }

func (p *parser) atStatementEnd() bool { return p.at(";", "\n", "}") }

func (p *parser) simpleStatement() statement {
	switch {
	case p.at("print", "printf"):
		return p.printStatement()
	case p.accept("do"):
		s := &loop{body: p.loopBody(), testsLast: true}
		p.expectAfterBody("while")
		s.condition = p.condition()
		return s
	case p.accept("delete"):
		s := &deleteStatement{array: p.arrayName()}
		if p.at("[") {
			s.key = p.subscript()
		}
		return s
	case p.loops > 0 && p.accept("break"):
		return breakFlow
	case p.loops > 0 && p.accept("continue"):
		return continueFlow
	case p.inRule && p.accept("next"):
		return nextFlow
	case p.inRule && p.accept("nextfile"):
		return nextFileFlow
	case p.accept("exit"):
		return &exitStatement{p.optionalExpression()}
	case p.function != nil && p.accept("return"):
		return &returnStatement{p.optionalExpression()}
	}
	return &expressionStatement{p.expression()}
}

func (p *parser) optionalExpression() expression {
	if p.atStatementEnd() {
		return nil
	}
	return p.expression()
}

func (p *parser) printStatement() statement {
	s := &printStatement{formatted: p.next().text == "printf"}
	p.inPrint, p.parens = true, 0
	switch {
	case p.atStatementEnd() || p.at(">", ">>", "|"):
	case p.atParenthesizedArguments():
		s.args = p.arguments(p.expression)
	default:
		s.args = p.list(p.expression)
	}
	p.inPrint = false
	if p.at(">", ">>", "|") {
		s.redirect = p.next().text
		s.destination = p.concatenation()
	}
	if s.formatted && len(s.args) == 0 {
		p.fail()
	}
	return s
}

// atParenthesizedArguments tells print (a, b) from print (a) b.
func (p *parser) atParenthesizedArguments() bool {
	start := p.pos
	defer func() { p.pos = start }()
	if !p.accept("(") || p.at(")") {
		return false
	}
	for depth := 1; depth > 0 && p.peek().kind != endToken; p.pos++ {
		if p.at("(") {
			depth++
		} else if p.at(")") {
			depth--
		}
	}
	return p.atStatementEnd() || p.at(">", ">>", "|")
}
