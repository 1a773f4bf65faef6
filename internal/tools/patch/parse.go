package patch

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/abandon"
)

// The sides of a patch.
const (
	before = iota
	after
)

var (
	rangePattern = regexp.MustCompile(`^@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@( .*)?\n$`)
	gitPattern   = regexp.MustCompile(`^(?:diff --git [^\s"]+ [^\s"]+|index [0-9a-f]+\.\.[0-9a-f]+(?: 100[0-7]{3})?|(new|deleted) file mode 100(644|755))\n$`)
	// otherPattern matches what GNU patch would take for another format, or for a header that is not served.
	otherPattern = regexp.MustCompile(`^[ \tX]*(?:\*\*\*|Index:|Prereq:|(?:- )*--- |\+\+\+ |@@ -|diff --git |GIT binary|[\d,]*(?:[acdi][\d,]*|s/\.//)\s*$)`)
	// gitOtherPattern matches the rest of git's headers.
	gitOtherPattern = regexp.MustCompile(`^(?:index |(?:old|new|new file|deleted file) mode |rename |copy )`)
)

// A fatal is an error after which patch stops.
type fatal string

func (f fatal) Error() string { return string(f) }

// A header is what precedes a file's hunks.
type header struct {
	names, stamps [2]string
	// absent says that the file does not exist on that side, and empty that it has no lines.
	absent, empty [2]bool
	git           bool
	modes         [2]uint32
	// preamble is the text since the last hunk, and line the number of the first hunk's line.
	preamble []string
	line     int
}

type hunkLine struct {
	kind byte // ' ', '-' or '+'
	text string
}

type hunk struct {
	// first is the number of the first line of each side, and lines are that side's.
	first [2]int
	lines [2][]hunkLine
	// leading and trailing count the lines of context at the ends.
	leading, trailing int
	function          string
}

// A parser reads unified diffs. An error is a fatal or an *abandon.Declined.
type parser struct {
	lines []string
	pos   int
	// uncounted is how many of the lines taken, those about a missing newline, messages leave out.
	uncounted int
}

func unsupported(what string) error { return abandon.Decline(abandon.Flag, "patch with %s", what) }

func (p *parser) at(prefix string) bool {
	return p.pos < len(p.lines) && strings.HasPrefix(p.lines[p.pos], prefix)
}

// header returns the next file's header, or nil if only other text is left.
func (p *parser) header() (*header, error) {
	h := &header{}
	start, named := p.pos, 0
	for ; p.pos < len(p.lines); p.pos++ {
		line := p.lines[p.pos]
		switch git := gitPattern.FindStringSubmatch(line); {
		case named == 2 && p.at("@@ -"):
			h.preamble, h.line = p.lines[start:p.pos], p.pos+1-p.uncounted
			h.empty = [2]bool{p.at("@@ -0,") || p.at("@@ -0 "), strings.Contains(strings.SplitAfterN(line, "@@", 3)[1], " +0")}
			return h, nil
		case named == before && p.at("--- "), named == after && p.at("+++ "):
			if err := h.setName(named, line); err != nil {
				return nil, err
			}
			named++
		case git != nil && named == 0 && h.git != p.at("diff"):
			h.setGit(line, git[1], git[2])
		case otherPattern.MatchString(line) || h.git && gitOtherPattern.MatchString(line):
			return nil, unsupported("anything but unified diffs of regular files")
		}
	}
	if h.git {
		return nil, unsupported("a git diff without hunks")
	}
	return nil, nil
}

func (h *header) setGit(line, event, mode string) {
	h.git = true
	if event != "" {
		side := after
		if event == "deleted" {
			side = before
		}
		perm, _ := strconv.ParseUint(mode, 8, 32)
		h.modes[side], h.absent[1-side] = uint32(perm), true
	}
	if hashes, ok := strings.CutPrefix(line, "index "); ok {
		for side, hash := range strings.SplitN(strings.Fields(hashes)[0], "..", 2) {
			h.absent[side] = h.absent[side] || strings.Trim(hash, "0") == ""
		}
	}
}

