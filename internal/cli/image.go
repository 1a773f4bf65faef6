package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/image/source"
	"github.com/berth/berth/internal/machine/kernel"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

func (a *app) imageCommand() *cobra.Command {
	return a.group("image", "Build, import, list and delete the images of Linux machines",
		a.buildImageCommand(), a.importImageCommand(),
		a.clientCommand("ls", "List images", cobra.NoArgs, func(berth *client.Client, _ []string) error {
			images, err := berth.Images(a.ctx)
			if err != nil {
				return err
			}
			_, err = showAll(a, func(yield func(api.Image, error) bool) {
				for _, image := range images {
					if !yield(image, nil) {
						return
					}
				}
			}, imageLine)
			return err
		}),
		a.clientCommand("rm NAME...", "Delete images", cobra.MinimumNArgs(1), func(berth *client.Client, args []string) error {
			return eachPath(args, func(name string) error { return berth.DeleteImage(a.ctx, name) })
		}),
	)
}

func imageLine(image api.Image) string {
	line := fmt.Sprintf("%-24s revision %-3d %9s entries %9s  %s", image.Name, image.Revision, humanize.Comma(image.Entries), size(image.Bytes), clock(image.Updated))
	if image.Shared {
		line += "  shared"
	}
	if image.NoIsolate {
		line += "  no-isolate"
	}
	return line + "  " + safe(image.Source)
}

func architectureFlag(command *cobra.Command, into *string) {
	command.Flags().StringVar(into, "arch", runtime.GOARCH, "the workers' `architecture`")
}

func (a *app) importImageCommand() *cobra.Command {
	var settings api.ImageSettings
	var architecture string
	command := a.clientCommand("import NAME SOURCE", "Make or replace an image", cobra.ExactArgs(2), func(berth *client.Client, args []string) error {
		if settings.Source = args[1]; !strings.HasPrefix(args[1], source.RegistryPrefix) {
			settings.Source = filepath.Base(args[1])
		}
		return a.importImage(berth, args[0], args[1], architecture, settings)
	})
	command.Long = "Make or replace an image. SOURCE is docker://REFERENCE for a registry; an OCI layout or archive; an archive of\n" +
		"docker save; or a root filesystem, as a directory or a tar archive. With -, the archive comes on standard input."
	flags := command.Flags()
	flags.StringArrayVarP(&settings.Env, "env", "e", nil, "set a variable, `K=V`, besides the image's own")
	flags.BoolVar(&settings.NoIsolate, "no-isolate", false, "run the image's shell jobs on Linux only")
	flags.BoolVar(&settings.Shared, "shared", false, "offer the image to every tenant")
	architectureFlag(command, &architecture)
	return command
}

func (a *app) importImage(berth *client.Client, name, from, architecture string, settings api.ImageSettings) (err error) {
	var image *source.Image
	if from == "-" {
		image, err = source.Read(a.interruptible(a.stdin), architecture)
	} else {
		image, err = source.Open(a.ctx, from, architecture)
	}
	if err != nil {
		return invalid("%v", err)
	}
	defer image.Close()
	settings.Env = slices.Concat(image.Env, settings.Env)
	revision, err := berth.PutImage(a.ctx, name, settings, image.Layers())
	if err != nil {
		return err
	}
	return a.done(map[string]any{"name": name, "revision": revision}, "the image %s is at revision %d", name, revision)
}

func (a *app) buildImageCommand() *cobra.Command {
	var debian source.Debian
	command := a.clientCommand("build [NAME]", "Make the default image and the guest kernel, from Debian", cobra.MaximumNArgs(1), func(berth *client.Client, args []string) error {
		if _, err := berth.Images(a.ctx); err != nil { // Before minutes of work.
			return err
		}
		dir, err := os.MkdirTemp("", "berth-image-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir) //nolint:errcheck // It is among the temporary files.
		debian.Progress = a.stderr
		archive, unpacked, err := debian.Build(a.ctx, dir)
		if err != nil {
			return err
		}
		// A server that was started for this command may have ended while it was idle.
		a.conn.Close()
		if berth, err = a.connect(); err != nil {
			return err
		}
		settings := api.ImageSettings{Source: "Debian 12", Env: []string{source.DebianPath}}
		if len(args) == 1 {
			return a.importImage(berth, args[0], archive, debian.Architecture, settings)
		}
		settings.Shared = true
		if err := a.importImage(berth, api.ImageDefault, archive, debian.Architecture, settings); err != nil {
			return err
		}
		extracted := filepath.Join(dir, "kernel")
		if err := kernel.Extract(unpacked, extracted); err != nil {
			return err
		}
		return a.importImage(berth, api.ImageKernel, extracted, debian.Architecture, api.ImageSettings{Source: settings.Source})
	})
	command.Long = "Make the default image, which every tenant gets, and the kernel of virtual machines. With NAME, make only an\n" +
		"image of that name. It needs mmdebstrap, and takes a few minutes."
	command.Flags().StringSliceVar(&debian.Packages, "package", nil, "also install these Debian `packages`")
	command.Flags().StringVar(&debian.Mirror, "mirror", "", "the `URL` of the Debian mirror to build from, which the image does not keep")
	architectureFlag(command, &debian.Architecture)
	return command
}

func (a *app) resetMachineCommand() *cobra.Command {
	return a.clientCommand("reset-machine NAME", "End a workspace's Linux machine, and forget all it had outside /workspace", cobra.ExactArgs(1), func(berth *client.Client, args []string) error {
		if args[0] == "" {
			return &api.Error{Code: api.CodeInvalidName, Message: "invalid workspace name: it is empty"}
		}
		return berth.Workspace(args[0]).ResetMachine(a.ctx)
	})
}
