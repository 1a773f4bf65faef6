package texttest

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/internal/tools/proc"
	"github.com/berth/berth/internal/tools/tooltest"
)

// WithShell adds just enough of bash -c to put files behind the standard streams:
// "exec <in >out; command; command".
func WithShell(t testing.TB, tools tooltest.Tools) tooltest.Tools {
	modes := map[string]int{"<": os.O_RDONLY, ">": os.O_WRONLY | os.O_CREATE | os.O_TRUNC, ">>": os.O_WRONLY | os.O_APPEND}
	tools = maps.Clone(tools)
	tools["bash"] = func(p *proc.Proc) (status int) {
		commands := strings.Split(p.Args[2], "; ")
		var child proc.Child
		for _, redirection := range strings.Fields(commands[0])[1:] {
			name := strings.TrimLeft(redirection, "<>")
			file, err := p.FS.OpenFile(name, modes[strings.TrimSuffix(redirection, name)], 0o666)
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			if redirection[0] == '<' {
				child.Stdin = file
			} else {
				child.Stdout = file
			}
		}
		for _, command := range commands[1:] {
			child.Args = tooltest.Words(t, command)
			status = p.Spawn(child)
		}
		return status
	}
	return tools
}
