package coordinator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/logship"
	"github.com/berth/berth/internal/policysource"
	"github.com/berth/berth/internal/publish"
	"github.com/berth/berth/pkg/policy"
)

// Settings configure a coordinator.
type Settings struct {
	Policy    string
	AuditDays int
	AuditURL  string
	// QueueLimit is how many jobs may be queued or running.
	QueueLimit int
	// The program sets ID, and Shelf, which keeps published files.
	ID    string
	Shelf *publish.Shelf
	// DesertedFor is how long jobs wait for a backend whose last worker has gone. RequestTimeout bounds an ordinary request.
	DesertedFor, RequestTimeout time.Duration

	// Load sets the rest. The digest covers the operator's files alone, so that an upgrade leaves it the same.
	engine   *policy.Engine
	digest   string
	receiver *logship.Receiver
}

// Flags declares the settings.
func (s *Settings) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&s.Policy, "policy", "", "Rego `files`, folders or bundles that extend the built-in policy, with colons between")
	flags.IntVar(&s.QueueLimit, "queue-limit", fleet.MaxQueuedJobs, "how many `jobs` may be queued or running; one tenant gets at most half")
	flags.IntVar(&s.AuditDays, "audit-days", 0, "how many `days` the decision log keeps an event (default: as it is, at first 90)")
	flags.StringVar(&s.AuditURL, "audit-url", "", "`URL` of a service with OPA's decision-log API, to ship the log to with BERTH_AUDIT_TOKEN")
}

// Load checks the settings, and reads the policy.
func (s *Settings) Load(ctx context.Context) (err error) {
	if s.AuditDays < 0 || s.AuditDays > 36500 {
		return errors.New("the decision log is kept for between 1 and 36500 days")
	}
	if s.QueueLimit < 1 || s.QueueLimit > fleet.MaxQueuedJobs {
		return fmt.Errorf("the queue's limit is between 1 and %d jobs", fleet.MaxQueuedJobs)
	}
	// A client waits for two minutes, and should hear why.
	s.ID, s.DesertedFor, s.RequestTimeout = cmp.Or(s.ID, "coordinator"), cmp.Or(s.DesertedFor, time.Minute), cmp.Or(s.RequestTimeout, 115*time.Second)
	if s.AuditURL != "" {
		if s.receiver, err = logship.NewReceiver(s.AuditURL, os.Getenv("BERTH_AUDIT_TOKEN")); err != nil {
			return err
		}
	}
	sources, err := policysource.Read(filepath.SplitList(s.Policy))
	if err != nil {
		return err
	}
	archive, err := json.Marshal(sources)
	if err != nil {
		return err
	}
	s.digest = fmt.Sprintf("%x", sha256.Sum256(archive))
	s.engine, err = policy.Parse(ctx, archive, policy.ParseOptions{Upgrade: true})
	return err
}
