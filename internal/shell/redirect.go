package shell

import (
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/shell/script"
	"github.com/berth/berth/internal/shell/sys"
)

// maxDescriptor keeps clear of the descriptor on which bash reads a script, and of the machine's limit.
const maxDescriptor = 254

// saved is what a descriptor was before a redirection.
type saved struct {
	fd   int
	file *sys.File
}

func (sh *Shell) replace(undo *[]saved, fd int, f *sys.File) {
	*undo = append(*undo, saved{fd, sh.files[fd]})
	if sh.files[fd] = f; f == nil {
		delete(sh.files, fd)
	}
}

func (sh *Shell) restore(undo []saved) {
	for _, s := range slices.Backward(undo) {
		sh.setFile(s.fd, s.file)
	}
}

// redirect applies redirections up to the first that fails, which it reports.
func (sh *Shell) redirect(redirects []*script.Redirect) (undo []saved, ok bool) {
	finished := false
	defer func() {
		if !finished {
			sh.restore(undo)
		}
	}()
	ok = !slices.ContainsFunc(redirects, func(r *script.Redirect) bool { return !sh.apply(&undo, r) })
	finished = true
	return undo, ok
}

// redirectForGood applies redirections that are never undone, and returns a status.
func (sh *Shell) redirectForGood(redirects []*script.Redirect) int {
	undo, ok := sh.redirect(redirects)
	release(undo)
	return statusOf(ok)
}

// redirectShell is exec without a command. Its redirections last only if all succeed.
func (sh *Shell) redirectShell(redirects []*script.Redirect) int {
	undo, ok := sh.redirect(redirects)
	if !ok {
		sh.restore(undo)
		return 1
	}
	if release(undo); slices.ContainsFunc(undo, func(s saved) bool { return s.fd == 0 }) {
		if sh.invocation == "s" {
			decline("replacing the input from which a shell reads its script")
		}
		sh.firstInput = sh.files[0]
	}
	return 0
}

func release(undo []saved) {
	for _, s := range undo {
		if s.file != nil {
			_ = s.file.Close()
		}
	}
}

var openFlags = map[string]int{
	"<":   sys.Read,
	"<>":  sys.Read | sys.Write | sys.Create,
	">":   sys.Write | sys.Create | sys.Truncate,
	">|":  sys.Write | sys.Create | sys.Truncate,
	"&>":  sys.Write | sys.Create | sys.Truncate,
	">>":  sys.Write | sys.Create | sys.Append,
	"&>>": sys.Write | sys.Create | sys.Append,
}

func (sh *Shell) apply(undo *[]saved, r *script.Redirect) bool {
	if r.Fd > maxDescriptor {
		decline("the descriptor %d", r.Fd)
	}
	switch {
	case r.Body != nil:
		return sh.install(undo, r, sh.document(sh.expandText(r.Body)))
	case r.Op == "<<<":
		return sh.install(undo, r, sh.document(sh.expandText(r.Target)+"\n"))
	}
	fields := sh.expandWord(nil, r.Target)
	if len(fields) != 1 || sh.dash && strings.ContainsAny(r.Target.Raw, wildcards) {
		sh.errorf("%s: ambiguous redirect", must(script.FormatWord(r.Target)))
		return false
	}
	if r.Op == "<&" || r.Op == ">&" {
		return sh.duplicate(undo, r, fields[0])
	}
	return sh.openFor(undo, r, r.Op, fields[0])
}

// document returns a here-document to read. Its kind of file shows in what wc prints, and in what
// head leaves for the next reader.
func (sh *Shell) document(text string) *sys.File {
	switch {
	case sh.dash:
	case text == "":
		return must(sh.open("/dev/null", sys.Read))
	case len(text) > sys.PipeCapacity:
		return must(sh.machine.Temporary(text))
	}
	r, w := sh.machine.Pipe(true)
	must(w.WriteString(text))
	_ = w.Close()
	return r
}

func (sh *Shell) openFor(undo *[]saved, r *script.Redirect, op, path string) bool {
	if sh.has(noclobber) && (op == ">" || op == "&>") {
		if info, err := sh.stat(path); err == nil && info.Kind == sys.Regular {
			sh.errorf("%s: cannot overwrite existing file", path)
			return false
		} else if _, linkErr := sh.machine.Stat(sh.dir, path, false); err != nil && linkErr == nil {
			decline("noclobber on a dangling link")
		}
	}
	f, err := sh.open(path, openFlags[op])
	if err != nil {
		sh.errorf("%s: %v", path, err)
		return false
	}
	if op[0] == '&' {
		sh.replace(undo, 2, f.Ref())
	}
	return sh.install(undo, r, f)
}

// install makes f the redirection's descriptor. One that {name} picks outlives the command.
func (sh *Shell) install(undo *[]saved, r *script.Redirect, f *sys.File) bool {
	if r.Var == "" {
		sh.replace(undo, r.Fd, f)
		return true
	}
	fd := 10
	for sh.files[fd] != nil {
		fd++
	}
	if sh.isReadonly(r.Var) || fd > 60 {
		decline("the redirection {%s}", r.Var)
	}
	sh.files[fd] = f
	return sh.set(r.Var, strconv.Itoa(fd))
}

func (sh *Shell) duplicate(undo *[]saved, r *script.Redirect, target string) bool {
	if target == "-" {
		return sh.closeFor(undo, r)
	}
	number, moving := strings.CutSuffix(target, "-")
	from, err := strconv.ParseUint(number, 10, 31)
	switch {
	case moving && (err != nil || !strings.HasSuffix(r.Target.Raw, "-")), number == "", sh.dash && (err != nil || moving || from > 9):
		decline("the redirection %s%s", r.Op, target)
	case err != nil && r.Op == ">&" && r.Fd == 1 && r.Var == "":
		return sh.openFor(undo, r, "&>", target)
	case err != nil:
		sh.errorf("%s: ambiguous redirect", target)
		return false
	case int(from) == r.Fd && r.Var == "":
		return true
	case sh.files[int(from)] == nil:
		if from == 10 && len(*undo)+sh.redirected+len(sh.frames) > 0 || from > maxDescriptor {
			decline("a descriptor that bash may be using itself")
		}
		sh.errorf("%s: %v", strings.TrimSuffix(r.Target.Raw, "-"), sys.EBADF)
		return false
	}
	ok := sh.install(undo, r, sh.files[int(from)].Ref())
	if moving {
		sh.setFile(int(from), nil)
	}
	return ok
}

func (sh *Shell) closeFor(undo *[]saved, r *script.Redirect) bool {
	fd := r.Fd
	if r.Var != "" {
		var err error
		if fd, err = strconv.Atoi(sh.text(r.Var)); err != nil || fd < 0 {
			decline("closing {%s}, which is no descriptor,", r.Var)
		}
	}
	sh.replace(undo, fd, nil)
	return true
}
