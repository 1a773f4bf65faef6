package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/api"
)

// hints say what to run next, after an error's code or a job's status: in one command, or else in any. WS stands for the workspace.
var hints = map[string]string{
	api.CodeNoWorkspace:  "berth workspace ls lists the workspaces, and a first job or import creates one",
	api.CodeNoRevision:   "berth log -w WS lists the revisions, and berth snapshot -w WS their names",
	api.CodeNoJob:        "berth jobs --all lists jobs, and berth audit has the ID of every one",
	api.CodeNoImage:      "berth image ls lists the images, and berth image import makes one",
	api.CodeNoListener:   "berth jobs -w WS shows whether the server still runs",
	api.CodeChanged:      "berth stat -w WS PATH gives the file's version now",
	api.CodeNoMatch:      "berth read -w WS PATH shows the file as it is now",
	api.CodeAmbiguous:    "give more of the text around it, or replace each with berth edit --all",
	api.CodeDenied:       "berth audit --since 10m --outcome refused shows the decision",
	api.CodeUnauthorized: "berth token create makes a token, for NATS_TOKEN",
	api.CodeQuota:        "berth workspace ls shows what takes the room",
	api.CodeBusy:         "berth status shows the queues",
	api.CodeUnavailable:  "berth doctor checks the server, and says how to fix it",
	api.CodeStorage:      "berth doctor checks the storage, and berth fsck what it holds",
	"ENOENT":             "berth ls -w WS lists the files",

	"fork " + api.CodeExists:    "choose another name, or free this one with berth workspace rm",
	"merge " + api.CodeConflict: "berth diff -w WS SRC shows both sides; berth merge --ours or --theirs picks one",
	"undo " + api.CodeConflict:  "berth log -w WS PATH shows the later revisions, to undo first; berth restore goes back past them all",
	"mkdir ENOENT":              "berth mkdir -p makes the parents too",
	"read EISDIR":               "berth ls -w WS PATH lists a directory",
	"rm ENOTEMPTY":              "berth rm -r removes a directory with all that is in it",

	api.StatusTimeout:     "berth exec --timeout gives a job longer, up to 24h",
	api.StatusUnsupported: "berth doctor says which backends work here",
	api.StatusLost:        "the workspace is as it was; berth status shows the workers",
}

// suggest follows a message with what to run next, unless the message has said so.
func (a *app) suggest(command, code, message string) {
	if hint := cmp.Or(hints[command+" "+code], hints[code]); hint != "" && !strings.Contains(message, "berth ") {
		a.hint(strings.ReplaceAll(hint, "WS", fmt.Sprintf("%.128s", safe(cmp.Or(a.concerned, a.workspace())))))
	}
}

func (a *app) hint(text string) { fmt.Fprintln(a.stderr, cyan.on(a.stderr, "hint:"), text) }

// suggestUse follows a wrong use of a command with a right one.
func (a *app) suggestUse(command *cobra.Command) {
	examples := strings.Split(command.Example, "\n")
	own := slices.IndexFunc(examples, func(example string) bool { return strings.Contains(example, command.CommandPath()) })
	if command.HasSubCommands() || own < 0 {
		a.hint(command.CommandPath() + " --help lists the commands")
	} else {
		example, _, _ := strings.Cut(examples[own], " #")
		a.hint(fmt.Sprintf("for example, %s; %s --help says more", strings.TrimSpace(example), command.CommandPath()))
	}
}
