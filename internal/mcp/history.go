package mcp

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/berth/berth/pkg/api"
)

func (s *Server) addHistoryTools() {
	add(s, "diff", "Show changes", reads, diff, "Show changes as a unified diff: by default those of the latest revision.")
	add(s, "log", "Show the history", reads, log, "List revisions, newest first, each with the command that made it.")
	add(s, "undo", "Undo a revision", destroys, undo, "Revert the file changes of one revision or job, and keep all later ones.")
	add(s, "fork", "Fork the workspace", 0, fork, "Copy the whole workspace at once, to try something apart. Pass the name as workspace to other tools, then merge it or leave it.")
	add(s, "merge", "Merge a fork", destroys|repeatable, merge, "Bring a fork's changes into the workspace. If both changed a path, nothing changes unless prefer is set.")
}

type diffInput struct {
	From          string `json:"from,omitempty" jsonschema:"The older revision. Defaults to the one before to"`
	To            string `json:"to,omitempty" jsonschema:"The newer revision. Defaults to the latest"`
	FromWorkspace string `json:"from_workspace,omitempty" jsonschema:"Compare with this other workspace"`
	Path          string `json:"path,omitempty"`
	NamesOnly     bool   `json:"names_only,omitempty"`
	Paged
	Target
}

func diff(c *call, input diffInput) (string, error) {
	if input.FromWorkspace != "" {
		if err := c.server.checkWorkspace(input.FromWorkspace); err != nil {
			return "", err
		}
	}
	const nothing = "[No differences]"
	request := api.DiffRequest{From: api.Ref{Workspace: input.FromWorkspace, Revision: input.From}, Path: api.Text(input.Path)}
	p, to := input.page(2000), c.workspace.At(input.To)
	if input.NamesOnly {
		return p.end(fill(to.Diff(c.ctx, request), func(d api.Difference) error { return p.add("%s %s", d.Op, showPath(d.Path)) }), nothing)
	}
	lines := &lineWriter{each: func(line string) error { return p.add("%s", line) }}
	return p.end(lines.finish(to.Patch(c.ctx, request, lines)), nothing)
}

type logInput struct {
	Path string `json:"path,omitempty" jsonschema:"Only revisions that changed this"`
	Paged
	Target
}

func log(c *call, input logInput) (string, error) {
	p := input.page(20)
	err := fill(c.workspace.Log(c.ctx, api.LogRequest{Path: api.Text(input.Path)}), func(r api.Revision) error {
		if r.Job != "" {
			r.Job = " job " + r.Job
		}
		return p.add("revision %d at %s by %s%s: %.200q", r.Number, r.Time.UTC().Format(time.RFC3339), r.Caller, r.Job, r.Command)
	})
	return p.end(orEmpty(err), "[No revisions]")
}

type undoInput struct {
	Revision uint64 `json:"revision,omitempty"`
	Job      string `json:"job,omitempty" jsonschema:"A job's ID, instead of a revision"`
	Target
}

func undo(c *call, input undoInput) (string, error) {
	// There is no default: the latest revision may be another's.
	if (input.Revision == 0) == (input.Job == "") {
		return "", errors.New("give either a revision or a job, as log lists them")
	} else if input.Job == "" {
		input.Job = strconv.FormatUint(input.Revision, 10)
	}
	return committed(c.workspace.Undo(c.ctx, input.Job))
}

type forkInput struct {
	Name     string `json:"name" jsonschema:"A new name, of letters, digits and dashes"`
	Revision string `json:"revision,omitempty" jsonschema:"Defaults to the latest"`
	Target
}

func fork(c *call, input forkInput) (string, error) {
	made, err := c.workspace.At(input.Revision).Fork(c.ctx, api.ForkRequest{Name: input.Name})
	if err != nil {
		return "", err
	}
	c.server.forks.Store(made.Name, true)
	text := fmt.Sprintf("Forked %s as %s. Pass workspace=%[2]q to work in it, and merge it with source=%[2]q.", c.name, made.Name)
	if made.Warning != "" {
		text += "\nWarning: " + made.Warning
	}
	return text, nil
}

type mergeInput struct {
	Source string `json:"source" jsonschema:"The fork's name"`
	Prefer string `json:"prefer,omitempty" jsonschema:"ours or theirs (the fork's), for paths that both changed"`
	Target
}

func merge(c *call, input mergeInput) (string, error) {
	if err := c.server.checkWorkspace(input.Source); err != nil {
		return "", err
	}
	return committed(c.workspace.Merge(c.ctx, api.MergeRequest{Source: input.Source, Prefer: input.Prefer}))
}