func (h *header) setName(side int, line string) error {
	rest := strings.TrimSuffix(line[len("--- "):], "\n")
	name, _, tabbed := strings.Cut(rest, "\t")
	if !tabbed {
		name, _, _ = strings.Cut(rest, " ")
	}
	stamp := rest[len(name):]
	isEpoch := strings.HasPrefix(stamp, "\t1970-01-01 00:00:00") && strings.HasSuffix(stamp, "+0000")
	if name == "" || name[0] == '"' || name != strings.TrimSpace(name) || strings.ContainsAny(rest, "\r\v\f\x00") ||
		!isEpoch && (strings.Contains(stamp, "1970") || strings.Contains(stamp, "1969")) {
		return unsupported("an unusual file header")
	}
	h.absent[side] = h.absent[side] || isEpoch || name == "/dev/null"
	if name != "/dev/null" {
		h.names[side], h.stamps[side] = name, stamp
	}
	return nil
}

// hunk returns the file's next hunk, or nil.
func (p *parser) hunk() (*hunk, error) {
	if p.at("#") {
		return nil, unsupported("a comment")
	} else if !p.at("@@ -") {
		return nil, nil
	}
	numbers := rangePattern.FindStringSubmatch(p.lines[p.pos])
	if numbers == nil {
		return nil, unsupported("an unusual hunk header")
	}
	p.pos++
	h := &hunk{function: numbers[5], leading: -1}
	size := [2]int{1, 1}
	for side := range size {
		if h.first[side], _ = strconv.Atoi(numbers[1+2*side]); numbers[2+2*side] != "" {
			size[side], _ = strconv.Atoi(numbers[2+2*side])
		}
		if size[side] == 0 {
			h.first[side]++
		}
	}
	for len(h.lines[before]) < size[before] || len(h.lines[after]) < size[after] {
		if err := p.hunkLine(h, size); err != nil {
			return nil, err
		}
	}
	if h.leading < 0 {
		return nil, unsupported("a hunk that changes nothing")
	}
	return h, nil
}

func (p *parser) hunkLine(h *hunk, size [2]int) error {
	// A few blank lines of context may have been cut off the end.
	const mostCutOff = 3
	line := " \n"
	if p.pos < len(p.lines) {
		line = p.lines[p.pos]
		p.pos++
	} else if size[after]-len(h.lines[after]) > mostCutOff {
		return fatal("unexpected end of file in patch")
	}
	malformed := fatal(fmt.Sprintf("malformed patch at line %d: %s", p.pos-p.uncounted, line))
	l := hunkLine{line[0], line[1:]}
	switch l.kind {
	case '\t', '\n':
		l = hunkLine{' ', line}
	case ' ', '-', '+':
	case '#', '=':
		return unsupported("a comment")
	default:
		return malformed
	}
	unterminated := p.at(`\`)
	for side, other := range []byte{'+', '-'} {
		if l.kind == other {
			continue
		}
		if len(h.lines[side]) == size[side] {
			return malformed
		}
		if unterminated {
			if l.text = strings.TrimSuffix(l.text, "\n"); len(h.lines[side])+1 < size[side] || l.text == "" {
				return unsupported("a misplaced mark for a missing newline")
			}
		}
		h.lines[side] = append(h.lines[side], l)
	}
	if unterminated {
		p.pos, p.uncounted = p.pos+1, p.uncounted+1
	}
	if l.kind == ' ' {
		h.trailing++
		return nil
	}
	if h.leading < 0 {
		h.leading = h.trailing
	}
	h.trailing = 0
	return nil
}

func (h *hunk) reverse() {
	h.first[before], h.first[after] = h.first[after], h.first[before]
	h.lines[before], h.lines[after] = h.lines[after], h.lines[before]
}
