// Package catalog names what the guest has, for those who must know without linking it.
package catalog

import (
	"path"
	"slices"
	"strings"
)

var (
	// Builtins are the builtins of bash that the isolate serves.
	Builtins = strings.Fields(`. : [ alias break builtin caller cd command continue declare dirs echo eval exec exit export
		false getopts hash let local mapfile popd printf pushd pwd read readarray readonly return set shift shopt source
		test trap true type typeset umask unalias unset wait`)
	// LackedBuiltins are the others.
	LackedBuiltins = strings.Fields(`bg bind compgen complete compopt disown enable fc fg help history jobs kill logout suspend
		times ulimit`)
	// Programs are those that run inside the guest.
	Programs = strings.Fields(`[ awk bash dash echo env false jq mawk printenv printf pwd sh test timeout true xargs`)
)

// IsBuiltin reports whether bash has a builtin of that name.
func IsBuiltin(name string) bool {
	return slices.Contains(Builtins, name) || slices.Contains(LackedBuiltins, name)
}

// SystemName returns the name of a program that is called by its path in /usr/bin or /bin.
func SystemName(file string) (name string, ok bool) {
	dir, name := path.Split(file)
	return name, dir == "/usr/bin/" || dir == "/bin/"
}
