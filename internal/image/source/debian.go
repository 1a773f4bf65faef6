package source

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The isolate imitates this release's tools.
const debianRelease = "bookworm"

// DebianPath is the default image's, since dpkg and adduser need the administrator's directories.
const DebianPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

var defaultPackages = strings.Fields(`bash ca-certificates curl git ripgrep jq mawk patch xxd file less procps unzip xz-utils
	make gcc g++ libc6-dev python3 python3-dev python3-pip python3-venv python-is-python3 nodejs npm`)

// mmdebstrap runs the hooks in a shell, with the new root as $1.
const (
	// The kernel is only unpacked, and then moved out of the image.
	fetchKernel = `chroot "$1" sh -ec 'mkdir /tmp/kernel; cd /tmp/kernel
		apt-get download $(apt-cache depends "linux-image-cloud-$(dpkg --print-architecture)" | sed -n "s/^ *Depends: //p")
		dpkg-deb -x ./*.deb .; rm ./*.deb'`
	// A machine is its user's own, so pip may install into it.
	configure = `rm -r "$1/tmp/kernel"; rm -f "$1"/usr/lib/python3*/EXTERNALLY-MANAGED
		printf '[global]\nroot-user-action = ignore\ndisable-pip-version-check = true\n' >"$1/etc/pip.conf"
		rm -f "$1/etc/hostname" "$1/etc/resolv.conf"; : >"$1/etc/resolv.conf"`
	// apt's own example names Debian's servers.
	forgetMirror = `sed -n '/^deb /s/ main .*/ main/p' "$1/usr/share/doc/apt/examples/sources.list" >"$1/etc/apt/sources.list"
		rm -rf "$1"/etc/apt/sources.list.d/*; find "$1/var/lib/apt/lists" -type f -delete`
)

// Debian says how to make the default image.
type Debian struct {
	Architecture string
	// Mirror is empty for Debian's own servers.
	Mirror string
	// Packages are added to the default ones.
	Packages []string
	// Progress gets what mmdebstrap says.
	Progress io.Writer
}

// Build makes, in dir, an archive of the image and a tree with Debian's cloud kernel unpacked, and returns their paths.
func (d Debian) Build(ctx context.Context, dir string) (archive, kernel string, err error) {
	program, err := exec.LookPath("mmdebstrap")
	if err != nil {
		return "", "", fmt.Errorf("the default image is made by mmdebstrap, on Debian or Ubuntu: apt install mmdebstrap debian-archive-keyring (%w)", err)
	}
	archive, kernel = filepath.Join(dir, "image.tar"), filepath.Join(dir, "unpacked")
	if err := os.Mkdir(kernel, 0o755); err != nil {
		return "", "", err
	}
	args := []string{"--variant=minbase", "--architectures=" + d.Architecture, "--include=" + strings.Join(slices.Concat(defaultPackages, d.Packages), ",")}
	for _, hook := range []string{fetchKernel, "sync-out /tmp/kernel unpacked", "set -e; " + configure + "\n" + forgetMirror} {
		args = append(args, "--customize-hook="+hook)
	}
	if args = append(args, "--", debianRelease, archive); d.Mirror != "" {
		args = append(args, d.Mirror)
	}
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Stdout, command.Stderr = dir, d.Progress, d.Progress
	// It has mounts to undo.
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(syscall.SIGINT) }, time.Minute
	if err := command.Run(); err != nil {
		return "", "", fmt.Errorf("mmdebstrap failed: %w", err)
	}
	return archive, kernel, nil
}
