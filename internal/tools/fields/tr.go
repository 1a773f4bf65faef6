package fields

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/tools/regex"
	"github.com/berth/berth/internal/tools/textutil"
)

const maxSet = 1 << 16

// Tr is tr. As GNU's does, it works on bytes.
func Tr(t *textutil.Tool) {
	var complement, remove, squeeze, truncate bool
	flags := t.Flags()
	flags.InOrder = true
	flags.Bool("-c -C --complement", &complement)
	flags.Bool("-d --delete", &remove)
	flags.Bool("-s --squeeze-repeats", &squeeze)
	flags.Bool("-t --truncate-set1", &truncate)
	operands := flags.Parse(t.Args[1:])
	t.Need(len(operands) == 1 && remove != squeeze || len(operands) == 2 && (squeeze || !remove), "with this number of sets")

	from := parseSet(t, operands[0])
	if t.Need(from.fillAt < 0, "with [c*] in its first set"); complement {
		from.complement()
	}
	last := from
	var mapped [256]byte
	for b := range mapped {
		mapped[b] = byte(b)
	}
	if len(operands) == 2 {
		if last = parseSet(t, operands[1]); remove {
			t.Need(last.fillAt < 0, "with [c*] but nothing to translate")
		} else {
			last.fit(t, from, truncate)
			for i, b := range from.members[:min(len(from.members), len(last.members))] {
				mapped[b] = last.members[i]
			}
		}
	}
	removed, squeezed := from.table(remove), last.table(squeeze)

	in, previous := t.MustOpen("-"), -1
	for block := in.Block(); block != nil; block = in.Block() {
		for _, b := range block {
			if to := mapped[b]; !removed[b] && (int(to) != previous || !squeezed[to]) {
				t.Out.Byte(to)
				previous = int(to)
			}
		}
	}
}

// A set is the bytes of an operand, in order.
type set struct {
	members []byte
	// classes holds the names of the classes by where they start.
	classes map[int]string
	// fillAt is where a [c*] repeats filler as often as is needed, or -1.
	fillAt                    int
	filler                    byte
	complemented, equivalence bool
	endsInClass               bool
}

func (s *set) table(used bool) (table [256]bool) {
	for _, b := range s.members {
		table[b] = used
	}
	return table
}

func (s *set) complement() {
	listed := s.table(true)
	s.members, s.complemented = nil, true
	for b, isListed := range listed {
		if !isListed {
			s.members = append(s.members, byte(b))
		}
	}
}

// fit makes s as long as the set that is translated to it. It declines what GNU rejects.
func (s *set) fit(t *textutil.Tool, from *set, truncate bool) {
	isCase := func(class string) bool { return class == "upper" || class == "lower" }
	for at, class := range s.classes {
		t.Need(isCase(class) && isCase(from.classes[at]) && class != from.classes[at] && s.fillAt < 0 && !from.complemented, "with a misplaced class")
	}
	t.Need(!s.equivalence, "with [=c=] in its second set")
	lacking := max(len(from.members)-len(s.members), 0)
	if s.fillAt >= 0 {
		s.members = slices.Insert(s.members, s.fillAt, bytes.Repeat([]byte{s.filler}, lacking)...)
	} else if lacking > 0 && !truncate {
		if len(s.members) == 0 {
			t.Fatalf(1, "when not truncating set1, string2 must be non-empty")
		}
		t.Need(!s.endsInClass, "with a misplaced class")
		s.members = append(s.members, bytes.Repeat(s.members[len(s.members)-1:], lacking)...)
	}
	if from.complemented && len(from.classes) > 0 {
		uniform := len(s.members) == len(from.members) && len(slices.Compact(slices.Clone(s.members))) == 1
		t.Need(uniform, "translating the complement of a class to several bytes")
	}
}

// unescapeSet returns the bytes of an operand, and a shape in which those that were escaped are "x".
func unescapeSet(t *textutil.Tool, operand string) (text, shape []byte) {
	for i := 0; i < len(operand); i++ {
		b, role := operand[i], operand[i]
		if b == '\\' {
			i++
			t.Need(i < len(operand), "with a trailing backslash")
			b, role = operand[i], 'x'
			rest := operand[i:min(i+3, len(operand))]
			if digits := len(rest) - len(strings.TrimLeft(rest, "01234567")); digits > 0 {
				n, err := strconv.ParseUint(rest[:digits], 8, 8)
				t.Need(err == nil, "with an octal escape above 377")
				b, i = byte(n), i+digits-1
			} else if k := strings.IndexByte("abfnrtv", b); k >= 0 {
				b = "\a\b\f\n\r\t\v"[k]
			}
		}
		if role >= utf8.RuneSelf || role == '\n' {
			role = 'x'
		}
		text, shape = append(text, b), append(shape, role)
	}
	return text, shape
}

var bracketPattern = regexp.MustCompile(`^\[(?::(.*?):|=(.*?)=|.\*([^\]]*))\]`)

func parseSet(t *textutil.Tool, operand string) *set {
	s := &set{classes: map[int]string{}, fillAt: -1}
	t.Need(len(operand) < maxSet, "with so long a set")
	text, shape := unescapeSet(t, operand)
	for len(text) > 0 {
		t.Check()
		used := 1
		s.endsInClass = false
		if at := bracketPattern.FindSubmatchIndex(shape); at != nil {
			used = at[1]
			t.Need(bytes.Equal(text[3:used-1], shape[3:used-1]), "with an escape in brackets")
			s.addBracket(t, text[:used], at[2] >= 0, at[4] >= 0)
		} else if len(text) >= 3 && shape[1] == '-' {
			t.Need(text[0] <= text[2], "with a reversed range")
			for b := int(text[0]); b <= int(text[2]); b++ {
				s.members = append(s.members, byte(b))
			}
			used = 3
		} else {
			s.members = append(s.members, text[0])
		}
		t.Need(len(s.members) < maxSet, "with so long a set")
		text, shape = text[used:], shape[used:]
	}
	return s
}

func (s *set) addBracket(t *textutil.Tool, text []byte, isClass, isEquivalence bool) {
	switch inside := string(text[2 : len(text)-2]); {
	case isClass:
		class := regex.Class(inside)
		t.Need(class != nil, "with the class "+inside)
		s.classes[len(s.members)], s.endsInClass = inside, true
		for r := range rune(utf8.RuneSelf) {
			if class(r) {
				s.members = append(s.members, byte(r))
			}
		}
	case isEquivalence:
		t.Need(len(inside) == 1, "with the equivalence class "+inside)
		s.members, s.equivalence = append(s.members, inside[0]), true
	default:
		count := string(text[3 : len(text)-1])
		if strings.Trim(count, "0") == "" {
			t.Need(s.fillAt < 0, "with two [c*]")
			s.fillAt, s.filler = len(s.members), text[1]
			return
		}
		t.Need(count[0] != '0' && len(count) < 5, "with the repeat count "+count)
		s.members = append(s.members, bytes.Repeat(text[1:2], t.Count(count, 1))...)
	}
}
