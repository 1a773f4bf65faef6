package quickjs

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/pkg/chunks"
)

func TestTheEngineIsFoundVerifiedAndKept(t *testing.T) {
	dir := t.TempDir()
	pack := exec.Command(testenv.Need(t, "npm"), "pack", Package, "--prefer-offline", "--no-update-notifier")
	pack.Dir = dir
	if messages, err := pack.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, messages)
	}
	store, err := chunks.NewDiskStore(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	engine, err := Source{Store: store}.Get(t.Context())
	if err != nil || !bytes.HasPrefix(engine, []byte("\x00asm")) {
		t.Fatalf("through npm: %v", err)
	}
	// expect takes no complaint to mean that the engine is found.
	expect := func(name string, source Source, complaint string) {
		t.Helper()
		got, err := source.Get(t.Context())
		if complaint == "" && (err != nil || !bytes.Equal(got, engine)) {
			t.Errorf("%s: %v", name, err)
		} else if complaint != "" && (err == nil || !strings.Contains(err.Error(), complaint) || !strings.Contains(err.Error(), "--js-engine")) {
			t.Errorf("%s gave %v, not %q with advice", name, err, complaint)
		}
	}
	write := func(name string, data []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o755); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	t.Setenv("PATH", dir)
	t.Setenv("npm_config_registry", "")
	t.Setenv("NPM_CONFIG_REGISTRY", "")
	expect("from the store", Source{Store: store}, "")
	expect("without npm", Source{}, "npm is not installed")
	expect("a tarball", Source{File: filepath.Join(dir, tarball)}, "")
	expect("the module", Source{File: write("good.wasm", engine)}, "")
	expect("another module", Source{File: write("bad.wasm", append(bytes.Clone(engine), 0))}, "checksum")
	expect("no file", Source{File: filepath.Join(dir, "none"), Store: store}, "no such file")

	if err := store.Delete(t.Context(), storedName); err != nil || store.Put(t.Context(), storedName, engine[1:]) != nil {
		t.Fatal("cannot damage the store")
	}
	expect("a damaged store", Source{Store: store}, "npm is not installed")
	registry := httptest.NewServer(http.StripPrefix("/quickjs-wasi/-/", http.FileServer(http.Dir(dir))))
	defer registry.Close()
	t.Setenv("NPM_CONFIG_REGISTRY", registry.URL+"/")
	expect("from a registry", Source{Store: store}, "")
	registry.Close()
	expect("a repaired store", Source{Store: store}, "")
	expect("a registry that is down", Source{}, "cannot be reached")
	write("npm", []byte("#!/bin/sh\nexit 1"))
	expect("an npm that fails", Source{}, "npm pack failed")
}
