package hostrule

import (
	"slices"
	"testing"
)

func TestPatternsHaveOneSpelling(t *testing.T) {
	got, err := Parse("Example.COM., *.example.com:0443\r\n", "bücher.example [::1] [::ffff:10.0.0.1]:80 example.com *")
	want := []string{"*", "*.example.com:443", "10.0.0.1:80", "::1", "example.com", "xn--bcher-kva.example"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, text := range []string{"https://example.com", "a.com/x", "a.*.com", "*a.com", "a.com:", "a.com:0", "a.com:99999", "0x7f.1", "2130706433", "*.1.1.1.1", "fe80::1%eth0", "u@a.com", "."} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q was read as %q", text, got)
		}
	}
}

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		pattern, host string
		want          bool
	}{
		{"a.com", "a.com", true}, {"a.com", "b.a.com", false}, {"*.a.com", "c.b.a.com", true}, {"*.a.com", "a.com", false}, {"*.a.com", "ba.com", false},
		{"a.com:443", "a.com", true}, {"a.com:80", "a.com", false}, {"*", "::1", true}, {"[::1]:443", "::1", true}, {"::1", "::1", true},
	} {
		if Matches(c.pattern, c.host, 443) != c.want {
			t.Errorf("Matches(%q, %q) is not %v", c.pattern, c.host, c.want)
		}
	}
}
