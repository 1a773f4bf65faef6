package proc

import (
	"cmp"
	"strings"

	"github.com/berth/berth/internal/tools/locale"
)

// CheckLocale declines the job unless it runs in C.UTF-8, and reports whether it instead runs in
// the plain C locale, for a utility that passes allowC because it serves that too.
func (p *Proc) CheckLocale(allowC bool) (isC bool) {
	all := p.Getenv("LC_ALL")
	for _, variable := range p.Env {
		name, value, _ := strings.Cut(variable, "=")
		if (all == "" || name == "LC_ALL") && locale.IsVariable(name) && !locale.IsServed(value) {
			p.Decline("in the locale %s", value)
		}
	}
	// The two locales differ only in their characters.
	if isC = !strings.HasPrefix(cmp.Or(all, p.Getenv("LC_CTYPE"), p.Getenv("LANG")), "C."); isC && !allowC {
		p.Decline("in the C locale")
	}
	return isC
}
