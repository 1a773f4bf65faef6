package shell

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/shell/array"
	"github.com/berth/berth/internal/shell/catalog"
	"github.com/berth/berth/internal/shell/quote"
	"github.com/berth/berth/internal/shell/script"
	"github.com/berth/berth/internal/shell/sys"
)

var keywords = strings.Fields("if then else elif fi case esac for select while until do done in function time { } ! [[ ]] coproc")

func builtinUnset(sh *Shell, c call) int {
	opts, names, ok := sh.parseOptions(c, "fnv")
	if !ok {
		return 2
	}
	if opts.has('f') && opts.has('v') {
		return sh.fail(1, "cannot simultaneously unset a function and a variable")
	}
	status := 0
	for _, name := range names {
		r, valid := parseReference(name)
		v, _ := sh.find(r.name)
		if !opts.has('f') && (!valid || r.indexed || v == nil && sh.functions[name] != nil) {
			sh.notInDash("unset " + name)
		}
		switch {
		case opts.has('f'), !opts.has('v') && (!valid || v == nil && !opts.has('n') && sh.functions[name] != nil):
			status = max(status, sh.unsetFunction(name))
		case !valid:
			status = sh.invalidName(name)
		case !opts.has('n'):
			status = max(status, sh.unsetVariable(r))
		case r.indexed || v.is(readonly):
			declineFlag("unset -n %s", name)
		case v.is(nameref):
			sh.remove(name)
		}
	}
	return status
}

func (sh *Shell) unsetFunction(name string) int {
	if f := sh.functions[name]; f != nil && f.readonly {
		return sh.fail(1, "%s: cannot unset: readonly function", name)
	}
	sh.functions = without(sh.functions, name)
	return 0
}

func (sh *Shell) unsetVariable(r reference) int {
	if slices.Contains(steeringNames, r.name) {
		return 0
	}
	r, v := sh.resolve(r)
	sh.mindLent(r.name)
	switch {
	case sh.isReadonly(r.name):
		return sh.fail(1, "%s: cannot unset: readonly variable", r.name)
	case !r.indexed:
		sh.remove(r.name)
	case v == nil:
	case v.table != nil:
		key := sh.locate(r).key
		sh.edit(r.name).table.Delete(key)
	case v.list != nil && r.whole():
		sh.edit(r.name).list = array.Of()
	case v.list != nil:
		p := sh.locate(r)
		if p.invalid {
			return sh.fail(1, "[%s]: bad array subscript", r.index)
		}
		sh.edit(r.name).list.Delete(p.position)
	case r.whole() || sh.subscript(r.index) != 0:
		return sh.fail(1, "%s: not an array variable", r.name)
	default:
		sh.remove(r.name)
	}
	return 0
}

func (f *function) flags() string {
	flags := "f"
	if f.readonly {
		flags += "r"
	}
	if f.exported {
		flags += "x"
	}
	return flags
}

func (f *function) text() string { return must(script.FormatFunction(f.Function)) + "\n" }

// declareFunctions is declare -f and -F.
func (sh *Shell) declareFunctions(opts options, names []string) int {
	if strings.Trim(opts.on+opts.off, "fFp") != "" {
		if strings.Trim(opts.on+opts.off, "fxr") != "" || len(names) == 0 || strings.Contains(opts.off, "r") {
			declineFlag("%s with these options", sh.builtin)
		}
		return sh.markFunctions(opts, names)
	}
	all, status := len(names) == 0, 0
	if all {
		names = slices.Sorted(maps.Keys(sh.functions))
	}
	for _, name := range names {
		f := sh.functions[name]
		if f == nil {
			if status = 1; strings.Contains(name, "=") {
				declineFlag("%s -f %s", sh.builtin, name)
			} else if opts.has('p') {
				sh.fail(1, "%s: not found", name)
			}
			continue
		}
		if !opts.has('F') {
			sh.print(f.text())
		}
		if (all || opts.has('p')) && (opts.has('F') || f.flags() != "f") {
			sh.print("declare -" + f.flags() + " " + name + "\n")
		} else if opts.has('F') {
			sh.print(name + "\n")
		}
	}
	return status
}

func (sh *Shell) markFunctions(opts options, names []string) int {
	status := 0
	for _, name := range names {
		old := sh.functions[name]
		if strings.ContainsAny(name, "=/") {
			declineFlag("%s -f %s", sh.builtin, name)
		}
		if old == nil {
			if status = 1; sh.builtin == "export" || sh.builtin == "readonly" {
				sh.fail(1, "%s: not a function", name)
			}
			continue
		}
		f := *old
		f.exported, f.readonly = (f.exported || opts.has('x')) && opts.off == "", f.readonly || opts.has('r')
		sh.functions = with(sh.functions, name, &f)
	}
	return status
}

func builtinBuiltin(sh *Shell, c call) int {
	_, args, ok := sh.parseOptions(c, "")
	switch {
	case !ok:
		return 2
	case len(args) == 0:
		return 0
	case !catalog.IsBuiltin(args[0]):
		return sh.fail(1, "%s: not a shell builtin", args[0])
	case builtins[args[0]] == nil:
		lacks(args[0])
	}
	sh.Descend()
	defer sh.Ascend()
	return sh.runBuiltin(c.shifted(len(c.args) - len(args)))
}

