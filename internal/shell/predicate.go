package shell

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/shell/script"
	"github.com/berth/berth/internal/shell/sys"
)

// parseInteger reads a decimal number as builtins do, with blanks around it.
func parseInteger(text string) (int64, bool) {
	n, err := strconv.ParseInt(strings.TrimRight(strings.TrimLeft(text, " \t\n\v\f\r"), " \t"), 10, 64)
	return n, err == nil
}

func (sh *Shell) unaryTest(op, arg string) bool {
	if strings.ContainsAny(op, "aovRN") {
		sh.notInDash("test " + op)
	}
	switch op {
	case "-z":
		return arg == ""
	case "-n":
		return arg != ""
	case "-t":
		if _, ok := parseInteger(arg); !ok {
			sh.notInDash("test -t " + arg)
		}
		return false
	case "-o":
		o, _ := findOption(setOptions, arg)
		return sh.has(o.bit)
	case "-v":
		return sh.isSet(arg)
	case "-R":
		v, _ := sh.find(arg)
		return v.is(nameref) && v.assigned
	case "-N":
		declineFlag("test -N")
	case "-h", "-L":
		info, err := sh.machine.Stat(sh.dir, arg, false)
		return err == nil && info.Kind == sys.Symlink
	}
	info, err := sh.stat(arg)
	return err == nil && fileTest(op[1], info)
}

// fileTest answers for root, who owns every file.
func fileTest(op byte, info sys.Info) bool {
	switch op {
	case 'f':
		return info.Kind == sys.Regular
	case 'b', 'c', 'd', 'p', 'S':
		return info.Kind == sys.Kind(op)
	case 's':
		return info.Size > 0
	case 'w':
		return !info.ReadOnly
	case 'x':
		return info.Kind == sys.Directory || info.Perm&0o111 != 0
	case 'u':
		return info.Perm&0o4000 != 0
	case 'g':
		return info.Perm&0o2000 != 0
	case 'k':
		return info.Perm&0o1000 != 0
	}
	return true
}

func (sh *Shell) isSet(name string) bool {
	if n, ok := parseInteger(name); ok {
		return n >= 0 && n <= int64(len(sh.args))
	}
	r, ok := parseReference(name)
	if !ok {
		return false
	}
	if v := sh.lookup(r.name); r.whole() && v != nil && v.table != nil {
		_, ok = v.table.Get(r.index)
		return ok
	}
	if target, _ := sh.resolve(r); target.indexed && !r.indexed {
		return false // bash looks for a variable with the subscript in its name
	}
	return sh.fetch(r).set
}

func ordered(op string, order int) bool {
	switch op {
	case "=", "==", "-eq":
		return order == 0
	case "!=", "-ne":
		return order != 0
	case "<", "-lt", "-ot":
		return order < 0
	case ">", "-gt", "-nt":
		return order > 0
	case "-le":
		return order <= 0
	}
	return order >= 0
}

func comparesNumbers(op string) bool {
	return op[0] == '-' && op != "-nt" && op != "-ot" && op != "-ef"
}

// binaryTest compares strings or files.
func (sh *Shell) binaryTest(left, op, right string) bool {
	if op[0] != '-' {
		return ordered(op, strings.Compare(left, right))
	}
	a, errA := sh.stat(left)
	b, errB := sh.stat(right)
	switch {
	case errA != nil || errB != nil:
		sh.notInDash("test " + op + " on a missing file")
		return op == "-nt" && errA == nil || op == "-ot" && errB == nil
	case op == "-ef":
		return must(sh.machine.RealPath(sh.dir, left)) == must(sh.machine.RealPath(sh.dir, right))
	}
	// Linux stamps files by a coarse clock, so two that are written in a row may tie.
	const tick = 10e6
	if gap := a.ModTime - b.ModTime; gap != 0 && gap < tick && gap > -tick {
		declineFlag("test %s on files of nearly the same age", op)
	}
	return ordered(op, cmp.Compare(a.ModTime, b.ModTime))
}

// A tester evaluates the arguments of test. After an error, the rest of it means nothing.
type tester struct {
	sh   *Shell
	args []string
	// closer is the ] that was cut from args, which some messages name.
	closer  string
	problem string
}

