package shell

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/shell/quote"
	"github.com/berth/berth/internal/shell/script"
)

// maxAliases bounds the substitutions in one line.
const maxAliases = 200

// An aliasSpan is the text that an alias put into a line, in which it is not expanded again.
type aliasSpan struct {
	name       string
	start, end int
	// chains says that its value ends in a blank, so the word after it is expanded too.
	chains bool
}

// aliasedLine returns where the ith line starts, if an alias applies to it.
func (sh *Shell) aliasedLine(src string, parsed *script.Script, i int) (start int, found bool) {
	if len(sh.aliases) == 0 || !sh.has(expandAliases) {
		return 0, false
	}
	if i == len(parsed.Lines) {
		return parsed.ErrOffset, parsed.Err != nil && sh.nextAlias(firstWord(src[parsed.ErrOffset:]), nil) != nil
	}
	line := parsed.Lines[i]
	script.Walk(line.Stmts, func(node any) {
		if f, ok := node.(*script.Function); ok && sh.aliases[f.Name] != "" {
			decline("a function named as an alias")
		}
	})
	return line.Start, sh.nextAlias(line, nil) != nil
}

// firstWord stands in for a line that does not parse, which an alias at its start may yet mend.
func firstWord(src string) *script.Line {
	rest := strings.TrimLeft(src, " \t\n")
	word := &script.Word{Raw: rest[:strings.IndexAny(rest+" ", " \t\n;|&")], Offset: len(src) - len(rest)}
	return &script.Line{Commands: []*script.Simple{{Args: []*script.Word{word}}}}
}

// nextAlias returns the first word of a line that is an alias to expand.
func (sh *Shell) nextAlias(line *script.Line, spans []aliasSpan) *script.Word {
	for _, c := range line.Commands {
		for i, w := range c.Args {
			_, isAlias := sh.aliases[w.Raw]
			eligible := i == 0
			follows := false
			for _, span := range slices.Backward(spans) {
				within := span.start <= w.Offset && w.Offset < span.end
				first := i > 0 && c.Args[i-1].Offset < span.start && within
				if i > 0 && c.Args[i-1].Offset < span.end && span.end <= w.Offset {
					follows = span.chains // of aliases that end together, the outermost decides
				}
				isAlias = isAlias && (!within || span.name != w.Raw)
				eligible = eligible || first
			}
			if isAlias && (eligible || follows) {
				return w
			}
		}
	}
	return nil
}

// expandAliases substitutes the aliases in the first line of src.
func (sh *Shell) expandAliases(src string, number int) string {
	var spans []aliasSpan
	for range maxAliases {
		parsed := script.Parse(src, number)
		w := sh.nextAlias(append(parsed.Lines, firstWord(src))[0], spans)
		if w == nil && len(parsed.Lines) > 0 {
			return src
		} else if w == nil {
			break
		}
		text := sh.aliases[w.Raw]
		if strings.Contains(text, "\n") || strings.Contains(text, "<<") || strings.HasSuffix(text, `\`) {
			break
		}
		for i := range spans {
			if growth := len(text) + 1 - len(w.Raw); spans[i].start > w.Offset {
				spans[i].start, spans[i].end = spans[i].start+growth, spans[i].end+growth
			} else if spans[i].end > w.Offset {
				spans[i].end += growth
			}
		}
		spans = append(spans, aliasSpan{w.Raw, w.Offset, w.Offset + len(text), strings.TrimRight(text, " \t") != text})
		if script.Parse(text+"\n:", 1).Err != nil && strings.ContainsAny(text, "'\"`") {
			break
		}
		src = src[:w.Offset] + text + " " + src[w.Offset+len(w.Raw):]
	}
	decline("an alias that changes the structure of its line")
	return ""
}

func builtinAlias(sh *Shell, c call) int {
	opts, args, ok := sh.parseOptions(c, "p")
	if !ok {
		return 2
	}
	show := func(name string) int {
		if strings.HasPrefix(name, "-") {
			declineFlag("alias %s", name)
		}
		return sh.print("alias " + name + "=" + quote.Single(sh.aliases[name]) + "\n")
	}
	if len(args) == 0 || opts.has('p') {
		for _, name := range slices.Sorted(maps.Keys(sh.aliases)) {
			show(name)
		}
	}
	status := 0
	for _, arg := range args {
		name, text, defines := strings.Cut(arg, "=")
		_, known := sh.aliases[arg]
		switch {
		case known:
			show(arg)
		case !defines || name == "":
			status = sh.fail(1, "%s: not found", arg)
		case strings.ContainsAny(name, " \t\n|&;()<>'\"\\`$/"):
			status = sh.fail(1, "`%s': invalid alias name", name)
		case slices.Contains(keywords, name):
			declineFlag("an alias for %s", name)
		default:
			sh.aliases = with(sh.aliases, name, text)
		}
	}
	return status
}

func builtinUnalias(sh *Shell, c call) int {
	opts, args, ok := sh.parseOptions(c, "a")
	switch {
	case !ok:
		return 2
	case opts.has('a'):
		sh.aliases = nil
		return 0
	case len(args) == 0:
		return sh.usage()
	}
	status := 0
	for _, name := range args {
		if _, known := sh.aliases[name]; !known {
			status = sh.fail(1, "%s: not found", name)
		}
		sh.aliases = without(sh.aliases, name)
	}
	return status
}
