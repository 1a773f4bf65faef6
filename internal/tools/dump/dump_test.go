package dump

import (
	"crypto/md5"
	"crypto/sha256"
	"testing"

	"github.com/berth/berth/internal/tools/textutil"
	"github.com/berth/berth/internal/tools/textutil/texttest"
	"github.com/berth/berth/internal/tools/tooltest"
)

var tools = tooltest.Tools{
	"od": textutil.Main(Od), "xxd": textutil.Main(Xxd), "base64": textutil.Main(Base64), "cksum": textutil.Main(Cksum),
	"md5sum": Checksum("MD5", md5.New), "sha256sum": Checksum("SHA256", sha256.New),
}

func TestCommonUses(t *testing.T) {
	const ofNothing = "d41d8cd98f00b204e9800998ecf8427e"
	h := texttest.New(t, tools, map[string]string{
		"long": texttest.Long(40000), `back\slash`: "x", "hex": "68 65\n6c6C6f0a\n",
		"sums": ofNothing + "  empty\n" + ofNothing + " *poem\n" + ofNothing + "  missing\n" + ofNothing + "  ten\n",
		"dump": "00000000: 6162 6364 6566 6768 696a 6b6c 6d6e 6f70  abcdefghijklmnop\n00000010: 310a                                     1.\n",
	})
	h.Each(t, tooltest.Case{Stdin: "in\n", Merged: true}, `
		od -A n -t x1 -c
		od -N 100 /dev/zero
		od missing
		od -j 9999 poem
		xxd -r -p hex
		xxd -r dump
		xxd poem new
		xxd missing
		base64 long
		cksum long missing - empty
		cksum
		sha256sum long dir - 'back\slash'
		sha256sum --tag poem
		md5sum -c sums
		md5sum -c --quiet --ignore-missing sums
		md5sum -c --status sums`)
	h.Declines(t, "od -t f4 poem", "xxd -i poem", "md5sum -c poem")
}

func TestGenerated(t *testing.T) {
	options := map[string]string{
		"od":     "-a -b -c -d -i -l -o -s -x -tx1z -td1 -tu8 -to4z -tx2c -An -Ax -Ad -j3 -N21 -N0 -w8 -w -v poem latin1 -",
		"xxd":    "-p -b -u -c5 -c8 -g0 -g1 -g3 -l7 -l0x20 -s2",
		"base64": "-w0 -w4 -w7",
	}
	h := texttest.New(t, tools, nil)
	texttest.Generate(t, h, 150, 10, func(r texttest.Rand) tooltest.Case {
		program := r.Pick("od od xxd base64")
		return texttest.Command(r.Text(12, "a \n \x00 \xff \x7f é ␣ \x1b 0000000000000000"), program, r.Some(4, options[program]))
	})
	texttest.Generate(t, h, 60, 0, func(r texttest.Rand) tooltest.Case {
		return texttest.Command(r.Text(6, "YWJj YQ== YWI= Y Q = \n \n ! ␣"), "base64", []string{r.Pick("-d -d -di")})
	})
}
