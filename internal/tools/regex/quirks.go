package regex

import "slices"

// markQuirks finds the shapes on which glibc departs from its own rules, so that they decline.
// Differential tests found each of them.
func (p *posixParser) markQuirks(tree *node) {
	isAssert := func(n *node) bool { return n.kind == nodeAssert }
	if tree.contains(func(n *node) bool { return n.kind == nodeRepeat && n.max != 1 && n.contains(isAssert) }) {
		// glibc loses an anchor's constraint when it copies the body of a repetition.
		if tree.contains(func(n *node) bool {
			return n.kind == nodeRepeat && n.max != 1 && (n.min > 0 || n.max != unbounded) && n.contains(isAssert)
		}) {
			panic(unsupported("a repeated anchor"))
		}
		p.re.vagueGroups = true
	}
	if !p.re.opts.Multiline && (hasInnerAnchor(tree, atTextStart, true) || hasInnerAnchor(tree, atTextEnd, true)) {
		p.re.innerAnchor = true
	}
	for _, group := range p.refs {
		optional := func(n *node) bool {
			return n.kind == nodeRepeat && n.contains(func(sub *node) bool { return sub == group })
		}
		if tree.contains(optional) {
			panic(unsupported("a back-reference to a repeated group"))
		}
	}
}

// hasInnerAnchor reports whether text can be matched before a ^ or after a $. glibc lets a
// newline that it matches there satisfy the anchor. Outermost says that no text lies beyond n.
func hasInnerAnchor(n *node, anchor assertion, outermost bool) bool {
	if n.kind == nodeAssert {
		return assertion(n.n) == anchor && !outermost
	}
	subs := n.subs
	if anchor == atTextEnd {
		subs = slices.Clone(subs)
		slices.Reverse(subs)
	}
	if n.kind == nodeRepeat && n.max != 1 {
		outermost = false
	}
	for _, sub := range subs {
		if hasInnerAnchor(sub, anchor, outermost) {
			return true
		}
		if n.kind == nodeSequence && sub.kind != nodeAssert {
			outermost = false
		}
	}
	return false
}
