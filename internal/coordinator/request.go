package coordinator

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/internal/shell/inspect"
	"github.com/berth/berth/internal/tools"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

const (
	defaultTimeout = 10 * time.Minute
	maxIDBytes     = 256
	summaryBytes   = 200
)

var backends = []string{api.BackendAuto, api.BackendIsolate, api.BackendContainer, api.BackendVM}

var terminalType = regexp.MustCompile(`^[\w.+-]{0,100}$`)

// newJob checks a request and returns the job, not yet decided.
func newJob(c *call, request api.ExecRequest) (*fleet.Job, error) {
	j := &fleet.Job{
		Protocol: fleet.FirstProtocol, Command: []byte(request.Command), Shell: request.Shell, Atomic: request.Atomic, Stdin: request.StdinBase64, Input: request.Input,
		Ticket: fleet.Ticket{ID: fleet.NewJobID(), Caller: c.caller, Workspace: c.key(request.Workspace).Name, Submitted: time.Now()},
	}
	j.Summary, j.StdinOpen, j.Terminal = request.Command[:min(len(request.Command), summaryBytes)], request.StdinOpen, request.Terminal
	for _, arg := range request.Args {
		j.Args = append(j.Args, []byte(arg))
	}
	if request.Stdin != "" {
		j.Stdin = []byte(request.Stdin)
	}
	j.Timeout = cmp.Or(time.Duration(request.TimeoutMS)*time.Millisecond, defaultTimeout)
	if err := cmp.Or(jetstreamfs.CheckName("workspace", j.Workspace), checkFields(request), setEnv(j, request.Env), setCwd(j, request.Cwd)); err != nil {
		return nil, err
	}
	var report inspect.Report
	if request.Language != "js" {
		report = inspect.Command(string(request.Command), tools.Has)
	}
	j.Exec = policy.Exec{
		Job: j.ID, Language: cmp.Or(request.Language, "sh"), Programs: names(report.Programs), Lacks: names(report.Lacks),
		Image: request.Image, Hosts: request.Net, Detach: request.Detach, Terminal: request.Terminal != nil,
		Backend: cmp.Or(request.Backend, api.BackendAuto), TimeoutMS: j.Timeout.Milliseconds(), DryRun: request.DryRun,
	}
	if j.Size() > fleet.MaxJobBytes {
		return nil, refuse(api.CodeTooLarge, "the command, environment and input together are over the limit of %d KiB", fleet.MaxJobBytes>>10)
	}
	return j, nil
}

// names cuts each name to what a path can be, so that a list is never much longer than its command.
func names(all []string) []string {
	cut := make([]string, len(all))
	for i, name := range all {
		cut[i] = strings.ToValidUTF8(name[:min(len(name), 255)], "?")
	}
	return cut
}

func checkFields(r api.ExecRequest) error {
	switch {
	case r.Command == "":
		return refuse(api.CodeInvalidRequest, "the request has no command")
	case len(r.Command) > api.MaxCommandBytes:
		return refuse(api.CodeTooLarge, "the command has %d bytes, over the limit of %d: write it to a file and run that", len(r.Command), api.MaxCommandBytes)
	case strings.ContainsRune(string(r.Command), 0):
		return refuse(api.CodeInvalidRequest, "a command cannot hold a NUL byte")
	case r.Backend != "" && !slices.Contains(backends, r.Backend):
		return refuse(api.CodeInvalidRequest, "unknown backend %.40q: use %s", r.Backend, strings.Join(backends, ", "))
	case r.Language != "" && r.Language != "sh" && r.Language != "js":
		return refuse(api.CodeInvalidRequest, "unknown language %.40q: use sh or js", r.Language)
	case r.Input != nil && r.Language != "js":
		return refuse(api.CodeInvalidRequest, "only a JavaScript job takes an input: give a shell job standard input")
	case len(r.Args) > 0 && r.Language != "js":
		return refuse(api.CodeInvalidRequest, "only a JavaScript job takes args: quote a shell job's in its command")
	case r.Image != "" && jetstreamfs.CheckName("image", r.Image) != nil:
		return jetstreamfs.CheckName("image", r.Image)
	case r.TimeoutMS < 0 || r.TimeoutMS > fleet.MaxTimeout.Milliseconds():
		return refuse(api.CodeInvalidRequest, "the timeout must be above zero and at most %v", fleet.MaxTimeout)
	case r.Stdin != "" && r.StdinBase64 != nil:
		return refuse(api.CodeInvalidRequest, "give stdin or stdin_base64, not both")
	case len(r.Stdin)+len(r.StdinBase64) > api.MaxStdinBytes:
		return refuse(api.CodeTooLarge, "standard input is over the limit of %d KiB for one request: set stdin_open, and send the rest to %s", api.MaxStdinBytes>>10, api.SubjectJobInput)
	case r.Terminal != nil && !terminalType.MatchString(r.Terminal.Type):
		return refuse(api.CodeInvalidRequest, "the terminal's type %.80q is not a name such as xterm-256color", r.Terminal.Type)
	case len(r.ID) > maxIDBytes:
		return refuse(api.CodeTooLarge, "the id is over the limit of %d bytes", maxIDBytes)
	case r.Shell != "":
		return jetstreamfs.CheckName("shell", r.Shell)
	}
	return nil
}

// setEnv never puts a value in an error.
func setEnv(j *fleet.Job, env map[string]api.Text) error {
	size := 0
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(string(env[name]), 0) {
			return refuse(api.CodeInvalidRequest, "the variable %.80q: a name is not empty and has no equals sign, and nothing holds a NUL byte", name)
		}
		j.Env = append(j.Env, []byte(name+"="+string(env[name])))
		if size += len(name) + len(env[name]) + 2; size > api.MaxEnvBytes {
			return refuse(api.CodeTooLarge, "the environment is over the limit of %d KiB", api.MaxEnvBytes>>10)
		}
	}
	return nil
}

// setCwd reads a directory as cd does, by its spelling. Whether it exists is for the job's revision to say.
func setCwd(j *fleet.Job, cwd api.Text) error {
	if cwd == "" {
		return nil
	} else if len(cwd) > jetstreamfs.MaxPathBytes || strings.ContainsRune(string(cwd), 0) {
		return refuse(api.CodeInvalidRequest, "the working directory %.200q is not a path", cwd)
	}
	if mounted := path.Clean(string(cwd)); strings.HasPrefix(mounted+"/", mount.Root+"/") {
		j.Cwd = api.Text(mounted)
		return nil
	}
	within, err := literal(cwd)
	j.Cwd = api.Text(path.Join(job.Root, within))
	return err
}
