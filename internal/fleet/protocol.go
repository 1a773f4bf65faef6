package fleet

import (
	"fmt"

	"github.com/berth/berth/internal/wire"
)

// Protocol is the latest version of the fleet's messages that this build knows. Each process has it in the roster.
//
// A Job states the version that it needs, which is the lowest that has all that the job uses. So a new field is
// left out while it is zero, and a job that sets it, or gives an old field a new meaning, states the version that
// brought that. In every other message, a new field must be safe to ignore.
const Protocol = FirstProtocol

// FirstProtocol is what a job needs that uses nothing of a later version. Unlike Protocol, it never changes.
const FirstProtocol = 1

// DecodeJob refuses a job that this build would not carry out as it was decided: one of a later Protocol or,
// whatever it states, one with a field that is not known here. That may be a limit or a grant.
func DecodeJob(data []byte, job *Job) error {
	_, err := wire.Decode(data, job, true)
	if job.Protocol > Protocol {
		return fmt.Errorf("the job needs version %d of the protocol, and this process knows %d", job.Protocol, Protocol)
	} else if err != nil {
		return fmt.Errorf("the job is not in a form that this process knows: %w", err)
	}
	return nil
}
