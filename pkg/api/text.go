package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"unicode/utf8"
)

// Text is a string of any bytes, such as a path or a command. In JSON it is an ordinary string, in which
// a byte that is not UTF-8 stands as the lone surrogate U+DC00 plus its value, as in Python's file names.
type Text string

// MarshalJSON implements json.Marshaler.
func (t Text) MarshalJSON() ([]byte, error) {
	out := append(make([]byte, 0, len(t)+2), '"')
	for i := 0; i < len(t); {
		r, size := utf8.DecodeRuneInString(string(t[i:]))
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\udc%02x`, t[i])
		case r == '"' || r == '\\':
			out = append(out, '\\', t[i])
		case r == '\n':
			out = append(out, `\n`...)
		case r < ' ':
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = append(out, t[i:i+size]...)
		}
		i += size
	}
	return append(out, '"'), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	if len(data) < 2 || data[0] != '"' {
		return json.Unmarshal(data, (*string)(t))
	}
	body := data[1 : len(data)-1]
	if !bytes.ContainsRune(body, '\\') {
		*t = Text(body)
		return nil
	}
	var out []byte
	flush := func(part []byte) error {
		var decoded string
		err := json.Unmarshal(fmt.Appendf(nil, `"%s"`, part), &decoded)
		out = append(out, decoded...)
		return err
	}
	start, afterHighSurrogate := 0, false
	for i := 0; i < len(body); {
		var unit uint64
		size := 1
		if body[i] == '\\' {
			if size = 2; i+6 <= len(body) && body[i+1] == 'u' {
				unit, _ = strconv.ParseUint(string(body[i+2:i+6]), 16, 16)
				size = 6
			}
		}
		if 0xdc80 <= unit && unit <= 0xdcff && !afterHighSurrogate {
			if err := flush(body[start:i]); err != nil {
				return err
			}
			out, start = append(out, byte(unit)), i+size
		}
		i, afterHighSurrogate = i+size, 0xd800 <= unit && unit < 0xdc00
	}
	err := flush(body[start:])
	*t = Text(out)
	return err
}
