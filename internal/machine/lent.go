package machine

import "slices"

// Holds reports whether a workspace has a machine. OnRetire is still to come for one that has.
func (p *Pool) Holds(workspace string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.lentTo(workspace), func(s *slot) bool { return !s.ended })
}
