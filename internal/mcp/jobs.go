package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/berth/berth/internal/textcut"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

const (
	// The end of an output usually says the most.
	headBytes     = answerBytes / 3
	tailBytes     = answerBytes - headBytes
	progressEvery = time.Second
)

func (s *Server) addJobTools() {
	add(s, "exec", "Run a command", destroys|reachesOut, exec, "Run a bash command on Linux. The directory and exported variables last between calls. "+
		"Gives the output, the exit code and the files that changed. There is no terminal, and no network but the hosts in net.")
	add(s, "output", "Read a job's output", reads, output, "Read more of a job's output: the part that exec cut, or that of a background job.")
	add(s, "kill", "Stop a job", destroys|repeatable, kill, "Stop a background job or a service.")
}

type execInput struct {
	Command        string   `json:"command"`
	Stdin          string   `json:"stdin,omitempty"`
	TimeoutSeconds uint32   `json:"timeout_seconds,omitempty" jsonschema:"Defaults to 600"`
	Net            []string `json:"net,omitempty" jsonschema:"The hosts that it needs, such as example.com or *.example.com"`
	Background     bool     `json:"background,omitempty" jsonschema:"Return at once, with a job for output and kill"`
	DryRun         bool     `json:"dry_run,omitempty" jsonschema:"Report the changes to /workspace, and discard them"`
	Target
}

// shell names the session's own. An ID is a secret of its session, and the name is in the log.
// A workspace that is full of shells drops the first whose name starts so, which the time makes an old one.
func (c *call) shell() string {
	sum := sha256.Sum256([]byte(cmp.Or(c.request.Session.ID(), c.server.shell)))
	return fmt.Sprintf("mcp-%x-%x", c.server.started.Unix(), sum[:8])
}

func exec(c *call, input execInput) (string, error) {
	request := api.ExecRequest{
		Workspace: c.name, Command: api.Text(input.Command), Stdin: api.Text(input.Stdin), Shell: c.shell(),
		TimeoutMS: 1000 * int64(input.TimeoutSeconds), Net: input.Net, Detach: input.Background, DryRun: input.DryRun,
	}
	var out clip
	stop := c.reportProgress(out.lastLine)
	result, err := c.client.Run(c.ctx, request, &out, &out)
	if stop(); err != nil {
		return "", err
	}
	text := endLine(out.text(result.Job)) + c.conclude(result, input.DryRun)
	if result.Status != api.StatusExited && result.Status != api.StatusRunning {
		return "", errors.New(text)
	}
	return text, nil
}

func endLine(text string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		return text + "\n"
	}
	return text
}

// reportProgress tells a client that asked for it, each second until stop, so that it does not give up on a long command.
func (c *call) reportProgress(message func() string) (stop func()) {
	token := c.request.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(c.ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for ticks, seconds := time.Tick(progressEvery), 1.0; ; seconds++ {
			select {
			case <-ticks:
				_ = c.request.Session.NotifyProgress(c.ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: seconds, Message: message()})
			case <-ctx.Done():
				return
			}
		}
	})
	return func() { cancel(); reporting.Wait() }
}

// nextSteps says what to do about each way in which a job can end, other than by its own exit.
var nextSteps = map[string]string{
	api.StatusTimeout:     "Raise timeout_seconds, or set background.",
	api.StatusDenied:      advice[api.CodeDenied],
	api.StatusUnsupported: "Linux is not available here: use only bash, text utilities and git.",
	api.StatusLost:        "Nothing was changed in /workspace. Run it again if it is safe to repeat.",
	api.StatusFailed:      "Nothing was changed in /workspace.",
}

// conclude describes a job's result, and lets the agent use the fork that it may name.
func (c *call) conclude(result *api.Result, dryRun bool) string {
	if result.KeptIn != "" {
		c.server.forks.Store(result.KeptIn, true)
	}
	return describe(result, dryRun)
}

// describe says how a job ended, in lines of square brackets.
func describe(r *api.Result, dryRun bool) string {
	if r.Status == api.StatusRunning {
		return fmt.Sprintf("[Running in the background as job %s: use output to follow it, and kill to stop it. Its changes land when it ends]", r.Job)
	}
	var facts []string
	if r.Status != api.StatusExited {
		facts = append(facts, r.Status)
	}
	if r.ExitCode != nil {
		facts = append(facts, fmt.Sprint("exit code ", *r.ExitCode))
	}
	lines := []string{strings.Join(append(facts, "backend "+cmp.Or(r.Backend, "none"), "job "+r.Job), ", ")}
	if r.Status != api.StatusExited {
		lines = append(lines, strings.TrimSpace(r.Reason+". "+nextSteps[r.Status]))
	}
	switch changes := showChanges(r.Changes, r.ChangesTruncated); {
	case r.KeptIn != "":
		lines = append(lines, fmt.Sprintf("Its changes are kept apart: merge with source=%q, or run it again. They are: %s", r.KeptIn, changes))
	case len(r.Changes) > 0 && (dryRun || r.Revision == r.Base):
		lines = append(lines, "Discarded changes: "+changes)
	case len(r.Changes) > 0:
		lines = append(lines, fmt.Sprintf("Revision %d: %s", r.Revision, changes))
	}
	if r.Limit != "" {
		lines = append(lines, "It reached the limit on "+r.Limit)
	}
	if r.StdoutTruncated || r.StderrTruncated {
		lines = append(lines, "Some output was past the limit, and is lost: send it to a file instead")
	}
	if r.Service != "" {
		lines = append(lines, fmt.Sprintf("What it left running goes on as job %s: use output and kill", r.Service))
	}
	if r.NewMachine {
		lines = append(lines, "This Linux machine has just started: no earlier process still runs")
	}
	return "[" + strings.Join(append(lines, r.Warnings...), "]\n[") + "]"
}

