package config_test

import (
	"strings"
	"testing"

	"github.com/berth/berth/internal/tools/git/config"
)

func FuzzASetValueIsReadBack(f *testing.F) {
	f.Add("# c\n[a \"S\\\"\"]\n\tk = \"x ; y\" \\\n z # c\n[a]\nbare", " spaced # \"\\\n\t")
	f.Add("[a]k=v", "")
	f.Fuzz(func(t *testing.T, text, value string) {
		file, err := config.Parse(text)
		if err != nil || strings.ContainsAny(value, "\x00\r") || strings.HasSuffix(text, "\\\n") {
			t.Skip()
		}
		edited, err := config.Parse(file.Set("a.K", value))
		if err != nil {
			t.Fatal(err)
		}
		got := "unset"
		for _, e := range edited.Entries() {
			if e.Key == "a.k" {
				got = e.Value
			}
		}
		if got != value {
			t.Fatalf("got %q", got)
		}
	})
}
