package find

import (
	"slices"

	"github.com/berth/berth/internal/tools/walk"
)

const maxNesting = 200

func (f *finder) at(words ...string) bool {
	return len(f.args) > 0 && slices.Contains(words, f.args[0])
}

func (f *finder) accept(words ...string) bool {
	if !f.at(words...) {
		return false
	}
	f.previous, f.args = f.args[0], f.args[1:]
	return true
}

// argument returns the next word, which the primary that was just read needs.
func (f *finder) argument() string {
	if len(f.args) == 0 {
		f.Decline("%s without an argument", f.previous)
	}
	argument := f.args[0]
	f.args = f.args[1:]
	return argument
}

func (f *finder) parseExpression() {
	test := always
	if len(f.args) > 0 {
		test = f.alternatives()
	}
	if len(f.args) > 0 { // GNU's optimizer swaps the sides of a comma, and so its result.
		f.Decline("with a comma or an unmatched parenthesis")
	}
	if f.hasDelete && f.hasPrune && !f.depthFirst {
		f.Decline("-delete with -prune")
	}
	f.depthFirst = f.depthFirst || f.hasDelete
	if f.expression = test; !f.hasAction {
		show := f.printer('\n')
		f.expression = func(e *walk.Entry) bool { return test(e) && show(e) }
	}
}

func always(*walk.Entry) bool { return true }
func never(*walk.Entry) bool  { return false }

// sequence evaluates operands in order, until one gives the decisive result.
func (f *finder) sequence(operands []predicate, decisive bool) predicate {
	if len(operands) == 1 {
		return operands[0]
	}
	return func(e *walk.Entry) (result bool) {
		for _, operand := range operands {
			if result = operand(e); result == decisive || f.walker.Stopped {
				break
			}
		}
		return result && !f.walker.Stopped
	}
}

func (f *finder) alternatives() predicate {
	operands := []predicate{f.conjunction()}
	for f.accept("-o", "-or") {
		operands = append(operands, f.conjunction())
	}
	return f.sequence(operands, true)
}

func (f *finder) conjunction() predicate {
	operands := []predicate{f.operand()}
	for len(f.args) > 0 && !f.at(")", ",", "-o", "-or") {
		f.accept("-a", "-and")
		operands = append(operands, f.operand())
	}
	return f.sequence(operands, false)
}

func (f *finder) operand() predicate {
	if f.nesting++; f.nesting > maxNesting {
		f.Decline("with an expression nested so deeply")
	}
	defer func() { f.nesting-- }()
	switch {
	case len(f.args) == 0 || f.at(")", ","):
		f.Decline("with an operand missing after %s", f.previous)
	case f.accept("!", "-not"):
		operand := f.operand()
		return func(e *walk.Entry) bool { return !operand(e) && !f.walker.Stopped }
	case f.accept("("):
		inner := f.alternatives()
		if !f.accept(")") {
			f.Decline("with a comma or an unmatched parenthesis")
		}
		return inner
	case !startsExpression(f.args[0]):
		f.strayPath(f.args[0])
	}
	f.previous, f.args = f.args[0], f.args[1:]
	for _, parse := range []func(string) predicate{f.option, f.nameTest, f.metadataTest, f.action} {
		if primary := parse(f.previous); primary != nil {
			return primary
		}
	}
	f.Decline("%s", f.previous)
	return nil
}

// strayPath reports what an unquoted wildcard usually leads to.
func (f *finder) strayPath(path string) {
	if !slices.Contains([]string{"-name", "-iname", "-path", "-ipath", "-type"}, f.previous) {
		f.Decline("with a path after %s", f.previous)
	}
	f.Errorf("paths must precede expression: `%s'", path)
	if _, err := f.FS.Stat(path); err == nil {
		f.Errorf("possible unquoted pattern after predicate `%s'?", f.previous)
	}
	f.Exit(1)
}
