package cli

import (
	"cmp"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/gateway"
)

func (a *app) consoleCommand() *cobra.Command {
	command := a.command("console", "Print a link that signs in to the web console", cobra.NoArgs, func([]string) error {
		var login gateway.Login
		if err := a.post("/v1/logins", struct{}{}, &login); err != nil {
			return err
		}
		if workspace := cmp.Or(a.workspaceName, os.Getenv("BERTH_WORKSPACE")); workspace != "" {
			login.URL = strings.Replace(login.URL, "#/", "#/workspaces/"+url.PathEscape(workspace), 1)
		}
		a.aside("open this link within five minutes; it works once")
		return a.show(login, "%s", login.URL)
	})
	command.Long = "Print a link that signs in to the web console as you, for 12 hours. It works once, within five minutes.\n" +
		"For a fleet, set BERTH_HTTP to the URL of its gateway."
	return command
}
