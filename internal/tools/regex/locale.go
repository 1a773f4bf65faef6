package regex

import (
	"unicode"
	"unicode/utf8"
)

// Values above Unicode's stand for what is no character.
const (
	beyondUnicode = unicode.MaxRune + 1 // a long sequence that glibc still decodes
	strayByte     = unicode.MaxRune + 2 // plus the value of a byte that is not UTF-8
)

// Decode returns the first character of text, which is not empty, as glibc's mbrtowc does.
// That also accepts the old sequences for values above Unicode's. An invalid byte has width 1.
func Decode(text []byte) (r rune, width int, valid bool) {
	r, width = utf8.DecodeRune(text)
	if r != utf8.RuneError || width > 1 {
		return r, width, true
	}
	lead, least := text[0], byte(0x80)
	switch {
	case lead < 0xf4 || lead > 0xfd:
		return r, 1, false
	case lead < 0xf8:
		width = 4
	case lead < 0xfc:
		width = 5
	default:
		width = 6
	}
	switch lead {
	case 0xf8:
		least = 0x88
	case 0xfc:
		least = 0x84
	}
	if len(text) < width || text[1] < least {
		return r, 1, false
	}
	for _, b := range text[1:width] {
		if utf8.RuneStart(b) {
			return r, 1, false
		}
	}
	return beyondUnicode, width, true
}

// Valid reports whether glibc can decode all of text.
func Valid(text []byte) bool {
	if utf8.Valid(text) {
		return true
	}
	for len(text) > 0 {
		_, n, ok := Decode(text)
		if !ok {
			return false
		}
		text = text[n:]
	}
	return true
}

func (re *Regexp) decode(text []byte) (rune, int) {
	if text[0] < utf8.RuneSelf {
		return rune(text[0]), 1
	}
	if !re.opts.Bytes {
		if r, n, ok := Decode(text); ok && (r != beyondUnicode || !re.prefersFirst()) {
			return r, n
		}
	}
	return strayByte + rune(text[0]), 1
}

func (re *Regexp) decodeLast(text []byte) (rune, int) {
	last := len(text) - 1
	if text[last] < utf8.RuneSelf {
		return rune(text[last]), 1
	}
	for i := last; i >= 0 && last-i < 6; i-- {
		if utf8.RuneStart(text[i]) {
			if r, n := re.decode(text[i:]); i+n == len(text) {
				return r, n
			}
			break
		}
	}
	return strayByte + rune(text[last]), 1
}

// Go has Unicode 15 and glibc 2.36 has Unicode 14. These are the differences.
var (
	addedIn15 = ranges{
		{0xcf3, 0xcf3}, {0xece, 0xece}, {0x10efd, 0x10eff}, {0x1123f, 0x11241}, {0x11b00, 0x11b09},
		{0x11f00, 0x11f59}, {0x1342f, 0x1342f}, {0x13439, 0x13455}, {0x1b132, 0x1b132}, {0x1b155, 0x1b155},
		{0x1d2c0, 0x1d2d3}, {0x1df25, 0x1df2a}, {0x1e030, 0x1e08f}, {0x1e4d0, 0x1e4f9}, {0x1f6dc, 0x1f6dc},
		{0x1f774, 0x1f776}, {0x1f77b, 0x1f77f}, {0x1f7d9, 0x1f7d9}, {0x1fa75, 0x1fa77}, {0x1fa87, 0x1fa88},
		{0x1faad, 0x1faaf}, {0x1fabb, 0x1fabd}, {0x1fabf, 0x1fabf}, {0x1face, 0x1facf}, {0x1fada, 0x1fadb},
		{0x1fae8, 0x1fae8}, {0x1faf7, 0x1faf8}, {0x2b739, 0x2b739}, {0x31350, 0x323af},
	}
	alphaSince15 = ranges{{0xc04, 0xc04}, {0xf82, 0xf83}, {0x11080, 0x11081}}
	lowerSince15 = ranges{{0x10fc, 0x10fc}, {0xa7f2, 0xa7f4}, {0xab69, 0xab69}}
)

// IsPrint is iswprint.
func IsPrint(r rune) bool {
	return unicode.In(r, unicode.L, unicode.P, unicode.Zs, unicode.N, unicode.S, unicode.M, unicode.Cf, unicode.Co) &&
		!addedIn15.has(r)
}

// IsSpace is iswspace, which leaves out the no-break spaces.
func IsSpace(r rune) bool { return isBlank(r) || '\n' <= r && r <= '\r' || r == 0x2028 || r == 0x2029 }

// IsWord reports whether r is a letter, a digit or an underscore.
func IsWord(r rune) bool { return r == '_' || isAlnum(r) }

func isBlank(r rune) bool {
	return r == '\t' || unicode.Is(unicode.Zs, r) && r != 0xa0 && r != 0x2007 && r != 0x202f
}

func isAlpha(r rune) bool {
	if r < utf8.RuneSelf {
		return 'a' <= r|0x20 && r|0x20 <= 'z'
	}
	return (isAlphabetic(r) || unicode.IsDigit(r)) && !addedIn15.has(r) && !alphaSince15.has(r)
}

func isAlphabetic(r rune) bool {
	return unicode.In(r, unicode.L, unicode.Nl, unicode.Other_Alphabetic, unicode.Other_Lowercase, unicode.Other_Uppercase)
}

func isDigit(r rune) bool     { return '0' <= r && r <= '9' }
func isHexDigit(r rune) bool  { return isDigit(r) || 'a' <= r|0x20 && r|0x20 <= 'f' }
func isAlnum(r rune) bool     { return isDigit(r) || isAlpha(r) }
func isGraph(r rune) bool     { return IsPrint(r) && !IsSpace(r) }
func isASCIIWord(r rune) bool { return r < utf8.RuneSelf && IsWord(r) }

func isUnicodeWord(r rune) bool {
	if r < utf8.RuneSelf {
		return IsWord(r)
	}
	return isAlphabetic(r) || unicode.In(r, unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control)
}

var posixClasses = map[string]func(rune) bool{
	"alnum":  isAlnum,
	"alpha":  isAlpha,
	"blank":  isBlank,
	"cntrl":  func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) },
	"digit":  isDigit,
	"graph":  isGraph,
	"print":  IsPrint,
	"punct":  func(r rune) bool { return isGraph(r) && !isAlnum(r) },
	"space":  IsSpace,
	"xdigit": isHexDigit,
	"lower": func(r rune) bool {
		return unicode.ToUpper(r) != r ||
			unicode.In(r, unicode.Ll, unicode.Other_Lowercase) && !addedIn15.has(r) && !lowerSince15.has(r)
	},
	"upper": func(r rune) bool {
		return unicode.ToLower(r) != r || unicode.In(r, unicode.Lu, unicode.Other_Uppercase)
	},
}

// Class returns the test for a character class such as "alpha", or nil.
func Class(name string) func(rune) bool { return posixClasses[name] }
