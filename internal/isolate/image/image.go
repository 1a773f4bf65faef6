// Package image builds the guest and rewrites it for the host: every loop counts towards a call of
// the host, the globals are exported so that a snapshot can restore them, and the initial data moves
// to a custom section, so that starting an instance does not write over the snapshot. Meter does the
// first of these for modules that others have built.
package image

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/klauspost/compress/zstd"
)

const guestPackage = "github.com/berth/berth/internal/isolate/guest"

// Build compiles and rewrites the guest. It must run within the module. One Go release always gives
// the same bytes for the same source.
func Build(ctx context.Context) ([]byte, error) {
	dir, err := os.MkdirTemp("", "berth-guest")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	output := filepath.Join(dir, "guest.wasm")
	build := exec.CommandContext(ctx, "go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false",
		"-ldflags=-s -w -buildid=", "-o", output, guestPackage)
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0", "GOFLAGS=", "GOEXPERIMENT=", "GOWASM=")
	if messages, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the guest: %w\n%s", err, messages)
	}
	module, err := os.ReadFile(output)
	if err != nil {
		return nil, err
	}
	return Rewrite(module)
}

// Compress packs a module for embedding.
func Compress(module []byte) ([]byte, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(module, nil), encoder.Close()
}

// Decompress undoes Compress.
func Decompress(packed []byte) ([]byte, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(packed, nil)
}
