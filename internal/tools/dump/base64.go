package dump

import (
	"encoding/base64"
	"strings"

	"github.com/berth/berth/internal/tools/textutil"
)

const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

// Base64 is base64.
func Base64(t *textutil.Tool) {
	wrap, decode, ignoreGarbage := 76, false, false
	flags := t.Flags()
	flags.Bool("-d --decode", &decode)
	flags.Bool("-i --ignore-garbage", &ignoreGarbage)
	flags.Value("-w --wrap", t.CountInto(&wrap, 0))
	names := textutil.OrStdin(flags.Parse(t.Args[1:]))
	if len(names) > 1 {
		t.UsageErrorf(1, "extra operand %s", t.Quote(names[1]))
	}
	in := t.MustOpen(names[0])
	defer in.Close()
	if !decode {
		encodeBase64(t.Out, in, wrap)
	} else if !decodeBase64(t.Out, in, ignoreGarbage) {
		t.Failf("invalid input")
	}
}

func encodeBase64(out *textutil.Writer, in *textutil.Input, wrap int) {
	const blockSize = 3 << 12
	var encoded []byte
	column := 0
	for block := in.Exactly(blockSize); len(block) > 0; block = in.Exactly(blockSize) {
		encoded = base64.StdEncoding.AppendEncode(encoded[:0], block)
		rest := encoded
		for wrap > 0 && column+len(rest) >= wrap {
			out.Line(rest[:wrap-column], '\n')
			rest, column = rest[wrap-column:], 0
		}
		out.Put(rest)
		column += len(rest)
	}
	if wrap > 0 && column > 0 {
		out.Byte('\n')
	}
}

// decodeBase64 writes each byte as soon as it is known, so that, as in GNU's, all that precedes
// an error comes out.
func decodeBase64(out *textutil.Writer, in *textutil.Input, ignoreGarbage bool) (valid bool) {
	var values [256]int
	for b := range values {
		values[b] = strings.IndexByte(alphabet, byte(b))
	}
	place, bits, padded := 0, 0, false
	for block := in.Block(); block != nil; block = in.Block() {
		for _, b := range block {
			switch value := values[b]; {
			case b == '=' && place >= 2:
				padded = place == 2
			case value < 0 && b != '=' && (b == '\n' || ignoreGarbage):
				continue
			case value < 0 || padded:
				return false
			default:
				if bits = bits<<6 | value; place > 0 {
					out.Byte(byte(bits >> (6 - 2*place)))
				}
			}
			place = (place + 1) % 4
		}
	}
	return place == 0
}
