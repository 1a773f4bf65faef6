// Package awk is awk as Debian 12's mawk 1.3.4 runs it, for the isolate's guest.
//
// It serves programs that mawk accepts. A syntax error, nearly every run-time error and each of
// mawk's compiled limits declines, so that the message comes from mawk itself.
package awk

import (
	"io"
	"path"
	"strings"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/shell/program"
)

// Main runs awk and returns its exit status.
func Main(p *program.Proc) int {
	source, assignments, operands := parseOptions(p)
	m := newMachine(p, parse(source))
	m.code.globals[argvName].array.at(m, number(0)).set(text(path.Base(p.Args[0])))
	for i, operand := range operands {
		m.code.globals[argvName].array.at(m, number(float64(i+1))).set(input(operand))
	}
	m.argc.set(number(float64(len(operands) + 1)))
	for _, assignment := range assignments {
		if !m.assignOperand(assignment) {
			decline("-v %s", assignment)
		}
	}
	return m.run()
}

func parseOptions(p *program.Proc) (source string, assignments, operands []string) {
	args := p.Args[1:]
	fromFile := false
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		option, argument := args[0][:2], args[0][2:]
		args = args[1:]
		if option+argument == "--" {
			break
		}
		if argument == "" && len(args) > 0 && strings.ContainsAny(option, "Fvf") {
			argument, args = args[0], args[1:]
		} else if argument == "" {
			decline("%s", option)
		}
		switch option {
		case "-F":
			assignments = append(assignments, "FS="+argument)
		case "-v":
			assignments = append(assignments, argument)
		case "-f":
			source, fromFile = source+readProgram(p, argument)+"\n", true
		default:
			decline("%s", option+argument)
		}
	}
	if fromFile {
		return source, assignments, args
	}
	if len(args) == 0 {
		decline("without a program")
	}
	return args[0], assignments, args[1:]
}

func readProgram(p *program.Proc, name string) string {
	if name == "-" {
		decline("-f -")
	}
	file, err := p.Open(name)
	if err != nil {
		decline("-f with a missing file")
	}
	source, err := io.ReadAll(file)
	if err != nil || file.Close() != nil {
		decline("-f with an unreadable file")
	}
	return string(source)
}

// assignOperand performs name=value, and reports whether the operand had that form.
func (m *machine) assignOperand(operand string) bool {
	name, raw, found := strings.Cut(operand, "=")
	if !found || name == "" || nameLength(name) != len(name) {
		return false
	}
	v := m.code.globals[name]
	if isReserved(name) || name == "NF" || m.code.functions[name] != nil || v != nil && v.root().use == asArray {
		decline("with an assignment to %s", name)
	}
	if v != nil {
		m.store(v.locate(m), input(unescape(raw)))
	}
	return true
}

// decline abandons the attempt. It never returns.
func decline(format string, args ...any) {
	panic(abandon.Decline(abandon.Flag, "awk "+format, args...))
}
