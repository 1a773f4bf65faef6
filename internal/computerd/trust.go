//go:build linux

package computerd

import (
	"bytes"
	"io"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
)

// The files lie where every root has room, and where nothing is saved from.
const (
	rootsFile = "/dev/shm/.berth-ca.pem"
	// bundleFile holds the image's certificates too, for the programs that take one file in place of their own.
	bundleFile     = "/dev/shm/.berth-ca-bundle.pem"
	maxBundleBytes = 4 << 20
)

// imageBundles are where distributions keep their certificates.
var imageBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// trustFiles hold the certificate of the worker's proxy. They are written once, and again only if
// a job has changed them or the image's certificates.
type trustFiles struct {
	mu       sync.Mutex
	roots    []byte
	source   string
	versions [3]fileVersion
}

type fileVersion struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

func (t *trustFiles) present() (versions [3]fileVersion) {
	for i, path := range []string{rootsFile, bundleFile, t.source} {
		var stat unix.Stat_t
		_ = unix.Stat(path, &stat) // A missing file has the zero version.
		versions[i] = fileVersion{stat.Ino, stat.Size, stat.Ctim}
	}
	return versions
}

// install runs on a job's thread, in its root. A failure does not stop the job, which may be the one to clear /dev/shm.
func (t *trustFiles) install(roots []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(roots) == 0 || (bytes.Equal(roots, t.roots) && t.present() == t.versions) {
		return
	}
	var own []byte
	t.source, own = imageCertificates()
	if t.roots = nil; replaceFile(rootsFile, roots) == nil && replaceFile(bundleFile, slices.Concat(own, []byte("\n"), roots)) == nil {
		t.roots, t.versions = roots, t.present()
	}
}

func imageCertificates() (path string, certificates []byte) {
	for _, path := range imageBundles {
		// The path may be a link of the job's making, and this thread could follow one in /proc out of its root.
		how := &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
		if fd, err := unix.Openat2(unix.AT_FDCWD, path, how); err == nil {
			certificates, _ = io.ReadAll(io.LimitReader(dirfd.Reader(fd), maxBundleBytes))
			dirfd.Close(fd)
			return path, certificates
		}
	}
	return imageBundles[0], nil
}

// replaceFile follows no link, and never shows half a file.
func replaceFile(path string, data []byte) error {
	next := path + ".new"
	_ = unix.Unlink(next) // It is there only after a failure.
	fd, err := unix.Open(next, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return err
	}
	defer dirfd.Close(fd)
	if n, err := unix.Write(fd, data); err != nil || n < len(data) {
		return io.ErrShortWrite
	}
	return unix.Rename(next, path)
}
