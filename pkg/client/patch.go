package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/berth/berth/pkg/api"
)

// A larger file is only said to differ, as a binary one is.
const maxPatchedBytes = 16 << 20

// Patch writes what Diff yields as a unified diff, in git's form, which git apply and patch -p1 take.
func (w Workspace) Patch(ctx context.Context, request api.DiffRequest, out io.Writer) error {
	var trees api.Diff
	for difference, err := range w.diff(ctx, request, &trees) {
		if err != nil {
			return err
		}
		before, err := Workspace{w.client, trees.From}.side(ctx, difference.Old)
		if err != nil {
			return err
		}
		after, err := Workspace{w.client, trees.To}.side(ctx, difference.New)
		if err != nil {
			return err
		}
		path := string(difference.Path)
		patch := filePatch(path, before, after)
		if before.mode != 0 && after.mode != 0 && before.mode>>12 != after.mode>>12 { // A patch cannot change a type.
			patch = filePatch(path, before, side{}) + filePatch(path, side{}, after)
		}
		if _, err := io.WriteString(out, patch); err != nil {
			return err
		}
	}
	return nil
}

// A side is a file or a symlink as a patch sees it. The zero side is neither.
type side struct {
	mode    uint32
	version string
	text    string
	binary  bool
}

func (w Workspace) side(ctx context.Context, entry *api.Entry) (side, error) {
	switch {
	case entry == nil || entry.Type == api.TypeDir:
		return side{}, nil
	case entry.Type == api.TypeSymlink:
		return side{mode: 0o120000, version: string(entry.Target), text: string(entry.Target)}, nil
	}
	s := side{mode: 0o100000 | entry.Mode, version: entry.Version, binary: entry.Size > maxPatchedBytes}
	if s.binary || entry.Size == 0 {
		return s, nil
	}
	data, err := w.ReadFile(ctx, string(entry.Path))
	s.text, s.binary = string(data), isBinary(data)
	return s, err
}

// isBinary goes by NULs, as git does. Text in an old encoding is still text, but not with control characters besides.
func isBinary(data []byte) bool {
	return bytes.IndexByte(data, 0) >= 0 || (!utf8.Valid(data) && bytes.ContainsFunc(data, func(r rune) bool { return r < '\t' || (r > '\r' && r < ' ') }))
}

func filePatch(path string, before, after side) string {
	if before.mode == after.mode && before.version == after.version {
		return ""
	}
	from, to := quotePath("a/"+path), quotePath("b/"+path)
	patch := fmt.Sprintf("diff --git %s %s\n", from, to)
	switch {
	case before.mode == 0:
		patch, from = patch+fmt.Sprintf("new file mode %o\n", after.mode), "/dev/null"
	case after.mode == 0:
		patch, to = patch+fmt.Sprintf("deleted file mode %o\n", before.mode), "/dev/null"
	case before.mode != after.mode:
		patch += fmt.Sprintf("old mode %o\nnew mode %o\n", before.mode, after.mode)
	}
	if before.version == after.version {
		return patch
	} else if before.binary || after.binary {
		return patch + fmt.Sprintf("Binary files %s and %s differ\n", from, to)
	}
	hunks, err := udiff.ToUnified(label(from), label(to), before.text, udiff.Lines(before.text, after.text), udiff.DefaultContextLines)
	if err != nil { // It fails only on edits that are not of this text.
		return patch + fmt.Sprintf("Files %s and %s differ\n", from, to)
	}
	return patch + hunks
}

// label ends a name that has a space with a tab, by which patch tells where it ends.
func label(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

// quotePath quotes as git does with core.quotePath off.
func quotePath(path string) string {
	var quoted strings.Builder
	for i := 0; i < len(path); {
		r, size := utf8.DecodeRuneInString(path[i:])
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case r < ' ' || r == 0x7f || (r == utf8.RuneError && size == 1):
			fmt.Fprintf(&quoted, `\%03o`, path[i])
		default:
			quoted.WriteString(path[i : i+size])
		}
		i += size
	}
	if quoted.Len() == len(path) {
		return path
	}
	return `"` + quoted.String() + `"`
}
