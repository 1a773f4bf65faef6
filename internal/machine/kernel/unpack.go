package kernel

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
)

// maxBytes bounds an unpacked kernel or module. Debian's kernel has about 50 MB.
const maxBytes = 512 << 20

// unpackImage returns the ELF file inside a bzImage. The offsets are those of the x86 boot protocol.
func unpackImage(packed []byte) ([]byte, error) {
	const setupSectorsAt, magicAt, payloadOffsetAt, payloadLengthAt, sector = 0x1f1, 0x202, 0x248, 0x24c, 512
	if len(packed) < payloadLengthAt+4 || !bytes.HasPrefix(packed[magicAt:], []byte("HdrS")) {
		return nil, errors.New("it is no x86 bzImage")
	}
	start := (int(packed[setupSectorsAt])+1)*sector + int(binary.LittleEndian.Uint32(packed[payloadOffsetAt:]))
	end := start + int(binary.LittleEndian.Uint32(packed[payloadLengthAt:]))
	if end > len(packed) || end-start < 4 {
		return nil, errors.New("it is cut short")
	}
	// The payload ends with its unpacked size, which only in gzip is part of the stream.
	payload, size := packed[start:end], int(binary.LittleEndian.Uint32(packed[end-4:]))
	if !bytes.HasPrefix(payload, []byte(gzipMagic)) {
		payload = payload[:len(payload)-4]
	}
	image, err := decompress(payload)
	if err == nil && len(image) != size {
		err = fmt.Errorf("it has %d bytes, not %d", len(image), size)
	}
	return image, err
}

const gzipMagic, lz4Magic, xzMagic, zstdMagic = "\x1f\x8b", "\x02\x21\x4c\x18", "\xfd7zXZ", "\x28\xb5\x2f\xfd"

// decompress returns an ELF file that may be compressed.
func decompress(data []byte) ([]byte, error) {
	var reader io.Reader = bytes.NewReader(data)
	var err error
	switch is := func(magic string) bool { return bytes.HasPrefix(data, []byte(magic)) }; {
	case is(gzipMagic):
		reader, err = gzip.NewReader(reader)
	case is(lz4Magic):
		reader = lz4.NewReader(reader)
	case is(xzMagic):
		reader, err = xz.NewReader(reader)
	case is(zstdMagic):
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(reader); err == nil {
			defer decoder.Close()
		}
		reader = decoder
	}
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(reader, maxBytes+1))
	}
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxBytes:
		return nil, fmt.Errorf("it unpacks to more than %d MiB", maxBytes>>20)
	case !bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		return nil, errors.New("it is no ELF file, plain or in gzip, LZ4, xz or zstd")
	}
	return data, nil
}
