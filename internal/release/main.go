// Command release builds an archive of Berth's programs for each platform, and their checksums. The version
// is the one that Go stamps: the commit's tag, or else its time and hash. A commit always gives the same bytes.
//
//	go run ./internal/release [-out DIR] [OS/ARCH...]
package main

import (
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

var platforms = []string{"linux/amd64", "linux/arm64", "darwin/arm64", "darwin/amd64"}

func main() {
	out := flag.String("out", "dist", "the `folder` for the archives")
	flag.Parse()
	log.SetFlags(0)
	chosen := platforms
	if flag.NArg() > 0 {
		chosen = flag.Args()
	}
	if err := release(*out, chosen); err != nil {
		log.Fatal(err)
	}
}

func release(out string, chosen []string) error {
	for _, platform := range chosen {
		if !slices.Contains(platforms, platform) {
			return fmt.Errorf("there is no platform %q: choose from %s", platform, strings.Join(platforms, ", "))
		}
	}
	if _, err := os.Stat("cmd/berth"); err != nil {
		return errors.New("run this at the top of the repository")
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums strings.Builder
	for _, platform := range chosen {
		name, archive, err := build(platform)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), []byte(sums.String()), 0o644)
}

func build(platform string) (name string, archive []byte, err error) {
	dir, err := os.MkdirTemp("", "berth-release-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(dir)
	system, arch, _ := strings.Cut(platform, "/")
	programs := []string{"./cmd/berth", "./cmd/coordinator", "./cmd/isolate-worker"}
	if system == "linux" {
		programs = append(programs, "./cmd/vm-worker", "./cmd/computerd")
	}
	compile := exec.Command("go", append([]string{"build", "-trimpath", "-buildvcs=true", "-ldflags=-s -w", "-o", dir}, programs...)...)
	compile.Env, compile.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	if err := compile.Run(); err != nil {
		return "", nil, err
	}
	info, err := buildinfo.ReadFile(filepath.Join(dir, "berth"))
	if err != nil {
		return "", nil, err
	}
	if err := errors.Join(addManual(dir), addLicenses(dir, compile.Env, programs)); err != nil {
		return "", nil, err
	}
	top := fmt.Sprintf("berth-%s-%s-%s", info.Main.Version, system, arch)
	archive, err = pack(dir, top, commitTime(info))
	return top + ".tar.gz", archive, err
}
