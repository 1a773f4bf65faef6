package image

import (
	"bytes"
	"slices"
	"testing"
)

func rewrite(code ...[]byte) (out []byte, err error) {
	out = rewriteFunction(&reader{slices.Concat([]byte{0}, slices.Concat(code...)), &err}, []byte("counter"))
	return out[1:], err
}

// dispatch opens Go's loop over two basic blocks, and enters the first.
var dispatch = []byte{opLoop, typeNone, opBlock, typeNone, opBlock, typeNone, opLocalGet, 0, opBrTable, 1, 0, 1, opEnd}

func jump(to, depth byte) []byte { return []byte{opI32Const, to, opLocalSet, 0, opBr, depth} }

func TestForwardJumpsBypassTheDispatch(t *testing.T) {
	ends := []byte{opEnd, opEnd, opEnd}
	got, err := rewrite(dispatch, jump(1, 1), ends)
	if want := slices.Concat(dispatch, jump(1, 0), ends); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got % x, %v\nwant % x", got, err, want)
	}
}

func TestBackwardJumpsAreCounted(t *testing.T) {
	rest := slices.Concat([]byte{opEnd}, jump(0, 0), []byte{opEnd, opEnd})
	got, err := rewrite(dispatch, rest)
	if want := slices.Concat(dispatch[:2], []byte("counter"), dispatch[2:], rest); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got % x, %v\nwant % x", got, err, want)
	}
}

// Renewing an instance restores only its memory and globals.
func TestChangesToTablesAreRefused(t *testing.T) {
	for name, code := range map[string][]byte{"table.set": {0x26, 0}, "table.grow": {0xfc, 15, 0}, "elem.drop": {0xfc, 13, 0}} {
		if _, err := rewrite(code, []byte{opEnd}); err == nil {
			t.Errorf("%s passed", name)
		}
	}
}

func TestTruncatedModuleIsRefused(t *testing.T) {
	if _, err := Rewrite([]byte("\x00asm\x01\x00\x00\x00\x0a\x7f\x01")); err == nil {
		t.Error("no error")
	}
}
