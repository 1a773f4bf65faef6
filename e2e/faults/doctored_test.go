package faults

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/audit"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/policy"
)

// soundHistory has an operation of each fate. Its states are the workspace, a fork, and the fork of a conflict.
func soundHistory() *history {
	h := &history{coordinators: []string{"c1", "c2"}, decisions: map[string]*audit.Event{}, fsck: api.Fsck{Chunks: 1}}
	add := func(k kind, status string, base, revision uint64) *operation {
		o := &operation{number: len(h.operations), kind: k, workspace: "w", writer: "a"}
		h.operations = append(h.operations, o)
		if status == "" {
			return o
		}
		result := api.Result{Job: "j" + o.token(), Status: status, Backend: api.BackendIsolate, DecisionID: "d" + o.token(), Base: base, Revision: revision}
		if status == api.StatusExited || status == api.StatusConflict {
			result.ExitCode, result.Stdout = new(0), o.token()+"\n"
		}
		o.answers = []answer{{byClient, result}, {"c1", result}, {"c2", result}}
		event := &audit.Event{Result: policy.Decision{Allow: true, Backend: result.Backend}}
		event.Input.Exec, h.decisions[result.DecisionID] = &policy.Exec{Job: result.Job}, event
		return o
	}
	add(kindCount, api.StatusExited, 1, 2)
	blobs := map[string][sha256.Size]byte{blobOf("a"): add(kindBlob, api.StatusExited, 2, 3).blobDigest()}
	add(kindAppend, api.StatusLost, 3, 3)
	add(kindCount, api.StatusConflict, 1, 1)
	add(kindKill, api.StatusKilled, 3, 4)
	add(kindCall, "", 0, 0).called = 5
	add(kindCall, "", 0, 0)   // Its reply was lost, and it landed.
	add(kindAppend, "", 0, 0) // It never became a job.
	h.effects = map[string]int{"t2": 1, "t3": 1}
	h.states = []state{
		{name: "w", origin: "w", upTo: 6, revision: 6, counter: 1, blobs: blobs,
			lists: map[string][]string{countedFile: {"t0"}, journalOf("a"): {"t1", "t5", "t6"}, killedDir: {"t4"}}},
		{name: "fork", origin: "w", upTo: 2, revision: 2, counter: 1, lists: map[string][]string{countedFile: {"t0"}}},
		{name: "kept", origin: "w", upTo: 1, keeps: "t3", revision: 2, counter: 1, lists: map[string][]string{countedFile: {"t3"}}},
	}
	return h
}

func complaints(h *history, check func(*history, complain)) (all []string) {
	check(h, func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) })
	return all
}

func TestEachCheckCanFail(t *testing.T) {
	for name, check := range checks {
		if got := complaints(soundHistory(), check); got != nil {
			t.Errorf("%s: a sound history gives %q", name, got)
		}
	}
	write := func(state int, token string) func(*history) {
		return func(h *history) { h.states[state].lists["more"] = []string{token} }
	}
	tell := func(operation int, change func(*answer)) func(*history) {
		return func(h *history) {
			for i := range h.operations[operation].answers {
				change(&h.operations[operation].answers[i])
			}
		}
	}
	for _, c := range []struct {
		check  func(*history, complain)
		want   string
		doctor func(*history)
	}{
		{checkNothingLost, "w at revision 6 lacks t0", func(h *history) { delete(h.states[0].lists, countedFile) }},
		{checkNothingLost, "lacks t5", func(h *history) { h.states[0].upTo, h.states[0].lists[journalOf("a")] = 4, []string{"t1"} }},
		{checkNothingLost, "fork at revision 2 lacks t0", func(h *history) { h.states[1].lists = nil }},
		{checkNothingLost, "kept at revision 2 lacks t3", func(h *history) { h.states[2].lists = nil }},
		{checkNothingLost, "fork cannot be read", func(h *history) { h.states[1].unreadable = errors.New("no such workspace") }},
		{checkNothingLost, "promised to both", func(h *history) { h.operations[5].called = 4 }},
		{checkNothingLost, "made no revision", tell(0, func(a *answer) { a.Revision = a.Base })},

		{checkNothingTwice, "2 times", write(0, "t6")},
		{checkNothingTwice, "5 operations in 6 revisions", func(h *history) { h.states[0].revision++ }},
		{checkNothingTwice, "is 2 after 1 increments", func(h *history) { h.states[0].counter++ }},

		{checkOneRun, "ran 2 times", func(h *history) { h.effects["t2"]++ }},

		{checkNothingLeft, "w has t2", write(0, "t2")},
		{checkNothingLeft, "w has t3", write(0, "t3")},
		{checkNothingLeft, "has the later t1", write(1, "t1")},
		{checkNothingLeft, "nobody wrote", write(0, "t99")},
		{checkNothingLeft, "names a revision", tell(2, func(a *answer) { a.Revision++ })},

		{checkStatuses, "c2 has no result of t0", func(h *history) { h.operations[0].answers = h.operations[0].answers[:2] }},
		{checkStatuses, "c1 has no result of t7", func(h *history) { h.operations[7].accepted = "j" }},
		{checkStatuses, "c1 has no result of t7", write(0, "t7")},
		{checkStatuses, "c1 has no result of t7", func(h *history) { h.effects["t7"]++ }},
		{checkStatuses, "not one final status", func(h *history) { h.operations[2].answers[2].Status = api.StatusFailed }},
		{checkStatuses, "not one final status", func(h *history) { h.operations[0].answers[0].Revision++ }},
		{checkStatuses, "not one final status", func(h *history) { h.operations[0].accepted = "another" }},
		{checkStatuses, "not one final status", tell(2, func(a *answer) { a.Status = api.StatusRunning })},
		{checkStatuses, "output of one run", tell(0, func(a *answer) { a.Stdout += a.Stdout })},
		{checkStatuses, "has an exit code", tell(2, func(a *answer) { a.ExitCode = new(1) })},

		{checkDecisions, "lacks the decision", func(h *history) { delete(h.decisions, "dt2") }},
		{checkDecisions, "lacks the decision", tell(0, func(a *answer) { a.DecisionID = "dt1" })},
		{checkDecisions, "ran on the decision", func(h *history) { h.decisions["dt0"].Result.Allow = false }},
		{checkDecisions, "ran on the decision", tell(0, func(a *answer) { a.Backend = api.BackendContainer })},

		{checkContent, "fsck found", func(h *history) { h.fsck.Problems = []api.Problem{{Workspace: "w"}} }},
		{checkContent, "fsck read nothing", func(h *history) { h.fsck.Chunks = 0 }},
		{checkContent, "is not what t1", func(h *history) { h.states[0].blobs[blobOf("a")] = h.operations[2].blobDigest() }},
		{checkContent, "did not commit", func(h *history) { h.states[1].blobs = h.states[0].blobs }},
	} {
		h := soundHistory()
		c.doctor(h)
		if got := complaints(h, c.check); !slices.ContainsFunc(got, func(text string) bool { return strings.Contains(text, c.want) }) {
			t.Errorf("want a complaint of %q, got %q", c.want, got)
		}
	}
}
