package files

import (
	"bytes"
	"cmp"
	"slices"
	"syscall"

	"golang.org/x/sync/semaphore"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	maxEditedBytes  = 128 << 20
	maxReplacements = 1000
	maxOccurrences  = 1_000_000
)

// editing bounds the bytes of all the files that are being edited at once.
var editing = semaphore.NewWeighted(4 * maxEditedBytes)

// An occurrence is a range of a file, and what goes in its place.
type occurrence struct {
	start, end  int
	replacement int
}

func (e editor) replace(s *step) error {
	literal, entry, err := e.Locate(string(s.Path), true)
	switch {
	case err != nil:
		return err
	case entry.Kind == 0:
		return syscall.ENOENT
	case entry.Kind == jetstreamfs.Dir:
		return syscall.EISDIR
	case entry.Content.Size() > maxEditedBytes || len(s.Replacements) > maxReplacements:
		return refuse(api.CodeTooLarge, "%q: an edit makes up to %d replacements in a file of up to %d MiB", s.Path, maxReplacements, maxEditedBytes>>20)
	}
	if err := editing.Acquire(e.ctx, entry.Content.Size()); err != nil {
		return err
	}
	defer editing.Release(entry.Content.Size())
	data, err := e.edit.Tree().Bytes(e.ctx, entry.Content)
	if err != nil {
		return err
	}
	found, err := occurrences(data, s.Op)
	if err != nil {
		return err
	}
	size := len(data)
	for _, o := range found {
		size += len(s.Replacements[o.replacement].New) - (o.end - o.start)
	}
	if size > 2*maxEditedBytes {
		return refuse(api.CodeTooLarge, "%q: the edit would make the file larger than the limit of %d MiB", s.Path, 2*maxEditedBytes>>20)
	}
	file, done := e.edit.NewFile(e.ctx, entry.Content), 0
	for _, o := range found {
		if _, err = file.Write(data[done:o.start]); err == nil {
			_, err = file.Write([]byte(s.Replacements[o.replacement].New))
		}
		if done = o.end; err != nil {
			return err
		}
	}
	if _, err = file.Write(data[done:]); err == nil {
		entry.Content, err = file.Finish()
	}
	if entry.ModTime = s.modTime(); err != nil {
		return err
	}
	return e.Put(literal, entry)
}

// occurrences finds, in order, all that an edit replaces.
func occurrences(data []byte, op api.Op) (found []occurrence, err error) {
	for i, replacement := range op.Replacements {
		old := []byte(replacement.Old)
		if len(old) == 0 {
			return nil, refuse(api.CodeInvalidRequest, "%q: replacement %d has no old text", op.Path, i+1)
		}
		first := bytes.Index(data, old)
		if first < 0 {
			return nil, refuse(api.CodeNoMatch, "%q: replacement %d: %.80q is not in the file%s", op.Path, i+1, old, hint(data, old))
		}
		if second := bytes.Index(data[first+1:], old); second >= 0 && !replacement.All {
			return nil, refuse(api.CodeAmbiguous, "%q: replacement %d: %.80q is on line %d and again on line %d: give more of the text around it, or replace all",
				op.Path, i+1, old, lineOf(data, first), lineOf(data, first+1+second))
		}
		for at, next := 0, first; next >= 0; next = bytes.Index(data[at:], old) {
			found = append(found, occurrence{at + next, at + next + len(old), i})
			if at += next + len(old); len(found) > maxOccurrences {
				return nil, refuse(api.CodeTooLarge, "%q: an edit replaces at most %d occurrences", op.Path, maxOccurrences)
			}
		}
	}
	slices.SortFunc(found, func(a, b occurrence) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(found); i++ {
		if a, b := found[i-1], found[i]; b.start < a.end {
			return nil, refuse(api.CodeAmbiguous, "%q: replacements %d and %d overlap on line %d", op.Path, a.replacement+1, b.replacement+1, lineOf(data, b.start))
		}
	}
	return found, nil
}

func lineOf(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }

// hint names the causes of a miss that cannot be seen on a screen.
func hint(data, old []byte) string {
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")):
		return ", which is in UTF-16"
	case bytes.Contains(data, bytes.ReplaceAll(old, []byte("\n"), []byte("\r\n"))):
		return `, whose lines end in \r\n`
	}
	return ""
}
