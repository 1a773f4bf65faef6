package git_test

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/budget"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/testenv"
	"github.com/berth/berth/internal/tools/git"
	"github.com/berth/berth/internal/tools/git/gittest"
	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/web/webtest"
	"github.com/berth/berth/internal/view"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A bench is a workspace with a real shell in it. It runs each git command with both gits on the
// same state, and goes on from real git's result, into which it often mixes our index and objects.
type bench struct {
	t              *testing.T
	dir            string
	commands       io.Writer
	replies        *bufio.Reader
	stdout, stderr *os.File
	// snapshot is the workspace as a tree, and state its description. Both are nil after a change.
	snapshot *jetstreamfs.Edit
	state    map[string]string
	steps    int
	history  []string
	// internet serves the repositories below srv, in a bench that is online.
	internet *webtest.Internet
}

const prelude = `umask 022
describe() { printf '%s\0' $# "$@" "$PWD"; for name in "${!GIT_@}" HOME LANG TZ ${COLUMNS_SET:+COLUMNS}; do printf '%s\0' "$name=${!name}"; done; printf '\0'; }
tick() { clock=$((${clock:-1700000000} + ${1:-60})); export GIT_AUTHOR_DATE="$clock +0130" GIT_COMMITTER_DATE="$((clock + 3600)) -0800"; }
real() { git "$@"; }
`

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBench(t *testing.T) *bench { return startBench(t, false) }

