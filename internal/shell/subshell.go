package shell

import (
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/shell/script"
	"github.com/berth/berth/internal/shell/sys"
)

// A job is a subshell that runs beside its parent.
type job struct {
	pid    int
	task   *sys.Task
	status int
	// background is false for a process substitution. reaped says that wait has reported it.
	background, reaped bool
}

// firstPid is the number that $! gives the first job. Any number would be right.
const firstPid = 100

// liveAs runs a statement as the whole life of a forked shell.
func (sh *Shell) liveAs(s *script.Stmt) int {
	sh.runsString, sh.redirected = false, 0
	return sh.live(func() {
		if c, ok := s.Cmd.(*script.Simple); ok {
			sh.line, sh.bareFork = s.Line, true
			sh.runSimple(s, c, true)
			return
		}
		sh.subshells++
		sh.fatalStatus = 1
		if sh.redirectForGood(s.Redirects) != 0 {
			sh.exit(1)
		}
		if c, ok := s.Cmd.(*script.Subshell); ok {
			if len(c.Body) == 1 && c.Body[0].Negated && sh.traps.inherited["ERR"] != "" {
				decline("( ! … ) under an ERR trap")
			}
			sh.finalCommand = finalCommand(c.Body)
			sh.runList(c.Body)
		} else {
			sh.loops = 0
			if sh.runCompound(s) && sh.status != 0 && sh.traps.catches("ERR") {
				decline("an ERR trap within a pipeline")
			}
		}
	})
}

func (sh *Shell) start(body func() int) *job {
	j := &job{}
	j.task = sh.machine.Go(func() { j.status = body() })
	return j
}

func (sh *Shell) await(j *job) int {
	sh.machine.Await(j.task.Done)
	return j.status
}

// remember makes a job the one that $! names.
func (sh *Shell) remember(j *job) {
	sh.session.pids++
	j.pid = firstPid + sh.session.pids
	sh.jobs = slices.DeleteFunc(sh.jobs, func(old *job) bool { return !old.background && old.task.Done() })
	sh.jobs, sh.lastJob = append(sh.jobs, j), j.pid
}

func (sh *Shell) runPipeline(c *script.Pipeline) {
	jobs := make([]*job, 0, len(c.Stages))
	if !sh.traps.inTrap() {
		sh.errLine = sh.line
	}
	line := sh.line
	var input *sys.File
	inPlace := sh.has(lastpipe)
	for i, stage := range c.Stages {
		last := i == len(c.Stages)-1
		if last && inPlace {
			sh.runLastStage(stage, input)
			break
		}
		if _, simple := stage.Cmd.(*script.Simple); simple {
			sh.announce(stage)
		}
		child := sh.fork()
		sh.line = line
		if input != nil {
			child.setFile(0, input)
		}
		if !last {
			var output *sys.File
			input, output = sh.machine.Pipe(false)
			child.setFile(1, output)
		}
		jobs = append(jobs, sh.start(func() int { return child.liveAs(stage) }))
	}
	if _, subshell := c.Stages[len(c.Stages)-1].Cmd.(*script.Subshell); subshell && sh.traps.catches("ERR") {
		decline("an ERR trap on a pipeline that ends in a subshell")
	}
	sh.machine.Await(func() bool { return !slices.ContainsFunc(jobs, func(j *job) bool { return !j.task.Done() }) })
	statuses := make([]int, 0, len(c.Stages))
	for _, j := range jobs {
		statuses = append(statuses, j.status)
	}
	if inPlace {
		statuses = append(statuses, sh.status)
	}
	sh.pipeStatus, sh.status = statuses, 0
	for _, status := range statuses {
		if status != 0 || !sh.has(pipefail) {
			sh.status = status
		}
	}
}

// runLastStage runs the end of a pipeline in the shell itself, for lastpipe.
func (sh *Shell) runLastStage(stage *script.Stmt, input *sys.File) {
	sh.detach()
	var undo []saved
	sh.replace(&undo, 0, input)
	defer sh.restore(undo)
	sh.run(stage)
}

func (sh *Shell) runInBackground(s *script.Stmt) {
	if _, simple := s.Cmd.(*script.Simple); simple {
		sh.announce(s)
	}
	child := sh.fork()
	sh.detach()
	if !sh.inputRedirected() {
		child.setFile(0, must(sh.open("/dev/null", sys.Read)))
	}
	if s.Negated {
		decline("! before a background command")
	}
	session := sh.session
	session.background++
	j := sh.start(func() int {
		defer func() { session.background-- }()
		return child.liveAs(s)
	})
	j.background = true
	sh.remember(j)
	sh.status = 0
}

// inputRedirected reports whether a background command keeps the shell's standard input. Bash lets
// it within a redirected or piped compound command.
func (sh *Shell) inputRedirected() bool { return sh.files[0] != sh.firstInput && !sh.dash }

// forkForText returns the subshell of a substitution, and what it is to do.
func (sh *Shell) forkForText(source string, backquoted bool) (*Shell, func()) {
	child := sh.fork()
	child.subshells++
	child.traceLevel++
	child.fatalStatus, child.runsString = 1, true
	return child, func() {
		if !backquoted {
			source = strings.TrimLeft(source, " \t\n")
			child.lineUnsure = child.lineUnsure || isLaidOutAnew(sh.session.parse(source, child.line))
		}
		child.runSource(source, sourceKind{label: "command substitution", line: child.line, final: true, checked: !backquoted})
	}
}

