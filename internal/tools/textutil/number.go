package textutil

import (
	"math"
	"strconv"
	"strings"
)

// Count reads an option's value, which must be plain digits and at least least. Anything else declines.
func (t *Tool) Count(value string, least int) int {
	n, err := strconv.ParseUint(value, 10, 31)
	if err != nil || int(n) < least {
		t.Decline("with the number %q", value)
	}
	return int(n)
}

// CountInto returns a handler that stores what Count reads.
func (t *Tool) CountInto(into *int, least int) func(string) {
	return func(value string) { *into = t.Count(value, least) }
}

// Size reads decimal digits with a suffix such as b, K, MB or GiB. It reports false for what
// coreutils reject too, and declines the rest.
func (t *Tool) Size(value string) (int64, bool) {
	suffix := strings.TrimLeft(value, "0123456789")
	digits := value[:len(value)-len(suffix)]
	n, err := strconv.ParseInt(digits, 10, 64)
	unit, known := sizeUnit(suffix)
	if err == nil && known && n <= math.MaxInt64/unit {
		return n * unit, true
	}
	if known && value != "" || suffix != "" && strings.ContainsAny(suffix[:1], " \t\n\v\f\r+bkKmMGTPEZY") {
		t.Decline("with the size %q", value)
	}
	return 0, false
}

func sizeUnit(suffix string) (unit int64, known bool) {
	switch suffix {
	case "":
		return 1, true
	case "b":
		return 512, true
	}
	power, base := map[byte]int{'k': 1, 'K': 1, 'm': 2, 'M': 2, 'G': 3, 'T': 4}[suffix[0]], int64(1024)
	switch suffix[1:] {
	case "B":
		base = 1000
	case "", "iB":
	default:
		return 0, false
	}
	unit = 1
	for range power {
		unit *= base
	}
	return unit, power > 0
}

// CSize is Size for utilities that also take C's octal and hexadecimal. It declines errors.
func (t *Tool) CSize(value string) int64 {
	if len(value) > 1 && value[0] == '0' {
		n, err := strconv.ParseInt(value, 0, 64)
		t.Need(err == nil && !strings.ContainsAny(value, "_oO") && !strings.ContainsAny(value[:2], "bB"), "with the size "+value)
		return n
	}
	n, ok := t.Size(value)
	t.Need(ok, "with the size "+value)
	return n
}

// AppendVisible appends a byte in the notation of cat -v: ^A, M-a.
func AppendVisible(to []byte, b byte) []byte {
	if b >= 0x80 {
		to, b = append(to, "M-"...), b-0x80
	}
	if b < ' ' || b == 0x7f {
		return append(to, '^', b^0x40)
	}
	return append(to, b)
}
