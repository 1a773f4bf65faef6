// Package inspect tells from a script's text alone which programs it names, and what the isolate is
// sure to lack for it. The report is a hint for routing and policy, not a boundary: a script can
// compute a program's name.
package inspect

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/shell/catalog"
	"github.com/berth/berth/internal/shell/script"
)

const (
	// maxNesting bounds scripts within scripts, and programs that run programs.
	maxNesting = 32
	// scriptCost is the work of starting on a script, in bytes parsed.
	scriptCost = 64
	// maxNames bounds each list of the report.
	maxNames = 256
	// maxNameLength is that of a file name.
	maxNameLength = 255
)

// A Report describes a script.
type Report struct {
	// Programs holds the programs and builtins that the script names, without their directories, in
	// order of appearance. The functions that it defines are left out.
	Programs []string
	// Lacks names the programs and constructs for which the isolate would decline it.
	Lacks []string
}

type inspector struct {
	has func(string) bool
	// names holds command names as written.
	names, constructs []string
	defined           map[string]bool
	// open says that the script may define commands out of sight.
	open bool
	// work is how much more source may be parsed.
	work, depth int
}

// Command inspects a script for bash -c. has reports the isolate's host-side utilities. A syntax
// error is not a lack, since the isolate reports it as bash does.
func Command(source string, has func(program string) bool) Report {
	in := inspector{has: has, defined: map[string]bool{}, work: 4*len(source) + 1024*scriptCost}
	in.script(source)
	report := Report{Lacks: in.constructs}
	for _, name := range in.names {
		if in.defined[name] {
			continue
		}
		add(&report.Programs, path.Base(name))
		if in.lacks(name) {
			add(&report.Lacks, name)
		}
	}
	return report
}

func add(list *[]string, name string) {
	if name = name[:min(len(name), maxNameLength)]; len(*list) < maxNames && !slices.Contains(*list, name) {
		*list = append(*list, name)
	}
}

func (in *inspector) lacks(name string) bool {
	if base, ok := catalog.SystemName(name); ok {
		return !slices.Contains(catalog.Programs, base) && !in.has(base)
	}
	if strings.Contains(name, "/") {
		return path.IsAbs(name) && !strings.HasPrefix(name, "/workspace/") && !strings.HasPrefix(name, "/tmp/")
	}
	return !in.open && !slices.Contains(catalog.Builtins, name) && !slices.Contains(catalog.Programs, name) && !in.has(name)
}

// descend reports whether there is room to look deeper. Its caller takes back the depth.
func (in *inspector) descend(size int) bool {
	in.depth++
	if in.work -= size; in.work < 0 || in.depth > maxNesting {
		add(&in.constructs, "a script nested this deeply")
		return false
	}
	return true
}

func (in *inspector) script(source string) {
	defer func() { in.depth-- }()
	if !in.descend(len(source) + scriptCost) {
		return
	}
	parsed := script.Parse(source, 1)
	for _, line := range parsed.Lines {
		script.Walk(line.Stmts, in.visit)
	}
	if declined := new(abandon.Declined); errors.As(parsed.Err, &declined) {
		add(&in.constructs, strings.TrimSuffix(declined.Reason, " needs Linux"))
	}
}

func (in *inspector) visit(node any) {
	switch n := node.(type) {
	case *script.Function:
		in.defined[n.Name] = true
	case *script.Timed:
		add(&in.constructs, "time")
	case *script.Substitution:
		in.script(n.Source)
	case *script.Process:
		in.script(n.Source)
	case *script.Word:
		in.open = in.open || n.Assign != nil && n.Assign.Name == "PATH"
	case *script.Simple:
		args := make([]string, len(n.Args))
		for i, w := range n.Args {
			args[i] = literal(w, i == 0)
		}
		in.command(args)
	}
}

// unknown stands for text that only running the script would tell.
const unknown = "${unknown}"

// literal returns a word's value with its expansions as unknown, which is still fit to be parsed.
func literal(w *script.Word, isName bool) string {
	if w.Assign != nil && w.Assign.IsArray || isName && (w.MayHaveBraces() || strings.ContainsAny(w.Raw, "*?")) {
		return unknown
	}
	var text strings.Builder
	writeParts(&text, w.Parts)
	return text.String()
}

func writeParts(text *strings.Builder, parts []script.Part) {
	for _, part := range parts {
		switch part := part.(type) {
		case *script.Text:
			text.WriteString(part.Value)
		case *script.Quoted:
			writeParts(text, part.Parts)
		default:
			text.WriteString(unknown)
		}
	}
}

func (in *inspector) command(args []string) {
	defer func() { in.depth-- }()
	if !in.descend(0) || len(args) == 0 || args[0] == "" || strings.Contains(args[0], unknown) {
		return
	}
	if add(&in.names, args[0]); len(in.names) == maxNames {
		add(&in.constructs, "a script with so many programs")
	}
	switch name, args := path.Base(args[0]), args[1:]; name {
	case "bash", "sh", "dash", "zsh", "ksh":
		in.shell(args)
	case "eval":
		source := strings.Join(args, " ")
		in.open = in.open || strings.Contains(source, unknown)
		in.script(source)
	case "trap":
		if len(args) > 1 && args[0] != "-" && !strings.HasPrefix(args[0], "-") && strings.Trim(args[0], "0123456789") != "" {
			in.script(args[0])
		}
	case "source", ".", "alias":
		in.open = true
	case "find":
		in.find(args)
	default:
		if w, ok := wrappers[name]; ok {
			in.command(w.wrapped(args))
		}
	}
}

func (in *inspector) shell(args []string) {
	hasCommand := false
	for ; len(args) > 0 && len(args[0]) > 1 && (args[0][0] == '-' || args[0][0] == '+'); args = args[1:] {
		if word := args[0]; word[1] != '-' {
			hasCommand = hasCommand || strings.Contains(word, "c")
			args = args[min(strings.Count(strings.ToLower(word), "o"), len(args)-1):]
		}
	}
	if hasCommand && len(args) > 0 {
		in.script(args[0])
	}
}

func (in *inspector) find(args []string) {
	for i := 0; i < len(args); i++ {
		if slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, args[i]) {
			start := i + 1
			for i < len(args) && args[i] != ";" && (args[i] != "+" || args[i-1] != "{}") {
				i++
			}
			if start < i && !strings.Contains(args[start], "{}") {
				in.command(args[start:i])
			}
		}
	}
}