// isLaidOutAnew reports whether bash, which prints $(…) back before it runs it, may break its lines elsewhere.
func isLaidOutAnew(parsed *script.Script) bool {
	anew := len(parsed.Lines) > 1
	for _, line := range parsed.Lines {
		script.Walk(line.Stmts, func(node any) {
			switch n := node.(type) {
			case *script.If, *script.For, *script.ArithFor, *script.While, *script.Case, *script.Function:
				anew = true
			case *script.Simple:
				anew = anew || n.Line != line.Stmts[0].Line
			}
		})
	}
	return anew
}

// substitute is $(…).
func (sh *Shell) substitute(part *script.Substitution) string {
	if strings.TrimSpace(part.Source) == "" {
		return ""
	}
	child, body := sh.forkForText(part.Source, part.Backquoted)
	if !sh.has(inheritErrexit) {
		child.options &^= errexit
	}
	if sh.dash {
		child.conditions = 0
	}
	if r := sh.soleInput(part.Source); r != nil {
		body = func() { child.status = child.copyInput(r) }
	}
	output, input := sh.machine.Pipe(true)
	defer output.Close()
	child.setFile(1, input)
	sh.status, sh.substituted = child.live(body), true
	text := string(must(output.ReadAll()))
	if strings.Contains(text, "\x00") {
		sh.errorf("warning: command substitution: ignored null byte in input")
		text = strings.ReplaceAll(text, "\x00", "")
	}
	return strings.TrimRight(text, "\n")
}

// soleInput returns the redirection of $(< file), or nil.
func (sh *Shell) soleInput(source string) *script.Redirect {
	if !strings.HasPrefix(strings.TrimLeft(source, " \t\n0"), "<") || sh.dash {
		return nil
	}
	parsed := sh.session.parse(source, sh.line)
	if parsed.Err != nil || len(parsed.Lines) != 1 || len(parsed.Lines[0].Stmts) != 1 {
		return nil
	}
	s := parsed.Lines[0].Stmts[0]
	if c, ok := s.Cmd.(*script.Simple); !ok || len(c.Args)+len(c.Assigns) > 0 || len(s.Redirects) != 1 || s.Redirects[0].Op != "<" {
		return nil
	}
	return s.Redirects[0]
}

func (sh *Shell) copyInput(r *script.Redirect) int {
	if sh.redirectForGood([]*script.Redirect{r}) != 0 {
		if sh.parent.has(errexit) {
			decline("a failed $(< file) under errexit")
		}
		return 1
	}
	data, _ := sh.files[0].ReadAll()
	return statusOf(writeTo(sh.files[1], string(data)) == nil)
}

// substituteProcess is <(…) and >(…).
func (sh *Shell) substituteProcess(part *script.Process) string {
	child, body := sh.forkForText(part.Source, false)
	sh.detach()
	for _, fd := range sh.substitutions {
		child.setFile(fd, nil)
	}
	ours, theirs := sh.machine.Pipe(false)
	if part.Writes {
		child.setFile(0, ours)
		ours = theirs
	} else {
		child.setFile(1, theirs)
	}
	fd := 63
	for sh.files[fd] != nil {
		if fd--; fd < 10 {
			decline("so many process substitutions")
		}
	}
	sh.files[fd], sh.substitutions = ours, append(sh.substitutions, fd)
	sh.remember(sh.start(func() int { return child.live(body) }))
	return "/dev/fd/" + strconv.Itoa(fd)
}

func (sh *Shell) closeSubstitutions(keep int) {
	for _, fd := range sh.substitutions[keep:] {
		sh.setFile(fd, nil)
	}
	sh.substitutions = sh.substitutions[:keep]
}

func builtinWait(sh *Shell, c call) int {
	opts, args, ok := sh.parseOptions(c, "fnp:")
	if !ok {
		return 2
	}
	if opts.has('p') || opts.has('n') && len(args) > 0 {
		declineFlag("wait with these options")
	}
	if opts.has('n') {
		return sh.waitForAny()
	}
	if len(args) == 0 {
		for _, j := range sh.jobs {
			if j.background || j.pid == sh.lastJob {
				sh.await(j)
			}
		}
		sh.jobs = nil
	}
	status := 0
	for _, arg := range args {
		pid, err := strconv.ParseUint(arg, 10, 31)
		switch i := slices.IndexFunc(sh.jobs, func(j *job) bool { return j.pid == int(pid) }); {
		case i >= 0:
			status, sh.jobs[i].reaped = sh.await(sh.jobs[i]), true
		case err != nil && !strings.HasPrefix(arg, "%"):
			status = sh.fail(1, "`%s': not a pid or valid job spec", arg)
		case err == nil && (pid < firstPid || pid > 1<<22):
			status = sh.fail(127, "pid %d is not a child of this shell", pid)
		default:
			declineFlag("wait %s", arg)
		}
	}
	return status
}

func (sh *Shell) waitForAny() int {
	pending := slices.DeleteFunc(slices.Clone(sh.jobs), func(j *job) bool { return j.reaped || !j.background })
	if len(pending) == 0 {
		if sh.lastJob != 0 && len(sh.jobs) == 0 {
			declineFlag("wait -n after wait") // bash may report the last job once more
		}
		return 127
	}
	var first int
	sh.machine.Await(func() bool {
		first = slices.IndexFunc(pending, func(j *job) bool { return j.task.Done() })
		return first >= 0
	})
	pending[first].reaped = true
	return pending[first].status
}
