package cli

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

func (a *app) fileCommands() []*cobra.Command {
	return []*cobra.Command{
		a.readCommand(), a.writeCommand(), a.editCommand(), a.lsCommand(), a.statCommand(), a.findCommand(), a.grepCommand(), a.mkdirCommand(),
		a.rmCommand(), a.pairCommand("mv", api.DoMove, "Move or rename, atomically"), a.pairCommand("cp", api.DoCopy, "Copy a file or a tree, in constant time"),
		a.symlinkCommand(), a.chmodCommand(), a.batchCommand(), a.watchCommand(),
	}
}

// eachPath runs a command on each of its paths, or on the workspace's top if it has none.
func eachPath(paths []string, run func(path string) error) error {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	for _, path := range paths {
		if err := run(path); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) readCommand() *cobra.Command {
	var offset, length int64
	command := a.readingAction("read PATH...", "Print files", cobra.MinimumNArgs(1), func(w client.Workspace, args []string) error {
		if offset < 0 || length < -1 {
			return invalid("the offset and the length cannot be negative")
		}
		return eachPath(args, func(path string) error {
			file, err := w.Open(a.ctx, path)
			if err != nil {
				return err
			}
			rest := max(0, file.Entry.Size-offset)
			if length >= 0 {
				rest = min(rest, length)
			}
			_, err = io.CopyBuffer(struct{ io.Writer }{a.stdout}, io.NewSectionReader(file, offset, rest), make([]byte, 1<<20))
			return err
		})
	})
	command.Flags().Int64Var(&offset, "offset", 0, "start at this `byte`")
	command.Flags().Int64Var(&length, "length", -1, "print at most this many `bytes` (default: all)")
	command.Flag("length").DefValue = "0" // Help leaves out a default of zero.
	return command
}

func longLine(entry api.Entry, name api.Text) string {
	mode := []byte(fs.FileMode(entry.Mode).Perm().String())
	mode[0] = map[string]byte{api.TypeFile: '-', api.TypeDir: 'd', api.TypeSymlink: 'l'}[entry.Type]
	line := fmt.Sprintf("%s %10d %s %s", mode, entry.Size, clock(entry.ModTime), safe(name))
	if entry.Type == api.TypeSymlink {
		line += " -> " + safe(entry.Target)
	}
	return line
}

func (a *app) lsCommand() *cobra.Command {
	var long bool
	command := a.readingAction("ls [PATH...]", "List directories", cobra.ArbitraryArgs, func(w client.Workspace, args []string) error {
		return eachPath(args, func(dir string) error {
			_, err := showAll(a, w.List(a.ctx, dir), func(entry api.Entry) string {
				name := entry.Path
				if len(args) <= 1 {
					name = api.Text(path.Base(string(name)))
				}
				if long {
					return longLine(entry, name)
				}
				return safe(name)
			})
			return err
		})
	})
	command.Flags().BoolVarP(&long, "long", "l", false, "show modes, sizes and times")
	acceptHabit(command, "all", "a")
	return command
}

func (a *app) statCommand() *cobra.Command {
	var follow bool
	command := a.readingAction("stat PATH...", "Describe paths", cobra.MinimumNArgs(1), func(w client.Workspace, args []string) error {
		describe := w.Lstat
		if follow {
			describe = w.Stat
		}
		return eachPath(args, func(path string) error {
			stat, err := describe(a.ctx, path)
			if err != nil {
				return err
			}
			line := longLine(stat.Entry, stat.Path)
			if stat.Version != "" {
				line += "\nversion " + stat.Version
			}
			return a.show(stat, "%s", line)
		})
	})
	command.Flags().BoolVarP(&follow, "dereference", "L", false, "describe what a symlink leads to")
	return command
}

func texts(values []string) []api.Text {
	converted := make([]api.Text, len(values))
	for i, value := range values {
		converted[i] = api.Text(value)
	}
	return converted
}

// acceptHabit takes a switch of the shell's command of the same name, which asks for what this one always does.
func acceptHabit(command *cobra.Command, name, letter string) {
	command.Flags().BoolP(name, letter, false, "")
	command.Flag(name).Hidden = true
}

func excludeFlag(command *cobra.Command, patterns *[]string) {
	command.Flags().StringArrayVar(patterns, "exclude", nil, "leave out what matches this `pattern`, as in .gitignore")
}

func (a *app) findCommand() *cobra.Command {
	var request api.FindRequest
	var include, exclude []string
	command := a.readingAction("find [PATH...]", "List directories recursively", cobra.ArbitraryArgs, func(w client.Workspace, args []string) error {
		request.Filter = api.Filter{Include: texts(include), Exclude: texts(exclude)}
		request.Type = cmp.Or(map[string]string{"f": api.TypeFile, "d": api.TypeDir, "l": api.TypeSymlink}[request.Type], request.Type)
		return eachPath(args, func(path string) error {
			request.Path = api.Text(path)
			_, err := showAll(a, w.Find(a.ctx, request), func(entry api.Entry) string { return safe(entry.Path) })
			return err
		})
	})
	command.Flags().StringArrayVar(&include, "name", nil, "keep what matches this `pattern`, as in .gitignore")
	command.Flags().StringVar(&request.Type, "type", "", "keep one `type`: file, dir or symlink")
	command.Flags().IntVar(&request.Depth, "depth", 0, "go at most this many `levels` down")
	excludeFlag(command, &exclude)
	return command
}

func (a *app) grepCommand() *cobra.Command {
	var request api.GrepRequest
	var include, exclude []string
	var around int
	command := a.readingAction("grep PATTERN [PATH...]", "Search text files, with an RE2 pattern", cobra.MinimumNArgs(1), func(w client.Workspace, args []string) error {
		request.Pattern, request.Filter = api.Text(args[0]), api.Filter{Include: texts(include), Exclude: texts(exclude)}
		request.Before, request.After = cmp.Or(request.Before, around), cmp.Or(request.After, around)
		found, terminal := 0, isTerminal(a.stdout)
		err := eachPath(args[1:], func(path string) error {
			request.Path = api.Text(path)
			count, err := showAll(a, w.Grep(a.ctx, request), func(line api.Line) string { return grepLine(line, terminal) })
			found += count
			return err
		})
		if err == nil && found == 0 {
			return exitStatus(exitFailure)
		}
		return err
	})
	flags := command.Flags()
	flags.BoolVarP(&request.IgnoreCase, "ignore-case", "i", false, "ignore case")
	flags.BoolVarP(&request.Fixed, "fixed-strings", "F", false, "take the pattern as plain text")
	flags.IntVarP(&request.Before, "before-context", "B", 0, "show this many `lines` before a match")
	flags.IntVarP(&request.After, "after-context", "A", 0, "show this many `lines` after a match")
	flags.IntVarP(&around, "around", "C", 0, "show this many `lines` on both sides")
	flags.StringArrayVar(&include, "include", nil, "search only files that match this `pattern`, as in .gitignore")
	acceptHabit(command, "recursive", "r")
	acceptHabit(command, "line-number", "n")
	excludeFlag(command, &exclude)
	return command
}

func grepLine(line api.Line, terminal bool) string {
	separator, text := ":", string(line.Text)
	if line.Context {
		separator = "-"
	}
	if terminal {
		text = safe(strings.ReplaceAll(strings.TrimSuffix(text, "\r"), "\t", "    "))
	}
	if line.Truncated {
		text += "…"
	}
	return fmt.Sprint(safe(line.Path), separator, line.Number, separator, text)
}

func (a *app) watchCommand() *cobra.Command {
	var after int64
	command := a.workspaceAction("watch [PATH]", "Print changes as they are committed", cobra.MaximumNArgs(1), func(w client.Workspace, args []string) error {
		if after < 0 {
			info, err := w.Info(a.ctx)
			if after = int64(info.Revision); err != nil {
				return err
			}
		}
		for event, err := range w.Watch(a.ctx, api.WatchRequest{After: uint64(after), Path: api.Text(strings.Join(args, ""))}) {
			if err == nil {
				err = a.showEvent(event)
			}
			if a.ctx.Err() != nil {
				break
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	command.Flags().Int64Var(&after, "after", -1, "resume after this `revision` (default: the latest)")
	command.Flag("after").DefValue = "0" // Help leaves out a default of zero.
	return command
}

func (a *app) showEvent(event api.Event) error {
	if a.json {
		return writeJSON(a.stdout, event)
	}
	_, err := showAll(a, each(event.Changes), func(change api.Change) string { return fmt.Sprint(event.Number, " ", changeLine(change)) })
	if event.ChangesTruncated {
		a.say("berth diff --list %d lists the rest of that revision", event.Number)
	}
	return err
}
