// Package kernel turns Debian's cloud kernel into the folder that virtual machines boot from:
//
//	vmlinux          the kernel as an ELF file, which is the only form that Firecracker takes
//	modules/NAME.ko  the modules that guests need, unless they are built in
package kernel

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The names in a kernel's folder.
const (
	Image      = "vmlinux"
	modulesDir = "modules"
)

// The modules of a guest: those that all need, and those of each kind of channel.
var (
	BaseModules   = []string{"virtio_mmio", "virtio_blk", "fuse", "overlay"}
	SerialModules = []string{"virtio_console"}
	VsockModules  = []string{"vmw_vsock_virtio_transport"}
)

// Extract writes a kernel's folder to outDir. The root is that of a Debian system with
// linux-image-cloud-amd64 installed, or of the package unpacked; of several kernels it takes the
// newest. Guests need no moreModules.
func Extract(root, outDir string, moreModules ...string) error {
	release, err := newestRelease(root)
	if err != nil {
		return err
	}
	packed, err := os.ReadFile(filepath.Join(root, "boot", "vmlinuz-"+release))
	if err != nil {
		return err
	}
	image, err := unpackImage(packed)
	if err != nil {
		return fmt.Errorf("unpack the kernel %s: %w", release, err)
	}
	if err := os.MkdirAll(filepath.Join(outDir, modulesDir), 0o755); err != nil {
		return err
	}
	wanted := slices.Concat(BaseModules, SerialModules, VsockModules, moreModules)
	if err := extractModules(root, release, outDir, wanted); err != nil {
		return fmt.Errorf("the kernel %s: %w", release, err)
	}
	return os.WriteFile(filepath.Join(outDir, Image), image, 0o644)
}

// Check says quickly whether a directory is a kernel's folder, or a root to Extract one from.
func Check(dir string) error {
	if IsFolder(dir) {
		return nil
	}
	_, err := newestRelease(dir)
	return err
}

// IsFolder reports whether a directory is a kernel's folder.
func IsFolder(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, Image))
	return err == nil && info.Mode().IsRegular()
}

func newestRelease(root string) (string, error) {
	entries, err := os.ReadDir(filepath.Join(root, "boot"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	var releases []string
	for _, entry := range entries {
		if release, ok := strings.CutPrefix(entry.Name(), "vmlinuz-"); ok && strings.HasSuffix(release, "-cloud-amd64") {
			releases = append(releases, release)
		}
	}
	if len(releases) == 0 {
		return "", fmt.Errorf("%s has no boot/vmlinuz-*-cloud-amd64: install or unpack Debian's linux-image-cloud-amd64 there", root)
	}
	return slices.MaxFunc(releases, compareReleases), nil
}

// compareReleases orders releases by the numbers in them.
func compareReleases(a, b string) int {
	digits := regexp.MustCompile(`\d+`)
	return slices.CompareFunc(digits.FindAllString(a, -1), digits.FindAllString(b, -1), func(a, b string) int {
		x, _ := strconv.Atoi(a)
		y, _ := strconv.Atoi(b)
		return cmp.Compare(x, y)
	})
}
