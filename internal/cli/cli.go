// Package cli is the berth command. All that it does to workspaces and jobs goes through package client.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/natsenv"
	"github.com/berth/berth/internal/standalone"
	"github.com/berth/berth/internal/telemetry/tracing"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

// Exit statuses of berth's own. Those of exec and wait stay clear of the ones that commands use.
const (
	exitFailure   = 1
	exitUsage     = 2
	exitTimeout   = 124
	exitNotExited = 125
)

// An app is one run of the command.
type app struct {
	ctx            context.Context
	stdin          *os.File
	stdout, stderr io.Writer

	natsContext   string
	workspaceName string
	json          bool

	conn *nats.Conn
	// concerned is the workspace that hints name, where arguments and not -w choose it.
	concerned string
	// running says that the arguments were accepted, so an error is no longer one of usage.
	running bool
}

// exitStatus ends the command with a status, and nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Main runs the command and returns its exit status.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // The first signal stops the work in good order, and a second ends the process.
	a := &app{ctx: tracing.FromEnvironment(ctx), stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteC()
	if a.conn != nil {
		a.conn.Close()
	}
	if err == nil {
		return 0
	} else if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	a.report(command, err)
	switch {
	case command.Annotations[passesExitCode] != "":
		return exitNotExited
	case !a.running:
		return exitUsage
	}
	return exitFailure
}

const passesExitCode = "passes the job's exit code on"

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use: "berth", Short: "A computer for AI agents: durable, versioned workspaces, and commands that are transactions",
		SilenceUsage: true, SilenceErrors: true,
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.workspaceName, "workspace", "w", "", "workspace `name` (default: BERTH_WORKSPACE, or \"default\")")
	flags.StringVar(&a.natsContext, "context", "", "use the fleet of this `context` of the nats command")
	flags.BoolVar(&a.json, "json", false, "print JSON, one object a line")
	groups := []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Jobs", a.jobCommands()},
		{"Files", a.fileCommands()},
		{"In and out", []*cobra.Command{a.importCommand(), a.exportCommand(), a.applyCommand(), a.mountCommand(), a.unmountCommand()}},
		{"Agents and sharing", a.sharingCommands()},
		{"History", a.historyCommands()},
		{"Administration", []*cobra.Command{a.workspaceCommand(), a.imageCommand(), a.fsckCommand(), a.gcCommand(), a.recoverCommand()}},
		{"Governance", []*cobra.Command{a.tenantCommand(), a.tokenCommand(), a.secretCommand(), a.policyCommand(), a.auditCommand()}},
		{"The server", []*cobra.Command{a.upCommand(), a.downCommand(), a.statusCommand(), a.doctorCommand(), a.envCommand(), a.natsConfigCommand()}},
		{aboutGroup, []*cobra.Command{a.versionCommand()}},
	}
	cobra.EnableCommandSorting = false
	for _, group := range groups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	a.addHelp(root, aboutGroup)
	a.addCompletion(root)
	return root
}

const aboutGroup = "This command"

// command returns a command that needs no server.
func (a *app) command(use, short string, check cobra.PositionalArgs, run func(args []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: check, RunE: func(command *cobra.Command, args []string) error {
		if a.workspaceName == "" && command.Flags().Changed("workspace") { // An unset shell variable must not mean "default".
			return &api.Error{Code: api.CodeInvalidName, Message: "invalid workspace name: it is empty"}
		}
		a.running = true
		return run(args)
	}}
}

// group returns a command that only holds others.
func (a *app) group(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: name, Short: short, RunE: needsCommand}
	group.AddCommand(commands...)
	return group
}

// clientCommand returns a command that talks to a fleet.
func (a *app) clientCommand(use, short string, check cobra.PositionalArgs, run func(*client.Client, []string) error) *cobra.Command {
	return a.command(use, short, check, func(args []string) error {
		berth, err := a.connect()
		if err != nil {
			return err
		}
		return run(berth, args)
	})
}

// workspaceAction returns a command that works on the chosen workspace.
func (a *app) workspaceAction(use, short string, check cobra.PositionalArgs, run func(client.Workspace, []string) error) *cobra.Command {
	return a.clientCommand(use, short, check, func(berth *client.Client, args []string) error {
		return run(berth.Workspace(a.workspace()), args)
	})
}

// readingAction is workspaceAction with --rev.
func (a *app) readingAction(use, short string, check cobra.PositionalArgs, run func(client.Workspace, []string) error) *cobra.Command {
	var revision string
	command := a.workspaceAction(use, short, check, func(w client.Workspace, args []string) error { return run(w.At(revision), args) })
	command.Flags().StringVar(&revision, "rev", "", "`revision`: a number or a snapshot's name (default: the latest)")
	return command
}

func (a *app) workspace() string {
	return cmp.Or(a.workspaceName, os.Getenv("BERTH_WORKSPACE"), "default")
}

func (a *app) remote() bool { return a.natsContext != "" || natsenv.Configured() }

// connect reaches the fleet that the environment names, or else the all-in-one server, which it starts if need be.
func (a *app) connect() (_ *client.Client, err error) {
	if a.remote() {
		err = a.dialNamed()
		return client.New(a.conn), err
	}
	// A server that was just killed holds its lock for a moment longer than its port.
	for tries := 1; ; tries++ {
		var address standalone.Address
		if address, err = a.ensureServer(true); err != nil {
			return nil, err
		}
		a.conn, err = a.dial(address)
		if err == nil || tries == 20 || errors.Is(err, nats.ErrAuthorization) || os.IsTimeout(err) {
			return client.New(a.conn), err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// dial connects once: to the fleet that the environment names, or else to the all-in-one server at an address.
func (a *app) dial(address standalone.Address) (*nats.Conn, error) {
	name := nats.Name("berth")
	if a.remote() {
		return natsenv.Connect("", a.natsContext, name)
	}
	// Its address may change with a restart, so a lost connection is not tried again.
	// A token that is set is used, or a command meant to run within its limits would run as the operator.
	token := cmp.Or(os.Getenv("NATS_TOKEN"), address.Token)
	return nats.Connect(address.NATSURL(), nats.Token(token), nats.CustomInboxPrefix(api.InboxPrefix(token)), name, nats.NoReconnect(), nats.Timeout(10*time.Second))
}
