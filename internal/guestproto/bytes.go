package guestproto

import (
	"bytes"
	"errors"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// Bytes is content in a message. Decoding does not copy it, so it keeps the whole message in memory.
type Bytes []byte

// UnmarshalCBOR implements cbor.Unmarshaler. The decoder has checked that the item is well formed.
func (b *Bytes) UnmarshalCBOR(item []byte) error {
	const null, byteString, firstLongForm = 0xf6, 2, 24
	header := 1
	if item[0] == null {
		*b = nil
		return nil
	} else if item[0]>>5 != byteString {
		return errors.New("content must be a byte string")
	} else if form := item[0] & 31; form >= firstLongForm {
		header += 1 << (form - firstLongForm)
	}
	*b = item[header:len(item):len(item)]
	return nil
}

var (
	buffers        = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	bufferEncoding = must(encoding.EncOptions().UserBufferEncMode())

	_ cbor.Unmarshaler = (*Bytes)(nil)
)

// Send is Encode for messages that may be large. The bytes are valid during the call.
func Send(message any, send func([]byte) error) error {
	buffer, _ := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if err := bufferEncoding.MarshalToBuffer(message, buffer); err != nil {
		return err
	}
	return send(buffer.Bytes())
}
