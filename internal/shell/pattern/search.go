package pattern

import "strings"

// Prefix returns the length of the shortest or longest match at the start of s, or -1.
func (p *Pattern) Prefix(s string, longest bool) int { return p.forText(s).prefix(s, longest) }

func (p *Pattern) prefix(s string, longest bool) int {
	nodes, taken := p.nodes, 0
	for len(nodes) > 0 && nodes[0].kind != star && nodes[0].kind != group {
		n := p.step(&nodes[0], s[taken:])
		if n < 0 {
			return -1
		}
		nodes, taken = nodes[1:], taken+n
	}
	if len(nodes) == 0 {
		return taken
	}
	s = s[taken:]
	for n := range len(s) + 1 {
		if longest {
			n = len(s) - n
		}
		if p.boundary(s, n) && p.mayEnd(s[:n]) && p.match(nodes, s[:n]) {
			return taken + n
		}
	}
	return -1
}

// mayEnd rules out cheaply most of the lengths that prefix tries.
func (p *Pattern) mayEnd(s string) bool {
	last := &p.nodes[len(p.nodes)-1]
	return last.kind != text || p.opts.FoldCase || strings.HasSuffix(s, last.text)
}

// Suffix returns the offset of the shortest or longest match at the end of s, or -1.
func (p *Pattern) Suffix(s string, longest bool) int {
	p = p.forText(s)
	for n := range len(s) + 1 {
		if !longest {
			n = len(s) - n
		}
		if p.boundary(s, n) && p.match(p.nodes, s[n:]) {
			return n
		}
	}
	return -1
}

// Replace replaces the first or every longest match in s.
func (p *Pattern) Replace(s string, all bool, with func(match string) string) string {
	p = p.forText(s)
	if s == "" && p.match(p.nodes, s) {
		return with("")
	}
	var out strings.Builder
	copied := 0
	for i := 0; i < len(s); {
		if p.literal {
			n := strings.Index(s[i:], p.text)
			if n < 0 {
				break
			}
			i += n
		}
		n := p.prefix(s[i:], true)
		if n >= 0 {
			out.WriteString(s[copied:i])
			out.WriteString(with(s[i : i+n]))
			if copied = i + n; !all {
				break
			}
		}
		if n <= 0 {
			_, n = p.char(s[i:])
		}
		i += n
	}
	out.WriteString(s[copied:])
	return out.String()
}