func builtinTest(sh *Shell, c call) int {
	t := tester{sh: sh, args: c.args[1:]}
	if c.args[0] == "[" {
		if t.closer = c.args[len(c.args)-1]; t.closer != "]" {
			return sh.fail(2, "missing `]'")
		}
		t.args = t.args[:len(t.args)-1]
	}
	result := t.counted()
	if len(t.args) > 0 && strings.HasPrefix(t.args[0], "-") {
		t.fail("syntax error: `%s' unexpected", t.args[0])
	} else if len(t.args) > 0 {
		t.fail("too many arguments")
	}
	if t.problem != "" {
		return sh.fail(2, "%s", t.problem)
	}
	return statusOf(result)
}

func (t *tester) fail(format string, args ...any) bool {
	t.problem, t.args = cmp.Or(t.problem, fmt.Sprintf(format, args...)), nil
	return false
}

func (t *tester) take() string {
	arg := t.args[0]
	t.args = t.args[1:]
	return arg
}

// counted applies POSIX's rules, which go by the number of arguments.
func (t *tester) counted() bool {
	a, n := t.args, len(t.args)
	switch {
	case n <= 1:
		return n == 1 && t.take() != ""
	case n == 3 && script.IsBinaryTest(a[1]):
		return t.binary()
	case n == 3 && (a[1] == "-a" || a[1] == "-o"):
		t.args = nil
		return a[0] != "" && a[2] != "" || a[1] == "-o" && a[0]+a[2] != ""
	case n <= 4 && a[0] == "!":
		if t.take(); a[1] == "!" || n == 4 && !script.IsBinaryTest(a[2]) {
			t.sh.notInDash("this use of ! in test")
		}
		return !t.counted()
	case n == 2 && script.IsUnaryTest(a[0]):
		return t.sh.unaryTest(t.take(), t.take())
	case n == 2:
		return t.fail("%s: unary operator expected", a[0])
	case n <= 4 && a[0] == "(" && a[n-1] == ")":
		t.args = a[1 : n-1]
		return t.counted()
	case n == 3:
		return t.fail("%s: binary operator expected", a[1])
	}
	return t.or()
}

func (t *tester) accept(word string) bool {
	return len(t.args) > 0 && t.args[0] == word && t.take() != ""
}

func (t *tester) or() bool {
	result := t.and()
	for t.accept("-o") {
		result = t.and() || result
	}
	return result
}

func (t *tester) and() bool {
	result := t.term()
	for t.accept("-a") {
		result = t.term() && result
	}
	return result
}

func (t *tester) term() bool {
	t.sh.Descend()
	defer t.sh.Ascend()
	switch {
	case len(t.args) == 0:
		return t.fail("argument expected")
	case t.accept("!"):
		return !t.term()
	case t.accept("("):
		result := t.or()
		if t.accept(")") {
			return result
		} else if found := append(t.args, t.closer)[0]; len(t.args) > 0 || found != "" {
			return t.fail("`)' expected, found %s", found)
		}
		return t.fail("`)' expected")
	case len(t.args) >= 3 && script.IsBinaryTest(t.args[1]):
		return t.binary()
	case len(t.args) >= 2 && script.IsUnaryTest(t.args[0]):
		if _, ok := parseInteger(t.args[1]); !ok && t.args[0] == "-t" {
			declineFlag("test -t without a number")
		}
		return t.sh.unaryTest(t.take(), t.take())
	}
	if strings.HasPrefix(t.args[0], "-") {
		t.sh.notInDash("test with the operand " + t.args[0])
	}
	return t.take() != ""
}

func (t *tester) binary() bool {
	left, op, right := t.take(), t.take(), t.take()
	if op == "==" {
		t.sh.notInDash("test ==")
	}
	if !comparesNumbers(op) {
		return t.sh.binaryTest(left, op, right)
	}
	a, ok := parseInteger(left)
	if !ok {
		return t.fail("%s: integer expression expected", left)
	}
	b, ok := parseInteger(right)
	if !ok {
		return t.fail("%s: integer expression expected", right)
	}
	return ordered(op, cmp.Compare(a, b))
}
