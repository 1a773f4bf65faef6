// Package textcut ends text that was cut at a count of bytes between two characters.
package textcut

import "unicode/utf8"

// WholeCharacters returns the data without a last character that is cut short.
func WholeCharacters(data []byte) []byte {
	for i := len(data) - 1; i >= 0 && i > len(data)-utf8.UTFMax; i-- {
		if utf8.RuneStart(data[i]) && !utf8.FullRune(data[i:]) {
			return data[:i]
		}
	}
	return data
}
