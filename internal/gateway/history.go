package gateway

import (
	"io"
	"strconv"
	"time"

	"github.com/berth/berth/pkg/api"
)

func decimal(number uint64) string { return strconv.FormatUint(number, 10) }

// A diffRequest is an api.DiffRequest laid flat for a query.
type diffRequest struct {
	api.Ref
	From          string   `json:"from,omitempty"`
	FromWorkspace string   `json:"from_workspace,omitempty"`
	Path          api.Text `json:"path,omitempty"`
	Cursor        api.Text `json:"cursor,omitempty"`
}

func (r diffRequest) nested() api.DiffRequest {
	return api.DiffRequest{From: api.Ref{Workspace: r.FromWorkspace, Revision: r.From}, To: r.Ref, Path: r.Path, Cursor: r.Cursor}
}

func diff(x *exchange, request diffRequest) error { return x.pass(api.SubjectDiff, request.nested()) }

func patch(x *exchange, request diffRequest) error {
	x.w.Header().Set("Content-Type", mediaText+"; charset=utf-8")
	return x.buffered(func(out io.Writer) error { return x.at(request.Ref).Patch(x.ctx, request.nested(), out) })
}

func deleteSnapshot(x *exchange, request api.SnapshotRequest) error {
	request.Delete = true
	return x.pass(api.SubjectSnapshot, request)
}

type watchRequest struct {
	api.WorkspaceRequest
	// After defaults to the latest revision.
	After *uint64  `json:"after,omitempty"`
	Path  api.Text `json:"path,omitempty"`
}

func watch(x *exchange, request watchRequest) error {
	workspace := x.client.Workspace(request.Workspace)
	info, err := workspace.Info(x.ctx)
	if err != nil {
		return err
	} else if request.After == nil {
		request.After = &info.Revision
	}
	after, err := x.resumeAt(*request.After)
	if err != nil {
		return err
	}
	return x.stream(func(s *stream) error {
		for event, err := range workspace.Watch(x.ctx, api.WatchRequest{After: after, Path: request.Path}) {
			if err == nil {
				err = s.send("revision", decimal(event.Number), event)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func followAudit(x *exchange, request api.AuditRequest) (err error) {
	if request.Cursor, err = x.resumeAt(request.Cursor); err != nil {
		return err
	}
	// A request that follows may wait before it replies, and one that does not gives a refusal its status.
	probe := request
	probe.Cursor, probe.Since = 0, time.Now().Add(time.Hour)
	if err := x.client.Call(x.ctx, api.SubjectAudit, probe, &none{}); err != nil {
		return err
	}
	return x.stream(func(s *stream) error {
		for request.Follow = true; ; {
			var page api.Audit
			if err := x.client.Call(x.ctx, api.SubjectAudit, request, &page); err != nil {
				return err
			}
			for i, event := range page.Events {
				id := "" // Only a page's end has a cursor, so a stream that resumes may repeat some events.
				if i == len(page.Events)-1 {
					id = decimal(page.Cursor)
				}
				if err := s.send("decision", id, event); err != nil {
					return err
				}
			}
			request.Cursor = page.Cursor
		}
	})
}
