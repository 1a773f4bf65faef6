package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

type execOptions struct {
	request   api.ExecRequest
	timeout   time.Duration
	cwd       string
	env       []string
	stdin     bool
	terminal  bool
	importDir string
	explain   bool
	input     *string
}

func (a *app) execCommand() *cobra.Command {
	var o execOptions
	command := a.clientCommand("exec [flags] [--] COMMAND", "Run a command, as one transaction", cobra.MinimumNArgs(1),
		func(berth *client.Client, args []string) error { return a.exec(berth, &o, args) })
	command.Long = "Run a command in a workspace, as one transaction. One argument is a bash script; several are a program and its arguments.\n" +
		"The exit status is the command's, 124 after a timeout, and 125 if it did not exit for any other reason."
	command.Annotations = map[string]string{passesExitCode: "yes"}
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&o.request.Backend, "backend", api.BackendAuto, "the backend's `name`: auto, isolate, container or vm")
	flags.StringVar(&o.request.Language, "lang", "sh", "the command's `language`: sh, or js for a JavaScript or TypeScript module")
	flags.Func("input", "the `JSON` that a module's default export gets", func(text string) error {
		o.input = &text
		return nil
	})
	flags.StringVar(&o.request.Image, "image", "", "run Linux programs in this `image` (default: the workspace's)")
	flags.StringSliceVar(&o.request.Net, "net", nil, "ask for a `host`, such as example.com, '*.example.com' or example.com:8443")
	flags.DurationVar(&o.timeout, "timeout", 10*time.Minute, "stop the command after this long")
	flags.StringVar(&o.cwd, "cwd", "", "start in this `directory` of the workspace")
	flags.StringArrayVarP(&o.env, "env", "e", nil, "set a variable, as `K=V`, or pass on the variable K")
	flags.StringVar(&o.request.Shell, "shell", "", "keep the directory and exported variables under this `name`, from job to job")
	flags.BoolVarP(&o.stdin, "interactive", "i", false, "give the command this standard input")
	flags.BoolVarP(&o.terminal, "tty", "t", false, "give the command a terminal")
	flags.BoolVar(&o.explain, "explain", false, "show what policy decides, and run nothing")
	flags.StringVar(&o.importDir, "import", "", "import this `directory` first")
	flags.BoolVar(&o.request.DryRun, "dry-run", false, "report the changes, and commit nothing")
	flags.BoolVar(&o.request.Atomic, "atomic", false, "commit only if the command exits with 0")
	flags.BoolVar(&o.request.Detach, "detach", false, "print the job's ID, and do not wait")
	flags.StringVar(&o.request.ID, "id", "", "a `key` that makes the request safe to repeat")
	command.MarkFlagsMutuallyExclusive("id", "import") // A repeat would import over what the first job wrote.
	return command
}

var (
	plainWord  = regexp.MustCompile(`^[A-Za-z0-9_./:@%+,-]+$`)
	moduleName = regexp.MustCompile(`^[\w./-]+\.[cm]?[jt]sx?$`)
)

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// script returns one argument as it is, and several quoted so that each stays one word.
func script(args []string) string {
	if len(args) == 1 {
		return args[0]
	}
	words := make([]string, len(args))
	for i, arg := range args {
		// A first word such as "time" or "if" is the shell's own unless it is quoted.
		if words[i] = arg; !plainWord.MatchString(arg) || (i == 0 && syntax.IsKeyword(arg)) {
			words[i] = quote(arg)
		}
	}
	return strings.Join(words, " ")
}

func (o *execOptions) build(a *app, args []string) (request api.ExecRequest, err error) {
	request = o.request
	request.Workspace, request.Command, request.Cwd = a.workspace(), api.Text(script(args)), api.Text(o.cwd)
	if request.Language == "js" {
		request.Command, request.Args = api.Text(args[0]), args[1:]
	}
	if request.TimeoutMS = o.timeout.Milliseconds(); request.TimeoutMS <= 0 {
		return request, invalid("the timeout must be at least 1ms")
	}
	if o.input != nil { // It is often "$(cat FILE)": empty if that failed, and with the file's byte order mark.
		if err := json.Unmarshal([]byte(strings.TrimPrefix(*o.input, "\ufeff")), &request.Input); err != nil {
			return request, invalid("--input is not JSON: %v", err)
		}
	}
	request.Env = map[string]api.Text{}
	for _, variable := range o.env {
		name, value, given := strings.Cut(variable, "=")
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return request, invalid("-e %q: give K=V, or the name of a variable that is set", name)
			}
		}
		request.Env[name] = api.Text(value)
	}
	if o.terminal {
		request.Terminal = new(a.terminal())
	}
	return request, nil
}

