package client_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/chunks"
	"github.com/berth/berth/pkg/client"
)

// lay writes files below a directory, given as path and content in turn.
func lay(dir string, files ...string) string {
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(files[i+1]), 0o644)))
	}
	return dir
}

// survey describes all below a directory. Times are rounded down to the precision, or left out if it is zero.
func survey(dir string, precision time.Duration) map[string]string {
	found := map[string]string{}
	check(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if name := must(filepath.Rel(dir, path)); name != "." && err == nil {
			data, _ := os.ReadFile(path)
			if target, err := os.Readlink(path); err == nil {
				data = []byte(target)
			}
			if found[name] = fmt.Sprint(info.Mode(), " ", chunks.Sum(data)); precision > 0 {
				found[name] += fmt.Sprint(" ", info.ModTime().Truncate(precision).UnixNano())
			}
		}
		return err
	}))
	return found
}

func expectSame(t *testing.T, what string, got, want map[string]string) {
	t.Helper()
	for name := range maps.Keys(want) {
		if got[name] != want[name] {
			t.Errorf("%s: %q is %q, want %q", what, name, got[name], want[name])
		}
	}
	if len(got) != len(want) {
		t.Errorf("%s: %q, want %d entries", what, slices.Sorted(maps.Keys(got)), len(want))
	}
}

func awkwardTree(t *testing.T) string {
	dir := lay(t.TempDir(), "with space", "a\r\nb\r\n", "new\nline", "\ufeffbom", "日本語/файл", "\x00\x01", "bad\xff\xfe", "", ".gitignore", "*", "-dash/back\\slash", "x",
		"deep/"+strings.Repeat("n", 255), "long", "big", string(noise(5, 3<<20)), "run.sh", "#!/bin/sh")
	old := unix.NsecToTimespec(981173106_123456789)
	check(errors.Join(os.Mkdir(dir+"/empty", 0o700), os.Chmod(dir+"/run.sh", 0o750), os.Chmod(dir+"/deep", 0o755|fs.ModeSticky), os.Chmod(dir+"/with space", 0o444),
		os.Symlink("/etc/passwd", dir+"/absolute"), os.Symlink("nowhere\xff", dir+"/dangling"), os.Symlink("日本語", dir+"/to-dir"), os.Link(dir+"/big", dir+"/deep/hard"),
		unix.UtimesNanoAt(unix.AT_FDCWD, dir+"/dangling", []unix.Timespec{old, old}, unix.AT_SYMLINK_NOFOLLOW)))
	return dir
}

func (s space) exported() string {
	dir := s.t.TempDir() + "/out"
	check(s.ExportDir(s.ctx, dir, client.ExportOptions{}))
	return dir
}

func TestATreeComesBackByteForByte(t *testing.T) {
	s, dir := newSpace(t), awkwardTree(t)
	want := survey(dir, time.Nanosecond)
	must(s.ImportDir(s.ctx, dir, client.ImportOptions{}))
	expectSame(t, "directory", survey(s.exported(), time.Nanosecond), want)
	for format, precision := range map[string]time.Duration{"tar": time.Nanosecond, "tar.gz": time.Nanosecond, "zip": time.Second} {
		var archive bytes.Buffer
		check(s.ExportArchive(s.ctx, &archive, format, client.ExportOptions{}))
		again := newSpace(t)
		must(again.ImportArchive(s.ctx, &archive, client.ImportOptions{}))
		expectSame(t, format, survey(again.exported(), precision), survey(dir, precision))
	}
	if err := s.ExportDir(s.ctx, dir, client.ExportOptions{}); !errors.Is(err, syscall.ENOTEMPTY) {
		t.Errorf("exporting over a directory gave %v", err)
	}

	gnuTar, fromGNU, unpacked := testenv.Need(t, "tar"), newSpace(t), t.TempDir()
	must(fromGNU.ImportArchive(s.ctx, bytes.NewReader(must(exec.Command(gnuTar, "-C", dir, "--format=posix", "-cz", ".").Output())), client.ImportOptions{}))
	var archive bytes.Buffer
	check(fromGNU.ExportArchive(s.ctx, &archive, "tar", client.ExportOptions{}))
	unpack := exec.Command(gnuTar, "-C", unpacked, "-xp")
	unpack.Stdin = &archive
	check(unpack.Run())
	expectSame(t, "GNU tar", survey(unpacked, time.Nanosecond), want)
}

