package shell

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/shell/array"
)

// environ returns the environment for a program, in bash's order. path, if given, becomes $_.
func (sh *Shell) environ(path string) []string {
	env := make([]string, 0, 16)
	for i := len(sh.scopes) - 1; i >= 0; i-- {
		names := make([]string, 0, 16)
		for name, v := range sh.scopes[i].vars {
			if v.is(exported) && v.assigned && !v.isArray() && !sh.exportedWithin(i+1, name) {
				names = append(names, name)
			}
		}
		sortAsTable(names, i == 0)
		for _, name := range names {
			env = append(env, name+"="+sh.scopes[i].vars[name].text)
		}
	}
	variables := len(env)
	for name, f := range sh.functions {
		if f.exported {
			env = append(env, functionPrefix+name+"%%=() "+f.Source)
		}
	}
	slices.Sort(env[variables:])
	if path != "" {
		env = append(env, "_="+path)
	}
	return env
}

func (sh *Shell) exportedWithin(from int, name string) bool {
	return slices.ContainsFunc(sh.scopes[from:], func(s scope) bool {
		v := s.vars[name]
		return v.is(exported) && v.assigned
	})
}

// sortAsTable orders names as bash's hash table of globals, or a small one of locals, holds them.
func sortAsTable(names []string, global bool) {
	mask := uint32(3)
	if global {
		mask = 1023
	}
	slices.SortFunc(names, func(a, b string) int {
		if d := int(array.Hash(a)&mask) - int(array.Hash(b)&mask); d != 0 {
			return d
		}
		return strings.Compare(b, a)
	})
}
