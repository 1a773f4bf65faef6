package jq

import (
	"io"
	"strings"
)

type options struct {
	nullInput, rawInput, slurp         bool
	rawOutput, joinsOutput, exitStatus bool
	style                              style
	files                              []string
	named                              *object
	positional                         array
}

var longOptions = map[string]string{
	"--null-input": "n", "--raw-input": "R", "--slurp": "s", "--raw-output": "r", "--join-output": "j", "--exit-status": "e",
	"--compact-output": "c", "--sort-keys": "S", "--ascii-output": "a", "--monochrome-output": "M", "--from-file": "f",
}

// parseOptions returns the program's source.
func (m *machine) parseOptions() string {
	m.named, m.positional = newObject(), array{}
	var letters string
	var operands, indents []string
	var positional func(string) value
	for args := m.Args[1:]; len(args) > 0; args = args[1:] {
		arg := args[0]
		take := func() string {
			if args = args[1:]; len(args) == 0 {
				decline("%s without a value", arg)
			}
			return args[0]
		}
		switch {
		case len(arg) < 2 || arg[0] != '-':
			if positional != nil && len(operands) > 0 {
				m.positional = append(m.positional, positional(arg))
			} else {
				operands = append(operands, arg)
			}
		case arg[1] != '-' && strings.Trim(arg[1:], "nRsrjecSaMf") == "":
			letters += arg[1:]
		case longOptions[arg] != "":
			letters += longOptions[arg]
		case arg == "--tab":
			indents = append(indents, "\t")
		case arg == "--indent":
			width := take()
			if len(width) != 1 || width < "0" || width > "7" {
				decline("--indent %s", width)
			}
			indents = append(indents, strings.Repeat(" ", int(width[0]-'0')))
		case positional == nil && (arg == "--args" || arg == "--jsonargs"):
			positional = m.converter(map[string]string{"--args": "--arg", "--jsonargs": "--argjson"}[arg])
		default:
			convert := m.converter(arg)
			if name, v := validText(take()), convert(take()); !m.named.has(name) && name != "ENV" && name != "ARGS" {
				m.named.set(name, v)
			} else {
				decline("with $%s set twice", name)
			}
		}
	}
	m.applyLetters(letters, indents)
	if len(operands) == 0 {
		if operands = []string{"."}; strings.Contains(letters, "f") {
			decline("-f without a file")
		}
	}
	if m.files = operands[1:]; len(m.files) == 0 {
		m.files = []string{"-"}
	}
	if strings.Contains(letters, "f") {
		return m.readFile(operands[0])
	}
	return validText(operands[0])
}

func (m *machine) applyLetters(letters string, indents []string) {
	has := func(letter string) bool { return strings.Contains(letters, letter) }
	m.nullInput, m.rawInput, m.slurp = has("n"), has("R"), has("s")
	m.rawOutput, m.joinsOutput, m.exitStatus = has("r") || has("j"), has("j"), has("e")
	if has("c") {
		indents = append(indents, "")
	}
	if len(indents) > 1 {
		decline("with several indentations")
	}
	m.style = style{indent: append(indents, "  ")[0], sortsKeys: has("S"), inASCII: has("a")}
}

// converter returns what makes a value of the argument of an option that sets a variable.
func (m *machine) converter(option string) func(string) value {
	switch option {
	case "--arg":
		return func(text string) value { return validText(text) }
	case "--argjson":
		return parseJSON
	case "--rawfile":
		return func(name string) value { return m.readFile(name) }
	case "--slurpfile":
		return func(name string) value {
			all := array{}
			for d := newDecoder(strings.NewReader(m.readFile(name)), chunkSize); d.more(); {
				all = append(all, d.value(0))
			}
			return all
		}
	}
	decline("%s", option)
	return nil
}

func (m *machine) readFile(name string) string {
	file, err := m.Open(name)
	if err != nil {
		decline("on a missing file")
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		decline("on a file that cannot be read")
	}
	return validText(string(data))
}
