package fileutil

import (
	"strings"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/walk"
)

// targets is how cp, mv and ln pair their sources with destinations.
type targets struct {
	directory    string
	hasDirectory bool
	// exact is -T: the last operand is the destination itself, even if it is a directory.
	exact bool
}

type pair struct{ source, dest string }

func (t *targets) declare(p *proc.Proc, flags *proc.Flags) {
	flags.Bool("-T --no-target-directory", &t.exact)
	flags.Value("-t --target-directory", func(dir string) {
		if t.hasDirectory {
			p.Decline("with two target directories")
		}
		t.directory, t.hasDirectory = dir, true
	})
}

// pairs does so for cp and mv.
func (t *targets) pairs(p *proc.Proc, operands []string) []pair {
	last := len(operands) - 1
	switch {
	case t.hasDirectory && t.exact:
		p.Decline("-t with -T")
	case t.hasDirectory:
		if _, err := p.FS.Chdir(t.directory); err != nil {
			p.Fatalf(1, "target directory %s: %v", p.QuoteName(t.directory), err)
		}
		return into(p, t.directory, operands)
	case last == 0:
		p.UsageErrorf(1, "missing destination file operand after %s", p.QuoteName(operands[0]))
	case t.exact && last > 1:
		p.UsageErrorf(1, "extra operand %s", p.QuoteName(operands[2]))
	case !t.exact:
		if _, err := p.FS.Chdir(operands[last]); err == nil {
			return into(p, operands[last], operands[:last])
		} else if last > 1 {
			p.Fatalf(1, "target %s: %v", p.QuoteName(operands[last]), err)
		}
	}
	return []pair{{operands[0], operands[1]}}
}

func into(p *proc.Proc, dir string, sources []string) []pair {
	pairs := make([]pair, len(sources))
	taken := map[string]bool{}
	for i, source := range sources {
		base := walk.Base(source)
		if base == ".." {
			base = "."
		}
		// GNU guards a file that it has just made against the next source, in several ways.
		if taken[base] && base != "." {
			p.Decline("with two sources named %s", base)
		}
		taken[base] = true
		pairs[i] = pair{source, strings.TrimRight(dir, "/") + "/" + base}
	}
	return pairs
}
