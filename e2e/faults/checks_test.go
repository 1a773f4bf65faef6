package faults

import (
	"slices"

	"github.com/berth/berth/pkg/api"
)

type complain func(format string, args ...any)

// checks are the promises that a history must keep.
var checks = map[string]func(*history, complain){
	"no acknowledged commit is lost":         checkNothingLost,
	"no commit is applied twice":             checkNothingTwice,
	"a job that did not commit left nothing": checkNothingLeft,
	"every job has one final status":         checkStatuses,
	"every job has its decision":             checkDecisions,
	"no Linux command runs twice":            checkOneRun,
	"all content is whole":                   checkContent,
}

func checkNothingLost(h *history, complain complain) {
	for _, s := range h.states {
		if s.unreadable != nil {
			complain("%s cannot be read: %v", s.name, s.unreadable)
			continue
		}
		tokens := s.tokens()
		for _, o := range h.operations {
			if s.owes(o) && tokens[o.token()] == 0 {
				complain("%s at revision %d lacks %v", s.name, s.revision, o)
			}
		}
	}
	made := map[string]map[uint64]*operation{}
	for _, o := range h.operations {
		if made[o.workspace] == nil {
			made[o.workspace] = map[uint64]*operation{}
		}
		if other := made[o.workspace][o.revision()]; other != nil && o.revision() != 0 {
			complain("revision %d was promised to both %v and %v", o.revision(), o, other)
		}
		made[o.workspace][o.revision()] = o
		if slices.ContainsFunc(o.answers, func(a answer) bool { return a.succeeded() && !a.committed() }) {
			complain("%v succeeded, and made no revision", o)
		}
	}
}

func checkNothingTwice(h *history, complain complain) {
	operations := h.byToken()
	for _, s := range h.states {
		if s.unreadable != nil {
			continue
		}
		tokens := s.tokens()
		for token, times := range tokens {
			if times > 1 {
				complain("%s has %v %d times", s.name, operations[token], times)
			}
		}
		// This also finds a second commit that wrote the same bytes, and one that was lost but never acknowledged.
		if s.revision != setUpRevision+uint64(len(tokens)) {
			complain("%s has %d operations in %d revisions", s.name, len(tokens), s.revision-setUpRevision)
		}
		if counted := len(s.lists[countedFile]); s.counter != counted {
			complain("the counter of %s is %d after %d increments", s.name, s.counter, counted)
		}
	}
}

func checkOneRun(h *history, complain complain) {
	for _, o := range h.operations {
		if times := h.effects[o.token()]; times > 1 {
			complain("%v ran %d times", o, times)
		}
	}
}

func checkNothingLeft(h *history, complain complain) {
	operations := h.byToken()
	for _, s := range h.states {
		for token := range s.tokens() {
			switch o := operations[token]; {
			case token == s.keeps:
			case o == nil || o.workspace != s.origin:
				complain("%s has %q, which nobody wrote there", s.name, token)
			case slices.ContainsFunc(o.answers, func(a answer) bool { return !a.committed() }):
				complain("%s has %v", s.name, o)
			case o.revision() > s.upTo:
				complain("%s, of revision %d, has the later %v", s.name, s.upTo, o)
			}
		}
	}
	for _, o := range h.operations {
		// The jobs are atomic, but for those that are killed.
		if slices.ContainsFunc(o.answers, func(a answer) bool { return a.committed() && !a.succeeded() && a.Status != api.StatusKilled }) {
			complain("%v names a revision", o)
		}
	}
}

var finalStatuses = []string{
	api.StatusExited, api.StatusTimeout, api.StatusKilled, api.StatusDenied, api.StatusUnsupported, api.StatusConflict, api.StatusLost, api.StatusFailed,
}

func checkStatuses(h *history, complain complain) {
	applied := map[string]bool{}
	for _, s := range h.states {
		for token := range s.tokens() {
			applied[token] = true
		}
	}
	for _, o := range h.operations {
		// A request that was refused under an ID leaves no job, so that the ID can be used again.
		exists := slices.ContainsFunc(o.answers, func(a answer) bool { return !a.refused() || o.request.ID == "" })
		if o.kind != kindCall && (exists || o.accepted != "" || applied[o.token()] || h.effects[o.token()] > 0) {
			for _, coordinator := range h.coordinators {
				if !slices.ContainsFunc(o.answers, func(a answer) bool { return a.by == coordinator }) {
					complain("%s has no result of %v", coordinator, o)
				}
			}
		}
		for _, a := range o.answers {
			if !slices.Contains(finalStatuses, a.Status) || a.verdict() != o.answers[0].verdict() || (o.accepted != "" && a.Job != o.accepted) {
				complain("%v has not one final status", o)
			} else if a.succeeded() && a.Stdout != o.token()+"\n" {
				complain("%v has not the output of one run", o)
			} else if a.Status == api.StatusLost && a.ExitCode != nil {
				complain("%v is lost, and has an exit code", o)
			} else {
				continue
			}
			break
		}
	}
}

func checkDecisions(h *history, complain complain) {
	for _, o := range h.operations {
		for _, a := range o.answers {
			event, ran := h.decisions[a.DecisionID], a.committed() || a.ExitCode != nil || h.effects[o.token()] > 0
			if event == nil || event.Input.Exec == nil || event.Input.Exec.Job != a.Job {
				complain("the log lacks the decision %q of %v", a.DecisionID, o)
			} else if ran && (!event.Result.Allow || event.Result.Backend != a.Backend) {
				complain("%v ran on the decision %+v", o, event.Result)
			} else {
				continue
			}
			break
		}
	}
}

func checkContent(h *history, complain complain) {
	for _, problem := range h.fsck.Problems {
		complain("fsck found %+v", problem)
	}
	if h.fsck.Chunks == 0 {
		complain("fsck read nothing")
	}
	operations := h.byToken()
	for _, s := range h.states {
		latest := map[string]*operation{}
		for _, list := range s.lists {
			for _, token := range list {
				if o := operations[token]; o != nil && o.kind == kindBlob {
					latest[blobOf(o.writer)] = o
				}
			}
		}
		for path, o := range latest {
			if s.blobs[path] != o.blobDigest() {
				complain("%s in %s is not what %v wrote", path, s.name, o)
			}
		}
		if len(s.blobs) > len(latest) {
			complain("%s has a large file of a job that did not commit", s.name)
		}
	}
}
