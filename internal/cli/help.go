package cli

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/version"
)

const usageTemplate = `{{heading "Usage"}}
  {{if .HasAvailableSubCommands}}{{.CommandPath}} COMMAND{{else}}{{.UseLine}}{{end}}

{{heading "Examples"}}
{{.Example}}
{{- range $group := .Groups}}

{{heading .Title}}
{{- range $.Commands}}{{if and (eq .GroupID $group.ID) (not .Hidden)}}
  {{rpad .Name 12}} {{.Short}}{{end}}{{end}}
{{- end}}
{{- if and .HasAvailableSubCommands (not .Groups)}}

{{heading "Commands"}}
{{- range .Commands}}
  {{rpad .Name .NamePadding}}  {{.Short}}{{end}}
{{- end}}

{{heading "Flags"}}
{{flags .LocalFlags}}
{{- if .HasAvailableInheritedFlags}}

{{heading "Common flags"}}
{{flags .InheritedFlags}}
{{- end}}
{{- if .HasAvailableSubCommands}}

{{.CommandPath}} COMMAND --help says more about each.
{{- end}}
`

// otherNames are what people type who know other tools.
var otherNames = map[string][]string{
	"exec": {"run", "sh", "shell"}, "jobs": {"ps"}, "read": {"cat"}, "symlink": {"ln"}, "log": {"history"}, "undo": {"revert"}, "fork": {"branch", "clone"},
	"import": {"init", "push", "upload"}, "export": {"pull", "download"}, "up": {"start", "serve"}, "down": {"stop"}, "console": {"ui", "web", "dashboard", "login"},
	"workspace": {"workspaces", "ws"}, "image": {"images"}, "token": {"tokens"}, "secret": {"secrets"}, "tenant": {"tenants"}, "ls": {"list"}, "rm": {"delete", "remove"},
}

// tree yields a command and all below it, each with its path after "berth".
func tree(command *cobra.Command) iter.Seq2[string, *cobra.Command] {
	return func(yield func(string, *cobra.Command) bool) {
		for queue := []*cobra.Command{command}; len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
			if !yield(pathOf(queue[0]), queue[0]) {
				return
			}
		}
	}
}

func pathOf(command *cobra.Command) string {
	_, path, _ := strings.Cut(command.CommandPath(), " ")
	return path
}

// addHelp gives a finished tree of commands its help, and its words for a wrong use.
func (a *app) addHelp(root *cobra.Command, group string) {
	cobra.AddTemplateFunc("heading", func(title string) string { return bold.on(a.stdout, title+":") })
	cobra.AddTemplateFunc("flags", flagList)
	root.SetUsageTemplate(usageTemplate)
	root.Version = version.Current().Version
	root.Flags().Bool("version", false, "show which build this is")
	root.SetVersionTemplate(version.Line("berth") + "\n")
	root.SetCompletionCommandGroupID(group)
	root.InitDefaultCompletionCmd()
	help := a.command("help [COMMAND]", "Show a command's flags and examples", cobra.ArbitraryArgs, func(args []string) error {
		command, rest, _ := root.Find(args)
		if len(rest) > 0 && command.HasSubCommands() {
			a.running = false
			return unknownCommand(command, rest[0])
		}
		command.InitDefaultHelpFlag()
		return command.Help()
	})
	help.GroupID = group
	root.SetHelpCommand(help)
	root.InitDefaultHelpCmd()
	root.RunE = func(*cobra.Command, []string) error { return root.Help() }
	for path, command := range tree(root) {
		if example, ok := examples[path]; ok {
			command.Example = "  " + strings.Join(example, "\n  ")
		}
		command.SuggestFor, command.SuggestionsMinimumDistance, command.DisableFlagsInUseLine = otherNames[command.Name()], 2, true
		command.Args = plainly(command.Args)
		if path == "completion" {
			command.Short, command.RunE = "Print the script that has a shell complete commands, workspaces, jobs and paths", needsCommand
		}
	}
}

// flagList is pflag's, without the "[=true|false]" that it puts after every switch.
func flagList(flags *pflag.FlagSet) string {
	var list strings.Builder
	table := tabwriter.NewWriter(&list, 0, 0, 3, ' ', 0)
	for line := range strings.Lines(flags.FlagUsages()) {
		name, usage, _ := strings.Cut(line[len("  -x, "):], "  ")
		fmt.Fprintf(table, "%s%s\t%s\n", line[:len("  -x, ")], strings.TrimSuffix(name, "[=true|false]"), strings.TrimSpace(usage))
	}
	_ = table.Flush() // A Builder takes everything.
	return strings.TrimSuffix(list.String(), "\n")
}

// plainly rewords cobra's complaints about arguments.
func plainly(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if command.HasSubCommands() && len(args) > 0 {
			return unknownCommand(command, args[0])
		} else if check == nil {
			return nil
		}
		err := check(command, args)
		_, wanted, _ := strings.Cut(command.Use, " ")
		switch {
		case err == nil:
			return nil
		case wanted == "":
			return fmt.Errorf("%s takes no arguments, and was given %.100q", pathOf(command), args[0])
		case strings.Contains(err.Error(), "arg(s)"):
			return fmt.Errorf("%s takes %s, and was given %s", pathOf(command), wanted, argumentCount(len(args)))
		}
		return err
	}
}

func argumentCount(count int) string {
	switch count {
	case 0:
		return "nothing"
	case 1:
		return "one argument"
	}
	return fmt.Sprint(count, " arguments")
}

func unknownCommand(parent *cobra.Command, name string) error {
	guesses := parent.SuggestionsFor(name)
	if meant := slices.IndexFunc(guesses, func(guess string) bool { return slices.Contains(otherNames[guess], name) }); meant >= 0 {
		guesses = guesses[meant : meant+1]
	} else if len(guesses) == 0 {
		return fmt.Errorf("there is no command %.100q", name)
	}
	return fmt.Errorf("there is no command %.100q: did you mean %s %s?", name, parent.CommandPath(), strings.Join(guesses[:min(len(guesses), 3)], " or "))
}

func needsCommand(group *cobra.Command, _ []string) error {
	var names []string
	for _, command := range group.Commands() {
		names = append(names, command.Name())
	}
	return fmt.Errorf("%s needs one of: %s", pathOf(group), strings.Join(names, ", "))
}

func (a *app) versionCommand() *cobra.Command {
	return a.command("version", "Show which build this is", cobra.NoArgs, func([]string) error {
		return a.show(version.Current(), "%s", version.Line("berth"))
	})
}
