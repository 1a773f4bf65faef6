package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

func archiveWith(file, text string) []byte {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	check(archive.WriteHeader(&tar.Header{Name: file, Size: int64(len(text))}))
	must(io.WriteString(archive, text))
	check(archive.Close())
	return buffer.Bytes()
}

// sample has a gzip layer and a zstd one, which say what architecture they are of.
func sample(architecture string) v1.Image {
	image := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: architecture, Config: v1.Config{Env: []string{"A=1"}}}))
	for _, format := range []compression.Compression{compression.GZip, compression.ZStd} {
		open := func() (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(archiveWith(string(format), architecture))), nil
		}
		image = must(mutate.AppendLayers(image, must(tarball.LayerFromOpener(open, tarball.WithCompression(format)))))
	}
	return image
}

func bothPlatforms() (index v1.ImageIndex) {
	index = empty.Index
	for _, architecture := range []string{"arm64", "amd64"} {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: sample(architecture), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}})
	}
	return index
}

func newLayout(t *testing.T) string {
	dir := t.TempDir()
	check(must(layout.Write(dir, empty.Index)).AppendIndex(bothPlatforms()))
	return dir
}

func writeFile(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "archive")
	check(os.WriteFile(path, data, 0o644))
	return path
}

func packed(dir string) []byte { return must(io.ReadAll(archiveOf(must(os.OpenRoot(dir))))) }

func zipped(data []byte) []byte {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	must(writer.Write(data))
	check(writer.Close())
	return buffer.Bytes()
}

func saved(architecture string) []byte {
	var buffer bytes.Buffer
	check(tarball.Write(must(name.NewTag("localhost/sample:1")), sample(architecture), &buffer))
	return buffer.Bytes()
}

func describe(image *Image, err error) string {
	if err != nil {
		return err.Error()
	}
	defer image.Close()
	words := image.Env
	for layer, err := range image.Layers() {
		for archive := tar.NewReader(layer); err == nil; {
			var header *tar.Header
			if header, err = archive.Next(); err == nil && header.Typeflag != tar.TypeDir {
				text, _ := io.ReadAll(archive)
				words = append(words, header.Name+":"+header.Linkname+string(text))
			}
		}
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, layer)
		}
		if err != nil {
			return err.Error()
		}
	}
	return strings.Join(words, " ")
}

func TestEverySourceGivesTheSameImage(t *testing.T) {
	t.Setenv("HOME", t.TempDir()) // So that no credentials of the developer's are found.
	for _, variable := range []string{"DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"} {
		t.Setenv(variable, "")
	}
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	reference := fmt.Sprint(server.Listener.Addr(), "/sample:1")
	check(remote.WriteIndex(must(name.ParseReference(reference)), bothPlatforms()))
	dir := newLayout(t)
	const want = "A=1 gzip:amd64 zstd:amd64"
	for what, from := range map[string]string{
		"a registry": RegistryPrefix + reference, "a layout": dir, "an OCI archive": writeFile(t, packed(dir)),
		"docker save": writeFile(t, saved("amd64")), "docker save | gzip": writeFile(t, zipped(saved("amd64"))),
	} {
		if got := describe(Open(t.Context(), from, "amd64")); got != want {
			t.Errorf("%s gave %s", what, got)
		}
	}
	if got := describe(Read(bytes.NewReader(saved("amd64")), "amd64")); got != want {
		t.Errorf("a stream gave %s", got)
	}
	if got := describe(Open(t.Context(), RegistryPrefix+reference+"0", "amd64")); !strings.Contains(got, "MANIFEST_UNKNOWN") {
		t.Errorf("an unknown tag gave %s", got)
	}
}

func TestRootFilesystem(t *testing.T) {
	dir := t.TempDir()
	check(errors.Join(os.Mkdir(dir+"/d", 0o755), os.Symlink(t.TempDir(), dir+"/d/\xff")))
	want := "d/\xff:" + must(os.Readlink(dir+"/d/\xff"))
	for _, from := range []string{dir, writeFile(t, packed(dir)), writeFile(t, zipped(packed(dir)))} {
		if got := describe(Open(t.Context(), from, "amd64")); got != want {
			t.Errorf("%s gave %q", from, got)
		}
	}
}

func TestBadSourceIsNamed(t *testing.T) {
	layerOf := func(dir string) string {
		return filepath.Join(dir, blobName(must(must(sample("amd64").Layers())[0].Digest())))
	}
	altered := func(alter func(dir string) error) string {
		dir := newLayout(t)
		check(alter(dir))
		return dir
	}
	self := `{"manifests": [{"mediaType": "application/vnd.oci.image.index.v1+json", "digest": "sha256:` + strings.Repeat("0", 64) + `"}]}`
	for _, c := range []struct{ from, want string }{
		{"python:3", RegistryPrefix},
		{writeFile(t, []byte(strings.Repeat("no archive", 100))), "damaged"},
		{writeFile(t, []byte("\xfd7zXZ\x00")), "xz -d"},
		{writeFile(t, zipped(saved("amd64"))[:300]), "unexpected EOF"},
		{writeFile(t, saved("arm64")), `is for "linux/arm64"`},
		{writeFile(t, archiveWith("manifest.json", "[]")), "it has 0"},
		{writeFile(t, archiveWith("manifest.json", `[{"Config": "../../outside"}]`)), "does not exist"},
		{altered(func(dir string) error { return os.Remove(layerOf(dir)) }), "lacks its layer"},
		{altered(func(dir string) error { return os.WriteFile(layerOf(dir), archiveWith("f", "other"), 0o644) }), "does not match its digest"},
		{altered(func(dir string) error {
			outside := filepath.Join(t.TempDir(), "layer")
			return errors.Join(os.Rename(layerOf(dir), outside), os.Symlink(outside, layerOf(dir)))
		}), "lacks its layer"},
		{altered(func(dir string) error {
			return errors.Join(os.WriteFile(dir+"/index.json", []byte(self), 0o644), os.WriteFile(dir+"/blobs/sha256/"+strings.Repeat("0", 64), []byte(self), 0o644))
		}), "more than 256 manifests"},
	} {
		if got := describe(Open(t.Context(), c.from, "amd64")); !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
