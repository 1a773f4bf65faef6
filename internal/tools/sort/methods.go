package sort

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/textutil"
)

// A decimal is the number at the start of a key, without the zeros at its ends.
type decimal struct {
	sign            int
	whole, fraction []byte
	suffix          byte
}

func parseDecimal(text []byte) decimal {
	d := decimal{sign: 1}
	text = text[textutil.Skip(text, 0, textutil.IsBlank):]
	if len(text) > 0 && text[0] == '-' {
		d.sign, text = -1, text[1:]
	}
	end := textutil.Skip(text, 0, textutil.IsDigit)
	d.whole = bytes.TrimLeft(text[:end], "0")
	if point := end; end < len(text) && text[end] == '.' {
		end = textutil.Skip(text, point+1, textutil.IsDigit)
		d.fraction = bytes.TrimRight(text[point+1:end], "0")
	}
	if end < len(text) {
		d.suffix = text[end]
	}
	if len(d.whole)+len(d.fraction) == 0 {
		d.sign = 0
	}
	return d
}

func (d decimal) compare(e decimal) int {
	if d.sign != e.sign {
		return cmp.Compare(d.sign, e.sign)
	}
	return d.sign * cmp.Or(compareDigits(d.whole, e.whole), bytes.Compare(d.fraction, e.fraction))
}

// compareDigits orders two whole numbers that have no leading zeros.
func compareDigits(a, b []byte) int { return cmp.Or(cmp.Compare(len(a), len(b)), bytes.Compare(a, b)) }

// roughly returns a number that never orders two decimals the wrong way round.
func (d decimal) roughly() int64 {
	const wholeDigits, fractionDigits = 14, 4
	if len(d.whole) > wholeDigits {
		return int64(d.sign) * math.MaxInt64
	}
	var n int64
	for _, digit := range d.whole {
		n = n*10 + int64(digit-'0')
	}
	for i := range fractionDigits {
		if n *= 10; i < len(d.fraction) {
			n += int64(d.fraction[i] - '0')
		}
	}
	return int64(d.sign) * n
}

// magnitude orders the suffixes of -h.
func (d decimal) magnitude() int {
	if d.suffix == 'k' {
		return d.sign
	}
	return d.sign * (1 + strings.IndexByte("KMGTPEZY", d.suffix))
}

var floatPattern = regexp.MustCompile(`^[\s\v]*([-+]?(?:((?i:inf|nan|0x))|(\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?))`)

// parseFloat returns NaN, which sorts first, for what is no number. It declines the numbers that
// a long double would order differently.
func (s *sorter) parseFloat(text []byte) float64 {
	parts := floatPattern.FindSubmatch(text)
	if parts == nil {
		return math.NaN()
	}
	const exactDigits, leastNormal = 15, 1e-300
	value, err := strconv.ParseFloat(string(parts[1]), 64)
	digits := len(bytes.Trim(parts[3], "0."))
	s.Need(err == nil && parts[2] == nil && digits <= exactDigits && (digits == 0 || math.Abs(value) > leastNormal), "-g on such numbers")
	return value
}

var months = bytes.Fields([]byte("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"))

func month(text []byte) int {
	text = text[textutil.Skip(text, 0, textutil.IsBlank):]
	for i, name := range months {
		if textutil.CompareFolded(text[:min(len(name), len(text))], name) == 0 {
			return i + 1
		}
	}
	return 0
}

// compareVersions follows the "Version sort ordering" chapter of the coreutils manual.
func compareVersions(a, b []byte) int {
	if order := cmp.Compare(nameClass(a), nameClass(b)); order != 0 {
		return order
	}
	return cmp.Or(compareParts(withoutExtensions(a), withoutExtensions(b)), compareParts(a, b))
}

func nameClass(name []byte) int {
	switch {
	case len(name) <= 2 && len(bytes.Trim(name, ".")) == 0:
		return len(name)
	case name[0] == '.':
		return 3
	}
	return 4
}

func withoutExtensions(name []byte) []byte {
	for {
		dot := bytes.LastIndexByte(name, '.')
		if dot < 0 || dot == len(name)-1 || textutil.IsDigit(name[dot+1]) ||
			textutil.Skip(name, dot+1, func(b byte) bool { return isAlnum(b) || b == '~' }) < len(name) {
			return name
		}
		name = name[:dot]
	}
}

// compareParts compares text and numbers by turns.
func compareParts(a, b []byte) int {
	for len(a)+len(b) > 0 {
		for ; startsWithText(a) || startsWithText(b); a, b = a[1:], b[1:] {
			if order := cmp.Compare(weight(a), weight(b)); order != 0 {
				return order
			}
		}
		endA, endB := textutil.Skip(a, 0, textutil.IsDigit), textutil.Skip(b, 0, textutil.IsDigit)
		if order := compareDigits(bytes.TrimLeft(a[:endA], "0"), bytes.TrimLeft(b[:endB], "0")); order != 0 {
			return order
		}
		a, b = a[endA:], b[endB:]
	}
	return 0
}

func startsWithText(text []byte) bool { return len(text) > 0 && !textutil.IsDigit(text[0]) }

// weight puts a tilde first, then the end, digits, letters and the rest.
func weight(text []byte) int {
	switch {
	case len(text) == 0:
		return -1
	case text[0] == '~':
		return -2
	case textutil.IsDigit(text[0]):
		return 0
	case isLetter(text[0]):
		return int(text[0])
	}
	return int(text[0]) + 256
}
