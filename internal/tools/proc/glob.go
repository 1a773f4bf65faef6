package proc

import "github.com/berth/berth/internal/tools/glob"

// Glob compiles a wildcard pattern at the job's cost, or declines it.
func (p *Proc) Glob(source string, flags glob.Flags) *glob.Pattern {
	const costPerPattern, costPerByte = 256, 64
	p.Charge(costPerPattern + costPerByte*int64(len(source)))
	pattern, err := glob.Compile(source, flags)
	if err != nil {
		p.Decline("with the pattern %s", source)
	}
	return pattern
}
