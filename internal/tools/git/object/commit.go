package object

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/tools/git/dates"
)

// A Signature says who did something, and when.
type Signature struct {
	Name, Email string
	When        dates.Time
}

// Person returns "Name <email>".
func (s Signature) Person() string { return s.Name + " <" + s.Email + ">" }

func (s Signature) String() string { return s.Person() + " " + s.When.Raw() }

// ParseSignature reads a signature as objects and reflogs hold it.
func ParseSignature(text string) (s Signature, ok bool) {
	name, rest, _ := strings.Cut(text, "<")
	s.Email, rest, _ = strings.Cut(rest, "> ")
	s.Name = strings.TrimRight(name, Spaces)
	s.When, ok = dates.ParseRaw(rest)
	return s, ok && !strings.ContainsAny(s.Email, "<>")
}

// A Commit is a parsed commit.
type Commit struct {
	ID, Tree          ID
	Parents           []ID
	Author, Committer Signature
	Message           string
	// Extra holds the further header lines, such as a signature.
	Extra string
}

// headers is what is left of an object's header lines.
type headers string

func (h *headers) take(name string) (string, bool) {
	rest, ok := strings.CutPrefix(string(*h), name)
	if !ok {
		return "", false
	}
	value, rest, _ := strings.Cut(rest, "\n")
	*h = headers(rest)
	return value, true
}

// ParseCommit parses the commit id. One in an encoding other than UTF-8 is an error.
func ParseCommit(id ID, data []byte) (*Commit, error) {
	text := string(data)
	head, message, _ := strings.Cut(text, "\n\n")
	h, c := headers(head), &Commit{ID: id, Message: message}
	line, _ := h.take("tree ")
	var treeOK, authorOK, committerOK bool
	c.Tree, treeOK = ParseID(line)
	for line, more := h.take("parent "); more; line, more = h.take("parent ") {
		parent, ok := ParseID(line)
		if !ok {
			return nil, ErrMalformed
		}
		c.Parents = append(c.Parents, parent)
	}
	line, _ = h.take("author ")
	c.Author, authorOK = ParseSignature(line)
	line, _ = h.take("committer ")
	c.Committer, committerOK = ParseSignature(line)
	c.Extra = string(h)
	for line := range strings.Lines(c.Extra) {
		if name, _, _ := strings.Cut(line, " "); name == "encoding" || name == "author" || name == "committer" || name == "parent" {
			return nil, ErrMalformed
		}
	}
	if !treeOK || !authorOK || !committerOK || strings.Contains(text, "\x00") {
		return nil, ErrMalformed
	}
	return c, nil
}

// Encode returns the content of c, without its extra headers.
func (c *Commit) Encode() []byte {
	data := fmt.Appendf(nil, "tree %s\n", c.Tree)
	for _, parent := range c.Parents {
		data = fmt.Appendf(data, "parent %s\n", parent)
	}
	return fmt.Appendf(data, "author %s\ncommitter %s\n\n%s", c.Author, c.Committer, c.Message)
}

// Subject returns the first paragraph of the message, on one line.
func (c *Commit) Subject() string {
	subject, _ := SplitMessage(c.Message)
	return subject
}

// A Tag is a parsed annotated tag.
type Tag struct {
	Target     ID
	TargetType Type
	Name       string
	Tagger     Signature
	Message    string
}

// ParseTag parses a tag.
func ParseTag(data []byte) (*Tag, error) {
	head, message, _ := strings.Cut(string(data), "\n\n")
	h, t := headers(head), &Tag{Message: message}
	var targetOK, typeOK, taggerOK bool
	line, _ := h.take("object ")
	t.Target, targetOK = ParseID(line)
	line, _ = h.take("type ")
	t.TargetType, typeOK = ParseType(line)
	t.Name, _ = h.take("tag ")
	line, _ = h.take("tagger ")
	t.Tagger, taggerOK = ParseSignature(line)
	if !targetOK || !typeOK || !taggerOK || h != "" || strings.Contains(string(data), "\x00") {
		return nil, ErrMalformed
	}
	return t, nil
}

// Encode returns the content of t.
func (t *Tag) Encode() []byte {
	return fmt.Appendf(nil, "object %s\ntype %s\ntag %s\ntagger %s\n\n%s", t.Target, t.TargetType, t.Name, t.Tagger, t.Message)
}
