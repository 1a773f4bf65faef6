package smart

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
)

// A packet starts with its length in four hexadecimal digits, which count too. Lengths below that mark an end.
const (
	lengthSize   = 4
	maxPacket    = 65520
	endOfMessage = "0000"
	endOfSection = "0001"
)

func appendPackets(message []byte, lines ...string) []byte {
	for _, line := range lines {
		message = fmt.Appendf(message, "%04x%s\n", lengthSize+len(line)+1, line)
	}
	return message
}

// A reply is a response's body, as packets.
type reply struct {
	remote *Remote
	body   *bufio.Reader
	buffer [maxPacket]byte
}

// packets yields those up to the end of the section. Each is valid until the next.
func (r *reply) packets() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for {
			r.remote.Check()
			digits := string(r.read(lengthSize))
			if digits == endOfMessage || digits == endOfSection {
				return
			}
			length, err := strconv.ParseUint(digits, 16, 16)
			r.remote.expect(err == nil && lengthSize <= length && length <= maxPacket)
			if !yield(r.read(int(length) - lengthSize)) {
				return
			}
		}
	}
}

func (r *reply) read(n int) []byte {
	_, err := io.ReadFull(r.body, r.buffer[:n])
	r.remote.expect(err == nil)
	return r.buffer[:n]
}

// lines is packets for text, which it charges to the job along with what the caller makes of it.
func (r *reply) lines() iter.Seq[string] {
	return func(yield func(string) bool) {
		for packet := range r.packets() {
			r.remote.Charge(int64(4*len(packet)) + 512)
			line := strings.TrimSuffix(string(packet), "\n")
			r.remote.DeclineIf(strings.HasPrefix(line, "ERR "), "after an error from the server")
			if !yield(line) {
				return
			}
		}
	}
}

// line returns the next line, or "" at the end of a section.
func (r *reply) line() string {
	for line := range r.lines() {
		return line
	}
	return ""
}
