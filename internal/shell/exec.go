package shell

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/shell/catalog"
	"github.com/berth/berth/internal/shell/script"
	"github.com/berth/berth/internal/shell/sys"
)

const (
	// Linux refuses one argument beyond maxArgument, and by default about 2 MiB in all.
	maxArgument  = 128 << 10
	maxArguments = 2<<20 - 64<<10
	// maxInterpreters is how many #! lines Linux follows.
	maxInterpreters = 4
	// headBytes is how much of a file Linux reads to see how to run it.
	headBytes = 256
	wasmMagic = "\x00asm"
)

// errNotFound says that a search of PATH has found nothing, and passed none of the machine's directories.
var errNotFound = errors.New("command not found")

// hashed is a program that the shell has found before.
type hashed struct {
	path string
	hits int
}

func lacks(name string) { panic(abandon.Decline(abandon.Program, "%s", name)) }

func isSystemDir(dir string) bool {
	switch strings.TrimSuffix(dir, "/") {
	case "/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin":
		return true
	}
	return false
}

func inDir(dir, name string) string {
	if dir == "" {
		dir = "."
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

func (p *process) serves(name string) bool { return programs[name] != nil || p.machine.Serves(name) }

// search finds a program along a PATH. Failing that, it returns the first file of that name.
func (p *process) search(name, dirs string) (string, error) {
	var fallback string
	for dir := range strings.SplitSeq(dirs, ":") {
		path := inDir(dir, name)
		if isSystemDir(dir) {
			if !p.serves(name) {
				lacks(name)
			}
			if _, ok := catalog.SystemName(path); ok {
				return path, nil
			}
			continue
		}
		if strings.HasPrefix(dir, "~") {
			decline("~ in PATH")
		}
		if info, err := p.stat(path); err == nil && info.Kind == sys.Regular {
			if info.Perm&0o111 != 0 {
				return path, nil
			} else if fallback == "" {
				fallback = path
			}
		}
	}
	if fallback == "" {
		return "", errNotFound
	}
	return fallback, nil
}

// resolveProgram returns the path that the shell would run for a name.
func (sh *Shell) resolveProgram(name string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	if h, ok := sh.hashed[name]; ok && !sh.pathIsTemporary() {
		return h.path, nil
	}
	dirs := sh.text("PATH")
	if dirs == "" {
		return name, nil
	} else if name == "" {
		return "", errNotFound
	}
	return sh.search(name, dirs)
}

func (sh *Shell) pathIsTemporary() bool {
	v, _ := sh.find("PATH")
	return v.is(temporary)
}

// runProgram forks, redirects and runs a program.
func (sh *Shell) runProgram(c call, prefix scope, redirects []*script.Redirect) int {
	name := c.args[0]
	if slices.Contains(catalog.LackedBuiltins, name) || strings.HasPrefix(name, "%") {
		lacks(name)
	}
	child := sh
	if !c.last || !sh.bareFork {
		if child = sh.fork(); c.last {
			sh.closeFiles() // as exec would have it, so that a reader sees the end at once
		}
	}
	return child.live(func() {
		if child.redirectForGood(redirects) != 0 {
			child.exit(1)
		}
		child.scopes = append(child.scopes, prefix)
		path, err := child.resolveProgram(name)
		if err != nil {
			if sh.functions["command_not_found_handle"] != nil {
				decline("command_not_found_handle")
			}
			child.errorf("%s: command not found", name)
			child.exit(127)
		}
		if path != name && sh.has(hashall) && !child.pathIsTemporary() && !c.last {
			sh.hashed = with(sh.hashed, name, hashed{path, sh.hashed[name].hits + 1})
		}
		env := child.environ(path)
		if c.last && sh.finalCommand == sh.command {
			env = lowerLevel(env)
		}
		child.status = child.execOrComplain(path, c.args, env)
	})
}

// lowerLevel takes back the shell's own step in SHLVL, when a program takes its place.
func lowerLevel(env []string) []string {
	for i, entry := range env {
		if text, ok := strings.CutPrefix(entry, "SHLVL="); ok {
			level, _ := strconv.Atoi(text)
			env[i] = "SHLVL=" + strconv.Itoa(max(level-1, 0))
		}
	}
	return env
}

func (sh *Shell) execOrComplain(path string, args, env []string) int {
	if sh.dash {
		env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "_=") })
	}
	status, err := sh.exec(path, args, env, "bash")
	switch {
	case err == nil:
		return status
	case sh.isDir(path):
		err = sys.EISDIR
	}
	sh.errorf("%s: %v", path, err)
	return execStatus(err)
}

func execStatus(err error) int {
	if errors.Is(err, sys.ENOENT) {
		return 127
	}
	return 126
}

