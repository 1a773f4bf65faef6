package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/standalone"
	"github.com/berth/berth/internal/telemetry/tracing"
)

// ensureServer returns the all-in-one server's address. One that is started in passing exits when long idle.
func (a *app) ensureServer(inPassing bool) (standalone.Address, error) {
	home, err := standalone.DefaultHome()
	if err != nil {
		return standalone.Address{}, err
	}
	settings, err := standalone.ReadSettings()
	if err != nil {
		return standalone.Address{}, invalid("%v", err)
	}
	args := []string{"up", "--foreground"}
	if inPassing {
		args = append(args, "--exit-when-idle")
	}
	address, err := home.Ensure(a.ctx, args, func() { a.say("starting the server in %s; berth down stops it", home) })
	// Going ahead would run the command without the rules that its user believes are in force.
	if err == nil && settings.Policy != "" && settings.Policy != address.Policy {
		err = invalid("the running server was not started with BERTH_POLICY=%s: run berth down, and then try again", settings.Policy)
	} else if err == nil {
		a.warnOfUnheeded(settings, address)
	}
	return address, err
}

func (a *app) warnOfUnheeded(settings *standalone.Settings, address standalone.Address) {
	if variables := settings.Unheeded(address); len(variables) > 0 {
		a.say("the running server does not heed your %s: it reads its settings when it starts, so run berth down, and then berth up", strings.Join(variables, " and "))
	}
}

// dialNamed connects to the fleet that the environment names. After berth env, that is the all-in-one server, which may have stopped since.
func (a *app) dialNamed() (err error) {
	a.conn, err = a.dial(standalone.Address{})
	natsContext := cmp.Or(a.natsContext, os.Getenv("NATS_CONTEXT"))
	if home, _ := standalone.DefaultHome(); natsContext == "" && home.ServesAt(os.Getenv("NATS_URL")) {
		address, running, _ := home.Running() // This is only advice.
		if settings, settingsErr := standalone.ReadSettings(); running && settingsErr == nil {
			a.warnOfUnheeded(settings, address)
		} else if !running && err != nil {
			return fmt.Errorf("%w: NATS_URL names the all-in-one server, which has stopped: run berth up", err)
		}
	} else if errors.Is(err, nats.ErrNoServers) && natsContext == "" {
		return fmt.Errorf("%w: check NATS_URL, or unset it to have berth use its all-in-one server", err)
	}
	return err
}

func (a *app) upCommand() *cobra.Command {
	var foreground, exitWhenIdle bool
	command := a.command("up", "Start the all-in-one server of BERTH_HOME", cobra.NoArgs, func([]string) error {
		if foreground {
			return a.serve(exitWhenIdle)
		}
		address, err := a.ensureServer(exitWhenIdle)
		if err != nil {
			return err
		}
		return a.done(map[string]any{"pid": address.PID, "nats_url": address.NATSURL()}, "the server is running, at %s", address.NATSURL())
	})
	command.Flags().BoolVar(&foreground, "foreground", false, "be the server, rather than start it in the background")
	command.Flags().BoolVar(&exitWhenIdle, "exit-when-idle", false, "exit after BERTH_IDLE_EXIT (30m) without work")
	return command
}

func (a *app) serve(exitWhenIdle bool) error {
	home, err := standalone.DefaultHome()
	if err != nil {
		return err
	}
	settings, err := standalone.ReadSettings()
	if err != nil {
		return invalid("%v", err)
	}
	var idleExit time.Duration
	if exitWhenIdle {
		idleExit = settings.IdleExit
	}
	if err := os.Chdir("/"); err != nil { // Or it would keep the user's directory busy.
		return err
	}
	log, stop := settings.Telemetry.Start("server", "all-in-one")
	defer stop()
	// The server outlasts the command that started it, and is no part of that command's trace.
	if err := home.Serve(tracing.Detach(a.ctx), settings, idleExit, log); err != nil {
		a.say("%v", err)
		return exitStatus(exitFailure)
	}
	return nil
}

func (a *app) downCommand() *cobra.Command {
	return a.command("down", "Stop the all-in-one server", cobra.NoArgs, func([]string) error {
		home, err := standalone.DefaultHome()
		if err != nil {
			return err
		}
		stopped, err := home.Stop(a.ctx)
		if err != nil {
			return err
		} else if !stopped {
			return a.done(map[string]bool{"stopped": false}, "no server is running in %s", home)
		}
		return a.done(map[string]bool{"stopped": true}, "stopped the server")
	})
}

func (a *app) envCommand() *cobra.Command {
	return a.command("env", "Print the all-in-one server's address and token, for eval", cobra.NoArgs, func([]string) error {
		address, err := a.ensureServer(true)
		if err != nil {
			return err
		}
		variables := map[string]string{"NATS_URL": address.NATSURL(), "NATS_TOKEN": address.Token, "BERTH_HTTP": address.HTTPURL(), "BERTH_TOKEN": address.Token}
		return a.show(variables, "export NATS_URL=%s\nexport NATS_TOKEN=%s\nexport BERTH_HTTP=%s\nexport BERTH_TOKEN=%[2]s", address.NATSURL(), address.Token, address.HTTPURL())
	})
}
