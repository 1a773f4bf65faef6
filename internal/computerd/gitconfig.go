//go:build linux

package computerd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/guestproto"
)

// A gitConfigFile is ~/.gitconfig, which the workspace keeps and a machine's jobs share.
type gitConfigFile struct {
	home string

	mu        sync.Mutex
	users     int
	installed string
}

func (g *gitConfigFile) path() string { return filepath.Join(g.home, ".gitconfig") }

// install gives the file a starting job's content, and returns what it then holds. A running
// job's edit is spared unless the workspace has something newer. Unless install fails, the job
// must call release.
func (g *gitConfigFile) install(content []byte) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, ok := g.read()
	if wanted := string(content); (g.users == 0 || wanted != g.installed) && (!ok || now != wanted) {
		if err := g.write(content); err != nil {
			return "", fmt.Errorf("write ~/.gitconfig: %w", err)
		}
		now = wanted
	}
	g.installed = string(content)
	g.users++
	return now, nil
}

func (g *gitConfigFile) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.users--
}

// read returns the content, which is empty if there is no file. It fails for anything but a
// regular file of a size that a workspace keeps.
func (g *gitConfigFile) read() (content string, ok bool) {
	data, err := dirfd.ReadFile(unix.AT_FDCWD, g.path(), guestproto.MaxState)
	return string(data), err == nil || errors.Is(err, unix.ENOENT)
}

// write replaces whatever a job left at the path, and follows no link.
func (g *gitConfigFile) write(content []byte) error {
	if stat, err := dirfd.Stat(unix.AT_FDCWD, g.path()); err == nil && (len(content) == 0 || dirfd.IsDir(&stat)) {
		if err := os.RemoveAll(g.path()); err != nil {
			return err
		}
	}
	if len(content) == 0 {
		return nil
	}
	file, err := os.CreateTemp(g.home, ".gitconfig-")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Chmod(0o644), file.Close()); err == nil {
		err = os.Rename(file.Name(), g.path())
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