func startBench(t *testing.T, online bool) *bench {
	b := &bench{t: t, dir: t.TempDir(), steps: int(*seed)}
	if online {
		b.internet = webtest.New(t, gittest.Server(t, b.dir+"/srv"))
	}
	shell := gittest.Online(t, b.internet, b.dir, "-s")
	for _, file := range []**os.File{&b.stdout, &b.stderr} {
		var err error
		*file, err = os.OpenFile(filepath.Join(t.TempDir(), "output"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
		check(t, err)
		shell.ExtraFiles = append(shell.ExtraFiles, *file)
	}
	commands, err := shell.StdinPipe()
	check(t, err)
	replies, err := shell.StdoutPipe()
	check(t, err)
	check(t, shell.Start())
	t.Cleanup(func() {
		_, _, _ = shell.Wait(), b.stdout.Close(), b.stderr.Close()
	})
	b.commands, b.replies = commands, bufio.NewReader(replies)
	_, err = io.WriteString(commands, prelude)
	check(t, err)
	return b
}

func (b *bench) reply() string {
	text, err := b.replies.ReadString(0)
	check(b.t, err)
	return text[:len(text)-1]
}

type result struct {
	stdout, stderr string
	status         int
}

func (b *bench) drain(file *os.File) string {
	data, err := os.ReadFile(file.Name())
	check(b.t, cmp.Or(err, file.Truncate(0)))
	return string(data)
}

const stdin = "From standard input\n\n# with a body\n"

func (b *bench) real(line string, merged bool) result {
	fmt.Fprintf(b.commands, "{ %s\n} <<<'%s' >&3 2>&%d; printf '%%d\\0' $?\n", line, stdin[:len(stdin)-1], map[bool]int{true: 3, false: 4}[merged])
	status, _ := strconv.Atoi(b.reply())
	return result{b.drain(b.stdout), b.drain(b.stderr), status}
}

// shell runs a line in the real shell alone.
func (b *bench) shell(line string) result {
	b.snapshot, b.history = nil, append(b.history, line)
	return b.real(line, true)
}

// process returns the process that the shell would start for a line.
func (b *bench) process(line string) (args, env []string, cwd string) {
	fmt.Fprintf(b.commands, "describe %s\n", line)
	n, _ := strconv.Atoi(b.reply())
	for range n {
		args = append(args, b.reply())
	}
	cwd = b.reply()
	for variable := b.reply(); variable != ""; variable = b.reply() {
		env = append(env, variable)
	}
	return args, env, cwd
}

// runOurs runs our git on a fork of a tree. The error is why it abandoned the attempt.
func runOurs(t testing.TB, tree *jetstreamfs.Edit, p *proc.Proc, cwd string, merged bool) (result, *view.FS, error) {
	var stdout, stderr strings.Builder
	p.Ctx, p.Budget = cmp.Or(p.Ctx, t.Context()), cmp.Or(p.Budget, budget.New(256<<20))
	files := view.New(p.Ctx, tree.Tree().Edit(), view.Options{Budget: p.Budget})
	p.FS, p.Stdin, p.Stdout, p.Stderr = files.FS(cwd), cmp.Or[io.Reader](p.Stdin, strings.NewReader(stdin)), &stdout, &stderr
	if merged {
		p.Stderr = &stdout
	}
	status, err := proc.Run(git.Main, p)
	return result{stdout.String(), stderr.String(), status}, files.FS(job.Root), cmp.Or(files.Err(), err)
}

// compare runs a git command on both sides. If ours declines, it returns why and runs nothing.
func (b *bench) compare(line string) error {
	b.t.Helper()
	if b.snapshot == nil {
		b.snapshot, b.state = testenv.EditFromDir(b.t, b.dir), b.describeDir()
	}
	b.steps++
	merged := b.steps%2 == 0
	args, env, cwd := b.process(line)
	p := &proc.Proc{Args: args, Env: env}
	if b.internet != nil {
		p.Transport = b.internet.Transport
	}
	got, files, declined := runOurs(b.t, b.snapshot, p, cwd, merged)
	if declined != nil {
		return declined
	}
	want := b.real(line, merged)
	ours, theirs := map[string]string{}, b.describeDir()
	b.describeView(files, ".", ours)
	if got != want {
		b.t.Errorf("%s\n--- got status %d\n%s--- stderr\n%s--- want status %d\n%s--- stderr\n%s", line,
			got.status, got.stdout, got.stderr, want.status, want.stdout, want.stderr)
	}
	both := maps.Clone(ours)
	maps.Copy(both, theirs)
	for _, path := range slices.Sorted(maps.Keys(both)) {
		// Whether git stores the empty blob and tree where nothing needs them depends on timing.
		spare := theirs[path] == "" && (strings.HasSuffix(path, object.EmptyBlob.String()[2:]) || strings.HasSuffix(path, object.EmptyTree.String()[2:]))
		// A server is free in how it packs, and in what more it sends. The scripts check that nothing is missing.
		spare = spare || b.internet != nil && (strings.Contains(path, "/objects/pack/") || theirs[path] == "" && strings.Contains(path, "/objects/"))
		if ours[path] != theirs[path] && !spare {
			b.t.Errorf("%s\nleft at %s: %q\nwant %q", line, path, ours[path], theirs[path])
		}
	}
	if !maps.Equal(theirs, b.state) && (b.steps%3 != 0 || b.internet != nil) {
		b.adopt(files, ours, theirs)
	}
	if !maps.Equal(theirs, b.state) || !slices.Contains([]string{"log", "show", "status", "grep", "rev-parse", "rev-list"}, args[min(1, len(args)-1)]) {
		b.snapshot, b.history = nil, append(b.history, line)
	}
	return nil
}

// adopt replaces the index and the new objects by ours, so that real git has to work with them.
func (b *bench) adopt(files *view.FS, ours, theirs map[string]string) {
	isNewObject := func(path string) bool { return strings.Contains(path, ".git/objects/") && b.state[path] == "" }
	for path := range theirs {
		if isNewObject(path) {
			check(b.t, os.Remove(filepath.Join(b.dir, path)))
		}
	}
	for path := range ours {
		if path == ".git/index" || isNewObject(path) || strings.HasSuffix(path, ".git/index") && b.state[path] == "" {
			info, err := files.Stat(path)
			if err != nil {
				continue
			}
			data, err := files.ReadFile(path)
			target := filepath.Join(b.dir, path)
			_ = os.Remove(target)
			check(b.t, cmp.Or(err, os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, data, fs.FileMode(info.Perm))))
			check(b.t, os.Chtimes(target, time.Time{}, time.Unix(0, info.ModTime)))
		}
	}
}

// describe adds to state what must be the same about a path on both sides.
func describe(state map[string]string, path string, kind view.Kind, perm uint32, read func() []byte) {
	_, inGitDir, _ := strings.Cut(path, ".git/") // A bare one's name ends so too.
	switch {
	case strings.Contains(inGitDir, "/") && kind == view.KindDir, inGitDir == "logs":
	case inGitDir == "packed-refs" && !strings.Contains(string(read()), "refs/"):
	case kind == view.KindDir || strings.HasPrefix(inGitDir, "objects/"):
		state[path] = fmt.Sprintf("%d %o", kind, perm)
	case inGitDir == "index":
		x, err := index.Decode(read())
		if err != nil {
			state[path] = err.Error()
			return
		}
		for _, e := range x.Entries {
			state[path] += fmt.Sprintln(e.Path, e.Mode, e.ID.String()[:7], e.IntentToAdd)
		}
	default:
		state[path] = fmt.Sprintf("%d %o %s", kind, perm, read())
	}
}

func (b *bench) describeDir() map[string]string {
	state := map[string]string{}
	check(b.t, filepath.Walk(b.dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == b.dir {
			return err
		}
		kind := map[fs.FileMode]view.Kind{0: view.KindFile, fs.ModeDir: view.KindDir, fs.ModeSymlink: view.KindSymlink}[info.Mode().Type()]
		describe(state, path[len(b.dir)+1:], kind, uint32(info.Mode().Perm()), func() []byte {
			if target, err := os.Readlink(path); err == nil {
				return []byte(target)
			}
			data, err := os.ReadFile(path)
			check(b.t, err)
			return data
		})
		return nil
	}))
	return state
}

func (b *bench) describeView(files *view.FS, dir string, state map[string]string) {
	infos, err := files.ReadDir(dir)
	check(b.t, err)
	for _, info := range infos {
		describe(state, info.Path[len(job.Root)+1:], info.Kind, info.Perm, func() []byte {
			if info.Kind == view.KindSymlink {
				return []byte(info.Target)
			}
			data, err := files.ReadFile(info.Path)
			check(b.t, err)
			return data
		})
		if info.IsDir() {
			b.describeView(files, info.Path, state)
		}
	}
}

func (b *bench) fsck() {
	b.t.Helper()
	// Real git leaves an index without entries pointing at an empty tree that it has not stored.
	if r := b.shell("cd /workspace; git mktree </dev/null >/dev/null && ! git fsck --strict --no-dangling 2>&1 | grep -v ^notice:"); r.status != 0 {
		b.t.Errorf("git fsck: %s", r.stdout)
	}
}
