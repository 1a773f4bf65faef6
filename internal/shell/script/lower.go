package script

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (l *lowering) stmts(list []*syntax.Stmt) []*Stmt {
	out := make([]*Stmt, len(list))
	for i, s := range list {
		out[i] = l.stmt(s)
	}
	return out
}

func (l *lowering) body(list []*syntax.Stmt) []*Stmt {
	if len(list) == 0 {
		decline("an empty list of commands")
	}
	return l.stmts(list)
}

func (l *lowering) stmt(s *syntax.Stmt) *Stmt {
	out := &Stmt{Negated: s.Negated, Background: s.Background, Line: l.lineOf(offset(s.Pos()))}
	out.Cmd = l.command(s)
	for _, r := range s.Redirs {
		out.Redirects = append(out.Redirects, l.redirect(r))
	}
	if c, ok := out.Cmd.(*Simple); ok {
		if c.Line == 0 {
			c.Line = out.Line
		}
		out.Line = c.Line
		return out
	}
	switch s.Cmd.(type) {
	case *syntax.Subshell, *syntax.ArithmCmd:
		out.Line = l.lineOf(offset(s.Cmd.End()) - 1)
	}
	return out
}

func (l *lowering) command(s *syntax.Stmt) Command {
	switch c := s.Cmd.(type) {
	case nil:
		return &Simple{}
	case *syntax.CallExpr:
		return l.call(c)
	case *syntax.DeclClause:
		return l.declaration(c)
	case *syntax.BinaryCmd:
		return l.chain(c)
	case *syntax.Block:
		return &Group{Body: l.body(c.Stmts)}
	case *syntax.Subshell:
		return &Subshell{Body: l.body(c.Stmts)}
	case *syntax.IfClause:
		return l.ifClause(c)
	case *syntax.WhileClause:
		return &While{Until: c.Until, Cond: l.body(c.Cond), Body: l.body(c.Do)}
	case *syntax.ForClause:
		return l.forClause(c)
	case *syntax.CaseClause:
		return l.caseClause(c)
	case *syntax.ArithmCmd:
		return &ArithCommand{Expr: l.word(l.src[offset(c.Left)+2:offset(c.Right)], Arithmetic)}
	case *syntax.TestClause:
		cond, end := l.cond(l.src, offset(c.Left))
		l.agree(c, end)
		return cond
	case *syntax.FuncDecl:
		return l.function(c)
	case *syntax.TimeClause:
		timed := &Timed{Posix: c.PosixFormat}
		if c.Stmt != nil {
			timed.Stmt = l.stmt(c.Stmt)
		}
		return timed
	}
	decline("coproc")
	return nil
}

// chain flattens a run of && and ||, or of pipes. The parser nests both to the left.
func (l *lowering) chain(c *syntax.BinaryCmd) Command {
	isPipe := func(c *syntax.BinaryCmd) bool { return c.Op == syntax.Pipe || c.Op == syntax.PipeAll }
	links := []*syntax.BinaryCmd{c}
	for {
		left := links[len(links)-1].X
		inner, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || left.Negated || isPipe(inner) != isPipe(c) {
			break
		}
		links = append(links, inner)
	}
	slices.Reverse(links)
	stmts, ors := []*Stmt{l.stmt(links[0].X)}, []bool{}
	for _, link := range links {
		if last := stmts[len(stmts)-1]; link.Op == syntax.PipeAll {
			last.Redirects = append(last.Redirects, &Redirect{Op: ">&", Fd: 2, Target: l.word("1", Operand)})
		}
		stmts, ors = append(stmts, l.stmt(link.Y)), append(ors, link.Op == syntax.OrStmt)
		if _, timed := link.Y.Cmd.(*syntax.TimeClause); isPipe(c) && (timed || link.Y.Negated) {
			decline("time or ! within a pipeline")
		}
	}
	if isPipe(c) {
		return &Pipeline{Stages: stmts}
	}
	return &AndOr{Stmts: stmts, Or: ors}
}

func (l *lowering) ifClause(c *syntax.IfClause) *If {
	out := &If{}
	for ; c != nil; c = c.Else {
		if c.ThenPos.IsValid() {
			out.Conds = append(out.Conds, l.body(c.Cond))
		}
		out.Bodies = append(out.Bodies, l.body(c.Then))
	}
	return out
}

func (l *lowering) forClause(c *syntax.ForClause) Command {
	if c.Select {
		decline("select")
	}
	if loop, ok := c.Loop.(*syntax.WordIter); ok {
		out := &For{Name: l.wordAt(loop.Name, Operand).Raw, Items: l.words(loop.Items, Argument)}
		if !loop.InPos.IsValid() {
			out.Items = []*Word{l.word(`"$@"`, Argument)}
		}
		out.Body = l.body(c.Do)
		return out
	}
	header := l.src[offset(c.Loop.Pos())+2 : offset(c.Loop.End())-2]
	var exprs [3]*Word
	for i := range exprs {
		n := l.find(header+";", ';')
		if n < 0 || (n == len(header)) != (i == 2) {
			decline("this arithmetic for loop")
		}
		exprs[i], header = l.word(strings.TrimLeft(header[:n], " \t"), Arithmetic), header[min(n+1, len(header)):]
	}
	return &ArithFor{Init: exprs[0], Cond: exprs[1], Step: exprs[2], Body: l.body(c.Do)}
}

