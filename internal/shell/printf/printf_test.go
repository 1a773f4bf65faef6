package printf_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/shell/printf"
	"github.com/berth/berth/internal/shell/quote"
	"github.com/berth/berth/internal/shell/shelltest"
	"github.com/berth/berth/internal/testenv"
)

func format(format string, args ...string) (result shelltest.Result, served bool) {
	defer func() {
		if r := recover(); r != nil {
			if _, declined := r.(*abandon.Declined); !declined {
				panic(r)
			}
		}
	}()
	printer := printf.Printer{
		Write: func(text string) {
			if result.Stdout += text; len(result.Stdout) > 1<<20 {
				panic(&abandon.Declined{})
			}
		},
		Complain: func(message string) { result.Stderr += "bash: line 1: printf: " + message + "\n" },
	}
	result.Status = printer.Print(format, args)
	return result, true
}

func FuzzPrintAgreesWithBash(f *testing.F) {
	testenv.Need(f, "bwrap")
	for _, seed := range [][3]string{
		{"%s|%5s|%-5.2s\n", "a", "bcd"}, {"%d %#x %#o", "-7", "0x1f"}, {"%*d|", "-6", "'é"}, {"%.*f", "3", "2.0005"},
		{"%+08.3d % i %u", "9223372036854775808", "1z"}, {"%g %G", "0.00001234", "999999.5"}, {"%#.0e %010.2F", "5", "-.5e1"},
		{"%b%b", `\0101\1011\x4g\u00e9\c`, "b"}, {`\x\u\U110000\400\8\"%%`, "", ""}, {"%q %.3q", "a b\x01", "~#"},
		{"%c%3c", "", "é"}, {"%lld %hhx %zu", " +1", "-1"}, {"%5", "", ""}, {"%-y", "", ""}, {"%.f %.s %.d", "1.5", "x"},
	} {
		f.Add(seed[0], seed[1], seed[2])
	}
	f.Fuzz(func(t *testing.T, layout, a, b string) {
		got, served := format(layout, a, b)
		if !served || strings.Contains(layout+a+b, "\x00") || !utf8.ValidString(layout) {
			return
		}
		want, err := shelltest.Bash(t.Context(), "printf -- "+quote.ANSI(layout)+" "+quote.ANSI(a)+" "+quote.ANSI(b))
		if err != nil || got != want {
			t.Errorf("printf %q %q %q\nhere: %#v\nbash: %#v, %v", layout, a, b, got, want, err)
		}
	})
}
