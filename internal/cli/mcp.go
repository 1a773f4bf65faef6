package cli

import (
	"crypto/rand"
	"net"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/mcp"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/pkg/client"
	"github.com/berth/berth/pkg/jetstreamfs"
)

func (a *app) mcpCommand() *cobra.Command {
	var config mcp.Config
	var address string
	command := a.command("mcp", "Give an agent a workspace, by the Model Context Protocol", cobra.NoArgs, func([]string) error {
		config.Workspace, config.Connect = a.workspace(), a.reconnecting()
		if err := jetstreamfs.CheckName("workspace", config.Workspace); err != nil {
			return invalid("%v", err)
		}
		berth, err := config.Connect()
		if err != nil {
			return err
		}
		info, _ := berth.Workspace(config.Workspace).Info(a.ctx) // It need not exist yet.
		config.HasMounts = mount.Any(info.Labels)
		server := mcp.New(a.ctx, config)
		if address == "" {
			return server.ServeStdio(a.stdin, a.stdout)
		}
		return a.serveMCP(server, address)
	})
	flags := command.Flags()
	flags.BoolVar(&config.ReadOnly, "read-only", false, "offer only the tools that change nothing")
	flags.StringSliceVar(&config.Others, "workspaces", nil, "`names` of other workspaces that the agent may use, in which * stands for anything")
	flags.StringVar(&address, "http", "", "serve Streamable HTTP at this `address`, to the bearer of BERTH_MCP_TOKEN, instead of stdio")
	return command
}

// reconnecting returns a source of clients for a command that may outlast its connection, or an idle all-in-one server.
func (a *app) reconnecting() func() (*client.Client, error) {
	var mu sync.Mutex
	return func() (*client.Client, error) {
		mu.Lock()
		defer mu.Unlock()
		if a.conn == nil || a.conn.IsClosed() {
			return a.connect()
		}
		return client.New(a.conn), nil
	}
}

func (a *app) serveMCP(server *mcp.Server, address string) error {
	if strings.HasPrefix(address, ":") { // Every interface must be asked for by name.
		address = "127.0.0.1" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return invalid("%v", err)
	}
	url, token := "http://"+listener.Addr().String()+mcp.Path, os.Getenv("BERTH_MCP_TOKEN")
	if token != "" {
		err = a.show(map[string]string{"url": url}, "%s", url)
	} else {
		token = rand.Text()
		err = a.show(map[string]string{"url": url, "token": token}, "%s\nAuthorization: Bearer %s", url, token)
	}
	if err != nil {
		return err
	}
	return server.ServeStreamable(listener, token)
}
