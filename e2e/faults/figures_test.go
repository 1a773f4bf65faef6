package faults

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// report returns the run's figures, one a line.
func (r *run) report(load, whole time.Duration) string {
	figures := maps.Clone(r.figures)
	for _, o := range r.history.operations {
		heard := o.called != 0 || (len(o.answers) > 0 && o.answers[0].by == byClient)
		switch {
		case o.kind == kindCall:
			figures["file calls"]++
		case len(o.answers) == 0:
			figures["requests that never became a job"]++
		default:
			a := o.answers[0]
			figures["jobs"]++
			figures["jobs that ended as "+a.Status]++
			if a.committed() {
				figures["jobs that committed"]++
			}
			if a.committed() && a.Base < o.floor {
				figures["jobs that saw a revision older than one already acknowledged"]++
			}
			if a.Escalation != nil {
				figures["jobs that escalated"]++
			}
		}
		if !heard {
			figures["requests whose client heard no result"]++
		}
	}
	figures["forks that were read back"] = len(r.history.states) - workspaces
	figures["decisions in the log"], figures["chunks that fsck verified"] = len(r.history.decisions), int(r.history.fsck.Chunks)
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d: %v of load, %v in all; at most %v without a commit\n", *seed, load.Round(time.Second), whole.Round(time.Second), r.longestGap.Round(100*time.Millisecond))
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		fmt.Fprintf(&text, "%10d %s\n", figures[name], name)
	}
	return text.String()
}

var particulars = regexp.MustCompile(`[0-9a-z]{20,}|[0-9]+`)

// reasons counts why jobs did not succeed, for the diary.
func (h *history) reasons() map[string]int {
	reasons := map[string]int{}
	for _, o := range h.operations {
		if len(o.answers) > 0 && !o.answers[0].succeeded() {
			a := o.answers[0]
			reasons[fmt.Sprintf("%s %s: %s", a.Backend, a.Status, particulars.ReplaceAllString(a.Reason+a.Stderr, "…"))]++
		}
	}
	return reasons
}
