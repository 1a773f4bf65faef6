package shell

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/shell/quote"
)

// describe is a variable as declare -p prints it.
func (sh *Shell) describe(name string, v *variable) string {
	text := "declare -" + v.flags() + " " + name
	if v.assigned {
		text += "=" + sh.formatValue(v, quote.Double)
	}
	return text + "\n"
}

func (sh *Shell) formatValue(v *variable, scalar func(string) string) string {
	if !v.isArray() {
		return sh.quoter(scalar)(v.text)
	}
	return "(" + sh.formatPairs(v, "[%s]=%s") + ")"
}

// formatPairs lists an array's keys and values, quoted.
func (sh *Shell) formatPairs(v *variable, layout string) string {
	double, values := sh.quoter(quote.Double), v.values()
	pairs := v.keys()
	for i, key := range pairs {
		if quote.HasMeta(key) || quote.Unprintable(key) || key == "@" {
			key = double(key)
		}
		pairs[i] = fmt.Sprintf(layout, key, double(values[i]))
	}
	if v.table != nil && len(pairs) > 0 {
		pairs = append(pairs, "")
	}
	return strings.Join(pairs, " ")
}

func (sh *Shell) showVariables(names []string, localOnly bool) int {
	status := 0
	for _, name := range names {
		v := sh.lookup(name)
		if localOnly {
			v = sh.scopes[sh.functionScope()].vars[name]
		}
		if v == nil {
			status = sh.fail(1, "%s: not found", name)
		} else {
			sh.print(sh.describe(name, v))
		}
	}
	return status
}

func (sh *Shell) listLocals(opts options) int {
	vars := sh.scopes[sh.functionScope()].vars
	if opts.on != "" && opts.on != "p" {
		declineFlag("local -%s", opts.on)
	}
	sh.notInDash("listing variables")
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if vars[name].is(local) {
			sh.print(sh.describe(name, vars[name]))
		}
	}
	return 0
}

// listVariables lists the variables that have an attribute. Most listings would include those of
// bash's own that describe the machine, and decline.
func (sh *Shell) listVariables(attrs attribute) int {
	if attrs == 0 || attrs&(integer|readonly) != 0 || sh.dash {
		declineFlag("listing bash's own variables")
	}
	if attrs&exported != 0 {
		sh.machine.MindLent("listing the environment")
	}
	for _, name := range sh.names() {
		if v := sh.lookup(name); v.is(attrs) {
			sh.print(sh.describe(name, v))
		} else if sh.exportedWithin(0, name) && attrs&exported != 0 {
			declineFlag("listing a hidden variable")
		}
	}
	return 0
}
