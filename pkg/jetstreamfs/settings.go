package jetstreamfs

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"time"
	"unicode/utf8"
)

// DefaultRetention is how long history is kept where Settings do not say.
const DefaultRetention = 30 * 24 * time.Hour

// Settings are a workspace's own. A fork starts with its source's. Zero means no limit.
type Settings struct {
	Labels map[string]string `json:"labels,omitempty"`
	// QuotaBytes bounds the sum of the files' sizes.
	QuotaBytes int64 `json:"quota_bytes,omitempty"`
	// ExpireAfter has garbage collection delete a workspace that has not changed for so long.
	ExpireAfter time.Duration `json:"expire_after,omitempty"`
	// A revision leaves the history once it has been superseded for RetainFor (zero: DefaultRetention),
	// or is not among the latest RetainRevisions. Snapshots stay.
	RetainFor       time.Duration `json:"retain_for,omitempty"`
	RetainRevisions uint64        `json:"retain_revisions,omitempty"`
}

const (
	maxLabels          = 64
	maxLabelValueBytes = 4 << 10
	// All of them together must leave room in a head.
	maxLabelBytes = 32 << 10
)

var validLabelKey = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]{0,127}$`)

// Check refuses settings that Configure would.
func (s Settings) Check() error {
	if s.QuotaBytes < 0 || s.ExpireAfter < 0 || s.RetainFor < 0 {
		return fmt.Errorf("%w setting: a quota or a duration is negative", ErrInvalid)
	}
	if len(s.Labels) > maxLabels {
		return fmt.Errorf("%w labels: a workspace has at most %d", ErrInvalid, maxLabels)
	}
	total := 0
	for key, value := range s.Labels {
		if total += len(key) + len(value); total > maxLabelBytes {
			return fmt.Errorf("%w labels: together they have at most %d bytes", ErrInvalid, maxLabelBytes)
		}
		if !validLabelKey.MatchString(key) {
			return fmt.Errorf("%w label key %.140q: use up to 128 letters, digits, dots, dashes, slashes and underscores", ErrInvalid, key)
		}
		if len(value) > maxLabelValueBytes || !utf8.ValidString(value) {
			return fmt.Errorf("%w value of the label %s: use up to %d bytes of UTF-8", ErrInvalid, key, maxLabelValueBytes)
		}
	}
	return nil
}

// Configure changes the workspace's latest settings, and returns the outcome. Change may be called more than once.
func (w *Workspace) Configure(ctx context.Context, change func(*Settings)) (Info, error) {
	next, err := w.amend(ctx, func(current *state) (head, error) {
		h := current.head
		h.Settings.Labels = map[string]string{}
		maps.Copy(h.Settings.Labels, current.Settings.Labels)
		change(&h.Settings)
		h.Stage, h.Updated = live, time.Now().UTC()
		return h, h.Settings.Check()
	})
	if err != nil {
		return Info{}, err
	}
	return next.info(), nil
}