// interruptible lets an interrupt end the wait for a terminal or a pipe.
func (a *app) interruptible(input io.Reader) io.Reader {
	if isTerminal(input) {
		a.aside("reading from the terminal; Ctrl-D ends the input")
	}
	reader, writer := io.Pipe()
	context.AfterFunc(a.ctx, func() { writer.CloseWithError(a.ctx.Err()) })
	go func() {
		_, err := io.CopyBuffer(writer, struct{ io.Reader }{input}, make([]byte, 256<<10))
		writer.CloseWithError(err)
	}()
	return reader
}

func (a *app) exec(berth *client.Client, o *execOptions, args []string) error {
	request, err := o.build(a, args)
	if err != nil {
		return err
	}
	if len(args) > 1 && request.Language != "js" && strings.Contains(args[0], " ") && strings.HasPrefix(args[1], "-") {
		a.hint("berth's own flags go before the command: berth exec -w demo 'COMMAND'")
	}
	if request.Language == "js" && moduleName.MatchString(args[0]) {
		a.hint(fmt.Sprintf(`--lang js takes a module's source: for a file of yours, give "$(cat %s)"`, args[0]))
	}
	if o.explain {
		return a.explainDecision(berth, request)
	}
	if o.importDir != "" {
		if _, err := a.importFrom(berth.Workspace(request.Workspace), o.importDir, client.ImportOptions{}); err != nil {
			return err
		}
	}
	return a.attend(func(stdout, stderr io.Writer) (*api.Result, error) {
		result, err := a.run(berth, request, o.stdin, client.Streams{Stdout: stdout, Stderr: stderr})
		if err == nil && request.DryRun && !a.json {
			for _, change := range result.Changes {
				a.say("dry run: would %s %s", change.Op, safe(change.Path))
			}
		}
		return result, err
	})
}

// run joins a job to this process's input and terminal.
func (a *app) run(berth *client.Client, request api.ExecRequest, interactive bool, streams client.Streams) (*api.Result, error) {
	ctx := a.ctx
	if !signal.Ignored(syscall.SIGHUP) { // A window that is closed must end the job too.
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	if interactive {
		streams.Stdin = a.stdin
	}
	if request.Terminal != nil && !request.Detach {
		if streams.Resize = a.sizes(ctx); interactive {
			restore, err := a.passKeys()
			if err != nil {
				return nil, err
			}
			defer restore()
		}
	}
	return berth.Attach(ctx, request, streams)
}

// attend shows a job's output and ending, and gives its exit status.
func (a *app) attend(run func(stdout, stderr io.Writer) (*api.Result, error)) error {
	signal.Ignore(syscall.SIGPIPE) // A reader that leaves must end the job too, not only this process.
	stdout, stderr := a.stdout, a.stderr
	var captured [2]bytes.Buffer
	if a.json {
		stdout, stderr = &captured[0], &captured[1]
	}
	result, err := run(stdout, stderr)
	if errors.Is(err, syscall.EPIPE) {
		return exitStatus(128 + int(syscall.SIGPIPE))
	} else if err != nil {
		return err
	}
	if a.json {
		result.SetOutput(captured[0].Bytes(), captured[1].Bytes())
		err = writeJSON(a.stdout, result)
	} else {
		err = a.explain(result)
	}
	switch {
	case err != nil || result.Status == api.StatusRunning:
		return err
	case result.Status == api.StatusTimeout:
		return exitStatus(exitTimeout)
	case result.Status != api.StatusExited || result.ExitCode == nil:
		return exitStatus(exitNotExited)
	}
	return exitStatus(*result.ExitCode)
}

func (a *app) explain(result *api.Result) error {
	if result.Status == api.StatusRunning {
		return a.show(nil, "%s", result.Job)
	}
	if a.explainEnding(result); result.Value != nil {
		return a.show(nil, "%s", result.Value)
	}
	return nil
}

func (a *app) explainEnding(result *api.Result) {
	for _, warning := range result.Warnings {
		a.say("%s", warning)
	}
	if result.Status != api.StatusExited {
		a.sayIn(red, "%s: %s", result.Status, result.Reason)
		if strings.Contains(result.Reason, "no worker") { // Whatever the status, what is missing is a backend.
			a.suggest("", api.StatusUnsupported, result.Reason)
		} else {
			a.suggest("", result.Status, result.Reason)
		}
	} else if result.ExitCode == nil {
		a.say("the service has ended, and its exit code is not known")
	} else if result.StdoutTruncated || result.StderrTruncated {
		a.say("part of the output could not be kept")
	}
	if result.KeptIn != "" {
		a.say("the job's changes are kept in a fork: berth merge -w %s %s, with --theirs if they should replace the other change", result.Workspace, result.KeptIn)
	}
	if result.Service != "" {
		a.say("what the job left running is now the service %s: see berth logs, forward and kill", result.Service)
	}
}