func TestImportingAgainSendsOnlyWhatChanged(t *testing.T) {
	s, dir := newSpace(t, "own", "1", "skip/kept", "1", "gone/x", "1", "gone/x.log", "1"), awkwardTree(t)
	check(syscall.Mkfifo(dir+"/pipe", 0o600))
	var warnings []string
	opts := client.ImportOptions{Exclude: []string{"skip", "*.log"}, Warn: func(message string) { warnings = append(warnings, message) }}
	first := must(s.ImportDir(s.ctx, lay(dir, "skip/new", "1"), opts))
	if same := must(s.ImportDir(s.ctx, dir, opts)); same.SentBytes != 0 || same.Revision != first.Revision || len(warnings) != 2 || !strings.Contains(warnings[0], `"pipe"`) {
		t.Errorf("an unchanged import gave %+v with %q", same, warnings)
	}
	s.expect("own", "1", "skip/new", "ENOENT")
	before := must(os.Stat(dir + "/.gitignore")).ModTime()
	check(errors.Join(os.Chtimes(lay(dir, ".gitignore", "#")+"/.gitignore", before, before), os.Chtimes(dir+"/big", before, before)))
	opts.Delete = true
	if changed := must(s.ImportDir(s.ctx, dir, opts)); changed.SentBytes != 1 || changed.Revision != first.Revision+1 {
		t.Errorf("one changed byte, with the same size and time, gave %+v", changed)
	}
	s.expect(".gitignore", "#", "own", "ENOENT", "gone/x", "ENOENT", "gone/x.log", "1", "skip/kept", "1", "big", string(noise(5, 3<<20)))
}

func TestABadArchiveChangesNothing(t *testing.T) {
	tarOf := func(headers ...tar.Header) []byte {
		var data bytes.Buffer
		archive := tar.NewWriter(&data)
		for _, header := range append([]tar.Header{{Name: "innocent"}}, headers...) {
			check(archive.WriteHeader(&header))
		}
		check(archive.Close())
		return data.Bytes()
	}
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	must(archive.Create(`..\evil`))
	check(archive.Close())
	whole := tarOf(tar.Header{Name: "second"})
	s := newSpace(t, "d/x", "1")
	for want, data := range map[string][]byte{
		`"a/../../evil"`: tarOf(tar.Header{Name: "a/../../evil"}), `"/etc/evil"`: tarOf(tar.Header{Name: "/etc/evil"}), `"../evil"`: zipped.Bytes(),
		`"link/evil"`:        tarOf(tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "d"}, tar.Header{Name: "link/evil"}),
		`"../../passwd"`:     tarOf(tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "../../passwd"}),
		`"d" is a directory`: tarOf(tar.Header{Name: "d"}),
		"unexpected EOF":     whole[:512], "damaged": whole[:700], "not tar": []byte(strings.Repeat("text\n", 200)), "archive": nil,
	} {
		if _, err := s.ImportArchive(s.ctx, bytes.NewReader(data), client.ImportOptions{Delete: want != `"d" is a directory`}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if revision := must(s.Info(s.ctx)).Revision; revision != 1 {
		t.Errorf("the workspace moved to revision %d", revision)
	}
}

func TestApplyBringsChangesBackAndRefusesToOverwrite(t *testing.T) {
	s := newSpace(t)
	dir := lay(t.TempDir(), "edited", "1", "both", "1", "mine", "1", "removed/x", "1", "to-dir", "1", "to-link/x", "1", "parent/x", "1")
	must(s.ImportDir(s.ctx, dir, client.ImportOptions{}))
	s.run(api.BackendIsolate, `echo 2 | tee edited both taken parent/new; chmod 4755 edited; rm -r removed to-dir to-link; mkdir -p to-dir/in; ln -s /etc to-link`)
	outside := t.TempDir()
	lay(dir, "both", "user", "mine", "user", "taken", "user", "removed/untracked", "user")
	check(errors.Join(os.Rename(dir+"/parent", outside+"/parent"), os.Symlink(outside+"/parent", dir+"/parent")))
	before := survey(dir, time.Nanosecond)
	_, err := s.Apply(s.ctx, dir, client.ApplyOptions{})
	if refusal, _ := errors.AsType[*api.Error](err); refusal == nil || fmt.Sprint(refusal.Paths) != "[both parent/new removed/untracked taken]" {
		t.Fatalf("got %v", err)
	}
	expectSame(t, "after a refusal", survey(dir, time.Nanosecond), before)

	lay(dir, "both", "2\n")
	check(errors.Join(os.Remove(dir+"/taken"), os.Remove(dir+"/removed/untracked"), os.Remove(dir+"/parent"), os.Rename(outside+"/parent", dir+"/parent")))
	must(s.Apply(s.ctx, dir, client.ApplyOptions{}))
	s.run(api.BackendIsolate, "chmod 755 edited; echo 3 > edited")
	if changes := must(s.Apply(s.ctx, dir, client.ApplyOptions{})); fmt.Sprint(changes) != "[{edited modify}]" {
		t.Errorf("a second apply made %v", changes)
	}
	expectSame(t, "after applying", survey(dir, 0), survey(lay(s.exported(), "mine", "user"), 0))
}

func TestGitAppliesThePatchBetweenTwoRevisions(t *testing.T) {
	git := testenv.Need(t, "git")
	s := newSpace(t, "a b", "1\n2\n3\n4\n5\n6\n7\n8\n9\n", "no newline", "x", "crlf", "a\r\nb\r\n", "gone", "1\n", "mode", "", "type", "1\n", "q\"\xff\n", "\xe9\n")
	dir := s.exported()
	s.run(api.BackendIsolate, `sed -i '1d;9s/9/nine/' 'a b'; echo y >> 'no newline'; printf 'c\r\n' >> crlf; rm gone type; ln -s crlf type; chmod 755 mode; mkdir d; touch d/empty; echo z >> q*`)
	var patch bytes.Buffer
	check(s.Patch(s.ctx, api.DiffRequest{}, &patch))
	apply := exec.Command(git, "apply", "--whitespace=nowarn")
	apply.Dir, apply.Stdin = dir, bytes.NewReader(patch.Bytes())
	if output, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("%s\n%s", output, &patch)
	}
	expectSame(t, "patched", survey(dir, 0), survey(s.exported(), 0))
}

