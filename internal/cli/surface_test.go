package cli

import (
	"testing"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/testenv"
)

func TestNoCommandOrFlagIsWithdrawn(t *testing.T) {
	var names []string
	for _, command := range tree(newRoot()) {
		path := command.CommandPath()
		names = append(names, path)
		for _, alias := range command.Aliases {
			names = append(names, command.Parent().CommandPath()+" "+alias)
		}
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if names = append(names, path+" --"+flag.Name); flag.Shorthand != "" {
				names = append(names, path+" -"+flag.Shorthand)
			}
		})
	}
	testenv.KeepSurface(t, "testdata/surface.txt", names)
}
