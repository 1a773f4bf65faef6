package machinetest

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// smallPrograms are what the scenarios use without asking for it.
var smallPrograms = strings.Fields(`bash sh env cat ls cp mv rm mkdir rmdir ln touch chmod chown stat readlink realpath find xargs
	sort head tail wc cut tr seq yes sleep timeout true false test printf echo dd truncate md5sum cksum sha256sum cmp grep sed awk tee
	date id hostname uname nproc df du mkfifo mknod mktemp setsid kill stty tty flock tar gzip mount umount unshare chroot`)

// largePrograms are those that scenarios ask for, with what they need besides their libraries.
var largePrograms = map[string][]string{
	"cc": strings.Fields(`/usr/lib/gcc/*-gnu/*/cc1 /usr/lib/gcc/*-gnu/*/collect2 /usr/lib/gcc/*-gnu/*/liblto* /usr/lib/gcc/*-gnu/*/crt*
		/usr/lib/gcc/*-gnu/*/libgcc* /usr/lib/gcc/*-gnu/*/include/std* /usr/include/std* /usr/include/features* /usr/include/*-gnu/bits
		/usr/include/*-gnu/gnu /usr/include/*-gnu/sys /usr/lib/*-gnu/*crt*.o /usr/lib/*-gnu/libc.so /usr/lib/*-gnu/libc_nonshared.a /usr/lib/*-gnu/libgcc_s.*`),
	"git":     {"/usr/lib/git-core"},
	"python3": {"/usr/lib/python3.*"},
}

var linkedLibrary = regexp.MustCompile(`(?m)(/\S+) \(0x`)

// Image returns a small image made of the host's own programs: the shell and the usual utilities,
// and any of cc, git, python3 and the programs that need only their libraries.
func Image(t testing.TB, more ...string) jetstreamfs.Tree {
	t.Helper()
	return buildImage(t, more).edit.Tree()
}

// ImagePaths lists the files, links and directories of the host that Image takes, parents first and without the leading slash.
func ImagePaths(t testing.TB, more ...string) (paths []string) {
	t.Helper()
	for _, path := range slices.Sorted(maps.Keys(buildImage(t, more).seen))[1:] {
		paths = append(paths, path[1:])
	}
	return paths
}

func buildImage(t testing.TB, more []string) *imageBuilder {
	t.Helper()
	b := &imageBuilder{t: t, edit: testenv.Edit(t), seen: map[string]bool{"/": true}}
	b.add("/bin", false)
	for _, program := range slices.Concat(smallPrograms, more) {
		found := slices.IndexFunc([]string{"/usr/bin/", "/usr/sbin/"}, func(dir string) bool { return b.add(dir+program, false) })
		if found < 0 {
			testenv.Missing(t, "%s is not installed", program)
		}
		for _, pattern := range largePrograms[program] {
			paths, _ := filepath.Glob(pattern)
			for _, path := range paths {
				b.add(path, true)
			}
		}
	}
	b.add("/usr/lib/locale/C.utf8", true)
	libraries, _ := exec.CommandContext(t.Context(), "ldd", b.programs...).Output() // It fails for the scripts among them.
	for _, match := range linkedLibrary.FindAllSubmatch(libraries, -1) {
		b.add(string(match[1]), false)
	}
	b.add("/etc", false)
	for name, text := range map[string]string{"passwd": "root:x:0:0:root:/root:/bin/bash\n", "group": "root:x:0:\n"} {
		content, err := b.edit.WriteContent(t.Context(), strings.NewReader(text), jetstreamfs.Content{})
		b.must(err)
		b.must(b.edit.Put(t.Context(), "etc/"+name, jetstreamfs.Entry{Kind: jetstreamfs.File, Perm: 0o644, Content: content}))
	}
	return b
}

// WithImage has a job's machine use an image.
func WithImage(name string, image jetstreamfs.Tree) Option {
	return func(a *job.Attempt) {
		a.System.Image, a.System.Version = name, name
		a.System.OpenImage = func(context.Context) (jetstreamfs.Tree, func(), error) { return image, func() {}, nil }
	}
}

type imageBuilder struct {
	t        testing.TB
	edit     *jetstreamfs.Edit
	seen     map[string]bool
	programs []string
}

func (b *imageBuilder) must(err error) {
	if err != nil {
		b.t.Fatal(err)
	}
}

// add copies a path of the host with all the directories and links that lead to it, and reports whether it exists.
func (b *imageBuilder) add(name string, whole bool) bool {
	dir, err := filepath.EvalSymlinks(path.Dir(name))
	if err != nil {
		return false
	}
	if dir != "/" {
		b.add(path.Dir(name), false)
	}
	name = path.Join(dir, path.Base(name))
	info, err := os.Lstat(name)
	if err != nil || b.seen[name] {
		return err == nil
	}
	b.seen[name] = true
	ctx, entry := b.t.Context(), jetstreamfs.Entry{Kind: jetstreamfs.Dir, Perm: uint32(info.Mode().Perm()), ModTime: info.ModTime().UnixNano()}
	switch info.Mode().Type() {
	case fs.ModeDir:
	case fs.ModeSymlink:
		entry.Kind = jetstreamfs.Symlink
		entry.Target, err = os.Readlink(name)
		b.must(err)
		if path.IsAbs(entry.Target) {
			b.add(entry.Target, false)
		} else {
			b.add(path.Join(dir, entry.Target), false)
		}
	default:
		file, err := os.Open(name)
		b.must(err)
		defer file.Close()
		entry.Kind = jetstreamfs.File
		entry.Content, err = b.edit.WriteContent(ctx, file, jetstreamfs.Content{})
		b.must(err)
		if strings.HasSuffix(dir, "bin") || strings.HasSuffix(dir, "lib-dynload") || path.Base(name) == "cc1" || strings.HasPrefix(name, "/usr/lib/git-core/git-remote-") {
			b.programs = append(b.programs, name)
		}
	}
	b.must(b.edit.Put(ctx, name[1:], entry))
	if whole && info.IsDir() {
		children, err := os.ReadDir(name)
		b.must(err)
		for _, child := range children {
			if !strings.HasPrefix(child.Name(), "config-") && child.Name() != "test" {
				b.add(path.Join(name, child.Name()), true)
			}
		}
	}
	return true
}
