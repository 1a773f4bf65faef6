package script

import (
	"strconv"
	"strings"
)

// A formatter lays commands out as bash does when it prints them back. It declines what bash
// would have rewritten on reading it.
type formatter struct {
	strings.Builder
	indent int
}

// FormatFunction returns a definition as declare -f prints it, without the last newline.
func FormatFunction(function *Function) (text string, err error) {
	var f formatter
	err = new(scanner).attempt(func() { f.function(function) })
	return f.String(), err
}

// FormatWord returns a word as bash's messages give it.
func FormatWord(w *Word) (text string, err error) {
	var f formatter
	err = new(scanner).attempt(func() { f.word(w) })
	return f.String(), err
}

// FormatCommand returns a statement as BASH_COMMAND holds it.
func FormatCommand(s *Stmt) (text string, err error) {
	var f formatter
	err = new(scanner).attempt(func() {
		switch c := s.Cmd.(type) {
		case *For:
			f.forHeader(c)
		case *Case:
			f.caseHeader(c)
		case *Subshell:
			if len(c.Body) > 1 {
				decline("printing this command")
			}
			f.command(c)
			f.redirects(s)
		case *Simple:
			f.command(c)
			f.redirects(s)
		case *Cond, *ArithCommand:
			f.command(c)
		default:
			decline("printing this command")
		}
	})
	return f.String(), err
}

func (f *formatter) write(texts ...string) {
	for _, text := range texts {
		f.WriteString(text)
	}
}

func (f *formatter) newline() { f.write("\n", strings.Repeat(" ", f.indent)) }

func (f *formatter) word(w *Word) {
	for _, rewritten := range []string{"$'", `$"`, "\\\n"} {
		if strings.Contains(w.Raw, rewritten) {
			decline("printing a word with %q", rewritten)
		}
	}
	walkWords(func(node any) {
		switch part := node.(type) {
		case *Process:
			checkPlain(part.Source)
		case *Substitution:
			if !part.Backquoted {
				checkPlain(part.Source)
			}
		}
	}, w)
	if w.Assign == nil || !w.Assign.IsArray {
		f.write(w.Raw)
		return
	}
	f.write(strings.TrimSuffix(w.Raw, w.Assign.Value.Raw), "(")
	f.words(w.Assign.Elements, " ")
	f.write(")")
}

// checkPlain declines the source of a substitution unless bash prints it back unchanged.
func checkPlain(source string) {
	if strings.ContainsAny(source, "\n\t;&<>#(){}") || strings.Join(strings.Fields(source), " ") != source ||
		strings.Count(source, "|") != strings.Count(source, " | ") {
		decline("printing this command substitution")
	}
}

func (f *formatter) words(words []*Word, separator string) {
	for i, w := range words {
		if i > 0 {
			f.write(separator)
		}
		f.word(w)
	}
}

func (f *formatter) function(function *Function) {
	f.write(function.Name, " () ")
	f.newline()
	if _, ok := function.Body.Cmd.(*Group); ok {
		f.stmt(function.Body)
	} else {
		f.command(&Group{Body: []*Stmt{function.Body}})
	}
}

// list writes statements, and reports whether a semicolon may follow.
func (f *formatter) list(stmts []*Stmt) bool {
	for i, s := range stmts {
		if i > 0 && stmts[i-1].Background {
			f.write(" ")
		} else if i > 0 {
			f.write(";")
			f.newline()
		}
		if f.stmt(s); s.Background {
			f.write(" &")
		}
	}
	return len(stmts) > 0 && !stmts[len(stmts)-1].Background
}

// block writes statements one level in, and starts the line after them.
func (f *formatter) block(stmts []*Stmt, terminator string) {
	f.indent += 4
	if f.newline(); f.list(stmts) {
		f.write(terminator)
	}
	f.indent -= 4
	f.newline()
}

func (f *formatter) header(keyword string, cond []*Stmt, next string) {
	if f.write(keyword, " "); f.list(cond) {
		f.write(";")
	}
	f.write(" ", next)
}

func (f *formatter) stmt(s *Stmt) {
	if s.Negated {
		f.write("! ")
	}
	f.command(s.Cmd)
	f.redirects(s)
}

