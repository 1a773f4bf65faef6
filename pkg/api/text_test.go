package api

import (
	"encoding/json"
	"testing"
	"unicode/utf8"
)

func FuzzTextKeepsEveryByte(f *testing.F) {
	for _, seed := range []string{"", "plain", "a\"b\\c\n\x00\x1f", "\xff\xfe", `\udc80`, "\\\x80", "😀\x80é\xc3", "\xed\xb2\x80", "\ufffd", "\U0001f080"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		encoded, err := json.Marshal(Text(text))
		var decoded Text
		if err != nil || json.Unmarshal(encoded, &decoded) != nil || string(decoded) != text || !utf8.Valid(encoded) {
			t.Fatalf("%q went through %s as %q (%v)", text, encoded, decoded, err)
		}
		var plain string
		if utf8.ValidString(text) && (json.Unmarshal(encoded, &plain) != nil || plain != text) {
			t.Fatalf("an ordinary decoder reads %s as %q", encoded, plain)
		}
	})
}

func TestTextReadsWhatPythonWrites(t *testing.T) {
	var got Text
	if err := json.Unmarshal([]byte(`"\ud83c\udc80 \uDCFF\u00e9"`), &got); err != nil || got != "\U0001f080 \xffé" {
		t.Errorf("got %q, %v", got, err)
	}
	if json.Unmarshal([]byte(`5`), &got) == nil {
		t.Error("a number passed for text")
	}
}
