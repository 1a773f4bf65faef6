package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

func (a *app) secretCommand() *cobra.Command {
	return a.group("secret", "Store credentials that jobs use but never see", a.setSecretCommand(),
		a.clientCommand("ls", "List secrets, without their values", cobra.NoArgs, func(berth *client.Client, _ []string) error {
			secrets, err := berth.Secrets(a.ctx)
			if err == nil {
				_, err = showAll(a, each(secrets), secretLine)
			}
			return err
		}),
		a.clientCommand("rm NAME...", "Delete secrets", cobra.MinimumNArgs(1), func(berth *client.Client, args []string) error {
			return eachPath(args, func(name string) error { return berth.DeleteSecret(a.ctx, name) })
		}))
}

func (a *app) setSecretCommand() (command *cobra.Command) {
	var request api.SetSecretRequest
	oneName := func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("give the secret's name alone, and its value on standard input, where ps does not show it")
		}
		return nil
	}
	command = a.clientCommand("set NAME --host HOST", "Store the secret on standard input", oneName, func(berth *client.Client, args []string) (err error) {
		if request.Workspaces, err = a.scope(command, request.Workspaces); err != nil {
			return err
		} else if request.Value, err = a.readSecret(); err != nil {
			return err
		}
		request.Name = args[0]
		secret, err := berth.SetSecret(a.ctx, request)
		if err != nil {
			return err
		}
		return a.done(secret, "stored %s", secretLine(secret))
	})
	command.Long = "Store a secret, encrypted. The egress proxy adds it to HTTPS requests to its hosts, as a bearer token unless --user or --header\n" +
		"says otherwise. Plain HTTP gets it only where the host is given with its port. A job must still ask for the host."
	flags := command.Flags()
	flags.StringSliceVar(&request.Hosts, "host", nil, "send it to this `host`, such as example.com, '*.example.com' or example.com:8080")
	flags.StringVar(&request.User, "user", "", "send it as this `user`'s password, by basic authentication")
	flags.StringVar(&request.Header, "header", "", "send it as the value of this `header`")
	flags.StringSliceVar(&request.Workspaces, "workspaces", nil, "only for jobs of these `names`, in which * stands for anything")
	_ = command.MarkFlagRequired("host")
	command.MarkFlagsMutuallyExclusive("user", "header")
	return command
}

// readSecret takes a value as editors and echo leave it: with a line's end, a byte order mark, or in UTF-16.
func (a *app) readSecret() (string, error) {
	if !isTerminal(a.stdin) {
		value, err := io.ReadAll(io.LimitReader(transform.NewReader(a.interruptible(a.stdin), unicode.BOMOverride(transform.Nop)), 2*tenancy.MaxSecretBytes))
		return strings.TrimSpace(string(value)), err
	}
	fd := int(a.stdin.Fd())
	state, err := term.MakeRaw(fd) // So that Ctrl-C ends the reading, and not the process with the echo left off.
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, state) }()
	value, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{a.stdin, a.stderr}, "").ReadPassword("Secret: ")
	return strings.TrimSpace(value), err
}

func secretLine(s api.Secret) string {
	how := "as a bearer token"
	if s.User != "" {
		how = "as the password of " + safe(s.User)
	} else if s.Header != "" {
		how = "in " + s.Header
	}
	if len(s.Workspaces) > 0 {
		how += ", for " + strings.Join(s.Workspaces, ",")
	}
	return fmt.Sprintf("%s  to %s  %s", s.Name, strings.Join(s.Hosts, ","), how)
}
