package find

import (
	"errors"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/walk"
)

// commandBytes is the room that GNU gives the arguments of one command, each with its NUL.
const commandBytes = 128 << 10

func (f *finder) action(name string) predicate {
	var action predicate
	switch name {
	case "-prune":
		f.hasPrune = true
		return func(*walk.Entry) bool { f.pruned = true; return true }
	case "-quit":
		return func(*walk.Entry) bool { f.walker.Stopped = true; return false }
	case "-print":
		action = f.printer('\n')
	case "-print0":
		action = f.printer(0)
	case "-printf":
		action = f.formatter(f.argument())
	case "-delete":
		action, f.hasDelete = f.remove, true
	case "-exec", "-execdir":
		action = f.command(name)
	default:
		return nil
	}
	f.hasAction = true
	return action
}

func (f *finder) printer(terminator byte) predicate {
	var line []byte
	return func(e *walk.Entry) bool {
		line = append(append(line[:0], e.Shown...), terminator)
		_, _ = f.Stdout.Write(line)
		return true
	}
}

func (f *finder) remove(e *walk.Entry) bool {
	if e.Shown == "." {
		return true
	}
	if f.walker.Follow != walk.Never {
		f.Decline("-delete while following symlinks")
	}
	err := f.FS.Remove(e.Shown)
	if errors.Is(err, syscall.EISDIR) {
		err = f.FS.Rmdir(e.Shown)
	}
	if err != nil {
		f.Errorf("cannot delete %s: %v", f.Quote(e.Shown), err)
		f.status = 1
	}
	return err == nil
}

// A batch collects the paths of -exec ... {} +.
type batch struct {
	command, paths []string
	bytes          int
}

func (f *finder) command(name string) predicate {
	end := -1
	for i, arg := range f.args {
		if arg == ";" || arg == "+" && i > 0 && strings.Contains(f.args[i-1], "{}") {
			end = i
			break
		}
	}
	if end < 0 {
		f.Fatalf(1, "missing argument to `%s'", name)
	}
	command, batched := f.args[:end], f.args[end] == "+"
	f.args = f.args[end+1:]
	hasBraces := func(arg string) bool { return strings.Contains(arg, "{}") }
	switch {
	case end == 0, name == "-execdir" && (batched || hasBraces(command[0]) || !isSafePath(f.Getenv("PATH"))):
		f.Decline("with this use of %s", name)
	case !batched:
		return func(e *walk.Entry) bool { return f.runOnce(command, e, name == "-execdir") }
	case end == 1 || command[end-1] != "{}" || slices.ContainsFunc(command[:end-1], hasBraces):
		f.Decline("with this use of {} before +")
	}
	const costPerByte = 10 // A short path's string header outweighs its bytes.
	f.Charge(commandBytes * costPerByte)
	b := &batch{command: command[:end-1]}
	f.batches = append(f.batches, b)
	commandSize := len(strings.Join(b.command, " ")) + 1
	return func(e *walk.Entry) bool {
		if commandSize+b.bytes+len(e.Shown)+1 > commandBytes {
			f.runBatch(b)
		}
		b.paths, b.bytes = append(b.paths, e.Shown), b.bytes+len(e.Shown)+1
		return true
	}
}

// isSafePath reports whether PATH is one that -execdir accepts.
func isSafePath(directories string) bool {
	return !slices.ContainsFunc(strings.Split(directories, ":"), func(dir string) bool { return !path.IsAbs(dir) })
}

func (f *finder) runBatch(b *batch) {
	if len(b.paths) > 0 && !f.spawn(proc.Child{Args: slices.Concat(b.command, b.paths)}) {
		f.status = 1
	}
	b.paths, b.bytes = nil, 0
}

func (f *finder) runOnce(command []string, e *walk.Entry, inItsDirectory bool) bool {
	var child proc.Child
	name, size := e.Shown, 0
	if inItsDirectory {
		var err error
		if child.FS, err = f.FS.Chdir(dirName(e) + "/"); err != nil || strings.HasSuffix(name, "/") {
			f.Decline("-execdir on %s", name)
		}
		name = "./" + baseName(e)
	}
	for _, arg := range command {
		if size += len(arg) + strings.Count(arg, "{}")*len(name) + 1; size > commandBytes {
			f.Decline("with a command this long")
		}
		child.Args = append(child.Args, strings.ReplaceAll(arg, "{}", name))
	}
	return f.spawn(child)
}

func (f *finder) spawn(child proc.Child) (succeeded bool) {
	f.spawned = true
	status := f.Spawn(child)
	// A shell may exit with 128+n of its own accord, which a status does not tell from a signal.
	isShell := strings.Contains(child.Args[0], "/") || strings.HasSuffix(child.Args[0], "sh")
	switch f.Check(); {
	case status == proc.StatusBrokenPipe && !isShell:
		f.Errorf("%s terminated by signal %d", f.Quote(child.Args[0]), int(syscall.SIGPIPE))
	case status > 125:
		f.Decline("with a command that ends with status %d", status)
	}
	return status == 0
}
