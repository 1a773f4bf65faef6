package worktree

import (
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/gitignore"
	"github.com/berth/berth/internal/view"
)

// An attribute that is not specified is "". One with a value keeps its "=".
const (
	Set   = "+"
	Unset = "-"
)

type attributeRule struct {
	pattern gitignore.Pattern
	values  map[string]string
}

type attributeFile struct {
	dir   string
	rules []attributeRule
}

// attributeKey names a directory's attribute files as read from the work tree, or first from an
// index that is being checked out.
type attributeKey struct {
	dir  string
	from *index.Index
}

var attributeSyntax = regexp.MustCompile(`^(?:([-!])([\w.][-\w.]*)|([\w.][-\w.]*)(=.*)?)$`)

func (t *Tree) parseAttributes(dir, text string) *attributeFile {
	const maxLine = 2000
	t.Charge(int64(len(text)) * gitignore.MemoryPerByte)
	file := &attributeFile{dir: dir}
	for line := range strings.Lines(text) {
		fields := strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(object.Spaces, c) })
		if len(line) <= maxLine && (len(fields) == 0 || fields[0][0] == '#') {
			continue
		}
		t.DeclineIf(len(line) > maxLine || strings.ContainsAny(line, "\x00\ufeff") || strings.ContainsAny(fields[0][:1], `"!`) ||
			strings.HasPrefix(fields[0], "[attr]"), "with unusual attributes")
		rule := attributeRule{gitignore.NewPattern(fields[0], t.matchFlags), map[string]string{}}
		for _, field := range fields[1:] {
			switch m := attributeSyntax.FindStringSubmatch(field); {
			case m == nil || field != "binary" && m[2]+m[3] == "binary":
				t.Decline("with the attribute %q", field)
			case field == "binary":
				rule.values["diff"], rule.values["text"] = Unset, Unset
			case m[1] != "":
				rule.values[m[2]] = strings.TrimPrefix(m[1], "!")
			case m[4] != "":
				rule.values[m[3]] = m[4]
			default:
				rule.values[m[3]] = Set
			}
		}
		file.rules = append(file.rules, rule)
	}
	return file
}

// attributeFiles returns the files in force in a directory, strongest first.
func (t *Tree) attributeFiles(key attributeKey) []*attributeFile {
	files, known := t.attributes[key]
	if known {
		return files
	}
	defer t.Scope()()
	if key.dir == "" {
		files = []*attributeFile{t.parseAttributes("", t.ReadText(t.Path("info/attributes")))}
	} else {
		files = t.attributeFiles(attributeKey{parent(key.dir), key.from})
	}
	if text := t.readAttributes(key); text != "" {
		files = slices.Insert(slices.Clone(files), 1, t.parseAttributes(key.dir, text))
	}
	t.Charge(int64(len(key.dir) + 8*len(files) + 96))
	t.attributes[key] = files
	return files
}

func (t *Tree) readAttributes(key attributeKey) string {
	path := key.dir + ".gitattributes"
	var staged *index.Entry
	if key.from != nil {
		staged = key.from.Find(path)
	}
	if file := t.File(path); staged == nil && file != nil {
		return t.ReadText(file.Path)
	}
	if key.from == nil && t.IndexLoaded() {
		staged = t.Index().Find(path)
	}
	if staged == nil {
		return ""
	}
	return string(t.Blob(staged.ID))
}

// Attribute returns one of a path's attributes.
func (t *Tree) Attribute(path, name string) string { return t.attribute(nil, path, name) }

func (t *Tree) attribute(from *index.Index, path, name string) string {
	dir, _ := split(path)
	for _, file := range t.attributeFiles(attributeKey{dir, from}) {
		for i := len(file.rules) - 1; i >= 0; i-- {
			if value, has := file.rules[i].values[name]; has {
				if t.Check(); file.rules[i].pattern.Match(path[len(file.dir):], false) {
					return value
				}
			}
		}
	}
	return ""
}

// declineFilters declines a path whose file would differ from its blob even with plain line feeds.
func (t *Tree) declineFilters(from *index.Index, path string) {
	for _, name := range []string{"filter", "ident", "working-tree-encoding", "crlf"} {
		if value := t.attribute(from, path, name); value != "" && (value != Unset || name == "working-tree-encoding" || name == "crlf") {
			t.Decline("with the attribute %s", name)
		}
	}
	t.DeclineIf(t.attribute(from, path, "eol") == "=crlf" && t.attribute(from, path, "text") != Unset, "with the attribute eol=crlf")
}

// declineConversion declines a file that git would not store as it is.
func (t *Tree) declineConversion(path string, file *view.Info, e endings) {
	if file.Kind == view.KindSymlink {
		return
	}
	if t.declineFilters(nil, path); !e.hasCRLF {
		return
	}
	text := t.Attribute(path, "text")
	if text == "" && t.Attribute(path, "eol") == "" {
		if text = Unset; t.Text("core.autocrlf") == "input" {
			text = "=auto"
		}
	}
	t.DeclineIf(text != Unset && (text != "=auto" || !e.hasNUL), "with line endings to convert")
}
