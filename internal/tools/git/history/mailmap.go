package history

import (
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
)

type person struct{ name, email string }

// A Mailmap gives people their proper names and addresses. A nil one changes nothing.
type Mailmap struct {
	// proper is keyed in lower case. A key without a name covers any name.
	proper map[person]person
}

// LoadMailmap reads the work tree's .mailmap.
func LoadMailmap(r *repo.Repo) *Mailmap {
	file, ok := r.RegularFile(r.Top + "/.mailmap")
	if !ok {
		return nil
	}
	return repo.Parsed(r.Session, file, "mailmap", 32, func(data []byte) *Mailmap {
		m := &Mailmap{map[person]person{}}
		for line := range strings.Lines(string(data)) {
			r.DeclineIf(len(line) > 1000 || strings.Contains(line, "\x00"), "with an unusual .mailmap")
			m.add(line)
		}
		return m
	})
}

func cutPerson(text string) (p person, rest string, ok bool) {
	name, rest, _ := strings.Cut(text, "<")
	email, rest, ok := strings.Cut(rest, ">")
	return person{strings.Trim(name, object.Spaces), email}, rest, ok
}

func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] |= 0x20
		}
	}
	return string(lower)
}

func (m *Mailmap) add(line string) {
	proper, rest, ok := cutPerson(line)
	if !ok || line[0] == '#' || proper.email == "" {
		return
	}
	written, _, ok := cutPerson(rest)
	if !ok {
		written, proper.email = person{email: proper.email}, ""
	}
	key := person{lowerASCII(written.name), lowerASCII(written.email)}
	if key.name == "" {
		proper = m.proper[key].with(proper)
	}
	m.proper[key] = proper
}

// with returns p with the parts that other has.
func (p person) with(other person) person {
	if other.name != "" {
		p.name = other.name
	}
	if other.email != "" {
		p.email = other.email
	}
	return p
}

// Map returns a signature with the proper name and address.
func (m *Mailmap) Map(who object.Signature) object.Signature {
	if m == nil {
		return who
	}
	proper, ok := m.proper[person{lowerASCII(who.Name), lowerASCII(who.Email)}]
	if !ok {
		proper = m.proper[person{email: lowerASCII(who.Email)}]
	}
	proper = person{who.Name, who.Email}.with(proper)
	who.Name, who.Email = proper.name, proper.email
	return who
}
