package worker

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/changes"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/hiding"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/internal/pathrule"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

// mask returns an Edit of a revision as the job may see it. It can be committed to that workspace.
func (c *claim) mask(workspace *jetstreamfs.Workspace) (*jetstreamfs.Edit, error) {
	hidden, err := pathrule.Compile(c.job.Exec.Hidden)
	if err == nil {
		err = c.checkLabels(workspace.Info().Settings.Labels)
	}
	if err != nil {
		return nil, err
	}
	return hiding.Mask(c.running, workspace.Info().ID, workspace.Tree(), hidden)
}

var errRelabelled = errors.New("the workspace's labels changed after the job was admitted, and policy now decides otherwise: submit it again")

// checkLabels keeps a job from carrying an old decision into a workspace that was labelled since, or forked into its name.
func (c *claim) checkLabels(labels map[string]string) error {
	if fleet.LabelsDigest(labels) == c.job.Labels {
		return nil
	} else if err := c.checkMounts(labels); err != nil {
		return err
	}
	engine, err := c.fleet.Policies.Engine(c.running, c.job.PolicyRevision)
	if err != nil {
		return err
	}
	input := c.job.PolicyInput(policy.ActionExec, labels)
	now, err := engine.Decide(c.running, input)
	if err != nil || (now.Allow && now.Backend == c.job.Backend && slices.Equal(now.Hidden, c.job.Exec.Hidden) && slices.Equal(now.ReadOnly, c.job.Exec.ReadOnly)) {
		return err
	}
	_, _, _ = c.ask(fleet.Question{Input: input, Veto: errRelabelled.Error()}) // It is refused whether or not that can be logged.
	return errRelabelled
}

// checkMounts fails unless the job's mounts are still its workspace's.
func (c *claim) checkMounts(labels map[string]string) error {
	if present, _ := mount.FromLabels(labels); !maps.Equal(c.job.Mounts, present) { // An error leaves none.
		return errors.New("the workspace's mounts changed after the job was admitted: submit it again")
	}
	return nil
}

// mounts returns the job's, without the paths that are hidden from it.
func (c *claim) mounts() (*mount.Tree, error) {
	hidden, err := pathrule.Compile(c.job.Exec.Hidden)
	if err != nil {
		return nil, err
	}
	return c.fleet.Mounts.Tree(c.job.Mounts, hidden), nil
}

// domain names the set of paths that are hidden from the job. It is empty if there are none.
func (c *claim) domain() string {
	if len(c.job.Exec.Hidden) == 0 {
		return ""
	}
	sum := sha256.Sum256([]byte(strings.Join(c.job.Exec.Hidden, "\x00")))
	return fmt.Sprintf("%x", sum[:16])
}

// ask puts a question to the revision of the policy that admitted the job.
func (c *claim) ask(q fleet.Question) (policy.Decision, string, error) {
	engine, err := c.fleet.Policies.Engine(c.running, c.job.PolicyRevision)
	if err != nil {
		return policy.Decision{}, "", err
	}
	q.Follows = c.job.DecisionID
	return c.fleet.Decisions.Decide(c.running, engine, q)
}

// judgeCommit decides about the changes of an Edit that began from a mask of the workspace.
func (c *claim) judgeCommit(workspace *jetstreamfs.Workspace, edit *jetstreamfs.Edit) (decision policy.Decision, id string, err error) {
	hidden, err := pathrule.Compile(c.job.Exec.Hidden)
	if err != nil {
		return decision, "", err
	}
	const doubtFor = 2 * time.Minute // An error that is not known to pass may be the decision log's.
	began := time.Now()
	err = c.retry(storagePatience, func(err error) bool { return jetstreamfs.Transient(err) || time.Since(began) < doubtFor }, func() (err error) {
		q := fleet.Question{Input: c.job.PolicyInput(policy.ActionCommit, workspace.Info().Settings.Labels)}
		q.Changes = changes.Between(c.running, edit.Base(), edit.Tree(), "")
		if q.Veto, err = hiding.Uprooted(c.running, workspace.Info().ID, workspace.Tree(), hidden, edit); err == nil && q.Veto == "" {
			q.Veto, err = c.fleet.Storage.Veto(c.running, c.job.Caller.Tenant, fleet.Growth(edit))
		}
		if err == nil {
			decision, id, err = c.ask(q)
		}
		return err
	})
	return decision, id, err
}

// fork makes a fork in which the paths that are hidden from the job stay hidden.
func (c *claim) fork(workspace *jetstreamfs.Workspace, name string, revision uint64) (*jetstreamfs.Workspace, error) {
	hidden, err := pathrule.Compile(c.job.Exec.Hidden)
	if err != nil {
		return nil, err
	}
	return workspace.Fork(c.running, name, revision, jetstreamfs.ForkOptions{Labels: hiding.ForkLabels(hidden)})
}
