package mcp

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/internal/textcut"
	"github.com/berth/berth/pkg/api"
)

const (
	// An answer holds about this much, which is some 8,000 tokens.
	answerBytes = 30_000
	lineBytes   = 2000
	namedPaths  = 40
)

// A page gathers the lines of a long answer from an offset, until it is full.
type page struct {
	// first counts from 1.
	first, limit int
	seen, shown  int
	text         strings.Builder
}

var errPageFull = errors.New("the page is full")

// A Paged is part of the input of a tool that lists.
type Paged struct {
	Offset int `json:"offset,omitempty" jsonschema:"The line to start at, counting from 1"`
	Limit  int `json:"limit,omitempty" jsonschema:"The most lines to give"`
}

func (p Paged) page(limit int) *page {
	if p.Limit > 0 {
		limit = p.Limit
	}
	return &page{first: max(p.Offset, 1), limit: limit}
}

// add returns errPageFull for a line that must wait for the next page.
func (p *page) add(format string, args ...any) error {
	if p.seen++; p.seen < p.first {
		return nil
	}
	line := fmt.Sprintf(format, args...)
	if p.shown == p.limit || (p.shown > 0 && p.text.Len()+len(line) > answerBytes) {
		return errPageFull
	}
	p.shown++
	p.text.WriteString(line + "\n")
	return nil
}

// end returns the answer, given the error that ended the listing, and what to say if there is nothing.
func (p *page) end(err error, nothing string) (string, error) {
	switch {
	case errors.Is(err, errPageFull):
		return fmt.Sprintf("%s[More follows: call again with offset=%d]", p.text.String(), p.first+p.shown), nil
	case err != nil:
		return "", err
	case p.seen == 0:
		return nothing, nil
	case p.shown == 0:
		return "", fmt.Errorf("there are only %d lines: use a smaller offset", p.seen)
	}
	return p.text.String(), nil
}

// fill adds the lines that a function makes of each item.
func fill[Item any](items func(func(Item, error) bool), add func(Item) error) error {
	for item, err := range items {
		if err == nil {
			err = add(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A lineWriter gives each line, cut to lineBytes, to a function, and holds no more than that of any.
type lineWriter struct {
	each    func(line string) error
	line    []byte
	dropped int
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range strings.Lines(string(p)) {
		piece, ended := strings.CutSuffix(piece, "\n")
		kept := min(len(piece), lineBytes-len(w.line))
		if w.line, w.dropped = append(w.line, piece[:kept]...), w.dropped+len(piece)-kept; ended {
			if err := w.give(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (w *lineWriter) give() error {
	line := string(w.line)
	if w.dropped > 0 {
		whole := textcut.WholeCharacters(w.line)
		line = fmt.Sprintf("%s… [the line has %d more bytes: see them with exec and cut -b]", whole, w.dropped+len(w.line)-len(whole))
	}
	w.line, w.dropped = w.line[:0], 0
	return w.each(line)
}

// finish gives a last line that has no newline, unless the writing failed.
func (w *lineWriter) finish(err error) error {
	if err != nil || len(w.line) == 0 {
		return err
	}
	return w.give()
}

// showPath quotes a path that could pass for more lines of an answer.
func showPath(path api.Text) string {
	if !utf8.ValidString(string(path)) || strings.ContainsFunc(string(path), unicode.IsControl) {
		return strconv.Quote(string(path))
	}
	return string(path)
}

func sumUp[Item any](items []Item, show func(Item) string) string {
	var shown []string
	for size := 0; len(shown) < min(len(items), namedPaths) && size < answerBytes/8; size += len(shown[len(shown)-1]) {
		shown = append(shown, show(items[len(shown)]))
	}
	if len(items) > len(shown) {
		shown = append(shown, fmt.Sprintf("and %d more", len(items)-len(shown)))
	}
	return strings.Join(shown, ", ")
}

func showChanges(changes []api.Change, truncated bool) string {
	text := sumUp(changes, func(change api.Change) string { return change.Op + " " + showPath(change.Path) })
	if truncated {
		text += ", at least"
	}
	return text
}

func committed(commit api.Commit, err error) (string, error) {
	if len(commit.Changes) == 0 {
		return "Nothing changed.", err
	}
	return fmt.Sprintf("Revision %d: %s", commit.Revision, showChanges(commit.Changes, commit.ChangesTruncated)), err
}
