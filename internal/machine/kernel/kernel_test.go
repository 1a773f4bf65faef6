package kernel_test

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/berth/berth/internal/machine/kernel"
	"github.com/berth/berth/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestExtractDebiansKernel(t *testing.T) {
	out := t.TempDir()
	must(t, kernel.Extract(testenv.KernelRoot(t), out))
	image, err := elf.Open(filepath.Join(out, kernel.Image))
	must(t, err)
	defer image.Close()
	if image.Machine != elf.EM_X86_64 || image.Type != elf.ET_EXEC {
		t.Errorf("the kernel is a %v for %v", image.Type, image.Machine)
	}
	modules, err := kernel.Modules(out, kernel.VsockModules...)
	must(t, err)
	at := func(name string) int {
		return slices.IndexFunc(modules, func(m kernel.Module) bool { return m.Name == name })
	}
	if first, second := at("vsock"), at("vmw_vsock_virtio_transport_common"); first < 0 || second < first || at(kernel.VsockModules[0]) != len(modules)-1 {
		t.Errorf("of %d modules, vsock is number %d and its transport's common part %d", len(modules), first, second)
	}
}

// bzImage wraps content as a kernel's build does.
func bzImage(t *testing.T, format, content string) []byte {
	var payload bytes.Buffer
	var writer io.WriteCloser
	var err error
	switch format {
	case "gzip":
		writer = gzip.NewWriter(&payload)
	case "xz":
		writer, err = xz.NewWriter(&payload)
	case "zstd":
		writer, err = zstd.NewWriter(&payload)
	}
	must(t, err)
	_, err = io.WriteString(writer, content)
	must(t, errors.Join(err, writer.Close()))
	if format != "gzip" {
		payload.Write(binary.LittleEndian.AppendUint32(nil, uint32(len(content))))
	}
	header := make([]byte, 1024)
	header[0x1f1] = 1
	copy(header[0x202:], "HdrS")
	binary.LittleEndian.PutUint32(header[0x24c:], uint32(payload.Len()))
	return append(header, payload.Bytes()...)
}

// install adds a kernel that has all its modules built in.
func install(t *testing.T, root, release string, image []byte) {
	modules := filepath.Join(root, "usr/lib/modules", release)
	builtIn := strings.Join(slices.Concat(kernel.BaseModules, kernel.SerialModules, kernel.VsockModules), ".ko\n")
	must(t, errors.Join(
		os.MkdirAll(filepath.Join(modules, "kernel"), 0o755), os.WriteFile(filepath.Join(modules, "modules.builtin"), []byte(builtIn), 0o644),
		os.MkdirAll(filepath.Join(root, "boot"), 0o755), os.WriteFile(filepath.Join(root, "boot/vmlinuz-"+release), image, 0o644)))
}

func TestExtractTakesTheNewestInAnyFormat(t *testing.T) {
	for _, format := range []string{"gzip", "xz", "zstd"} {
		root, out := t.TempDir(), t.TempDir()
		for _, release := range []string{"6.1.0-9-cloud-amd64", "6.1.0-10-cloud-amd64", "6.12.0-amd64"} {
			install(t, root, release, bzImage(t, format, elf.ELFMAG+release))
		}
		must(t, kernel.Extract(root, out))
		if got, _ := os.ReadFile(filepath.Join(out, kernel.Image)); string(got) != elf.ELFMAG+"6.1.0-10-cloud-amd64" {
			t.Errorf("%s gave %q", format, got)
		}
	}
}

func TestExtractSaysWhatIsWrong(t *testing.T) {
	good := bzImage(t, "zstd", elf.ELFMAG)
	for want, image := range map[string][]byte{
		"has no boot/vmlinuz":           nil,
		"no x86 bzImage":                []byte("text"),
		"cut short":                     good[:len(good)-1],
		"no ELF file":                   bzImage(t, "zstd", "text"),
		"module kvm_amd: it is missing": good,
	} {
		root, out := t.TempDir(), t.TempDir()
		if image != nil {
			install(t, root, "6.1.0-9-cloud-amd64", image)
		}
		if err := kernel.Extract(root, out, "kvm-amd"); err == nil || !strings.Contains(err.Error(), want) || kernel.IsFolder(out) {
			t.Errorf("got %v, want %q and no folder", err, want)
		}
	}
}
