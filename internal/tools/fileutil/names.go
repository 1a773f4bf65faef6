package fileutil

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/walk"
)

// Basename prints the last names of paths.
func Basename(p *proc.Proc) int {
	var multiple bool
	var suffix string
	flags := p.Flags()
	flags.InOrder = true
	flags.Bool("-a --multiple", &multiple)
	flags.Value("-s --suffix", func(value string) { suffix, multiple = value, true })
	end := terminator(flags, "-z --zero")
	paths := needOperands(p, flags, "operand")
	if !multiple && len(paths) > 2 {
		p.UsageErrorf(1, "extra operand %s", p.Quote(paths[2]))
	}
	if !multiple && len(paths) == 2 {
		paths, suffix = paths[:1], paths[1]
	}
	for _, path := range paths {
		name := walk.Base(path)
		if name != suffix {
			name = strings.TrimSuffix(name, suffix)
		}
		fmt.Fprint(p.Stdout, name+*end)
	}
	return 0
}

// Dirname prints paths without their last names.
func Dirname(p *proc.Proc) int {
	flags := p.Flags()
	end := terminator(flags, "-z --zero")
	for _, path := range needOperands(p, flags, "operand") {
		fmt.Fprint(p.Stdout, parentOf(path)+*end)
	}
	return 0
}

// parentOf drops a path's last name, and cleans nothing else.
func parentOf(path string) string {
	trimmed := strings.TrimRight(path, "/")
	parent := strings.TrimRight(trimmed[:strings.LastIndexByte(trimmed, '/')+1], "/")
	switch {
	case parent != "":
		return parent
	case strings.HasPrefix(path, "/"):
		return "/"
	}
	return "."
}
