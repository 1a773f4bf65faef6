package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/berth/berth/internal/textcut"
	"github.com/berth/berth/pkg/api"
)

// Models take images of these types, up to 5 MB in base64.
var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

const maxImageBytes = 3_750_000

func (s *Server) addFileTools() {
	add(s, "read", "Read a file", reads, read, "Read a text file, with numbered lines, a page at a time. A PNG, JPEG, GIF or WebP file comes as an image.")
	add(s, "write", "Write a file", destroys|repeatable, write, "Create or replace a file, and any missing directories. To change part of a file, use edit.")
	add(s, "edit", "Edit a file", destroys, edit, "Replace exact text in a file. old_text must occur once, unless replace_all is set.")
	add(s, "ls", "List a directory", reads, list, "List a directory, with the sizes of its files.")
	add(s, "find", "Find files", reads, find, "Find paths by a glob, at any depth. Skips .git.")
	add(s, "grep", "Search files", reads, grep, "Search text files for a regular expression. Gives path:line:text. Skips .git.")
	add(s, "delete", "Delete a path", destroys|repeatable, remove, "Delete a file or a directory.")
	add(s, "publish", "Publish a file", reachesOut, publish, "Make an expiring link to a copy of a file, to give to the user. Anybody who has the link can download it.")
}

type readInput struct {
	Path string `json:"path"`
	Paged
	Revision string `json:"revision,omitempty" jsonschema:"A past revision, from log"`
	Target
}

func read(c *call, input readInput) (string, error) {
	file, err := c.workspace.At(input.Revision).Open(c.ctx, input.Path)
	if err != nil {
		return "", err
	}
	start, size := make([]byte, min(8000, file.Entry.Size)), file.Entry.Size
	if _, err := file.ReadAt(start, 0); err != nil {
		return "", err
	}
	mediaType := http.DetectContentType(start)
	switch isImage := slices.Contains(imageTypes, mediaType); {
	case isImage && size > maxImageBytes:
		return "", fmt.Errorf("the image has %d bytes, over the limit of %d. Make a smaller copy with exec, and read that", size, maxImageBytes)
	case isImage:
		c.image = &sdk.ImageContent{MIMEType: mediaType}
		c.image.Data, err = io.ReadAll(file)
		return fmt.Sprintf("%s: %s, %d bytes", showPath(file.Entry.Path), mediaType, size), err
	case bytes.IndexByte(start, 0) >= 0:
		return "", fmt.Errorf("the file is binary (%s, %d bytes). Inspect it with exec, or give it to the user with publish", mediaType, size)
	}
	p := input.page(2000)
	lines := &lineWriter{each: func(line string) error { return p.add("%6d\t%s", p.seen+1, line) }}
	_, err = io.Copy(lines, file)
	return p.end(lines.finish(err), "[The file is empty]")
}

type writeInput struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	Target
}

func write(c *call, input writeInput) (string, error) {
	return committed(c.workspace.WriteFile(c.ctx, input.Path, []byte(input.Content)))
}

type editInput struct {
	Path       string `json:"path"`
	OldText    string `json:"old_text" jsonschema:"As it is in the file, without line numbers"`
	NewText    string `json:"new_text"`
	ReplaceAll bool   `json:"replace_all,omitempty"`
	Target
}

func edit(c *call, input editInput) (string, error) {
	if input.OldText == "" {
		return "", errors.New("old_text is empty. Give the text to replace, or use write for a whole file")
	}
	replace := func(old, with string) (api.Commit, error) {
		replacement := api.Replacement{Old: api.Text(old), New: api.Text(with), All: input.ReplaceAll}
		return c.workspace.Change(c.ctx, api.Op{Do: api.DoEdit, Path: api.Text(input.Path), Replacements: []api.Replacement{replacement}})
	}
	commit, err := replace(input.OldText, input.NewText)
	// Models leave out the carriage returns of a file that has them.
	if hasCode(err, api.CodeNoMatch) && strings.Contains(input.OldText, "\n") && !strings.Contains(input.OldText+input.NewText, "\r") {
		commit, err = replace(strings.ReplaceAll(input.OldText, "\n", "\r\n"), strings.ReplaceAll(input.NewText, "\n", "\r\n"))
	}
	return committed(commit, err)
}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && refusal.Code == code
}

// orEmpty lets a workspace that nothing has created yet be listed.
func orEmpty(err error) error {
	if hasCode(err, api.CodeNoWorkspace) {
		return nil
	}
	return err
}

type listInput struct {
	Path string `json:"path,omitempty" jsonschema:"Defaults to /workspace"`
	Paged
	Target
}

func showEntry(entry api.Entry) string {
	switch entry.Type {
	case api.TypeDir:
		return showPath(entry.Path) + "/"
	case api.TypeSymlink:
		return showPath(entry.Path) + " -> " + showPath(entry.Target)
	}
	return fmt.Sprintf("%s (%d bytes)", showPath(entry.Path), entry.Size)
}

