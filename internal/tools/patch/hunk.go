package patch

import (
	"fmt"
	"strings"
)

// merged returns a hunk's lines in one list, with removals before the additions next to them.
func (h *hunk) merged() (lines []hunkLine) {
	for old, fresh := h.lines[before], h.lines[after]; len(old)+len(fresh) > 0; {
		switch {
		case len(old) > 0 && old[0].kind != ' ':
			lines, old = append(lines, hunkLine{'-', old[0].text}), old[1:]
		case fresh[0].kind != ' ':
			lines, fresh = append(lines, hunkLine{'+', fresh[0].text}), fresh[1:]
		default:
			lines, old, fresh = append(lines, old[0]), old[1:], fresh[1:]
		}
	}
	return lines
}

func (f *file) apply(h *hunk) {
	where, fuzz := f.search(h)
	if f.skipping || where == 0 {
		if !f.skipping && !f.silent {
			f.Out.Printf("Hunk #%d FAILED at %d%s.\n", f.hunks, h.first[before]+f.growth, f.endingsNote(h))
		}
		f.reject(h)
		return
	}
	if !f.silent && (fuzz > 0 || f.offset != 0) {
		f.Out.Printf("Hunk #%d succeeded at %d%s.\n", f.hunks, where+f.growth, remarks(fuzz, f.offset))
	}
	at := where - 1
	for _, line := range h.merged() {
		if line.kind != ' ' {
			f.Need(at >= f.settled && at <= len(f.old), "with misplaced hunks")
			f.keep(at)
		}
		switch line.kind {
		case '+':
			f.add(line.text)
			continue
		case '-':
			f.settled++
		}
		at++
	}
	f.growth += len(h.lines[after]) - len(h.lines[before])
}

func remarks(fuzz, offset int) (text string) {
	if fuzz > 0 {
		text = fmt.Sprintf(" with fuzz %d", fuzz)
	}
	if offset == 1 {
		return text + " (offset 1 line)"
	} else if offset != 0 {
		return text + fmt.Sprintf(" (offset %d lines)", offset)
	}
	return text
}

func (f *file) endingsNote(h *hunk) string {
	if len(f.old) > 0 && len(h.lines[before]) > 0 {
		line := f.old[max(min(h.first[before]+f.growth, len(f.old)), 1)-1]
		if strings.HasSuffix(line, "\r\n") != strings.HasSuffix(h.lines[before][0].text, "\r\n") {
			return " (different line endings)"
		}
	}
	return ""
}

// keep copies the file's lines up to an index.
func (f *file) keep(end int) {
	for ; f.settled < end; f.settled++ {
		f.add(f.old[f.settled])
	}
}

func (f *file) add(line string) {
	f.Need(len(f.result) == 0 || strings.HasSuffix(f.result[len(f.result)-1], "\n"), "adding to a line without a newline")
	f.result = append(f.result, line)
}

// search returns the number of the line where a hunk starts, or 0, and the fuzz that it took.
// A first hunk that fits only the other way round is taken as a sign about the whole patch.
func (f *file) search(h *hunk) (where, fuzz int) {
	for ; !f.skipping && fuzz <= min(f.maxFuzz, max(h.leading, h.trailing)); fuzz++ {
		where = f.locate(h, fuzz)
		f.mismatched = f.mismatched || where == 0 || fuzz > 0 || f.offset != 0
		if where == 0 && f.hunks == 1 && !f.force {
			h.reverse()
			if where = f.locate(h, fuzz); where == 0 || !f.agreeToReverse() {
				h.reverse()
			}
		}
		if where != 0 {
			break
		}
	}
	return where, fuzz
}

// agreeToReverse gives the default answers, as patch does without a terminal.
func (f *file) agreeToReverse() bool {
	finding, question := "Reversed (or previously applied)", "Assume"
	if f.reversed {
		finding, question = "Unreversed", "Ignore"
	}
	f.Need(!f.silent, "-s on a reversed patch")
	f.Out.Text(finding + " patch detected!  ")
	switch {
	case f.forward:
	case f.batch:
		f.Out.Text(strings.TrimSuffix(question, "e") + "ing -R.\n")
		f.turnRound()
		return true
	default:
		f.Out.Text(question + " -R? [n] \nApply anyway? [n] \n")
	}
	f.Out.Text("Skipping patch.\n")
	f.skipping = true
	return false
}

// locate finds a hunk with fuzz lines of context ignored at each end. A hunk with less context at
// one end than at the other belongs at that end of the file.
func (f *file) locate(h *hunk, fuzz int) int {
	lines, guess := h.lines[before], h.first[before]+f.offset
	if len(lines) == 0 {
		f.Need(guess > 0, "with misplaced hunks")
		return guess
	}
	context := max(h.leading, h.trailing)
	skipHead, skipTail := fuzz+h.leading-context, fuzz+h.trailing-context
	lowest, highest := f.settled+1, len(f.old)-len(lines)+skipTail+1
	switch {
	case skipHead < 0 && h.first[before] <= 1:
		if lowest, highest = 1, min(highest, 1); f.settled > h.leading {
			return 0
		}
	case skipTail < 0:
		highest = len(f.old) - len(lines) + 1
		lowest = max(lowest, highest)
	default:
		f.Need(guess >= lowest || f.settled == 0 || f.matches(lines, guess, max(skipHead, 0), skipTail), "with misplaced hunks")
		lowest = min(lowest, max(guess, 1))
	}
	for distance := max(0, guess-highest, lowest-guess); guess+distance <= highest || guess-distance >= lowest; distance++ {
		for _, where := range []int{guess + distance, guess - distance} {
			if lowest <= where && where <= highest && f.matches(lines, where, max(skipHead, 0), max(skipTail, 0)) {
				f.offset += where - guess
				return where
			}
		}
	}
	return 0
}

func (f *file) matches(lines []hunkLine, where, skipHead, skipTail int) bool {
	for i := skipHead; i < len(lines)-skipTail; i++ {
		f.Check()
		at := where - 1 + i
		if at < 0 || at >= len(f.old) || f.old[at] != lines[i].text && (!f.looseSpace || loosen(f.old[at]) != loosen(lines[i].text)) {
			return false
		}
	}
	return true
}

// loosen reduces each run of blanks to a space, and drops those at the end.
func loosen(line string) string {
	isBlank := func(r rune) bool { return r == ' ' || r == '\t' }
	var loose strings.Builder
	for word := range strings.FieldsFuncSeq("."+strings.TrimSuffix(line, "\n"), isBlank) {
		loose.WriteString(" " + word)
	}
	return loose.String()[1:]
}
