package dump

import (
	"encoding/hex"
	"errors"
	"hash"
	"hash/crc32"
	"math/bits"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/textutil"
)

var nameEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)

type checksum struct {
	*textutil.Tool
	newHash                    func() hash.Hash
	quiet, silent, skipMissing bool
}

// Checksum returns md5sum or one of its family. The tag names the algorithm in the BSD format.
func Checksum(tag string, newHash func() hash.Hash) proc.Func {
	return textutil.Main(func(t *textutil.Tool) {
		c := &checksum{Tool: t, newHash: newHash}
		var check, tagged, moded bool
		mode := " "
		flags := t.Flags()
		flags.Bool("-c --check", &check)
		flags.Bool("--tag", &tagged)
		flags.On("-b --binary", func() { mode, moded = "*", true })
		flags.On("-t --text", func() { mode, moded = " ", true })
		flags.On("--quiet", func() { c.quiet, c.silent = true, false })
		flags.On("--status", func() { c.quiet, c.silent = true, true })
		flags.Bool("--ignore-missing", &c.skipMissing)
		names := flags.Parse(t.Args[1:])
		t.Need(check && !tagged && !moded || !check && !c.quiet && !c.skipMissing && (!tagged || !moded), "with these options")
		t.EachInput(names, func(in *textutil.Input) {
			if check {
				c.check(in)
				return
			}
			sum, name := c.sum(in), nameEscaper.Replace(in.Name)
			if name != in.Name {
				t.Out.Byte('\\')
			}
			if tagged {
				t.Out.Text(tag + " (" + name + ") = " + sum + "\n")
			} else {
				t.Out.Text(sum + " " + mode + name + "\n")
			}
		})
	})
}

func (c *checksum) sum(in *textutil.Input) string {
	h := c.newHash()
	for block := in.Block(); block != nil; block = in.Block() {
		h.Write(block)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// check verifies a list in which every line is well formed.
func (c *checksum) check(list *textutil.Input) {
	var unreadable, different, verified int
	for line := list.Line('\n'); line != nil; line = list.Line('\n') {
		c.Need(len(line) < 1<<13, "-c on an unusual line")
		want, name, _ := strings.Cut(string(textutil.Chomp(line, '\n')), " ")
		digest, err := hex.DecodeString(want)
		c.Need(err == nil && len(digest) == c.newHash().Size() && len(name) > 1 && (name[0] == ' ' || name[0] == '*') &&
			name[1:] != "-" && !strings.ContainsAny(name, "\\\r\x00"), "-c on an unusual line")
		name = name[1:]
		verdict := "OK"
		if in, err := c.OpenReadable(name); err == nil {
			if verified++; c.sum(in) != hex.EncodeToString(digest) {
				verdict, different = "FAILED", different+1
			}
			in.Close()
		} else if c.skipMissing && errors.Is(err, syscall.ENOENT) {
			continue
		} else {
			c.FailOn(name, err)
			verdict, unreadable = "FAILED open or read", unreadable+1
		}
		if !c.silent && (!c.quiet || verdict != "OK") {
			c.Out.Text(name + ": " + verdict + "\n")
		}
	}
	c.Need(verified+unreadable > 0 && (!c.skipMissing || verified > different), "-c with nothing to verify")
	c.warn(unreadable, "listed file", "could not be read")
	c.warn(different, "computed checksum", "did NOT match")
}

func (c *checksum) warn(count int, subject, complaint string) {
	if count > 1 {
		subject += "s"
	}
	if count > 0 {
		if c.Status = 1; !c.silent {
			c.Warnf("WARNING: %d %s %s", count, subject, complaint)
		}
	}
}

// Cksum is cksum with POSIX's CRC, which is the IEEE one with all bits mirrored.
func Cksum(t *textutil.Tool) {
	names := t.Flags().Parse(t.Args[1:])
	var mirrored []byte
	t.EachInput(names, func(in *textutil.Input) {
		crc, size := ^uint32(0), uint64(0)
		add := func(block []byte) {
			mirrored = t.Grow(mirrored[:0], len(block))
			for _, b := range block {
				mirrored = append(mirrored, bits.Reverse8(b))
			}
			crc = crc32.Update(crc, crc32.IEEETable, mirrored)
		}
		for block := in.Block(); block != nil; block = in.Block() {
			add(block)
			size += uint64(len(block))
		}
		for n := size; n > 0; n >>= 8 {
			add([]byte{byte(n)})
		}
		if t.Out.Printf("%d %d", bits.Reverse32(crc), size); len(names) > 0 {
			t.Out.Text(" " + in.Name)
		}
		t.Out.Byte('\n')
	})
}
