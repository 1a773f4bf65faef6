// Package script turns shell source into the tree that the evaluator runs.
//
// mvdan.cc/sh/v3/syntax parses the command grammar. Bash gives a word its meaning only when it
// expands the word's text, by rules that depend on where it stands, so words are taken from the
// source again here and scanned by those rules. Where the two readings disagree about the end of
// a word, the script is declined.
package script

import (
	"slices"
	"strings"
)

// A Script is parsed source. Bash runs each line before it reads the next, so the lines ahead of
// a failure are kept.
type Script struct {
	Lines []*Line
	// Err is nil, a *SyntaxError or an *abandon.Declined.
	Err error
	// ErrOffset is where the line that failed starts.
	ErrOffset int
}

// A Line is what bash parses in one go: statements up to a newline that completes them.
type Line struct {
	Stmts []*Stmt
	// Start and End are offsets in the source. End is where the next line starts.
	Start, End int
	// Last is the number of its last physical line.
	Last int
	// Commands are the line's simple commands in source order, for alias expansion.
	Commands []*Simple
	// NeedsExtglob says that the line parses only while that option is on.
	NeedsExtglob bool
	// Warning is what bash says on reading the line, at line WarningLine.
	Warning     string
	WarningLine int
}

// A Stmt is a command with its redirections.
type Stmt struct {
	Cmd                 Command
	Redirects           []*Redirect
	Negated, Background bool
	// Line is the one that bash gives the command, which for most kinds is not its first.
	Line int
}

// A Command is a pointer to one of the types from Simple to Timed.
type Command interface{ command() }

// The commands.
type (
	// Simple is assignments followed by arguments.
	Simple struct {
		Assigns, Args []*Word
		Line          int
	}
	// Pipeline has two or more stages.
	Pipeline struct{ Stages []*Stmt }
	// AndOr is a chain of && and ||. Or[i] is the operator after Stmts[i].
	AndOr struct {
		Stmts []*Stmt
		Or    []bool
	}
	// Group is { Body; }.
	Group struct{ Body []*Stmt }
	// Subshell is ( Body ).
	Subshell struct{ Body []*Stmt }
	// If runs Bodies[i] for the first of Conds that succeeds. One more body is the else branch.
	If struct{ Conds, Bodies [][]*Stmt }
	// While is a while or an until loop.
	While struct {
		Until      bool
		Cond, Body []*Stmt
	}
	// For loops over words. Without "in", Items is "$@".
	For struct {
		Name  string
		Items []*Word
		Body  []*Stmt
	}
	// ArithFor is for ((Init; Cond; Step)).
	ArithFor struct {
		Init, Cond, Step *Word
		Body             []*Stmt
	}
	// Case is a case statement.
	Case struct {
		Subject *Word
		Arms    []*Arm
	}
	// ArithCommand is ((Expr)).
	ArithCommand struct{ Expr *Word }
	// Cond is [[ ]] or a part of it. Op is "&&", "||", "!" or "(" over X and Y, or a test of Words.
	Cond struct {
		Op    string
		X, Y  *Cond
		Words []*Word
	}
	// Function is a function's definition.
	Function struct {
		Name string
		Body *Stmt
		// Source is the body's text, by which the function is exported.
		Source string
	}
	// Timed is a pipeline after the word "time". Stmt may be nil.
	Timed struct {
		Posix bool
		Stmt  *Stmt
	}
)

func (*Simple) command()       {}
func (*Pipeline) command()     {}
func (*AndOr) command()        {}
func (*Group) command()        {}
func (*Subshell) command()     {}
func (*If) command()           {}
func (*While) command()        {}
func (*For) command()          {}
func (*ArithFor) command()     {}
func (*Case) command()         {}
func (*ArithCommand) command() {}
func (*Cond) command()         {}
func (*Function) command()     {}
func (*Timed) command()        {}

// An Arm is one branch of a Case. End is ";;", ";&" or ";;&".
type Arm struct {
	Patterns []*Word
	Body     []*Stmt
	End      string
}

// A Redirect is one redirection. For a here-document, Target is the delimiter.
type Redirect struct {
	Op string
	// Fd is the descriptor, given or implied. It means nothing if Var is set, as in {Var}>file.
	Fd     int
	Var    string
	Target *Word
	Body   *Word
}

// A Word is source text with its parts.
type Word struct {
	Raw    string
	Offset int
	Parts  []Part
	// Assign is set if the word has the form of an assignment.
	Assign *Assignment
}

// MayHaveBraces reports whether brace expansion could apply to the word.
func (w *Word) MayHaveBraces() bool {
	if w.Parts == nil {
		return strings.Contains(w.Raw, "{")
	}
	return slices.ContainsFunc(w.Parts, func(part Part) bool {
		text, ok := part.(*Text)
		return ok && !text.Quoted && strings.Contains(text.Value, "{")
	})
}

// Literal returns the word's value if it holds no expansion.
func (w *Word) Literal() (string, bool) {
	var text strings.Builder
	for _, part := range w.Parts {
		switch part := part.(type) {
		case *Text:
			text.WriteString(part.Value)
		case *Quoted:
			inner, ok := (&Word{Parts: part.Parts}).Literal()
			if !ok {
				return "", false
			}
			text.WriteString(inner)
		default:
			return "", false
		}
	}
	return text.String(), true
}

// An Assignment is Name[Index]+=Value, or an element of an array literal.
type Assignment struct {
	Name     string
	Index    string
	HasIndex bool
	Append   bool
	Value    *Word
	// IsArray says that Value is a parenthesised list of Elements. An element with a subscript
	// has an Assign without a Name.
	IsArray  bool
	Elements []*Word
}

// A Part is a pointer to one of the types from Text to Bad.
type Part interface{ part() }

// The parts of a word.
type (
	// Text is literal text, with its quoting removed.
	Text struct {
		Value  string
		Quoted bool
	}
	// Quoted is a string in double quotes.
	Quoted struct{ Parts []Part }
	// Tilde is ~User.
	Tilde struct{ User string }
	// Param is a parameter expansion. Op is spelled as in the source; "names" is ${!prefix*},
	// with the * or @ in Index. Arg and Arg2 are the operands, where present.
	Param struct {
		// Raw is its source, and Within the text around it that an error names.
		Raw, Within                string
		Name, Index                string
		HasIndex, Length, Indirect bool
		Op                         string
		Arg, Arg2                  *Word
	}
	// Substitution is $(Source) or `Source`.
	Substitution struct {
		Source     string
		Backquoted bool
	}
	// Process is <(Source), or >(Source) if Writes is set.
	Process struct {
		Source string
		Writes bool
	}
	// Arith is $((Expr)).
	Arith struct{ Expr *Word }
	// Bad is a ${…} that bash rejects when it comes to expand it.
	Bad struct{ Within string }
)

func (*Text) part()         {}
func (*Quoted) part()       {}
func (*Tilde) part()        {}
func (*Param) part()        {}
func (*Substitution) part() {}
func (*Process) part()      {}
func (*Arith) part()        {}
func (*Bad) part()          {}
