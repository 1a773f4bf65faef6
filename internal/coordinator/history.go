package coordinator

import (
	"cmp"
	"context"
	"path"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/changes"
	"github.com/berth/berth/internal/coordinator/files"
	"github.com/berth/berth/internal/hiding"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// literal reads a path by its spelling alone, as history must: it may exist in one revision and not in the next.
func literal(spelled api.Text) (string, error) {
	absolute := path.Clean(string(spelled))
	if !path.IsAbs(absolute) {
		absolute = path.Join(job.Root, absolute)
	}
	rest, ok := strings.CutPrefix(absolute+"/", job.Root+"/")
	if !ok {
		return "", refuse(api.CodeOutsideWorkspace, "%.4200q is not within the workspace", spelled)
	}
	return strings.TrimSuffix(rest, "/"), nil
}

// openHistory opens a revision for a call that looks at or below a path.
func (c *Coordinator) openHistory(this *call, operation string, ref api.Ref, spelled api.Text) (at revision, below string, err error) {
	if below, err = literal(spelled); err != nil {
		return revision{}, "", err
	}
	if at, err = c.open(this, ref); err != nil {
		return revision{}, "", err
	}
	if err = c.allowRead(this, at.Workspace, operation, changes.Path(below)); err != nil {
		at.Close()
	}
	return at, below, err
}

// describeRevision leaves out a command that changed a hidden path, since it may hold the path's name and content.
func (at revision) describeRevision(ctx context.Context, in *jetstreamfs.Workspace, r jetstreamfs.Revision) api.Revision {
	if len(at.hidden) > 0 && r.Number > 0 {
		_, before, beforeErr := in.At(ctx, r.Number-1)
		_, after, err := in.At(ctx, r.Number)
		var touched string
		if err = cmp.Or(err, beforeErr); err == nil {
			touched, err = hiding.Touched(ctx, before, after, at.hidden)
		}
		if err != nil || touched != "" {
			r.Command = "(hidden)"
		}
	}
	return api.Revision{Number: r.Number, Time: r.Time, Job: r.Job, Backend: r.Backend, Caller: r.Caller, Command: r.Command}
}

func (c *Coordinator) log(this *call, request api.LogRequest) (api.Log, error) {
	at, below, err := c.openHistory(this, "log", request.Ref, request.Path)
	if err != nil {
		return api.Log{}, err
	}
	defer at.Close()
	log, room := api.Log{Revisions: []api.Revision{}}, files.PageBytes
	if at.hidden.Covers(below) {
		return log, nil
	}
	for revision, err := range at.Log(this.ctx, at.number, below) {
		if err != nil {
			return api.Log{}, err
		}
		if room -= 300 + files.TextSize(revision.Command); room < 0 || (request.Limit > 0 && len(log.Revisions) == request.Limit) {
			log.Next = strconv.FormatUint(revision.Number, 10)
			break
		}
		log.Revisions = append(log.Revisions, at.describeRevision(this.ctx, at.Workspace, revision))
	}
	return log, nil
}

func (c *Coordinator) diff(this *call, request api.DiffRequest) (api.Diff, error) {
	to, below, err := c.openHistory(this, "diff", request.To, request.Path)
	if err != nil {
		return api.Diff{}, err
	}
	defer to.Close()
	var from revision
	var known bool
	switch {
	case request.Checkout != "":
		from, known, err = checkoutBase(this, to.Workspace, request.Checkout)
	case request.From == api.Ref{}:
		from, err = choose(this, to.Workspace, strconv.FormatUint(max(to.number, 1)-1, 10))
	case request.From.Workspace == "" || request.From.Workspace == to.Info().Name:
		from, err = choose(this, to.Workspace, request.From.Revision)
	default:
		if from, _, err = c.openHistory(this, "diff", request.From, request.Path); err == nil {
			defer from.Close()
		}
	}
	if err != nil {
		return api.Diff{}, err
	}
	diff, room := api.Diff{From: from.ref(), To: to.ref(), CheckoutKnown: known, Differences: []api.Difference{}}, files.PageBytes
	for change, err := range jetstreamfs.Diff(this.ctx, from.tree, to.tree, jetstreamfs.Scope{Below: below, After: string(request.Cursor)}) {
		if err != nil {
			return api.Diff{}, err
		} else if change.Old.Equal(change.New) || change.Path == "" || to.hidden.Covers(change.Path) || from.hidden.Covers(change.Path) {
			continue
		}
		difference := api.Difference{Change: api.Change{Path: api.Text(change.Path), Op: changes.Op(change.Old.Kind != 0, change.New.Kind != 0)}}
		difference.Old, difference.New = describeSide(change.Path, change.Old, &room), describeSide(change.Path, change.New, &room)
		if room -= 50 + files.TextSize(change.Path); room < 0 {
			diff.Cursor = diff.Differences[len(diff.Differences)-1].Path
			break
		}
		diff.Differences = append(diff.Differences, difference)
	}
	return diff, nil
}

func describeSide(path string, entry jetstreamfs.Entry, room *int) *api.Entry {
	if entry.Kind == 0 {
		return nil
	}
	described := files.Describe(path, entry)
	*room -= files.EntrySize(described)
	return &described
}

func (c *Coordinator) watch(this *call, request api.WatchRequest) (api.Events, error) {
	waiting, cancel := context.WithTimeout(this.ctx, longPoll)
	defer cancel()
	ref := api.Ref{Workspace: request.Workspace}
	at, below, err := c.openHistory(this, "watch", ref, request.Path)
	if err != nil {
		return api.Events{}, err
	}
	defer at.Close()
	events, latest := api.Events{Events: []api.Event{}, After: request.After}, at.Workspace
	if request.After == at.number {
		if err = c.fleet.Store.Wait(waiting, this.key(request.Workspace), request.After); err == nil {
			latest, err = at.Latest(this.ctx)
		} else if waiting.Err() != nil {
			return events, this.ctx.Err()
		}
		if err != nil {
			return api.Events{}, err
		}
	}
	// An error here tells a watcher that fell behind the retention, rather than letting it miss changes.
	_, before, err := latest.At(this.ctx, events.After)
	for room := files.PageBytes / 2; err == nil && room > 0 && events.After < latest.Info().Revision; {
		var record jetstreamfs.Revision
		var after jetstreamfs.Tree
		if record, after, err = latest.At(this.ctx, events.After+1); err != nil {
			break
		}
		event := api.Event{Revision: at.describeRevision(this.ctx, latest, record)}
		event.Changes, event.ChangesTruncated, err = changes.First(func(yield func(api.Change, error) bool) {
			for change, err := range changes.Between(this.ctx, before, after, below) {
				if !at.hidden.Covers(string(change.Path)) && !yield(change, err) {
					return
				}
			}
		})
		if room -= 300 + files.TextSize(record.Command); len(event.Changes) > 0 || below == "" {
			events.Events = append(events.Events, event)
		}
		for _, change := range event.Changes {
			room -= 30 + files.TextSize(change.Path)
		}
		events.After, before = record.Number, after
	}
	return events, err
}

func (c *Coordinator) snapshot(this *call, request api.SnapshotRequest) (api.Snapshots, error) {
	at, _, err := c.openHistory(this, "snapshot", request.Ref, "")
	if err != nil {
		return api.Snapshots{}, err
	}
	defer at.Close()
	var warning string
	if request.Delete {
		if err = c.allowAdmin(this, at.Info().Name, "snapshot.delete"); err == nil {
			err = at.DeleteSnapshot(this.ctx, request.Name)
		}
	} else if request.Name != "" {
		if _, err = c.allowKeeping(this, at.Info(), "snapshot"); err == nil {
			warning, err = c.saveMachines(this, &at)
		}
		if err == nil {
			err = at.SetSnapshot(this.ctx, request.Name, at.number)
		}
	}
	latest, latestErr := at.Latest(this.ctx)
	if err = cmp.Or(err, latestErr); err != nil {
		return api.Snapshots{}, err
	}
	all, err := latest.Snapshots(this.ctx)
	reply := api.Snapshots{Snapshots: make([]api.Snapshot, len(all))}
	for i, snapshot := range all {
		reply.Snapshots[i] = api.Snapshot{Name: snapshot.Name, Revision: snapshot.Revision.Number, Time: snapshot.Revision.Time}
		if snapshot.Name == request.Name {
			reply.Snapshots[i].Warning = warning
		}
	}
	return reply, err
}
