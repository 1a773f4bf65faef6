package guestproto

import (
	"bytes"
	"testing"
)

func TestBytesOfEveryLengthComeBack(t *testing.T) {
	for _, length := range []int{0, 1, 23, 24, 255, 256, 65535, 65536} {
		sent, got := Answer{Bytes: []Bytes{bytes.Repeat([]byte{7}, length), nil}}, Answer{}
		err := Send(sent, func(message []byte) error { return Decode(bytes.Clone(message), &got) })
		if err != nil || len(got.Bytes) != 2 || !bytes.Equal(got.Bytes[0], sent.Bytes[0]) || len(got.Bytes[1]) != 0 {
			t.Errorf("%d bytes: %v", length, err)
		}
	}
	for _, item := range []string{"\x01", "\x80", "\x5f\x41a\xff", "\x5b\xff\xff\xff\xff\xff\xff\xff\xff", "\x42a", "\x5c"} {
		if err := Decode([]byte(item), new(Bytes)); err == nil {
			t.Errorf("%x was taken", item)
		}
	}
}