func builtinCommand(sh *Shell, c call) int {
	opts, args, ok := sh.parseOptions(c, "pvV")
	switch {
	case !ok:
		return 2
	case len(args) == 0:
		return 0
	case opts.has('p') && (opts.on != "p" || !catalog.IsBuiltin(args[0])):
		declineFlag("command -p")
	case opts.has('v') || opts.has('V'):
		status := 1
		for _, name := range args {
			status = min(status, sh.identify(name, opts.on[len(opts.on)-1] == 'V'))
		}
		return status
	}
	sh.Descend()
	defer sh.Ascend()
	if c = c.shifted(len(c.args) - len(args)); builtins[args[0]] != nil {
		return sh.runBuiltin(c)
	}
	c.last = false
	return sh.runProgram(c, scope{}, nil)
}

// A meaning is one of the things that a command name can stand for.
type meaning struct {
	kind string
	// path is that of a file.
	path string
}

// meanings returns what a name stands for: the first, or all.
func (sh *Shell) meanings(name string, all, functions, filesOnly bool) []meaning {
	var found []meaning
	_, aliased := sh.aliases[name]
	for kind, applies := range []bool{
		aliased && sh.has(expandAliases), slices.Contains(keywords, name), functions && sh.functions[name] != nil, catalog.IsBuiltin(name),
	} {
		if applies && !filesOnly {
			if found = append(found, meaning{kind: []string{"alias", "keyword", "function", "builtin"}[kind]}); !all {
				return found
			}
		}
	}
	if _, system := catalog.SystemName(name); system {
		declineFlag("asking about %s", name)
	}
	if strings.Contains(name, "/") {
		if info, err := sh.stat(name); err == nil && info.Kind == sys.Regular && info.Perm&0o111 != 0 {
			found = append(found, meaning{"file", name})
		}
		return found
	}
	return append(found, sh.filesNamed(name, all)...)
}

// filesNamed searches PATH. Where one of the machine's programs lies is a question about the machine.
func (sh *Shell) filesNamed(name string, all bool) []meaning {
	if name == "" {
		return nil
	}
	if _, known := sh.hashed[name]; known || sh.text("PATH") == "" {
		declineFlag("asking about the program %s", name)
	}
	var found []meaning
	for dir := range strings.SplitSeq(sh.text("PATH"), ":") {
		if isSystemDir(dir) {
			declineFlag("asking about the program %s", name)
		}
		path := inDir(dir, name)
		if info, err := sh.stat(path); err != nil || info.Kind != sys.Regular {
			continue
		} else if info.Perm&0o111 == 0 {
			declineFlag("asking about %s, which cannot run,", name)
		}
		if found = append(found, meaning{"file", path}); !all {
			break
		}
	}
	return found
}

func (sh *Shell) explain(name string, m meaning) string {
	switch m.kind {
	case "alias":
		return name + " is aliased to `" + sh.aliases[name] + "'\n"
	case "function":
		return name + " is a function\n" + sh.functions[name].text()
	case "file":
		return name + " is " + m.path + "\n"
	}
	return name + " is a shell " + m.kind + "\n"
}

// identify is command -v and -V.
func (sh *Shell) identify(name string, verbose bool) int {
	if sh.functions[name] == nil {
		sh.notInDash("command -v")
	}
	found := sh.meanings(name, false, true, false)
	switch {
	case len(found) == 0 && verbose:
		return sh.fail(1, "%s: not found", name)
	case len(found) == 0:
		return 1
	case verbose && found[0].kind == "file" && found[0].path[0] != '/':
		declineFlag("command -V %s", name)
	case verbose:
		return sh.print(sh.explain(name, found[0]))
	case found[0].kind == "alias":
		name = "alias " + name + "=" + quote.Single(sh.aliases[name])
	case found[0].kind == "file":
		name = found[0].path
	}
	return sh.print(name + "\n")
}

func builtinType(sh *Shell, c call) int {
	opts, names, ok := sh.parseOptions(c, "afptP")
	if !ok {
		return 2
	}
	form := strings.Trim(opts.on, "af")
	status := 0
	for _, name := range names {
		found := sh.meanings(name, opts.has('a'), !opts.has('f'), opts.has('P'))
		if len(found) == 0 {
			if status = 1; form == "" {
				sh.fail(1, "%s: not found", name)
			}
		}
		for _, m := range found {
			switch {
			case form == "":
				sh.print(sh.explain(name, m))
			case strings.HasSuffix(form, "t"):
				sh.print(m.kind + "\n")
			case m.kind == "file":
				sh.print(m.path + "\n")
			}
		}
	}
	return status
}

func builtinHash(sh *Shell, c call) int {
	opts, names, ok := sh.parseOptions(c, "dlp:rt")
	switch {
	case !ok:
		return 2
	case len(names) > 0 || opts.on != "r" && opts.on != "" || !sh.has(hashall) || opts.on == "" && len(sh.hashed) > 1:
		declineFlag("hash with these arguments")
	case opts.has('r'):
		sh.hashed = nil
		return 0
	}
	for _, h := range sh.hashed {
		return sh.print(fmt.Sprintf("hits\tcommand\n%4d\t%s\n", h.hits, h.path))
	}
	return sh.print("hash: hash table empty\n")
}
