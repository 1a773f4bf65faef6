package bash

import (
	"strconv"
	"strings"

	"github.com/berth/berth/internal/guestproto"
)

// ParseState reads StateFile: the output of pwd and of declare -px, each followed by a NUL.
// It returns nil if the shell did not get to write all of it.
func ParseState(data []byte) *guestproto.Shell {
	parts := strings.Split(string(data), "\x00")
	if len(parts) != 3 || !strings.HasPrefix(parts[0], "/") {
		return nil
	}
	state := &guestproto.Shell{Cwd: strings.TrimSuffix(parts[0], "\n")}
	for rest := parts[1]; rest != ""; {
		var statement string
		statement, rest = cutStatement(rest)
		fields := strings.SplitN(statement, " ", 3)
		if len(fields) != 3 || fields[0] != "declare" {
			return nil
		}
		// A variable without a value and an array can be marked for export, but are not exported.
		name, value, isSet := strings.Cut(fields[2], "=")
		if !isSet || strings.ContainsAny(fields[1], "aA") || name == "PWD" || name == "SHLVL" || name == "_" {
			continue
		}
		state.Env = append(state.Env, name+"="+unquote(value))
	}
	return state
}

// cutStatement splits text at its first newline outside quotes.
func cutStatement(text string) (statement, rest string) {
	var open byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case open == 0 && c == '\n':
			return text[:i], text[i+1:]
		case open == 0 && (c == '"' || c == '\''):
			open = c
		case c == open:
			open = 0
		}
	}
	return text, ""
}

// unquote undoes the two forms in which declare prints a value: "…" and $'…'.
func unquote(word string) string {
	word, isANSI := strings.CutPrefix(word, "$")
	if len(word) < 2 {
		return word
	}
	word = word[1 : len(word)-1]
	var value strings.Builder
	for i := 0; i < len(word); i++ {
		c := word[i]
		if c == '\\' && i+1 < len(word) {
			i++
			c = word[i]
			if letter := strings.IndexByte("abEfnrtv", c); isANSI && letter >= 0 {
				c = "\a\b\x1b\f\n\r\t\v"[letter]
			} else if octal, err := strconv.ParseUint(word[i:min(i+3, len(word))], 8, 8); isANSI && err == nil {
				c, i = byte(octal), i+2
			}
		}
		value.WriteByte(c)
	}
	return value.String()
}