func (l *lowering) caseClause(c *syntax.CaseClause) *Case {
	out := &Case{Subject: l.wordAt(c.Word, Operand)}
	for _, item := range c.Items {
		out.Arms = append(out.Arms, &Arm{Patterns: l.words(item.Patterns, Operand), Body: l.stmts(item.Stmts), End: item.Op.String()})
	}
	return out
}

func (l *lowering) function(c *syntax.FuncDecl) *Function {
	if c.Name == nil {
		decline("a function without one name")
	}
	f := &Function{Name: l.src[offset(c.Name.Pos()):offset(c.Name.End())], Body: l.stmt(c.Body)}
	switch f.Body.Cmd.(type) {
	case *Simple, *Pipeline, *AndOr, *Function, *Timed:
		decline("a function whose body is no compound command")
	}
	if f.Body.Negated || strings.ContainsAny(f.Name, "$`\\'\"=") {
		decline("the function %s", f.Name)
	}
	f.Source = l.src[offset(c.Body.Pos()):l.stmtEnd(c.Body)]
	return f
}

// IsDeclaration reports whether the builtin name takes assignments as arguments.
func IsDeclaration(name string) bool {
	switch name {
	case "declare", "typeset", "local", "export", "readonly", "alias":
		return true
	}
	return false
}

func (l *lowering) call(c *syntax.CallExpr) *Simple {
	out := &Simple{}
	for _, a := range c.Assigns {
		w := l.assignment(l.src, offset(a.Pos()), true)
		if w == nil {
			decline("an assignment that bash may read otherwise")
		}
		if a.Value != nil || a.Array != nil {
			l.agree(a, w.Offset+len(w.Raw))
		}
		out.Assigns = append(out.Assigns, w)
	}
	if out.Args = l.words(c.Args, Argument); len(out.Args) == 0 {
		return l.placed(out)
	}
	name := out.Args[0].Raw
	if n := NameLength(name); name == "in" || name == "]]" || name == "else" && len(out.Assigns) == 0 || strings.HasPrefix(name, "!(") ||
		n > 0 && (at(name, n) == '[' || l.assignment(name, 0, true) != nil) {
		decline("the command name %s", name)
	}
	if IsDeclaration(name) {
		for _, w := range out.Args[1:] {
			if a := l.assignment(w.Raw, 0, true); a != nil {
				w.Assign = a.Assign
			}
		}
	}
	return l.placed(out)
}

func (l *lowering) declaration(c *syntax.DeclClause) *Simple {
	out := &Simple{Args: []*Word{l.wordAt(c.Variant, Argument)}}
	for _, a := range c.Args {
		start := offset(a.Pos())
		w := l.assignment(l.src, start, true)
		if w == nil || !w.Assign.IsArray {
			plain := l.word(l.src[start:l.wordEnd(l.src, start)], Argument)
			if w != nil && w.Raw == plain.Raw && IsDeclaration(out.Args[0].Raw) {
				plain.Assign = w.Assign
			}
			w, plain.Offset = plain, start
		}
		if a.Value != nil || a.Array != nil || a.Index != nil && strings.Count(w.Raw, "]") == 0 {
			l.agree(a, start+len(w.Raw))
		}
		out.Args = append(out.Args, w)
	}
	return l.placed(out)
}

// placed gives a command its line: the one that bash has reached when it knows it to be a command.
func (l *lowering) placed(c *Simple) *Simple {
	w := c.Args
	if len(c.Assigns) > 0 {
		w = c.Assigns[:1]
	}
	last := w[min(1, len(w)-1)]
	c.Line = l.lineOf(last.Offset + len(last.Raw))
	l.line.Commands = append(l.line.Commands, c)
	return c
}

func (l *lowering) redirect(r *syntax.Redirect) *Redirect {
	out := &Redirect{Op: r.Op.String(), Fd: 1, Target: l.wordAt(r.Word, Operand)}
	if out.Op[0] == '<' {
		out.Fd = 0
	}
	if r.N != nil {
		fd, err := strconv.ParseInt(r.N.Value, 10, 32)
		out.Fd, out.Var = int(fd), strings.Trim(r.N.Value, "{}")
		switch {
		case out.Op[0] == '&', err != nil && !IsName(out.Var):
			decline("the redirection %s%s", r.N.Value, out.Op)
		case err == nil:
			out.Var = ""
		}
	}
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		out.Body = l.hereDocument(r, out.Target)
	}
	return out
}
