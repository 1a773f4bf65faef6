package printf

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	spaces = " \t\n\v\f\r"
	// longDouble is the mantissa of x86's extended precision, in which bash formats.
	longDouble = 64
	// maxFraction bounds the digits of a float.
	maxFraction = 5000
)

// charCode reads an argument such as 'a.
func (p *Printer) charCode(arg string) (code uint64, ok bool) {
	if arg == "" || arg[0] != '\'' && arg[0] != '"' {
		return 0, false
	}
	r, size := utf8.DecodeRuneInString(arg[1:])
	if p.Portable && (len(arg) != 2 || r >= utf8.RuneSelf) {
		decline("with this character constant")
	}
	switch {
	case size == 0:
		return 0, true
	case size == 1 || p.Bytes:
		if arg[1] >= 0xf4 {
			decline("with a character beyond Unicode")
		}
		return uint64(arg[1]), true
	}
	return uint64(r), true
}

func cutSign(text string) (rest string, negative bool) {
	text = strings.TrimLeft(text, spaces)
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

func (p *Printer) invalid(arg string) {
	switch {
	case len(arg) > 1 && arg[0] == '0' && arg[1] >= '0' && arg[1] <= '9':
		p.fail(arg + ": invalid octal number")
	case strings.HasPrefix(arg, "0x"):
		p.fail(arg + ": invalid hex number")
	default:
		p.fail(arg + ": invalid number")
	}
}

// integer reads the next argument as strtoimax or strtoumax does.
func (p *Printer) integer(signed bool) uint64 {
	arg, _ := p.next()
	if code, ok := p.charCode(arg); ok || arg == "" {
		return code
	}
	text, negative := cutSign(arg)
	base, digits := 10, "0123456789"
	const hex = "0123456789abcdefABCDEF"
	if len(text) > 2 && text[0] == '0' && text[1]|0x20 == 'x' && strings.IndexByte(hex, text[2]) >= 0 {
		base, digits, text = 16, hex, text[2:]
	} else if strings.HasPrefix(text, "0") {
		base, digits = 8, "01234567"
	}
	rest := strings.TrimLeft(text, digits)
	var value uint64
	var err error
	if rest != text {
		value, err = strconv.ParseUint(text[:len(text)-len(rest)], base, 64)
	}
	limit := uint64(math.MaxUint64)
	if signed {
		if limit = math.MaxInt64; negative {
			limit++
		}
	}
	overflows := err != nil || value > limit
	if rest != "" || text == "" {
		p.invalid(arg)
	} else if overflows {
		p.warn("warning: " + arg + ": Numerical result out of range")
	}
	switch {
	case overflows:
		return limit
	case negative:
		return -value
	}
	return value
}

func (d directive) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case d.has('+'):
		return "+"
	case d.has(' '):
		return " "
	}
	return ""
}

func (p *Printer) whole(d directive, verb byte) {
	signed := verb == 'd' || verb == 'i'
	value, base, prefix := p.integer(signed), 10, ""
	switch {
	case signed:
		if prefix = d.sign(int64(value) < 0); prefix == "-" {
			value = -value
		}
	case verb == 'o':
		base = 8
	case verb != 'u':
		if base = 16; d.has('#') && value != 0 {
			prefix = "0" + string(verb)
		}
	}
	digits := strconv.FormatUint(value, base)
	if value == 0 && d.precision == 0 {
		digits = ""
	}
	if verb == 'X' {
		digits = strings.ToUpper(digits)
	}
	zeros := max(0, d.precision-len(digits))
	if verb == 'o' && d.has('#') && zeros == 0 && digits != "0" {
		zeros = 1
	}
	p.pad(d, prefix, zeros, digits, d.precision < 0)
}

// float reads the next argument as strtold does, for decimal numbers of ordinary size.
func (p *Printer) float() *big.Float {
	value := new(big.Float).SetPrec(longDouble)
	arg, _ := p.next()
	if code, ok := p.charCode(arg); ok || arg == "" {
		return value.SetUint64(code)
	}
	text, negative := cutSign(arg)
	lower := strings.ToLower(text)
	if strings.HasPrefix(lower, "0x") || strings.HasPrefix(lower, "inf") || strings.HasPrefix(lower, "nan") {
		decline("with the number " + arg)
	}
	const digits = "0123456789"
	rest := strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(text, digits), "."), digits)
	if !strings.ContainsAny(text[:len(text)-len(rest)], digits) {
		p.invalid(arg)
		return value
	}
	if len(rest) > 1 && rest[0]|0x20 == 'e' {
		exponent := rest[1:]
		if exponent[0] == '+' || exponent[0] == '-' {
			exponent = exponent[1:]
		}
		after := strings.TrimLeft(exponent, digits)
		if n := len(exponent) - len(after); n > 3 {
			decline("with the number " + arg)
		} else if n > 0 {
			rest = after
		}
	}
	exact, ok := new(big.Rat).SetString(text[:len(text)-len(rest)])
	if !ok || len(text) > 1000 {
		decline("with the number " + arg)
	}
	if rest != "" {
		p.invalid(arg)
	}
	if value.SetRat(exact); negative {
		value.Neg(value)
	}
	return value
}

func (p *Printer) real(d directive, verb byte) {
	value, precision := p.float(), d.precision
	if precision < 0 {
		precision = 6
	} else if precision > maxFraction {
		decline("with so large a precision")
	}
	sign, form := d.sign(value.Signbit()), verb|0x20
	value.Abs(value)
	general := form == 'g'
	if general {
		form, precision = 'e', max(precision, 1)-1
		_, power, _ := strings.Cut(value.Text('e', precision), "e")
		if exponent, _ := strconv.Atoi(power); exponent >= -4 && exponent <= precision {
			form, precision = 'f', precision-exponent
		}
	}
	digits, exponent, scientific := strings.Cut(value.Text(form, precision), "e")
	switch hasPoint := strings.Contains(digits, "."); {
	case d.has('#') && general && scientific:
		decline("%#g with an exponent") // glibc drops digits when rounding carries
	case d.has('#') && !hasPoint:
		digits += "."
	case general && hasPoint && !d.has('#'):
		digits = strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
	}
	if scientific {
		digits += string('E'|verb&0x20) + exponent
	}
	p.pad(d, sign, 0, digits, true)
}