func list(c *call, input listInput) (string, error) {
	p := input.page(500)
	err := fill(c.workspace.List(c.ctx, input.Path), func(entry api.Entry) error { return p.add("%s", showEntry(entry)) })
	return p.end(orEmpty(err), "[The directory is empty]")
}

func filter(glob string) api.Filter {
	f := api.Filter{Exclude: []api.Text{".git"}}
	for _, pattern := range expandBraces(strings.TrimPrefix(glob, "./")) {
		if pattern != "" {
			f.Include = append(f.Include, api.Text(pattern))
		}
	}
	return f
}

// expandBraces spells out a glob's first {a,b}, which models write and .gitignore's patterns lack.
func expandBraces(glob string) (patterns []string) {
	before, rest, _ := strings.Cut(glob, "{")
	choices, after, closed := strings.Cut(rest, "}")
	if !closed || !strings.Contains(choices, ",") {
		return []string{glob}
	}
	for choice := range strings.SplitSeq(choices, ",") {
		patterns = append(patterns, before+choice+after)
	}
	return patterns
}

type findInput struct {
	Pattern string `json:"pattern,omitempty" jsonschema:"A glob such as *.py or src/**/test_*.{js,ts}"`
	Path    string `json:"path,omitempty" jsonschema:"The directory to search"`
	Type    string `json:"type,omitempty" jsonschema:"file, dir or symlink"`
	Paged
	Target
}

func find(c *call, input findInput) (string, error) {
	p, request := input.page(500), api.FindRequest{Path: api.Text(input.Path), Type: input.Type, Filter: filter(input.Pattern)}
	err := fill(c.workspace.Find(c.ctx, request), func(entry api.Entry) error { return p.add("%s", showEntry(entry)) })
	return p.end(orEmpty(err), "[Nothing matches]")
}

type grepInput struct {
	Pattern    string `json:"pattern" jsonschema:"In RE2 syntax, matched within a line"`
	Path       string `json:"path,omitempty" jsonschema:"The file or directory to search"`
	Glob       string `json:"glob,omitempty" jsonschema:"Only files that match, such as *.go"`
	Fixed      bool   `json:"fixed,omitempty" jsonschema:"The pattern is plain text"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	Context    int    `json:"context,omitempty" jsonschema:"Lines to show around each match"`
	FilesOnly  bool   `json:"files_only,omitempty" jsonschema:"Give only the paths"`
	Paged
	Target
}

func grep(c *call, input grepInput) (string, error) {
	const matchBytes = 500
	request := api.GrepRequest{
		Path: api.Text(input.Path), Filter: filter(input.Glob), Pattern: api.Text(input.Pattern),
		Fixed: input.Fixed, IgnoreCase: input.IgnoreCase, Before: input.Context, After: input.Context,
	}
	p, last := input.page(200), api.Text("")
	err := fill(c.workspace.Grep(c.ctx, request), func(line api.Line) error {
		separator, text, known := ":", string(line.Text), line.Path == last
		if last = line.Path; input.FilesOnly && known {
			return nil
		} else if input.FilesOnly {
			return p.add("%s", showPath(line.Path))
		} else if line.Context {
			separator = "-"
		}
		if len(text) > matchBytes {
			text = string(textcut.WholeCharacters([]byte(text[:matchBytes]))) + "…"
		}
		return p.add("%s%s%d%[2]s%[4]s", showPath(line.Path), separator, line.Number, text)
	})
	if hasCode(err, api.CodeInvalidRequest) && !input.Fixed {
		return "", fmt.Errorf("%v\nTo search for plain text, set fixed", err) //nolint:errorlint // This advice takes the place of the code's.
	}
	return p.end(orEmpty(err), "[Nothing matches]")
}

type removeInput struct {
	Path      string `json:"path"`
	Recursive bool   `json:"recursive,omitempty" jsonschema:"Needed for a directory that is not empty"`
	Target
}

func remove(c *call, input removeInput) (string, error) {
	return committed(c.workspace.Change(c.ctx, api.Op{Do: api.DoRemove, Path: api.Text(input.Path), Recursive: input.Recursive}))
}

type publishInput struct {
	Path    string `json:"path"`
	Minutes uint16 `json:"minutes,omitempty" jsonschema:"How long the link works. Defaults to 60"`
	Target
}

func publish(c *call, input publishInput) (string, error) {
	link, err := c.workspace.Publish(c.ctx, api.PublishRequest{Path: api.Text(input.Path), TTLMS: (time.Duration(input.Minutes) * time.Minute).Milliseconds()})
	return fmt.Sprintf("%s\nIt expires at %s.", link.URL, link.Expires.Format(time.RFC3339)), err
}
