package cli

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

type mountLine struct {
	Path   string `json:"path"`
	Source string `json:"source"`
}

func (a *app) showMounts(mounts mount.Set) error {
	for _, name := range slices.Sorted(maps.Keys(mounts)) {
		line := mountLine{mount.Root + "/" + name, mounts[name]}
		if err := a.show(line, "%s  %s", line.Path, safe(line.Source)); err != nil {
			return err
		}
	}
	return nil
}

// mountName takes a name, or the path at which it shows.
func mountName(spelled string) (string, error) {
	name := strings.TrimSuffix(strings.TrimPrefix(spelled, mount.Root+"/"), "/")
	if strings.Contains(name, "/") {
		return "", invalid("a mount is at %s/NAME, and cannot be at %q: to have it in the workspace, make a symlink to it", mount.Root, spelled)
	}
	return name, nil
}

func (a *app) mountCommand() *cobra.Command {
	command := a.workspaceAction("mount [s3://BUCKET/PREFIX [NAME]]", "Show an S3 prefix read-only at /mnt/NAME, or list the mounts", cobra.MaximumNArgs(2), func(w client.Workspace, args []string) error {
		if len(args) == 0 {
			info, err := w.Info(a.ctx)
			if err != nil {
				return err
			}
			mounts, err := mount.FromLabels(info.Labels)
			return cmp.Or(err, a.showMounts(mounts))
		}
		name, err := mountName(append(args, path.Base(args[0]))[1])
		if err != nil {
			return err
		} else if args[0] == "" { // An empty label would remove the mount.
			return invalid("the source is empty: use s3://BUCKET or s3://BUCKET/PREFIX")
		}
		labels := map[string]string{mount.LabelPrefix + name: args[0]}
		mounts, err := mount.FromLabels(labels)
		if err != nil {
			return invalid("%v", err)
		} else if _, err := w.Configure(a.ctx, api.ConfigureWorkspaceRequest{Labels: labels}); err != nil {
			return err
		}
		return a.showMounts(mounts)
	})
	command.Long = "Show an S3 prefix read-only at /mnt/NAME, to all of a workspace's jobs and file calls, and to its forks'. Nothing is copied.\n" +
		"NAME defaults to the prefix's last name. Policy must allow the source. Without arguments, list the mounts."
	return command
}

func (a *app) unmountCommand() *cobra.Command {
	return a.workspaceAction("unmount NAME...", "Remove mounts", cobra.MinimumNArgs(1), func(w client.Workspace, args []string) error {
		info, err := w.Info(a.ctx)
		if err != nil {
			return err
		}
		request := api.ConfigureWorkspaceRequest{Labels: map[string]string{}}
		for _, spelled := range args {
			name, err := mountName(spelled)
			if err != nil {
				return err
			} else if info.Labels[mount.LabelPrefix+name] == "" {
				return &api.Error{Code: api.CodeNotFound, Message: "there is no mount " + safe(name) + ": berth mount lists them"}
			}
			request.Labels[mount.LabelPrefix+name] = ""
		}
		_, err = w.Configure(a.ctx, request)
		return err
	})
}
