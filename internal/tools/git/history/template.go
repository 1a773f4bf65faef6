package history

import (
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
)

// placeholder matches, after a percent sign, the placeholders that we know.
var placeholder = regexp.MustCompile(`^(?:[HhTtPpsbBdDn%]|[ac][nNeElLdDrtiIs]|x[0-9a-fA-F]{2}|C(?:red|green|blue|reset)|C\((?:auto|` +
	`(?:(?:bold|dim|ul) )?(?:reset|normal|black|red|green|yellow|blue|magenta|cyan|white)(?: (?:bold|dim|ul))?)\))`)

var dateStyles = map[byte]string{'d': "", 'D': "rfc", 'r': "relative", 't': "unix", 'i': "iso", 'I': "iso-strict", 's': "short"}

func (p *Pretty) expand(template string, c *object.Commit) string {
	var out strings.Builder
	for {
		plain, rest, more := strings.Cut(template, "%")
		if out.WriteString(plain); !more {
			return out.String()
		}
		name := placeholder.FindString(rest)
		if name == "" {
			p.Decline("with the placeholder %%%.4s", rest)
		}
		value := p.field(name, c)
		p.Borrow(2 * len(value))
		out.WriteString(value)
		template = rest[len(name):]
	}
}

func (p *Pretty) field(name string, c *object.Commit) string {
	switch name[0] {
	case 'H', 'h':
		return p.names([]object.ID{c.ID}, name == "h")
	case 'T', 't':
		return p.names([]object.ID{c.Tree}, name == "t")
	case 'P', 'p':
		return p.names(c.Parents, name == "p")
	case 's':
		return c.Subject()
	case 'b':
		_, body := object.SplitMessage(c.Message)
		return body
	case 'B':
		return c.Message
	case 'd':
		return parenthesized(p.Decoration(c.ID))
	case 'D':
		return p.Decoration(c.ID)
	case 'a':
		return p.personField(name[1], c.Author)
	case 'c':
		return p.personField(name[1], c.Committer)
	case 'x':
		char, _ := hex.DecodeString(name[1:])
		return string(char)
	case 'n':
		return "\n"
	case '%':
		return "%"
	}
	return "" // A colour, which a pipe does not get.
}

func (p *Pretty) personField(letter byte, who object.Signature) string {
	if style, isDate := dateStyles[letter]; isDate {
		return p.Date(who.When, style)
	}
	if letter < 'a' {
		who = p.Mailmap.Map(who)
	}
	switch letter | 0x20 {
	case 'n':
		return who.Name
	case 'e':
		return who.Email
	}
	local, _, _ := strings.Cut(who.Email, "@")
	return local
}
