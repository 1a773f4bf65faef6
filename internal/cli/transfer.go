package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/standalone"
	"github.com/berth/berth/pkg/client"
)

func (a *app) importCommand() *cobra.Command {
	var opts client.ImportOptions
	command := a.workspaceAction("import DIR|ARCHIVE|-", "Copy a directory or an archive in, as one commit", cobra.ExactArgs(1), func(w client.Workspace, args []string) error {
		imported, err := a.importFrom(w, args[0], opts)
		if err != nil {
			return err
		}
		return a.done(imported, "imported %s files, %s (%s sent); %s is at revision %d",
			humanize.Comma(imported.Files), size(imported.Bytes), size(imported.SentBytes), a.workspace(), imported.Revision)
	})
	command.Long = "Copy a directory, or a tar, tar.gz or zip archive, over what the workspace holds, as one commit.\n" +
		"Everything is copied, ignored files too. With -, the archive comes on standard input."
	command.Flags().BoolVar(&opts.Delete, "delete", false, "remove what the source lacks")
	command.Flags().BoolVar(&opts.Resend, "resend", false, "send unchanged files too, which repairs damaged ones")
	excludeFlag(command, &opts.Exclude)
	return command
}

func (a *app) importFrom(w client.Workspace, source string, opts client.ImportOptions) (client.Imported, error) {
	erase := func() {}
	if takesEscapes(a.stderr) {
		var shown time.Time
		erase = func() { fmt.Fprint(a.stderr, "\r\x1b[K") }
		opts.Progress = func(so client.Imported) {
			if time.Since(shown) > 100*time.Millisecond {
				shown = time.Now()
				fmt.Fprintf(a.stderr, "\rimporting: %s files, %s\x1b[K", humanize.Comma(so.Files), size(so.Bytes))
			}
		}
	}
	defer erase()
	opts.Warn = func(message string) {
		erase()
		a.say("%s", message)
	}
	if source == "-" {
		return w.ImportArchive(a.ctx, a.interruptible(a.stdin), opts)
	}
	file, err := os.Open(source)
	if err != nil {
		return client.Imported{}, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.IsDir() {
		return w.ImportArchive(a.ctx, file, opts)
	}
	if inside := homeInside(source); inside != "" {
		opts.Warn(fmt.Sprintf("skipped %q: it is BERTH_HOME, which holds the server's credentials and every workspace", inside))
		opts.Exclude = append(opts.Exclude, "/"+globCharacter.ReplaceAllString(inside, `\$0`))
	}
	return w.ImportDir(a.ctx, source, opts)
}

var globCharacter = regexp.MustCompile(`[\\*?\[ ]`)

// homeInside returns where BERTH_HOME lies below a directory, if it does.
func homeInside(dir string) string {
	home, err := standalone.DefaultHome()
	realHome, homeErr := filepath.EvalSymlinks(string(home))
	absolute, absErr := filepath.Abs(dir)
	realDir, dirErr := filepath.EvalSymlinks(absolute)
	relative, relErr := filepath.Rel(realDir, realHome)
	if errors.Join(err, homeErr, absErr, dirErr, relErr) != nil || !filepath.IsLocal(relative) || relative == "." {
		return ""
	}
	return relative
}

var archiveSuffixes = map[string]string{".tar": "tar", ".tar.gz": "tar.gz", ".tgz": "tar.gz", ".zip": "zip"}

func (a *app) exportCommand() *cobra.Command {
	var opts client.ExportOptions
	var format string
	command := a.readingAction("export DIR|ARCHIVE|-", "Copy a revision out, to a directory or an archive", cobra.ExactArgs(1), func(w client.Workspace, args []string) error {
		target := args[0]
		opts.Warn = func(message string) { a.say("%s; --set-id keeps them", message) }
		if target == "-" {
			return w.ExportArchive(a.ctx, a.stdout, cmp.Or(format, "tar"), opts)
		}
		for suffix, named := range archiveSuffixes {
			if format == "" && strings.HasSuffix(strings.ToLower(target), suffix) {
				format = named
			}
		}
		var err error
		if format == "" {
			err = w.ExportDir(a.ctx, target, opts)
		} else {
			err = a.exportArchive(w, target, format, opts)
		}
		if !opts.Overwrite && (errors.Is(err, syscall.ENOTEMPTY) || errors.Is(err, syscall.EEXIST)) {
			err = fmt.Errorf("%w: pass --force to write over it, or use berth apply for a checkout", err)
		}
		return err
	})
	command.Long = "Copy a revision to a directory, or to an archive if the name ends in .tar, .tar.gz, .tgz or .zip.\nWith -, a tar stream goes to standard output."
	command.Flags().StringVar(&format, "format", "", "write an archive in this `format`: tar, tar.gz or zip")
	command.Flags().BoolVar(&opts.Overwrite, "force", false, "write over an archive, or into a directory that is not empty")
	command.Flags().BoolVar(&opts.SetID, "set-id", false, "keep the set-user-ID and set-group-ID bits of files in a directory")
	excludeFlag(command, &opts.Exclude)
	return command
}

// exportArchive gives the file its name only once it is whole.
func (a *app) exportArchive(w client.Workspace, target, format string, opts client.ExportOptions) error {
	if _, err := os.Lstat(target); err == nil && !opts.Overwrite {
		return &os.PathError{Op: "export to", Path: target, Err: syscall.EEXIST}
	}
	file, err := os.OpenFile(fmt.Sprintf("%s.%d.partial", target, os.Getpid()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(w.ExportArchive(a.ctx, file, format, opts), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), target)
}

func (a *app) applyCommand() *cobra.Command {
	var opts client.ApplyOptions
	command := a.workspaceAction("apply DIR", "Bring what changed since the import back into a checkout", cobra.ExactArgs(1), func(w client.Workspace, args []string) error {
		opts.Warn = func(message string) { a.say("%s; --git-settings lets it through", message) }
		changes, err := w.Apply(a.ctx, args[0], opts)
		if err != nil {
			return err
		} else if len(changes) == 0 && !a.json {
			a.say("nothing to apply")
		}
		_, err = showAll(a, each(changes), changeLine)
		return err
	})
	command.Long = "Bring into a directory what the workspace changed since it was imported, or last applied to.\n" +
		"If you changed any of the same files meanwhile, nothing is written, and they are named."
	command.Flags().BoolVar(&opts.DryRun, "dry-run", false, "check and list the changes, and write nothing")
	command.Flags().BoolVar(&opts.GitSettings, "git-settings", false, "apply git's hooks and configuration too, which then run on this machine")
	excludeFlag(command, &opts.Exclude)
	return command
}