// exec runs a program in the process. A file without a #! line goes to the shell named fallback.
func (p *process) exec(path string, args, env []string, fallback string) (int, error) {
	checkSize(args, env)
	for range maxInterpreters {
		if name, ok := catalog.SystemName(path); ok {
			return p.execServed(name, args, env), nil
		}
		info, err := p.stat(path)
		if err != nil {
			return 0, err
		}
		if info.Kind != sys.Regular || info.Perm&0o111 == 0 {
			return 0, sys.EACCES
		}
		head := p.headOf(path)
		if strings.HasPrefix(head, wasmMagic) {
			wait := p.machine.SpawnModule(path, &sys.Command{Dir: p.dir, Umask: p.umask, Args: args, Env: env}, p.files)
			p.closeFiles()
			return wait(), nil
		}
		interpreter := interpreterOf(path, head)
		if interpreter == nil {
			interpreter = []string{"/bin/" + fallback}
		} else if _, ok := catalog.SystemName(interpreter[0]); !ok && !p.isFile(interpreter[0]) {
			lacks(interpreter[0])
		}
		path, args = interpreter[0], slices.Concat(interpreter, []string{path}, args[1:])
	}
	lacks(path)
	return 0, nil
}

func (p *process) isFile(path string) bool {
	info, err := p.stat(path)
	return err == nil && info.Kind == sys.Regular && info.Perm&0o111 != 0
}

func checkSize(args, env []string) {
	total := 0
	for _, text := range slices.Concat(args, env) {
		if total += len(text) + 9; len(text) >= maxArgument || total > maxArguments {
			panic(abandon.Decline(abandon.Size, "%s with so many arguments", args[0]))
		}
	}
}

// headOf returns the start of a file, which says how to run it.
func (p *process) headOf(path string) string {
	f := must(p.open(path, sys.Read))
	defer f.Close()
	head := make([]byte, headBytes)
	n, _ := f.Read(head)
	return string(head[:n])
}

// interpreterOf reads a file's #! line.
func interpreterOf(path, head string) []string {
	line, _, complete := strings.Cut(head, "\n")
	line, ok := strings.CutPrefix(line, "#!")
	if strings.Contains(head, "\x00") || strings.HasPrefix(line, "\x7fELF") || ok && !complete && len(head) == headBytes {
		lacks(path)
	}
	if line = strings.Trim(line, " \t"); !ok || line == "" {
		return nil
	}
	if i := strings.IndexAny(line, " \t"); i >= 0 {
		return []string{line[:i], strings.TrimLeft(line[i:], " \t")}
	}
	return []string{line}
}

// execServed runs one of the machine's programs that the isolate has.
func (p *process) execServed(name string, args, env []string) (status int) {
	if language, _ := lookupEnv(env, "LANGUAGE"); language != "" {
		declineFlag("%s with $LANGUAGE", name) // The machine may have its messages in that language.
	}
	program := programs[name]
	if program == nil {
		if !p.machine.Serves(name) {
			lacks(name)
		}
		if args[0] != name && !strings.HasSuffix(args[0], "/"+name) {
			declineFlag("%s under another name", name)
		}
		wait := p.machine.Spawn(&sys.Command{Dir: p.dir, Umask: p.umask, Args: args, Env: env}, p.files)
		p.closeFiles()
		return wait()
	}
	defer func() {
		if r := recover(); r == (brokenPipe{}) {
			status = statusBrokenPipe
		} else if r != nil {
			p.machine.Propagate(r)
		}
	}()
	p.enterCall()
	return program(p, args, env)
}

func lookupEnv(env []string, name string) (string, bool) {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// execvp runs a program by name in a fork of the process, as libc does.
func (p *process) execvp(args, env []string, prepare func(*process)) (int, error) {
	child := p.fork()
	defer child.closeFiles()
	if prepare != nil {
		prepare(&child)
	}
	path := args[0]
	if path == "" {
		return 0, sys.ENOENT
	}
	if !strings.Contains(path, "/") {
		dirs, ok := lookupEnv(env, "PATH")
		if !ok {
			dirs = "/bin:/usr/bin"
		}
		var err error
		if path, err = p.search(path, dirs); err != nil {
			lacks(args[0])
		}
	}
	return child.exec(path, args, env, "sh")
}

// serve runs a program that a host-side utility asks for.
func (s *session) serve(c *sys.Command, files map[int]*sys.File) int {
	p := process{machine: s.machine, session: s, files: files, dir: c.Dir, umask: c.Umask, unordered: true}
	defer p.closeFiles()
	status, err := p.execvp(c.Args, c.Env, nil)
	if err != nil {
		lacks(fmt.Sprintf("%s (%v)", c.Args[0], err))
	}
	return status
}

func builtinExec(sh *Shell, c call) int {
	opts, args, ok := sh.parseOptions(c, "cla:")
	switch {
	case !ok:
		return 2
	case len(args) == 0 || opts.has('l') || opts.has('a'):
		declineFlag("exec with these options")
	}
	path, err := sh.resolveProgram(args[0])
	if err != nil {
		sh.fail(127, "%s: not found", args[0])
		sh.exit(127)
	}
	if _, system := catalog.SystemName(path); !system {
		if !strings.HasPrefix(path, "/") {
			path = inDir(sh.pwd, strings.TrimPrefix(path, "./"))
		}
		if !sh.isFile(path) {
			declineFlag("exec of %s, which cannot run,", args[0])
		}
	}
	var env []string
	if !opts.has('c') {
		if env = sh.environ(""); sh.parent == nil {
			env = lowerLevel(env)
		}
	}
	sh.traps.actions = nil
	sh.session.replaced = sh.session.replaced || sh.session.top == sh
	sh.exit(sh.execOrComplain(path, args, env))
	return 0
}
