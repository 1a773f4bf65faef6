package regex

import "slices"

// markQuirks finds the shapes on which glibc departs from its own rules, so that they decline.
func (p *posixParser) markQuirks(tree *node) {
	tree.contains(func(n *node) bool {
		if n.kind == nodeRepeat && n.max != 1 && n.contains(func(sub *node) bool { return sub.kind == nodeAssert }) {
			// glibc loses an anchor's constraint when it copies the body of a repetition.
			if p.re.vagueGroups = true; n.min > 0 || n.max != unbounded {
				panic(unsupported("a repeated anchor"))
			}
		}
		return false
	})
	if !p.re.opts.Multiline && (hasInnerAnchor(tree, atTextStart, true) || hasInnerAnchor(tree, atTextEnd, true)) {
		p.re.innerAnchor = true
	}
	if p.re.opts.Words && p.re.wordEdges && tree.contains(func(n *node) bool { return n.kind == nodeChoice || n.kind == nodeRepeat }) {
		// grep -w tries shorter matches on a shortened line, whose end looks like a word's.
		panic(unsupported("word boundaries of its own, under -w,"))
	}
	for group := range p.refs {
		optional := func(n *node) bool {
			return n.kind == nodeRepeat && n.contains(func(sub *node) bool { return sub == group })
		}
		if tree.contains(optional) {
			panic(unsupported("a back-reference to a repeated group"))
		}
	}
}

// placeGroups finds the groups of a match whose bounds are known. glibc takes the first way
// through the pattern, but of those that end on an anchor only if there is no other.
func (re *Regexp) placeGroups(text []byte, start, end int) {
	if re.vagueGroups && re.groups > 0 {
		panic(unsupported("a repeated group that can be empty"))
	}
	holding := 0
	if re.opts.Syntax != Awk && start < end && re.groups > 0 {
		for _, a := range re.prog.endAssertions() {
			if a.holds(re.sideBefore(text, end), re.sideAfter(text, end)) {
				holding++
			}
		}
	}
	if holding > 0 && re.tracker.run(re, text, start, end, endUnanchored) {
		return
	}
	if holding > 1 {
		panic(unsupported("groups before several anchors"))
	}
	re.tracker.run(re, text, start, end, endExactly)
}

// checkResumption declines where it matters that ripgrep 13, when it resumes a search, partly
// forgets the character before.
func (re *Regexp) checkResumption(text []byte, from int) {
	if max(re.longest(text, from)-from, -1) != re.longest(text[from:], 0) {
		panic(unsupported("a word boundary just after a match"))
	}
}

// endAssertions returns the assertions from which the end can be reached without taking text.
func (p *program) endAssertions() []assertion {
	if p.atEnd != nil {
		return p.atEnd
	}
	p.atEnd = []assertion{}
	// Instructions are emitted after their successors, but for the way into a loop's body.
	reaches := make([]bool, len(p.insts))
	for pc, in := range p.insts {
		reaches[pc] = in.op == opMatch || in.op != opChar && reaches[in.next] || in.op == opSplit && reaches[in.alt]
		if reaches[pc] && in.op == opAssert {
			p.atEnd = append(p.atEnd, assertion(in.n))
		}
	}
	return p.atEnd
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
