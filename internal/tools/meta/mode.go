package meta

import (
	"strconv"
	"strings"

	"github.com/berth/berth/internal/view"
)

// The mode bits beyond the permissions.
const (
	Setuid = 0o4000
	Setgid = 0o2000
	Sticky = 0o1000
	// AllBits are those that chmod can set.
	AllBits = 0o7777
)

// Perm returns a file's mode bits. A symlink has all permissions.
func Perm(info view.Info) uint32 {
	if info.Kind == view.KindSymlink {
		return 0o777
	}
	return info.Perm
}

// ModeString words a file's type and mode as ls -l does.
func ModeString(info view.Info) string {
	kind := "-"
	switch info.Kind {
	case view.KindDir:
		kind = "d"
	case view.KindSymlink:
		kind = "l"
	}
	return kind + PermString(Perm(info))
}

// PermString words mode bits as rwxr-xr-x.
func PermString(perm uint32) string {
	letters := []byte("rwxrwxrwx")
	for i := range letters {
		if perm&(0o400>>i) == 0 {
			letters[i] = '-'
		}
	}
	for i, letter := range []byte("sst") {
		if execute := &letters[3*i+2]; perm&(Setuid>>i) != 0 {
			if *execute == '-' {
				letter -= 'a' - 'A'
			}
			*execute = letter
		}
	}
	return string(letters)
}

// A Mode is a parsed argument of chmod: octal, or clauses such as u+x,go-w.
type Mode []change

type change struct {
	op byte
	// who is zero if the clause names nobody, and so heeds the umask.
	who, bits uint32
	// copyFrom is the class whose permissions are given, as in g=u.
	copyFrom uint32
	// searchable is X: execute, for a directory or a file that somebody may execute already.
	searchable bool
	// named holds the bits that the clause spells out. Only so does a directory lose setuid or setgid.
	named uint32
}

var (
	classBits      = map[byte]uint32{'u': Setuid | 0o700, 'g': Setgid | 0o070, 'o': Sticky | 0o007, 'a': AllBits}
	permissionBits = map[byte]uint32{'r': 0o444, 'w': 0o222, 'x': 0o111, 's': Setuid | Setgid, 't': Sticky, 'X': 0}
)

// ParseMode reads a mode, and reports whether it is valid.
func ParseMode(s string) (Mode, bool) {
	if bits, ok := parseOctal(s); ok {
		c := change{op: '=', who: AllBits, bits: bits, named: AllBits}
		if len(s) < len("00755") {
			c.named = bits
		}
		return Mode{c}, true
	}
	var mode Mode
	for clause := range strings.SplitSeq(s, ",") {
		var who uint32
		for ; clause != "" && classBits[clause[0]] != 0; clause = clause[1:] {
			who |= classBits[clause[0]]
		}
		for first := true; first || clause != ""; first = false {
			if clause == "" || strings.IndexByte("+-=", clause[0]) < 0 {
				return nil, false
			}
			var c change
			c, clause = parseChange(clause[0], who, clause[1:])
			mode = append(mode, c)
		}
	}
	return mode, true
}

func parseOctal(s string) (uint32, bool) {
	bits, err := strconv.ParseUint(s, 8, 12)
	return uint32(bits), err == nil
}

func parseChange(op byte, who uint32, s string) (c change, rest string) {
	c = change{op: op, who: who}
	if bits, ok := parseOctal(s); ok && who == 0 {
		c.who, c.bits, c.named = AllBits, bits, AllBits
		return c, ""
	}
	if s != "" && s[0] != 'a' && classBits[s[0]] != 0 {
		c.copyFrom = classBits[s[0]] & 0o777
		return c, s[1:]
	}
	for ; s != ""; s = s[1:] {
		bits, ok := permissionBits[s[0]]
		if !ok {
			break
		}
		c.bits, c.searchable = c.bits|bits, c.searchable || s[0] == 'X'
	}
	if c.named = c.bits; who != 0 {
		c.named &= who
	}
	return c, s
}

// Apply returns what the mode makes of a file's bits.
func (m Mode) Apply(perm uint32, isDir bool, umask uint32) uint32 {
	for _, c := range m {
		bits := c.bits
		for _, permission := range []uint32{0o444, 0o222, 0o111} {
			if perm&c.copyFrom&permission != 0 {
				bits |= permission
			}
		}
		if c.searchable && (isDir || perm&0o111 != 0) {
			bits |= 0o111
		}
		var kept uint32
		if isDir {
			kept = (Setuid | Setgid) &^ c.named
		}
		scope := c.who
		if scope == 0 {
			scope, bits = AllBits, bits&^umask
		}
		scope &^= kept
		switch c.op {
		case '+':
			perm |= bits & scope
		case '-':
			perm &^= bits & scope
		default:
			perm = perm&^scope | bits&scope
		}
	}
	return perm
}
