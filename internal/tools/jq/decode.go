package jq

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

// chunkSize is the most of a line that jq reads at once. Its errors count the lines that it has read.
const chunkSize = 4095

// A decoder reads strict JSON, and declines anything else: jq has its own leniencies and messages.
type decoder struct {
	from  *bufio.Reader
	chunk []byte
	lines int
	// cutShort says that the end of the input, and no delimiter, ended a number or a word.
	cutShort bool
	token    []byte
}

func newDecoder(from io.Reader, size int) *decoder {
	return &decoder{from: bufio.NewReaderSize(from, size)}
}

// parseJSON reads a text that holds one value.
func parseJSON(text string) value {
	d := newDecoder(strings.NewReader(text), min(len(text), chunkSize))
	v := d.value(0)
	if d.more() {
		d.fail()
	}
	return v
}

func (*decoder) fail() { decline("on input that is not strict JSON") }

// fill reports whether there is a chunk to read from.
func (d *decoder) fill() bool {
	if len(d.chunk) > 0 {
		return true
	}
	want := 1
	for {
		_, err := d.from.Peek(want)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			decline("on input that cannot be read")
		}
		d.chunk, _ = d.from.Peek(min(d.from.Buffered(), chunkSize)) // It is buffered.
		if end := bytes.IndexByte(d.chunk, '\n'); end >= 0 {
			d.chunk = d.chunk[:end+1]
			d.lines++
		} else if want = len(d.chunk) + 1; err == nil && want <= chunkSize {
			continue
		}
		_, _ = d.from.Discard(len(d.chunk)) // The bytes stay in place until the next Peek.
		return len(d.chunk) > 0
	}
}

// more skips white space, and reports whether anything follows it.
func (d *decoder) more() bool {
	for d.fill() {
		if c := d.chunk[0]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return true
		}
		d.chunk = d.chunk[1:]
	}
	return false
}

func (d *decoder) accept(c byte) bool {
	if !d.more() || d.chunk[0] != c {
		return false
	}
	d.chunk = d.chunk[1:]
	return true
}

func (d *decoder) expect(c byte) {
	if !d.accept(c) {
		d.fail()
	}
}

func (d *decoder) value(depth int) value {
	switch {
	case d.accept('"'):
		return d.stringRest()
	case d.accept('['):
		list := array{}
		for !d.accept(']') {
			if len(list) > 0 {
				d.expect(',')
			}
			list = append(list, d.value(deeper(depth)))
		}
		return list
	case d.accept('{'):
		o := newObject()
		for !d.accept('}') {
			if len(o.values) > 0 {
				d.expect(',')
			}
			d.expect('"')
			key := d.stringRest()
			d.expect(':')
			o.set(key, d.value(deeper(deeper(depth)))) // jq counts a key as a level.
		}
		return o
	}
	return d.word(depth)
}

func (d *decoder) word(depth int) value {
	d.token = d.token[:0]
	for d.fill() && strings.IndexByte(" \t\r\n,:[]{}\"", d.chunk[0]) < 0 {
		d.token, d.chunk = append(d.token, d.chunk[0]), d.chunk[1:]
	}
	if d.cutShort = len(d.chunk) == 0; depth == 0 && !d.cutShort && d.chunk[0] > ' ' {
		d.fail()
	}
	switch string(d.token) {
	case "null":
		return nil
	case "true", "false":
		return d.token[0] == 't'
	}
	n, ok := parseNumber(string(d.token))
	if !ok {
		d.fail()
	}
	return n
}

// parseNumber reads a decimal numeral. As in jq, it may have a plus, leading zeros or a bare point.
func parseNumber(numeral string) (float64, bool) {
	n, err := strconv.ParseFloat(numeral, 64)
	return n, (err == nil || errors.Is(err, strconv.ErrRange)) && strings.Trim(numeral, "0123456789+-.eE") == "" && !strings.ContainsAny(numeral, "xX_")
}

// stringRest reads a string whose opening quote has been read.
func (d *decoder) stringRest() string {
	d.token = append(d.token[:0], '"')
	for escaped, plain := false, true; d.fill(); d.chunk = nil {
		for i, c := range d.chunk {
			if c == '"' && !escaped {
				d.token, d.chunk = append(d.token, d.chunk[:i+1]...), d.chunk[i+1:]
				return d.unquote(plain)
			}
			escaped, plain = c == '\\' && !escaped, plain && c != '\\' && c >= ' '
		}
		d.token = append(d.token, d.chunk...)
	}
	d.fail()
	return ""
}

func (d *decoder) unquote(plain bool) (s string) {
	if plain && utf8.Valid(d.token) {
		return string(d.token[1 : len(d.token)-1])
	}
	// Package json puts U+FFFD for what is malformed, but not always where jq does.
	if json.Unmarshal(d.token, &s) != nil || strings.ContainsRune(s, utf8.RuneError) {
		d.fail()
	}
	return s
}

// raw reads text up to the end of a line, or of the input.
func (d *decoder) raw(oneLine bool) string {
	var text []byte
	for d.fill() {
		if !utf8.Valid(d.chunk) || bytes.IndexByte(d.chunk, 0) >= 0 {
			decline("on raw input that is not plain UTF-8")
		}
		if text, d.chunk = append(text, d.chunk...), nil; oneLine && text[len(text)-1] == '\n' {
			return string(text[:len(text)-1])
		}
	}
	d.cutShort = oneLine
	return string(text)
}
