// Package source reads an image from where users have one: a registry, an OCI layout or archive,
// an archive of docker save, or a root filesystem in a directory or a tar archive. It runs in
// the client, so the coordinator parses none of those.
package source

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"iter"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"

	"github.com/berth/berth/internal/sniff"
)

// RegistryPrefix marks the name of an image in a registry.
const RegistryPrefix = "docker://"

// An Image is one that is ready to be read. It must be closed.
type Image struct {
	Env    []string
	layers []layer
	file   io.Closer
}

type layer struct {
	open func() (io.ReadCloser, error)
	// digest, if it is known, is that of the tar stream.
	digest v1.Hash
}

// Open opens a path, or a reference after RegistryPrefix. Of several platforms it takes Linux on the architecture.
func Open(ctx context.Context, from, architecture string) (*Image, error) {
	platform := v1.Platform{OS: "linux", Architecture: architecture}
	if reference, ok := strings.CutPrefix(from, RegistryPrefix); ok {
		return pull(ctx, reference, platform)
	}
	file, err := os.Open(from)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%w (write %s before the name of an image in a registry)", err, RegistryPrefix)
	} else if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.IsDir() {
		return openArchive(file, platform)
	}
	_ = file.Close()
	root, err := os.OpenRoot(from)
	if err != nil {
		return nil, err
	}
	files := bundle(func(name string) (io.ReadCloser, error) { return root.Open(name) })
	return files.image(root, platform, func() (io.ReadCloser, error) { return archiveOf(root), nil })
}

// Read is Open for an archive in a stream.
func Read(stream io.Reader, architecture string) (*Image, error) {
	file, err := spool(stream)
	if err != nil {
		return nil, err
	}
	return openArchive(file, v1.Platform{OS: "linux", Architecture: architecture})
}

// Close frees the image's files.
func (i *Image) Close() error {
	if i.file == nil {
		return nil
	}
	return i.file.Close()
}

// configured returns the image that a configuration describes.
func configured(config *v1.ConfigFile, layers []layer, platform v1.Platform) (*Image, error) {
	if config.OS != platform.OS || config.Architecture != platform.Architecture {
		return nil, fmt.Errorf("the image is for %.40q, not %s (--arch names the workers' architecture)", config.OS+"/"+config.Architecture, platform)
	} else if len(config.RootFS.DiffIDs) != len(layers) {
		return nil, fmt.Errorf("the image has %d layers, and its configuration lists %d", len(layers), len(config.RootFS.DiffIDs))
	}
	for i := range layers {
		layers[i].digest = config.RootFS.DiffIDs[i]
	}
	return &Image{Env: config.Config.Env, layers: layers}, nil
}

// Layers yields the tar streams, lowest first. One that does not match its digest ends in an error.
func (i *Image) Layers() iter.Seq2[io.Reader, error] {
	return func(yield func(io.Reader, error) bool) {
		for _, l := range i.layers {
			if !l.read(yield) {
				return
			}
		}
	}
}

func (l layer) read(yield func(io.Reader, error) bool) bool {
	stored, err := l.open()
	if err != nil {
		return yield(nil, err)
	}
	defer stored.Close()
	stream, _, err := decompress(stored)
	if err != nil {
		return yield(nil, err)
	}
	defer stream.Close()
	if l.digest == (v1.Hash{}) {
		return yield(stream, nil)
	}
	// Some tools leave a layer's closing blocks out. The digest shows that it is whole all the same.
	const closingBytes = 3 * 512
	return yield(io.MultiReader(&verifier{stream, sha256.New(), l.digest}, bytes.NewReader(make([]byte, closingBytes))), nil)
}

type verifier struct {
	io.Reader
	hash hash.Hash
	want v1.Hash
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.Reader.Read(p)
	v.hash.Write(p[:n])
	if errors.Is(err, io.EOF) && hex.EncodeToString(v.hash.Sum(nil)) != v.want.Hex {
		err = fmt.Errorf("it does not match its digest, %s", v.want)
	}
	return n, err
}

// decompress tells the formats apart by content, and reports whether it was any.
func decompress(stored io.Reader) (stream io.ReadCloser, compressed bool, err error) {
	buffered := bufio.NewReaderSize(stored, 256<<10)
	start, _ := buffered.Peek(sniff.Bytes) // A fault comes again with the next read.
	switch {
	case sniff.IsTar(start):
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		stream, err = gzip.NewReader(buffered)
		return stream, true, err
	case bytes.HasPrefix(start, []byte("BZh")):
		return io.NopCloser(bzip2.NewReader(buffered)), true, nil
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(256<<20))
		if err != nil {
			return nil, true, err
		}
		return decoder.IOReadCloser(), true, nil
	case bytes.HasPrefix(start, []byte("\xfd7zXZ")):
		return nil, true, errors.New("it is compressed with xz: pipe it through xz -d")
	}
	return io.NopCloser(buffered), false, nil
}
