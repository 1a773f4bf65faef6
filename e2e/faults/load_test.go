package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

const (
	workspaces, writersEach = 8, 3
	// Only so many of the workspaces have Linux jobs, since each of those needs a new machine after its worker is killed.
	linuxWorkspaces = 3
	// A client asks again, or gives a request up as unclear, after this long.
	replyWithin = 5 * time.Second
	byClient    = "the client"
)

func workspaceName(number int) string { return fmt.Sprint("w", number) }

func (r *run) setUp(workspace string) {
	ops := []api.Op{
		{Do: api.DoWrite, Path: counterFile, Data: "0\n"},
		{Do: api.DoMkdir, Path: killedDir}, {Do: api.DoMkdir, Path: api.Text(journalOf(""))}, {Do: api.DoMkdir, Path: api.Text(blobOf(""))},
	}
	w := r.operator.Workspace(workspace)
	r.insist("set up "+workspace, time.Minute, func(ctx context.Context) error {
		// A short history has each collection find garbage.
		info, err := w.Configure(ctx, api.ConfigureWorkspaceRequest{RetainRevisions: new(uint64(5))})
		if err == nil && info.Revision < setUpRevision {
			_, err = w.Change(ctx, ops...)
		}
		return err
	})
}

// A writer is a client that does one thing after another in one workspace.
type writer struct {
	*run
	*client.Client
	name, workspace string
	linux           bool
	random          *rand.Rand
	// repeatable holds its jobs that have an ID.
	repeatable []*operation
}

func (w *writer) chance(percent int) bool { return w.random.IntN(100) < percent }

func (w *writer) step() {
	var o *operation
	switch dice := w.random.IntN(100); {
	case dice < 1:
		w.fork()
		return
	case dice < 3 && len(w.repeatable) > 0:
		earlier := w.repeatable[w.random.IntN(len(w.repeatable))]
		w.complete(earlier, w.submit(earlier))
		return
	case dice < 5:
		o = w.job(kindKill)
	case dice < 12:
		o = w.call()
	case dice < 20:
		o = w.job(kindBlob)
	case dice < 40:
		o = w.job(kindCount)
	default:
		o = w.job(kindAppend)
	}
	if w.finished(o); o.revision() == 0 { // A fleet that fails at once is not to be flooded.
		w.sleep(250 * time.Millisecond)
	}
}

func (w *writer) call() *operation {
	o := w.begin(kindCall, w.workspace, w.name)
	ctx, cancel := context.WithTimeout(w.ctx, replyWithin)
	defer cancel()
	if commit, err := w.Workspace(w.workspace).Change(ctx, api.Op{Do: api.DoWrite, Path: api.Text(journalOf(w.name)), Append: true, Data: api.Text(o.token() + "\n")}); err == nil {
		o.called = commit.Revision
	}
	return o
}

func (w *writer) fork() {
	ctx, cancel := context.WithTimeout(w.ctx, replyWithin)
	defer cancel()
	name := fmt.Sprintf("%s-fork-%x", w.workspace, w.random.Uint64())
	if fork, err := w.Workspace(w.workspace).Fork(ctx, api.ForkRequest{Name: name}); err == nil {
		w.forked(state{name: name, origin: w.workspace, upTo: fork.Revision})
	}
}

