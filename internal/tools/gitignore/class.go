package gitignore

import "strings"

type byteSet [4]uint64

func (s *byteSet) has(c byte) bool { return s[c>>6]&(1<<(c&63)) != 0 }

func (s *byteSet) addRange(low, high byte) {
	for c := int(low); c <= int(high); c++ {
		s[c>>6] |= 1 << (c & 63)
	}
}

// namedClasses holds each class as pairs of inclusive bounds. Git's space has no \v or \f.
var namedClasses = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f",
	"digit": "09", "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~",
	"space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
}

// parseClass reads the bracket expression that starts pattern. It returns those of the allowed
// bytes that it matches and its length, or nil if it is malformed.
func parseClass(pattern string, fold bool, allowed *byteSet) (*byteSet, int) {
	set := new(byteSet)
	rest := pattern[1:]
	negated := rest != "" && (rest[0] == '!' || rest[0] == '^')
	if negated {
		rest = rest[1:]
	}
	for {
		var ok bool
		if rest, ok = set.addMember(rest); !ok || rest == "" {
			return nil, len(pattern)
		}
		if rest[0] == ']' {
			break
		}
	}
	for c := byte('a'); fold && c <= 'z'; c++ {
		if upper := c &^ 0x20; set.has(c) || set.has(upper) {
			set.addRange(c, c)
			set.addRange(upper, upper)
		}
	}
	for i := range set {
		if negated {
			set[i] = ^set[i]
		}
		set[i] &= allowed[i]
	}
	return set, len(pattern) - len(rest) + 1
}

// addMember adds the byte, range or named class that starts text.
func (s *byteSet) addMember(text string) (rest string, ok bool) {
	if inner, named := strings.CutPrefix(text, "[:"); named {
		if name, after, _ := strings.Cut(inner, "]"); strings.HasSuffix(name, ":") {
			bounds := namedClasses[name[:len(name)-1]]
			for i := 0; i < len(bounds); i += 2 {
				s.addRange(bounds[i], bounds[i+1])
			}
			return after, bounds != ""
		}
	}
	low, rest, ok := classByte(text)
	s.addRange(low, low)
	if ok && len(rest) > 1 && rest[0] == '-' && rest[1] != ']' {
		var high byte
		high, rest, ok = classByte(rest[1:])
		s.addRange(low, high)
	}
	return rest, ok
}

func classByte(text string) (c byte, rest string, ok bool) {
	if text = strings.TrimPrefix(text, `\`); text == "" {
		return 0, "", false
	}
	return text[0], text[1:], true
}