// A clip keeps the start and the end of an output.
type clip struct {
	mu         sync.Mutex
	head, tail []byte
	size       int
}

func (c *clip) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	first := min(len(p), headBytes-len(c.head))
	c.head, c.tail, c.size = append(c.head, p[:first]...), append(c.tail, p[first:]...), c.size+len(p)
	if len(c.tail) > 2*tailBytes {
		c.tail = append(c.tail[:0], c.tail[len(c.tail)-tailBytes:]...)
	}
	return len(p), nil
}

func (c *clip) lastLine() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := strings.TrimSpace(string(c.head) + string(c.tail))
	return fmt.Sprintf("%.200s", text[strings.LastIndexAny(text, "\r\n")+1:])
}

// text cuts between lines where there are any near, and otherwise between characters.
func (c *clip) text(job string) string {
	if c.size <= answerBytes {
		return string(c.head) + string(c.tail)
	}
	head, tail := textcut.WholeCharacters(c.head), c.tail[len(c.tail)-tailBytes:]
	if at := bytes.LastIndexByte(head, '\n'); at >= len(head)-lineBytes {
		head = head[:at+1]
	}
	if at := bytes.IndexByte(tail[:lineBytes], '\n'); at >= 0 {
		tail = tail[at+1:]
	}
	for i := 1; i < utf8.UTFMax && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	return fmt.Sprintf("%s[… %d bytes cut: call output with job=%q and offset=%d …]\n%s", endLine(string(head)), c.size-len(head)-len(tail), job, len(head), tail)
}

type jobInput struct {
	Job string `json:"job"`
}

func (jobInput) target() string { return "" }

// checkJob keeps an agent to the jobs of the workspaces that it was given.
func (c *call) checkJob(job string) error {
	var events api.JobEvents
	if err := c.client.Call(c.ctx, api.SubjectJobRead, api.ReadJobRequest{Job: job, Offset: math.MaxInt64, NoWait: true}, &events); err != nil {
		return err
	} else if c.server.checkWorkspace(events.Workspace) != nil {
		return errors.New("the job is of a workspace that you were not given. The user can allow others with berth mcp --workspaces")
	}
	return nil
}

type outputInput struct {
	jobInput
	Offset      uint32 `json:"offset,omitempty" jsonschema:"In bytes"`
	WaitSeconds uint16 `json:"wait_seconds,omitempty" jsonschema:"How long to wait for the job to end"`
}

func output(c *call, input outputInput) (string, error) {
	if err := c.checkJob(input.Job); err != nil {
		return "", err
	}
	var out []byte
	var note string
	start := int64(input.Offset)
	// gather returns the result if it comes before the answer is full.
	gather := func(ctx context.Context, follow bool) (*api.Result, error) {
		for log, err := range c.client.Logs(ctx, input.Job, client.LogsOptions{Offset: start + int64(len(out)), Follow: follow}) {
			if err != nil || log.Result != nil {
				return log.Result, err
			} else if log.Offset > start+int64(len(out)) {
				note, out, start = fmt.Sprintf("[The output before offset %d is no longer kept]\n", log.Offset), nil, log.Offset
			}
			if out = append(out, log.Data...); len(out) > answerBytes {
				break
			}
		}
		return nil, nil
	}
	result, err := gather(c.ctx, false)
	if err == nil && result == nil && len(out) <= answerBytes && input.WaitSeconds > 0 {
		waiting, cancel := context.WithTimeout(c.ctx, time.Duration(input.WaitSeconds)*time.Second)
		defer cancel()
		defer c.reportProgress(func() string { return "waiting for the job" })()
		if result, err = gather(waiting, true); waiting.Err() != nil {
			err = c.ctx.Err()
		}
	}
	if err != nil {
		return "", err
	} else if result != nil {
		return note + endLine(string(out)) + c.conclude(result, false), nil
	}
	state := "The job is still running"
	if len(out) > answerBytes {
		state, out = "More follows", out[:answerBytes]
		if at := bytes.LastIndexByte(out, '\n'); at >= len(out)-lineBytes {
			out = out[:at+1]
		}
	}
	out = textcut.WholeCharacters(out)
	return fmt.Sprintf("%s%s[%s: call again with offset=%d]", note, endLine(string(out)), state, start+int64(len(out))), nil
}

func kill(c *call, input jobInput) (string, error) {
	if err := c.checkJob(input.Job); err != nil {
		return "", err
	}
	return "The job is being stopped. What it changed is kept.", c.client.Kill(c.ctx, input.Job)
}
