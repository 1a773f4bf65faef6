//go:build linux

package harvest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/testenv"
)

// A dirBase is a lower layer on disk.
type dirBase string

func (b dirBase) Lookup(path string) (*guestproto.Entry, error) {
	info, err := os.Lstat(filepath.Join(string(b), path))
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case info.IsDir():
		return &guestproto.Entry{Kind: guestproto.Dir}, nil
	}
	return &guestproto.Entry{Kind: guestproto.File, Size: info.Size()}, nil
}

func (dirBase) Hashes(string) (map[guestproto.Hash]bool, error) { return nil, nil }

// Only an overlay that was mounted with privilege has redirects, so no container makes any.
func TestRedirectedDirectories(t *testing.T) {
	dir := t.TempDir()
	shell := func(script string) ([]byte, error) {
		cmd := exec.Command("/bin/sh", "-ec", script)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		return cmd.CombinedOutput()
	}
	const mount = "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,redirect_dir=on,metacopy=off,index=off overlay merged; cd merged;"
	if out, err := shell("mkdir -p lower/a/sub lower/b/in lower/c upper work merged; touch lower/a/f lower/a/gone lower/c/old;" + mount); err != nil {
		testenv.Missing(t, "cannot mount an overlay with privilege: %v: %s", err, out)
	}
	if out, err := shell(mount + "mv a x; mv x/sub x/sub2; mv b/in x/in; echo more >>x/f; rm x/gone; rm -r c; mkdir c; touch c/new"); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	names := map[guestproto.Op]string{
		guestproto.OpRemove: "remove", guestproto.OpKeepDir: "keep", guestproto.OpNewDir: "new", guestproto.OpMoveDir: "move", guestproto.OpFile: "file",
	}
	var got []string
	layer := Layer{Dir: filepath.Join(dir, "upper"), Prefix: TrustedPrefix, Base: dirBase(filepath.Join(dir, "lower")), MaxBytes: 1 << 20}
	_, err := layer.Harvest(func(changes []guestproto.Change) error {
		for _, c := range changes {
			got = append(got, strings.TrimSpace(fmt.Sprint(names[c.Op], " ", c.Path, " ", c.From)))
		}
		return nil
	})
	const want = "keep, remove a, keep b, remove b/in, new c, file c/new, move x a, file x/f a/f, remove x/gone, move x/in b/in, remove x/sub, move x/sub2 a/sub"
	if err != nil || strings.Join(got, ", ") != want {
		t.Errorf("error %v\n got %s\nwant %s", err, strings.Join(got, ", "), want)
	}
}
