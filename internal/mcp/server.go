// Package mcp offers a workspace to an agent, as tools of the Model Context Protocol. All that they do goes
// through package client. They answer in text that is written for a model, and bounded to fit its context.
package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/berth/berth/internal/version"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

// Config configures a Server.
type Config struct {
	// Connect is called for each use of a tool.
	Connect   func() (*client.Client, error)
	Workspace string
	// Others are patterns of the workspaces that tools may name, besides the forks that they make.
	Others   []string
	ReadOnly bool
	// HasMounts has the agent told of them.
	HasMounts bool
}

// A Server serves one workspace, to any number of sessions.
type Server struct {
	ctx    context.Context
	config Config
	sdk    *sdk.Server
	// shell is that of a client that has no session ID.
	shell   string
	started time.Time
	// forks holds the names of those that the tools have made.
	forks sync.Map
}

const instructions = `These tools work in the Berth workspace %q: a durable, versioned file tree at /workspace, apart from the user's own computer. ` +
	`Paths are relative to /workspace, whatever directory exec is in.`

const mountInstructions = ` Read-only data is mounted below /mnt, and loads as it is read: list that to see it.`

const writingInstructions = ` Every change is a revision that undo can revert, and fork copies the whole workspace at once, so it is cheap to try things.`

// New returns a server. The context's end stops it, and kills the commands that it waits for.
func New(ctx context.Context, config Config) *Server {
	text := fmt.Sprintf(instructions, config.Workspace)
	if config.HasMounts {
		text += mountInstructions
	}
	if !config.ReadOnly {
		text += writingInstructions
	}
	s := &Server{ctx: ctx, config: config, shell: rand.Text(), started: time.Now()}
	s.sdk = sdk.NewServer(&sdk.Implementation{Name: "berth", Title: "Berth", Version: version.Current().Version}, &sdk.ServerOptions{Instructions: text})
	s.addJobTools()
	s.addFileTools()
	s.addHistoryTools()
	return s
}

// An effect is what a tool may do.
type effect int

const (
	reads effect = 1 << iota
	destroys
	repeatable
	reachesOut
)

// A call is one use of a tool.
type call struct {
	ctx     context.Context
	server  *Server
	request *sdk.CallToolRequest
	client  *client.Client
	// name is the workspace's.
	name      string
	workspace client.Workspace
	// image, if set, goes with the text.
	image *sdk.ImageContent
}

// A Target is part of every tool's input.
type Target struct {
	Workspace string `json:"workspace,omitempty" jsonschema:"A fork to use instead of the main workspace"`
}

func (t Target) target() string { return t.Workspace }

func add[Input interface{ target() string }](s *Server, name, title string, does effect, run func(*call, Input) (string, error), description string) {
	if s.config.ReadOnly && does&reads == 0 {
		return
	}
	annotations := &sdk.ToolAnnotations{
		Title: title, ReadOnlyHint: does&reads != 0, IdempotentHint: does&(reads|repeatable) != 0,
		DestructiveHint: new(does&destroys != 0), OpenWorldHint: new(does&reachesOut != 0),
	}
	tool := &sdk.Tool{Name: name, Title: title, Description: description, Annotations: annotations}
	sdk.AddTool(s.sdk, tool, func(ctx context.Context, request *sdk.CallToolRequest, input Input) (_ *sdk.CallToolResult, _ any, err error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.ctx, cancel)()
		c := &call{ctx: ctx, server: s, request: request, name: cmp.Or(input.target(), s.config.Workspace)}
		if err := s.checkWorkspace(c.name); err != nil {
			return nil, nil, err
		} else if c.client, err = s.config.Connect(); err != nil {
			return nil, nil, fmt.Errorf("the Berth server cannot be reached: %w. Try once more, and then tell the user", err)
		}
		c.workspace = c.client.Workspace(c.name)
		text, err := run(c, input)
		if err != nil {
			return nil, nil, advise(err)
		}
		result := &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
		if c.image != nil {
			result.Content = append(result.Content, c.image)
		}
		return result, nil, nil
	})
}

// checkWorkspace keeps an agent to what it was given, however much the user's own credentials allow.
func (s *Server) checkWorkspace(name string) error {
	_, made := s.forks.Load(name)
	if made || name == s.config.Workspace || slices.ContainsFunc(s.config.Others, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	}) {
		return nil
	}
	return fmt.Errorf("%.140q is neither the main workspace, %q, nor a fork made here. Leave the workspace out, or call fork first. "+
		"The user can allow others with berth mcp --workspaces", name, s.config.Workspace)
}

// advice says what to do about each kind of refusal.
var advice = map[string]string{
	"ENOENT":                 "Use ls or find to see what exists. Paths are relative to /workspace.",
	"EISDIR":                 "Use ls to see what it holds.",
	"ENOTDIR":                "A part of the path is a file: check it with ls.",
	"ENOTEMPTY":              "Set recursive to delete it with all that it holds.",
	"EROFS":                  "Write somewhere else.",
	api.CodeOutsideWorkspace: "This tool reaches only /workspace, and any mounts in /mnt. Use exec for other paths.",
	api.CodeNoWorkspace:      "It is empty so far: the first write or exec creates it.",
	api.CodeNoRevision:       "Use log to see the revisions.",
	api.CodeNoJob:            "Use the job ID that exec gave.",
	api.CodeNoMatch:          "Read the file again, and copy old_text exactly, with its whitespace and without the line numbers.",
	api.CodeAmbiguous:        "Add neighbouring lines to old_text to make it unique, or set replace_all.",
	api.CodeExists:           "Choose another name.",
	api.CodeConflict:         "Nothing was changed. See those paths with diff and edit them by hand, or for a merge set prefer.",
	api.CodeTooLarge:         "Do it in smaller parts.",
	api.CodeDenied:           "This is the user's rule, so do not retry or work around it: tell the user if it blocks the task.",
	api.CodeUnauthorized:     "Ask the user for a new token.",
	api.CodeQuota:            "Delete what is no longer needed, or tell the user.",
	api.CodeBusy:             "Wait a few seconds, and try again.",
	api.CodeUnavailable:      "Check with log whether it took effect before you try again.",
}

func advise(err error) error {
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok {
		return err
	}
	text := refusal.Message
	if len(refusal.Paths) > 0 {
		text += "\nPaths: " + sumUp(refusal.Paths, showPath)
	}
	return errors.New(strings.TrimSpace(text + "\n" + advice[refusal.Code]))
}
