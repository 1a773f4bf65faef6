package machinetest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/testenv/servers"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// saving returns an option with which machines are saved in a new store, and the way to that workspace.
func (w *Workspace) saving(t *testing.T) (Option, func() *jetstreamfs.Workspace) {
	js, _ := servers.JetStream(t, t.TempDir())
	store, err := jetstreamfs.Open(t.Context(), js, testenv.ChunkStore(t), jetstreamfs.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		equal(t, "closing", errors.Join(w.pool.Discard(context.Background(), w.name), store.Close()), nil)
	})
	open := func(ctx context.Context) (*jetstreamfs.Workspace, error) {
		return store.Workspace(ctx, jetstreamfs.Key{Tenant: "test", Name: w.name}, jetstreamfs.Create)
	}
	return func(a *job.Attempt) { a.System.OpenWorkspace, a.System.SavedAs = open, "machine" }, func() *jetstreamfs.Workspace {
		workspace, err := open(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(workspace.Close)
		return workspace
	}
}

// describeSystem prints what a saved machine keeps of the places where the scenarios write.
const describeSystem = `cd /; places="root tmp opt $(ls -d usr/local/bin/berth-* 2>/dev/null || true)"; ls -A etc
	find $places -mindepth 1 \( -type d -printf '%p d %m %U:%G %T@\n' -o -printf '%p %y %m %U:%G %T@ %s %l\n' \) | LC_ALL=C sort
	find $places etc/passwd -type f -print0 | LC_ALL=C sort -z | xargs -0r md5sum`

// changeSystem runs a script, and checks that the next machine has what it left.
func (w *Workspace) changeSystem(script string, saved Option) {
	w.t.Helper()
	left := w.Run("set -e; mkdir -p /opt; "+script+"\n"+describeSystem, saved).Stdout
	w.moveOn()
	if !w.Expect(describeSystem, left, saved).NewMachine {
		w.t.Error("the machine is not a new one")
	}
}

