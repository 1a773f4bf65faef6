package machine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
)

// follow handles reports until a Done.
func (r *run) follow() (*guestproto.Done, error) {
	for {
		report, err := r.next()
		if err == nil && report.Done != nil {
			return report.Done, nil
		} else if err == nil {
			err = r.handle(report)
		}
		if err != nil {
			return nil, err
		}
	}
}

// handle takes output, changes or an Exit.
func (r *run) handle(report *guestproto.Report) error {
	if report.Exit != nil {
		return r.exit(report.Exit)
	}
	err := r.take(report)
	if err == nil {
		r.guest.order(guestproto.Order{Job: r.id, Ack: true})
	}
	return err
}

func (r *run) next() (*guestproto.Report, error) {
	stopping := r.stopping
	var expired <-chan time.Time
	if r.timed {
		stopping, expired = nil, time.After(r.patience)
		defer func(began time.Time) { r.patience -= time.Since(began) }(time.Now())
	}
	select {
	case report := <-r.reports:
		return report, nil
	case <-stopping:
		r.timed, r.patience = true, stopPatience
		return r.next()
	case <-expired:
		return nil, violation("it took too long to end a job")
	case <-r.guest.life.Done():
		return nil, job.ErrLost
	}
}

// take handles output or changes.
func (r *run) take(report *guestproto.Report) error {
	hasOutput, hasChanges := len(report.Stdout)+len(report.Stderr) > 0, len(report.Changes) > 0
	takesChanges := r.changes.edit != nil && (r.exited || r.serving)
	if hasOutput == hasChanges || (hasOutput && r.exited) || (hasChanges && !takesChanges) {
		return violation("a report out of order")
	}
	r.write(r.stdout, report.Stdout)
	r.write(r.stderr, report.Stderr)
	for _, change := range report.Changes {
		for _, chunk := range change.Chunks {
			r.syncedOut += int64(len(chunk.Data))
		}
		if r.fault.Load() != nil {
			break
		}
		if err := r.changes.apply(change); errors.As(err, new(violation)) {
			return err
		} else if err != nil {
			r.spoil(err)
		}
		r.patience += timePerChange + timePerChunk*time.Duration(len(change.Chunks))
	}
	return nil
}

// write passes output on, up to the job's limit.
func (r *run) write(to io.Writer, data []byte) {
	if len(data) == 0 || r.overflow != nil || r.fault.Load() != nil {
		return
	}
	if room := r.limits.OutputBytes - r.output; int64(len(data)) > room {
		data, r.overflow = data[:room], abandon.BytesLimit("output", r.limits.OutputBytes)
	}
	r.output += int64(len(data))
	if _, err := to.Write(data); err != nil && !errors.As(err, &r.overflow) {
		r.streamFailed("write the job's output", err)
	}
	if r.overflow != nil {
		r.stop()
	}
}

func (r *run) exit(exit *guestproto.Exit) error {
	if r.exited {
		return violation("a job ended twice")
	}
	if err := checkExit(exit); err != nil {
		return err
	}
	r.exited, r.timed, r.patience = true, true, harvestPatience
	// A job that its output stopped has the exit code of the signal that ended it.
	r.outcome.ExitCode, r.outcome.Stopped = exit.Code, exit.Stopped && r.overflow == nil && r.ctx.Err() != nil
	r.outcome.Stopped = r.outcome.Stopped || (r.serving && exit.Stopped)
	r.outcome.Exited = !r.outcome.Stopped && (!r.serving || !exit.NoCode)
	r.outcome.Usage.CPUMS, r.outcome.Usage.PeakMemoryBytes = float64(exit.Usage.CPU.Microseconds())/1000, exit.Usage.PeakBytes
	if exit.Shell != nil && r.attempt.KeepShell {
		r.outcome.Shell = &job.ShellState{Cwd: exit.Shell.Cwd, Env: exit.Shell.Env}
	}
	if exit.GitConfigChanged {
		r.outcome.GitConfig = append([]byte{}, exit.GitConfig...)
	}
	return nil
}

func (r *run) finish(done *guestproto.Done) error {
	limit, err := limitError(done.Limit, r.limits)
	if err != nil {
		return err
	}
	if len(done.Warnings) > guestproto.MaxWarnings || done.Outgrown && limit == nil {
		return violation("a malformed end of a job")
	}
	for _, warning := range done.Warnings[:min(len(done.Warnings), guestproto.MaxWarnings-len(r.outcome.Warnings))] {
		r.outcome.Warnings = append(r.outcome.Warnings, printable(warning))
	}
	r.outcome.Limit = cmp.Or(limit, r.overflow)
	switch fault := r.fault.Load(); {
	case fault != nil:
		return *fault
	case done.Outgrown:
		return limit
	case done.NoCwd && !r.exited:
		return fmt.Errorf("%w: %s", job.ErrNoCwd, printable(done.Failure))
	case done.Failure != "":
		return fmt.Errorf("the machine failed the job: %s", printable(done.Failure))
	case (!r.exited && !r.serving) || r.changes.file != nil:
		return violation("a job's reports end too soon")
	}
	return nil
}
