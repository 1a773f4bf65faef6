//go:build linux

package computerd

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/computerd/dirfd"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
)

const (
	homeDir       = "/root/"
	gitConfigPath = homeDir + ".gitconfig"
	// settingsBytes is the room that job.JoinHome needs after the file.
	settingsBytes = 256
)

// A gitConfigFile is ~/.gitconfig, which the workspace keeps and a machine's jobs share. Its
// content travels as job.JoinHome gives it.
type gitConfigFile struct {
	system *system

	mu        sync.Mutex
	users     int
	installed string
}

// install gives the file a starting job's content, and returns what a later read is to be
// compared with. A running job's edit is spared unless the workspace has something newer. Unless
// install fails, the job must call release.
func (g *gitConfigFile) install(content []byte) (_ string, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	wanted, settings := job.SplitHome(content)
	var now []byte
	g.system.inside(func() {
		var ok bool
		if now, ok = readGitConfig(); (g.users == 0 || string(wanted) != g.installed) && (!ok || !bytes.Equal(now, wanted)) {
			now, err = wanted, writeGitConfig(wanted)
		}
	})
	if err != nil {
		return "", fmt.Errorf("write ~/.gitconfig: %w", err)
	}
	g.installed = string(wanted)
	g.users++
	return string(job.JoinHome(now, settings)), nil
}

func (g *gitConfigFile) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.users--
}

// read fails for anything but a regular file of a size that a workspace keeps, or none.
func (g *gitConfigFile) read() (content string, ok bool) {
	g.system.inside(func() {
		var data []byte
		var present []string
		data, ok = readGitConfig()
		for _, name := range job.HomeSettings {
			if _, err := dirfd.Stat(unix.AT_FDCWD, homeDir+name); err == nil {
				present = append(present, name)
			}
		}
		content = string(job.JoinHome(data, present))
	})
	return content, ok
}

func readGitConfig() ([]byte, bool) {
	data, err := dirfd.ReadFile(unix.AT_FDCWD, gitConfigPath, guestproto.MaxState-settingsBytes)
	if errors.Is(err, unix.ENOENT) { // A job that removes its home does not mean the workspace's settings.
		_, err = dirfd.Stat(unix.AT_FDCWD, homeDir)
	}
	return data, err == nil
}

// writeGitConfig replaces whatever a job left at the path.
func writeGitConfig(content []byte) error {
	if _, err := dirfd.Stat(unix.AT_FDCWD, homeDir); err != nil {
		_ = unix.Unlink("/root") // What matters is whether the directory can then be made.
		if err := unix.Mkdir(homeDir, 0o700); err != nil {
			return err
		}
	}
	if stat, err := dirfd.Stat(unix.AT_FDCWD, gitConfigPath); err == nil && (len(content) == 0 || dirfd.IsDir(&stat)) {
		if err := dirfd.RemoveAll(unix.AT_FDCWD, gitConfigPath); err != nil {
			return err
		}
	}
	if len(content) == 0 {
		return nil
	}
	draft := gitConfigPath + "-" + rand.Text()
	fd, err := unix.Open(draft, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return err
	}
	defer dirfd.Close(fd)
	for len(content) > 0 && err == nil {
		var n int
		n, err = unix.Write(fd, content)
		content = content[max(n, 0):]
	}
	if err == nil {
		err = unix.Rename(draft, gitConfigPath)
	}
	if err != nil {
		return errors.Join(err, unix.Unlink(draft))
	}
	return nil
}