var systems = []scenario{
	{"the next machine has what was changed outside the workspace", func(t *testing.T, w *Workspace) {
		saved, _ := w.saving(t)
		w.changeSystem(`mkdir -p /opt/a/b /opt/gone/deep /opt/again /usr/local/bin; echo 1 >/opt/a/b/f; touch /opt/gone/deep/f /opt/again/old
			printf '#!/bin/bash\necho installed' >/usr/local/bin/berth-tool; chmod +x /usr/local/bin/berth-tool
			head -c 3M /dev/urandom >/tmp/large; ln -s /opt/a ~/link; echo x >~/$'\xff odd'; chmod 1710 /opt/a
			chown 12:34 /opt/a/b /opt/a/b/f 2>/dev/null || true
			echo added:x:5:5::/: >>/etc/passwd; rm /etc/group; rm -r /etc/git-template; mkfifo /tmp/pipe; rm /tmp/pipe`, saved)
		w.Expect("berth-tool; test -e /etc/group || echo removed", "installed\nremoved\n", saved)
		w.changeSystem(`rm -r /opt/gone /opt/again; mkdir /opt/again /etc/git-template; touch /opt/again/new; mv /opt/a /opt/moved
			echo 2 >>/opt/moved/b/f; chown 0:0 /opt/moved/b; truncate -s 1M /tmp/large`, saved)
		w.Expect("ls -A /etc/git-template /opt/again; cat /opt/moved/b/f", "/etc/git-template:\n\n/opt/again:\nnew\n1\n2\n", saved)
		w.Expect("ls /opt /workspace 2>/dev/null | grep -c moved || true", "0\n", func(a *job.Attempt) { a.Domain = "other" })
	}},
	{"a machine is saved while it runs", func(t *testing.T, w *Workspace) {
		saved, open := w.saving(t)
		latest := func() jetstreamfs.Machine {
			equal(t, "saving", w.pool.Save(t.Context(), w.name), nil)
			machine, err := open().Machine(t.Context(), "machine", "")
			equal(t, "reading the save", err, nil)
			return machine
		}
		w.Run("echo only >in-the-workspace; echo '[a]' >~/.gitconfig", saved)
		equal(t, "the save of a machine that changed nothing", latest().ID, "")
		w.changeSystem("echo first >/tmp/first; echo unread >/opt/unread", saved)
		w.moveOn()
		w.Run("echo second >/tmp/second; echo brief >/tmp/brief", saved)
		second := latest()
		w.Run("rm /tmp/brief", saved)
		third := latest()
		equal(t, "a change makes a new save", third.ID != second.ID, true)
		w.Expect("cat /opt/unread", "unread\n", saved)
		equal(t, "the save after a job that only read", latest().ID, third.ID)

		w.Run("echo unsaved >/tmp/unsaved; echo kept >f", saved)
		w.pool.driver.last.Load().Kill()
		Eventually(t, "the next machine starts", func() bool { return w.Try("true", saved).NewMachine })
		w.Expect("cat f /tmp/*", "kept\nfirst\nsecond\n", saved)
	}},
	{"a save is bounded", func(t *testing.T, w *Workspace) {
		saved, open := w.saving(t)
		_, err := open().Configure(t.Context(), func(s *jetstreamfs.Settings) { s.QuotaBytes = 1 << 20 })
		equal(t, "setting a quota", err, nil)
		w.Run("echo kept >~/small; truncate -s 1G /tmp/large", saved)
		w.moveOn()
		warned := func(r Result, of string) bool { return len(r.Warnings) == 1 && strings.Contains(r.Warnings[0], of) }
		equal(t, "a warning of a save in part", warned(w.Expect("ls /tmp; cat ~/small; truncate -s 1G ~/large", "kept\n", saved), "caches were not saved"), true)
		if err := w.pool.Save(t.Context(), w.name); err == nil || !strings.Contains(err.Error(), "room for 1048576 bytes") {
			t.Errorf("saving too much gave %v", err)
		}
		w.moveOn()
		equal(t, "a warning of a failed save", warned(w.Expect("ls ~", "small\n", saved), "it was not saved"), true)
		w.moveOn()
		equal(t, "warnings after that", len(w.Run("true", saved).Warnings), 0)
	}},
	{"a save outlasts faults of storage, and a machine not the loss of its save", func(t *testing.T, w *Workspace) {
		saved, open := w.saving(t)
		var calls atomic.Int32
		flaky := func(a *job.Attempt) {
			reach := a.System.OpenWorkspace
			a.System.OpenWorkspace = func(ctx context.Context) (*jetstreamfs.Workspace, error) {
				if call := calls.Add(1); call == 2 || call == 3 { // The first is the machine's start.
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, 0)
					defer cancel()
				}
				return reach(ctx)
			}
		}
		w.Run("mkdir /opt/unread -p; echo kept | tee ~/f >/opt/unread/f", saved, flaky)
		w.moveOn()
		w.Expect("cat ~/f", "kept\n", saved)
		equal(t, "tries at the save", calls.Load(), 4)
		equal(t, "forgetting", open().ForgetMachines(t.Context()), nil)
		if r := w.Try("sleep 1; cat /opt/unread/f", saved); r.Err == nil && r.Stdout != "kept\n" {
			t.Errorf("without its save: %+v", r)
		} else if r.Err != nil {
			equal(t, "the next machine is new", w.Run("true", saved).NewMachine, true)
		}
	}},
	{"a job cannot lead computerd out of the root", func(t *testing.T, w *Workspace) {
		saved, _ := w.saving(t)
		config := func(a *job.Attempt) { a.GitConfig = []byte("[a]\n") }
		w.Run("mv /root /old; ln -s /tmp /root", saved)
		w.Expect("cat /tmp/.gitconfig; rm /root; ln -s /scratch /root", "[a]\n", saved, config)
		w.Expect("cat ~/.gitconfig; test -L /root || echo replaced", "[a]\nreplaced\n", saved, config)
		w.Expect("for dir in /workspace /dev /proc; do rmdir $dir 2>&1 | grep -c busy; done", "1\n1\n1\n", saved)
	}},
	{"the isolate learns of settings in the home", func(t *testing.T, w *Workspace) {
		r := w.Run("mkdir -p ~/.config/git; touch ~/.config/git/ignore; echo '[a]' >~/.gitconfig")
		config, settings := job.SplitHome(r.GitConfig)
		equal(t, "what is kept", fmt.Sprint(string(config), settings), "[a]\n[.config/git/ignore]")
		kept := func(a *job.Attempt) { a.GitConfig = r.GitConfig }
		equal(t, "a change by reading", w.Expect("cat ~/.gitconfig", "[a]\n", kept).GitConfig == nil, true)
		equal(t, "what is kept without them", string(w.Run("rm -r ~/.config", kept).GitConfig), "[a]\n")
	}},
	{"an image is the root", func(t *testing.T, w *Workspace) {
		saved, _ := w.saving(t)
		edit := Image(t).Edit()
		equal(t, "marking the image", edit.Put(t.Context(), "mark", jetstreamfs.Entry{Kind: jetstreamfs.Symlink, Target: "image"}), nil)
		equal(t, "putting a link in the way", edit.Put(t.Context(), "workspace", jetstreamfs.Entry{Kind: jetstreamfs.Symlink, Target: "/etc"}), nil)
		image := WithImage("small", edit.Tree())
		w.Run("echo host >/tmp/shared")
		sent := w.pool.driver.sent.Load()
		w.Expect("readlink /mark; ls /tmp; echo x >f; cat /etc/hostname; command -v perl || echo small", "image\nberth\nsmall\n", image, saved)
		if sent = w.pool.driver.sent.Load() - sent; sent > edit.Tree().Root().Usage().Bytes/2 {
			t.Errorf("a short job took %d bytes of the image", sent)
		}
		w.Run("rm /usr/bin/yes /mark; echo home >~/f", image, saved)
		w.moveOn()
		w.Expect("ls f; command -v yes || readlink /mark || cat ~/f", "f\nhome\n", image, saved)

		newer := func(a *job.Attempt) { a.System.Version = "newer" }
		r := w.Expect("readlink /mark; cat ~/f; echo later >/installed", "image\nhome\n", image, saved, newer)
		equal(t, "a newer image is named", r.NewMachine && len(r.Warnings) == 1 && strings.Contains(r.Warnings[0], "image has changed"), true)
		w.Expect("cat /installed", "later\n", image, saved, func(a *job.Attempt) {
			latest := *a
			newer(&latest)
			a.System.Latest = func(context.Context) (job.System, error) { return latest.System, nil }
		})
	}},
}
