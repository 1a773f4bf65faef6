package cli

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"path"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/client"
)

func parseMode(text string) (*api.Mode, error) {
	if text == "" {
		return nil, nil
	}
	mode, err := strconv.ParseUint(text, 8, 12)
	if err != nil {
		return nil, invalid("the mode %q is not an octal number such as 644", text)
	}
	return new(api.Mode(mode)), nil
}

// changeEach makes one commit of the same operation on each path.
func (a *app) changeEach(w client.Workspace, op api.Op, paths []string) error {
	ops := make([]api.Op, len(paths))
	for i, path := range paths {
		ops[i], ops[i].Path = op, api.Text(path)
	}
	return a.committed(w.Change(a.ctx, ops...))
}

func ifVersionFlag(command *cobra.Command, op *api.Op) {
	command.Flags().StringVar(&op.IfVersion, "if-version", "", "only if the file is still at this `version`, which stat gives")
}

func (a *app) writeCommand() *cobra.Command {
	var op api.Op
	var mode string
	command := a.workspaceAction("write PATH", "Write standard input to a file", cobra.ExactArgs(1), func(w client.Workspace, args []string) (err error) {
		if op.Mode, err = parseMode(mode); err != nil {
			return err
		}
		op.Path = api.Text(args[0])
		return a.committed(w.Write(a.ctx, op, a.interruptible(a.stdin)))
	})
	command.Flags().BoolVarP(&op.Append, "append", "a", false, "add to the file's end")
	command.Flags().BoolVar(&op.Exclusive, "exclusive", false, "only if the file does not exist")
	command.Flags().StringVar(&mode, "mode", "", "set the `mode`, in octal")
	ifVersionFlag(command, &op)
	return command
}

func (a *app) editCommand() *cobra.Command {
	op := api.Op{Do: api.DoEdit}
	var olds, news []string
	var all bool
	command := a.workspaceAction("edit PATH [OLD NEW]...", "Replace exact text in a file", cobra.MinimumNArgs(1), func(w client.Workspace, args []string) error {
		if len(args)%2 == 0 || len(olds) != len(news) || len(olds)+len(args) == 1 {
			return invalid("give each old text with its new one: berth edit PATH OLD NEW")
		}
		for i := 1; i < len(args); i += 2 {
			olds, news = append(olds, args[i]), append(news, args[i+1])
		}
		for i := range olds {
			op.Replacements = append(op.Replacements, api.Replacement{Old: api.Text(olds[i]), New: api.Text(news[i]), All: all})
		}
		return a.changeEach(w, op, args[:1])
	})
	command.Long = "Replace exact text in a file, leaving every other byte as it is. Each old text must occur once, or nothing changes."
	command.Flags().StringArrayVar(&olds, "old", nil, "`text` to replace")
	command.Flags().StringArrayVar(&news, "new", nil, "`text` to put in its place")
	command.Flags().BoolVar(&all, "all", false, "replace every occurrence")
	ifVersionFlag(command, &op)
	return command
}

func (a *app) mkdirCommand() *cobra.Command {
	op := api.Op{Do: api.DoMkdir}
	command := a.workspaceAction("mkdir PATH...", "Make directories", cobra.MinimumNArgs(1), func(w client.Workspace, args []string) error {
		return a.changeEach(w, op, args)
	})
	command.Flags().BoolVarP(&op.Recursive, "parents", "p", false, "make missing parents too, and accept a directory that exists")
	return command
}

func (a *app) rmCommand() *cobra.Command {
	op := api.Op{Do: api.DoRemove}
	command := a.workspaceAction("rm PATH...", "Remove files and empty directories", cobra.MinimumNArgs(1), func(w client.Workspace, args []string) error {
		return a.changeEach(w, op, args)
	})
	command.Flags().BoolVarP(&op.Recursive, "recursive", "r", false, "remove directories with all that is in them")
	command.Flags().BoolVarP(&op.MissingOK, "force", "f", false, "accept a path that does not exist")
	ifVersionFlag(command, &op)
	return command
}

// pairCommand returns mv or cp. As with the shell's, a target that is a directory takes the sources inside it.
func (a *app) pairCommand(name, do, short string) *cobra.Command {
	var exclusive, exact bool
	command := a.workspaceAction(name+" SOURCE... TARGET", short, cobra.MinimumNArgs(2), func(w client.Workspace, args []string) error {
		sources, target := args[:len(args)-1], args[len(args)-1]
		stat, err := w.Stat(a.ctx, target)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		into := stat.Type == api.TypeDir && !exact
		if len(sources) > 1 && !into {
			return &api.Error{Code: "ENOTDIR", Message: strconv.Quote(target) + " is not a directory"}
		}
		ops := make([]api.Op, len(sources))
		for i, source := range sources {
			if ops[i] = (api.Op{Do: do, Path: api.Text(source), To: api.Text(target), Exclusive: exclusive}); into {
				ops[i].To += api.Text("/" + path.Base(source))
			}
		}
		return a.committed(w.Change(a.ctx, ops...))
	})
	command.Flags().BoolVarP(&exclusive, "no-clobber", "n", false, "refuse to replace anything")
	command.Flags().BoolVarP(&exact, "no-target-directory", "T", false, "take the target as the new name, even if it is a directory")
	if do == api.DoCopy {
		acceptHabit(command, "recursive", "r")
	}
	return command
}

func (a *app) symlinkCommand() *cobra.Command {
	return a.workspaceAction("symlink TARGET PATH", "Make a symlink", cobra.ExactArgs(2), func(w client.Workspace, args []string) error {
		return a.changeEach(w, api.Op{Do: api.DoSymlink, Target: api.Text(args[0])}, args[1:])
	})
}

func (a *app) chmodCommand() *cobra.Command {
	return a.workspaceAction("chmod MODE PATH...", "Set modes, in octal", cobra.MinimumNArgs(2), func(w client.Workspace, args []string) error {
		mode, err := parseMode(args[0])
		if err != nil {
			return err
		}
		return a.changeEach(w, api.Op{Do: api.DoChmod, Mode: mode}, args[1:])
	})
}

func (a *app) batchCommand() *cobra.Command {
	var message string
	command := a.workspaceAction("batch", "Make the operations on standard input one commit", cobra.NoArgs, func(w client.Workspace, _ []string) error {
		batch := w.Batch(a.ctx, message)
		defer batch.Abort()
		input := json.NewDecoder(transform.NewReader(a.interruptible(a.stdin), unicode.BOMOverride(transform.Nop)))
		input.DisallowUnknownFields()
		for count := 1; ; count++ {
			var op api.Op
			if err := input.Decode(&op); errors.Is(err, io.EOF) {
				return a.committed(batch.Commit())
			} else if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field == "" {
				return invalid("operation %d is a JSON %s: give one object for each operation, as jq -c '.[]' makes of an array", count, wrong.Value)
			} else if err != nil {
				return invalid("operation %d: %v", count, err)
			}
			if err := batch.Add(op, nil); err != nil {
				return err
			}
		}
	})
	command.Flags().StringVarP(&message, "message", "m", "", "the `text` that the log shows for the commit")
	return command
}
