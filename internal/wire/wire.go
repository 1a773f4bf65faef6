// Package wire frames the API's messages: one JSON value and then, after a newline, any attached bytes.
// File content goes attached, since base64 inside JSON would cost more than storing it does.
package wire

import (
	"bytes"
	"encoding/json"
)

// Encode returns a message.
func Encode(value any, attached []byte) ([]byte, error) {
	var message bytes.Buffer
	encoder := json.NewEncoder(&message)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	if len(attached) == 0 {
		return bytes.TrimSuffix(message.Bytes(), []byte("\n")), nil
	}
	return append(message.Bytes(), attached...), nil
}

// Decode fills value from a message, and returns the attached bytes. With strict, an unknown field is an error.
func Decode(message []byte, value any, strict bool) (attached []byte, err error) {
	decoder := json.NewDecoder(bytes.NewReader(message))
	if strict {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(value); err != nil {
		return nil, err
	}
	return bytes.TrimPrefix(message[decoder.InputOffset():], []byte("\n")), nil
}