func TestWorkStaysDueUntilItIsApplied(t *testing.T) {
	s, dir := newSpace(t), lay(t.TempDir(), "a", "0", ".git/HEAD", "ref")
	var warnings []string
	apply := func(want string, exclude ...string) {
		t.Helper()
		opts := client.ApplyOptions{Exclude: exclude, Warn: func(message string) { warnings = append(warnings, message) }}
		if changes, err := s.Apply(s.ctx, dir, opts); err != nil || fmt.Sprint(changes) != want {
			t.Errorf("applied %v, %v; want %s", changes, err, want)
		}
	}
	must(s.ImportDir(s.ctx, dir, client.ImportOptions{}))
	s.run(api.BackendIsolate, "echo 1 > new; echo 1 > x.log; mkdir .git/hooks; echo evil > .git/hooks/pre-commit")
	must(s.ImportDir(s.ctx, lay(dir, "a", "user"), client.ImportOptions{}))
	if _, err := s.Apply(s.ctx, t.TempDir(), client.ApplyOptions{}); code(err) != api.CodeInvalidRequest {
		t.Errorf("applying to a stranger gave %v", err)
	}
	s.run(api.BackendIsolate, "echo 1 > a")
	apply("[{a modify} {new add}]", "*.log")
	s.run(api.BackendIsolate, "printf user > a")
	apply("[{a modify}]", "*.log")
	apply("[{x.log add}]")
	if _, err := os.Stat(dir + "/.git/hooks"); err == nil || len(warnings) != 3 {
		t.Errorf("a job's hook reached the host, or went unmentioned: %q", warnings)
	}
	s.run(api.BackendIsolate, "chmod 6755 a")
	if mode := must(os.Stat(s.exported() + "/a")).Mode(); mode != 0o755 {
		t.Errorf("a job's set-ID file was exported as %v", mode)
	}
}
