package worker

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
)

const maxLabels = 32

var validLabel = regexp.MustCompile(`^([A-Za-z0-9][\w./-]{0,62})=([\w./:@+-]{0,128})$`)

// Labels are what an operator says of a worker, to tell it from others.
type Labels map[string]string

// Flags declares --label.
func (l Labels) Flags(flags *pflag.FlagSet) {
	flags.Var(l, "label", "`K=V` that berth status shows for the worker; repeat it, or put commas between")
}

// Set adds labels.
func (l Labels) Set(list string) error {
	for label := range strings.SplitSeq(list, ",") {
		parts := validLabel.FindStringSubmatch(label)
		if parts == nil {
			return fmt.Errorf("%.80q is not K=V, with a name of up to 63 letters, digits and _./- and a value of up to 128 of those and :@+", label)
		} else if l[parts[1]] = parts[2]; len(l) > maxLabels {
			return fmt.Errorf("a worker has at most %d labels", maxLabels)
		}
	}
	return nil
}

func (Labels) String() string { return "" }

// Type names the flag's value in an error.
func (Labels) Type() string { return "list of K=V" }