// script ends in the token, by which the decision log shows the job of a request that got no reply.
func (w *writer) script(o *operation) string {
	var steps []string
	if o.request.Backend == api.BackendContainer {
		steps = append(steps, fmt.Sprintf("curl -s -o /dev/null -X POST %s/%s", w.witness, o.token()))
	}
	switch steps = append(steps, "set -e"); o.kind {
	case kindKill:
		steps = append(steps, fmt.Sprintf("mkdir %s/%s; sleep 3000", killedDir, o.token()))
	case kindCount:
		steps = append(steps, fmt.Sprintf("read n <%[1]s; echo $((n + 1)) >%[1]s; echo %s >>%s", counterFile, o.token(), countedFile))
	case kindBlob:
		first, last := o.blobLines()
		steps = append(steps, fmt.Sprintf("seq %d %d >%s", first, last, blobOf(o.writer)))
		fallthrough
	default:
		steps = append(steps, fmt.Sprintf("echo %s >>%s", o.token(), journalOf(o.writer)))
	}
	if w.chance(10) || o.request.Backend == api.BackendContainer { // So that a fault finds commands under way.
		steps = append(steps, "sleep 0.2")
	}
	if o.request.Backend == api.BackendAuto { // The isolate declines this, when it has already written.
		steps = append(steps, "read line </etc/passwd")
	}
	return strings.Join(append(steps, "echo "+o.token()), "; ")
}

func (w *writer) job(k kind) *operation {
	o := w.begin(k, w.workspace, w.name)
	o.request = api.ExecRequest{Workspace: w.workspace, Backend: api.BackendIsolate, Atomic: k != kindKill, Detach: k == kindKill || w.chance(10), Stream: w.chance(80)}
	if w.linux && w.chance(25) {
		if o.request.Backend = api.BackendContainer; w.chance(25) {
			o.request.Backend = api.BackendAuto
		}
	}
	if o.request.Command = api.Text(w.script(o)); k == kindKill || w.chance(50) {
		o.request.ID = o.token()
	}
	replies := make([]*api.Result, 1)
	if o.request.ID != "" && w.chance(10) {
		replies = append(replies, nil)
	}
	var racing sync.WaitGroup
	for i := range replies {
		racing.Go(func() { replies[i] = w.submit(o) })
	}
	racing.Wait()
	// A refusal leaves the ID free, so of two requests at once, the other may still become the job.
	taken := slices.DeleteFunc(slices.Clone(replies), func(reply *api.Result) bool { return reply == nil || (answer{Result: *reply}).refused() })
	if len(taken) == 0 {
		taken = replies[:1]
	} else if o.request.ID != "" {
		w.repeatable = append(w.repeatable, o)
	}
	for _, reply := range taken {
		w.complete(o, reply)
	}
	if len(o.answers) > 0 && o.answers[0].KeptIn != "" {
		w.forked(state{name: o.answers[0].KeptIn, origin: w.workspace, upTo: o.answers[0].Base, keeps: o.token()})
	}
	return o
}

// submit sends a request with an ID until it is answered, and any other once. It returns nil if the outcome is unclear.
func (w *writer) submit(o *operation) (reply *api.Result) {
	send := func(ctx context.Context) error { return w.Call(ctx, api.SubjectExec, o.request, &reply) }
	if o.request.ID != "" {
		w.insist("submit "+o.token(), replyWithin, send)
		return reply
	}
	ctx, cancel := context.WithTimeout(w.ctx, replyWithin)
	defer cancel()
	if send(ctx) != nil {
		return nil
	}
	return reply
}

// complete follows a reply to its result, and records that.
func (w *writer) complete(o *operation, reply *api.Result) {
	if reply != nil && reply.Status == api.StatusRunning {
		job := reply.Job
		if o.accepted = job; o.kind == kindKill {
			w.sleep(time.Duration(w.random.IntN(200)) * time.Millisecond)
			w.insist("kill "+job, replyWithin, func(ctx context.Context) error { return w.Kill(ctx, job) })
		}
		w.insist(fmt.Sprintf("follow %s, of %v", job, o), replyWithin, func(ctx context.Context) (err error) {
			reply, err = follow(ctx, w.Client, job)
			return err
		})
	}
	if reply != nil {
		o.answers = append(o.answers, answer{byClient, *reply})
	}
}

func follow(ctx context.Context, c *client.Client, job string) (*api.Result, error) {
	var stdout, stderr strings.Builder
	result, err := c.Follow(ctx, job, &stdout, &stderr)
	if err == nil {
		result.Stdout, result.Stderr = stdout.String(), stderr.String()
	}
	return result, err
}
