package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/natsenv"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

func (a *app) sharingCommands() []*cobra.Command {
	return []*cobra.Command{a.mcpCommand(), a.consoleCommand(), a.previewCommand(), a.publishCommand(), a.unpublishCommand()}
}

func (a *app) publishCommand() *cobra.Command {
	ttlMS := new(time.Hour.Milliseconds())
	command := a.readingAction("publish PATH...", "Print a link to a copy of a file, which expires", cobra.MinimumNArgs(1), func(w client.Workspace, paths []string) error {
		if *ttlMS < 1000 {
			return invalid("--ttl is from 1s to 7d")
		}
		for _, path := range paths {
			link, err := w.Publish(a.ctx, api.PublishRequest{Path: api.Text(path), TTLMS: *ttlMS})
			if err == nil {
				err = a.show(link, "%s", link.URL)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	command.Flags().Func("ttl", "the `duration` for which the link works, up to 7d (default: 1h)", milliseconds(&ttlMS))
	return command
}

func (a *app) unpublishCommand() *cobra.Command {
	return a.workspaceAction("unpublish", "End all of a workspace's published links", cobra.NoArgs, func(w client.Workspace, _ []string) error {
		ended, err := w.Unpublish(a.ctx)
		if err != nil {
			return err
		}
		return a.done(ended, "links ended: %d", ended.Links)
	})
}

func (a *app) previewCommand() *cobra.Command {
	ttlMS := new((8 * time.Hour).Milliseconds())
	command := a.command("preview PORT", "Print a link to a web server in a workspace's machine", cobra.ExactArgs(1), func(args []string) error {
		port, err := strconv.ParseUint(args[0], 10, 16)
		if err != nil || *ttlMS < 1000 {
			return invalid("give a port from 1 to 65535, and a --ttl from 1s to 7d")
		}
		var preview gateway.Preview
		if err := a.post("/v1/workspaces/"+url.PathEscape(a.workspace())+"/previews", map[string]any{"port": port, "ttl_ms": *ttlMS}, &preview); err != nil {
			return err
		}
		return a.show(preview, "%s", preview.URL)
	})
	command.Flags().Func("ttl", "the `duration` for which the link works, up to 7d (default: 8h)", milliseconds(&ttlMS))
	return command
}

// findGateway returns the gateway's origin, and the identity that the caller has on NATS.
func (a *app) findGateway() (origin string, as natsenv.Credential, err error) {
	if !a.remote() {
		address, err := a.ensureServer(true)
		if err != nil {
			return "", as, err
		}
		return address.HTTPURL(), natsenv.Credential{Token: cmp.Or(os.Getenv("NATS_TOKEN"), os.Getenv("BERTH_TOKEN"), address.Token)}, nil
	}
	if origin = os.Getenv("BERTH_HTTP"); !strings.HasPrefix(origin, "http://") && !strings.HasPrefix(origin, "https://") {
		return "", as, invalid("set BERTH_HTTP to the URL of the fleet's gateway")
	}
	if as, err = natsenv.CredentialOf(a.natsContext); err != nil || as != (natsenv.Credential{}) {
		return origin, as, err
	} else if cmp.Or(a.natsContext, os.Getenv("NATS_CONTEXT")) != "" { // BERTH_TOKEN may be somebody else's.
		return "", as, invalid("the gateway takes a token or a password, and the context has neither")
	}
	return origin, natsenv.Credential{Token: os.Getenv("BERTH_TOKEN")}, nil
}

func (a *app) gatewayRequest(method, path string, body io.Reader) (*http.Request, error) {
	origin, as, err := a.findGateway()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(a.ctx, method, strings.TrimSuffix(origin, "/")+path, body)
	if err != nil {
		return nil, err
	} else if as.Token != "" {
		request.Header.Set("Authorization", "Bearer "+as.Token)
	} else {
		request.SetBasicAuth(as.User, as.Password)
	}
	return request, nil
}

func (a *app) post(path string, body, reply any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := a.gatewayRequest(http.MethodPost, path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var refusal gateway.Refusal
	if answer := json.NewDecoder(io.LimitReader(response.Body, 1<<20)); response.StatusCode == http.StatusOK {
		return answer.Decode(reply)
	} else if answer.Decode(&refusal) != nil || refusal.Error.Code == "" {
		return fmt.Errorf("%s answers %s: is that the gateway?", request.URL.Host, response.Status)
	}
	return &refusal.Error
}
