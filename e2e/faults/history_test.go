package faults

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/berth/berth/internal/audit"
	"github.com/berth/berth/pkg/api"
)

// A history is all that clients were told during a run, and what was found afterwards. The checks see nothing else.
type history struct {
	operations   []*operation
	states       []state
	coordinators []string
	decisions    map[string]*audit.Event
	fsck         api.Fsck
	// effects counts how often each token's command told the witness that it had begun.
	effects map[string]int
}

// A kind of operation. Each leaves its token in the workspace once, in one commit.
type kind string

const (
	// kindAppend adds the token to the writer's own journal.
	kindAppend kind = "append"
	// kindCount increments a counter that other writers fight over, and adds the token to their common list.
	kindCount kind = "count"
	// kindBlob is an append that also replaces the writer's large file.
	kindBlob kind = "blob"
	// kindKill makes a directory named by the token, and sleeps until it is killed.
	kindKill kind = "kill"
	// kindCall is an append by a file call.
	kindCall kind = "file call"
)

// An operation is one write that a client asked for, however often it asked.
type operation struct {
	number            int
	kind              kind
	workspace, writer string
	// request is zero for a file call.
	request api.ExecRequest
	// floor is the latest revision that had been acknowledged when it was first sent.
	floor uint64
	// accepted is the job, once a coordinator has said that it is running.
	accepted string
	answers  []answer
	// called is the revision that a file call was told it made.
	called uint64
}

func (o *operation) token() string { return "t" + strconv.Itoa(o.number) }

func (o *operation) String() string {
	text := fmt.Sprintf("%s (%s in %s", o.token(), o.kind, o.workspace)
	for _, a := range o.answers {
		text += fmt.Sprintf("; %s heard %s", a.by, a)
	}
	return text + ")"
}

// revision returns the one that the operation was acknowledged to have made, or zero.
func (o *operation) revision() uint64 {
	for _, a := range o.answers {
		if a.committed() {
			return a.Revision
		}
	}
	return o.called
}

// blobLines are too many for a head, and now and then for one chunk.
func (o *operation) blobLines() (first, last int) {
	first = 1_000_000_000 + o.number*1000
	if o.number%16 == 0 {
		return first, first + 80_000
	}
	return first, first + 5000
}

func (o *operation) blobDigest() [sha256.Size]byte {
	var text []byte
	for n, last := o.blobLines(); n <= last; n++ {
		text = append(strconv.AppendInt(text, int64(n), 10), '\n')
	}
	return sha256.Sum256(text)
}

// An answer is a job's result. It is by the client, or names the coordinator that alone was running when it was asked.
type answer struct {
	by string
	api.Result
}

func (a answer) committed() bool { return a.Revision > a.Base }

func (a answer) succeeded() bool {
	return a.Status == api.StatusExited && a.ExitCode != nil && *a.ExitCode == 0
}

// refused reports whether policy kept the job from being queued.
func (a answer) refused() bool { return a.Backend == "" && a.Status == api.StatusFailed }

// verdict is what no two answers may differ in. A lost job's worker may still add to its output.
func (a answer) verdict() string {
	text := fmt.Sprintf("%s %s on %q, %d to %d", a.Job, a.Status, a.Backend, a.Base, a.Revision)
	if a.ExitCode != nil {
		text += fmt.Sprintf(", exit %d, %q", *a.ExitCode, a.Stdout)
	}
	if a.KeptIn != "" {
		text += ", kept in " + a.KeptIn
	}
	return text
}

func (a answer) String() string { return a.verdict() + ": " + a.Reason + a.Stderr }

// setUpRevision is the one that each workspace has before the load.
const setUpRevision = 1

// A state is what was read from a workspace at the end of the run, or from a fork some collections after it was made.
type state struct {
	name string
	// origin is the workspace whose commits it must have, up to a revision. That is its latest if origin is name.
	origin string
	upTo   uint64
	// keeps is the token of the job whose conflict made the fork.
	keeps string

	// unreadable, if set, is why the rest is missing.
	unreadable error
	revision   uint64
	counter    int
	// lists holds the tokens in each journal, in the counter's list, and among the directories.
	lists map[string][]string
	blobs map[string][sha256.Size]byte
}

func (s state) tokens() map[string]int {
	tokens := map[string]int{}
	for _, list := range s.lists {
		for _, token := range list {
			tokens[token]++
		}
	}
	return tokens
}

// owes reports whether the state must have an operation's token.
func (s state) owes(o *operation) bool {
	return o.token() == s.keeps || (o.workspace == s.origin && o.revision() != 0 && (o.revision() <= s.upTo || s.name == s.origin))
}

// The files of a workspace.
const (
	counterFile = "counter"
	countedFile = "counted"
	killedDir   = "killed"
)

func journalOf(writer string) string { return "journals/" + writer }
func blobOf(writer string) string    { return "blobs/" + writer }

func (h *history) byToken() map[string]*operation {
	operations := map[string]*operation{}
	for _, o := range h.operations {
		operations[o.token()] = o
	}
	return operations
}