func (f *formatter) redirects(s *Stmt) {
	for _, r := range s.Redirects {
		if c, ok := s.Cmd.(*Simple); r.Body != nil || r.Var != "" || r.Op == "<>" || ok && len(c.Args)+len(c.Assigns) == 0 {
			decline("printing the redirection %s", r.Op)
		}
		fd, implied := strconv.Itoa(r.Fd), r.Op[0] == '<' && r.Fd == 0 || r.Op[0] != '<' && r.Fd == 1
		switch _, err := strconv.ParseUint(r.Target.Raw, 10, 16); {
		case r.Op != "<&" && r.Op != ">&":
			if implied {
				fd = ""
			}
			f.write(" ", fd, r.Op, " ")
		case r.Target.Raw == "-":
			f.write(" ", fd, ">&")
		case err == nil:
			f.write(" ", fd, r.Op)
		default:
			decline("printing the redirection %s%s", r.Op, r.Target.Raw)
		}
		f.word(r.Target)
	}
}

func (f *formatter) command(c Command) {
	switch c := c.(type) {
	case *Simple:
		f.words(append(c.Assigns[:len(c.Assigns):len(c.Assigns)], c.Args...), " ")
	case *Pipeline:
		for i, stage := range c.Stages {
			if i > 0 {
				f.write(" | ")
			}
			f.stmt(stage)
		}
	case *AndOr:
		for i, s := range c.Stmts {
			if f.stmt(s); i < len(c.Or) {
				f.write(map[bool]string{true: " || ", false: " && "}[c.Or[i]])
			}
		}
	case *Group:
		f.write("{ ")
		f.block(c.Body, "")
		f.write("}")
	case *Subshell:
		f.write("( ")
		f.list(c.Body)
		f.write(" )")
	case *If:
		f.ifClause(c)
	case *While:
		f.header(map[bool]string{true: "until", false: "while"}[c.Until], c.Cond, "do")
		f.block(c.Body, ";")
		f.write("done")
	case *For:
		f.forHeader(c)
		f.write(";")
		f.newline()
		f.write("do")
		f.block(c.Body, ";")
		f.write("done")
	case *Case:
		f.caseClause(c)
	case *ArithCommand:
		f.write("((")
		f.word(c.Expr)
		f.write("))")
	case *Cond:
		f.write("[[ ")
		f.cond(c)
		f.write(" ]]")
	case *Function:
		f.write("function ")
		f.function(c)
	default:
		decline("printing a function with this command")
	}
}

func (f *formatter) ifClause(c *If) {
	f.header("if", c.Conds[0], "then")
	f.block(c.Bodies[0], ";")
	if len(c.Bodies) > 1 {
		rest := c.Bodies[1]
		if len(c.Conds) > 1 {
			rest = []*Stmt{{Cmd: &If{Conds: c.Conds[1:], Bodies: c.Bodies[1:]}}}
		}
		f.write("else")
		f.block(rest, ";")
	}
	f.write("fi")
}

func (f *formatter) forHeader(c *For) {
	f.write("for ", c.Name, " in ")
	f.words(c.Items, " ")
}

func (f *formatter) caseHeader(c *Case) {
	f.write("case ")
	f.word(c.Subject)
	f.write(" in ")
}

func (f *formatter) caseClause(c *Case) {
	f.caseHeader(c)
	f.indent += 4
	for _, arm := range c.Arms {
		if len(arm.Body) == 0 {
			decline("printing an empty branch")
		}
		f.newline()
		f.words(arm.Patterns, " | ")
		f.write(")")
		f.block(arm.Body, "")
		f.write(arm.End)
	}
	f.indent -= 4
	f.newline()
	f.write("esac")
}

func (f *formatter) cond(c *Cond) {
	switch {
	case c.Op == "(":
		f.write("( ")
		f.cond(c.X)
		f.write(" )")
	case c.Op == "!" && c.X.Op == "!":
		f.cond(c.X.X)
	case c.Op == "!":
		f.write("! ")
		f.cond(c.X)
	case c.Y != nil:
		f.cond(c.X)
		f.write(" ", c.Op, " ")
		f.cond(c.Y)
	case len(c.Words) == 1:
		f.write(c.Op, " ")
		f.word(c.Words[0])
	default:
		f.words(c.Words, " "+c.Op+" ")
	}
}
