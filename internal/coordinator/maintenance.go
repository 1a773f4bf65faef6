package coordinator

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/coordinator/files"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// allowRepair is allowAdmin for calls that must work on a workspace whose head, and so whose labels, cannot be read.
func (c *Coordinator) allowRepair(this *call, workspace, operation string) error {
	err := c.allowAdmin(this, workspace, operation)
	if errors.Is(err, jetstreamfs.ErrStorage) {
		err = c.allowAdmin(this, "", operation)
	}
	return err
}

func (c *Coordinator) fsck(this *call, request api.FsckRequest) (api.Fsck, error) {
	if err := c.allowRepair(this, request.Workspace, "fsck"); err != nil {
		return api.Fsck{}, err
	}
	report, err := c.fleet.Store.Check(this.ctx, this.caller.Tenant, jetstreamfs.CheckOptions{Workspace: request.Workspace})
	reply, room := api.Fsck{Workspaces: report.Workspaces, Chunks: report.Chunks, Bytes: report.Bytes, Problems: []api.Problem{}}, files.PageBytes
	for _, found := range report.Problems {
		problem := api.Problem{Workspace: found.Workspace, Where: found.Where, Path: api.Text(found.Path), Message: found.Err.Error()}
		if workspace, err := c.describe(this, found.Workspace); err == nil && !this.operator {
			if hidden, err := c.hidden(this, workspace); err != nil || hidden.Covers(found.Path) {
				problem.Path = "(hidden)"
			}
		}
		if room -= 300 + files.TextSize(problem.Path) + files.TextSize(problem.Message); room < 0 {
			reply.ProblemsTruncated = true
			break
		}
		reply.Problems = append(reply.Problems, problem)
	}
	return reply, err
}

// problem words the faults that a long task went on past.
func problem(err error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprintf("%.16000s", err.Error())
}

func (c *Coordinator) gc(this *call, _ struct{}) (api.GC, error) {
	if err := c.allowAdmin(this, "", "gc"); err != nil {
		return api.GC{}, err
	}
	report, err := c.fleet.Store.GC(this.ctx, this.caller.Tenant, jetstreamfs.GCOptions{Thorough: true})
	return api.GC{
		ExpiredWorkspaces: len(report.Expired), PrunedRevisions: report.PrunedRevisions, DeletedPacks: report.DeletedPacks,
		DeletedBytes: report.DeletedBytes, RewrittenBytes: report.RewrittenBytes,
		Deferred: report.Deferred[:min(len(report.Deferred), 100)], Problem: problem(err),
	}, nil
}

// collectRegularly first runs soon after the start, since an all-in-one server may never stay up for an hour.
func (c *Coordinator) collectRegularly() {
	next := 5 * time.Minute
	interval := func() (wait time.Duration) {
		wait, next = next+rand.N(next/2), 50*time.Minute
		return wait
	}
	c.every(interval, "garbage collection", func() error {
		var collections errgroup.Group
		collections.SetLimit(8) // Each mostly waits out its grace.
		for tenant, err := range c.fleet.Tenants.Tenants(c.ctx, "") {
			collections.Go(func() error {
				if err != nil {
					return err
				}
				return c.collect(tenant.Name)
			})
		}
		return collections.Wait()
	})
}

func (c *Coordinator) collect(tenant string) error {
	for _, err := range c.fleet.Tenants.Tokens(c.ctx, tenant, "") { // Listing them deletes those that have expired.
		if err != nil {
			return err
		}
	}
	report, err := c.fleet.Store.GC(c.ctx, tenant, jetstreamfs.GCOptions{Grace: time.Minute})
	if report.DeletedPacks > 0 || len(report.Expired) > 0 {
		c.fleet.Log.Info("collected garbage", "tenant", tenant, "bytes", report.DeletedBytes-report.RewrittenBytes, "expired", report.Expired)
	}
	return err
}

func (c *Coordinator) recoverHeads(this *call, _ struct{}) (api.Recovery, error) {
	if err := c.allowAdmin(this, "", "recover"); err != nil {
		return api.Recovery{}, err
	}
	recovered, err := c.fleet.Store.Recover(this.ctx, this.caller.Tenant)
	reply, room := api.Recovery{Count: len(recovered), Workspaces: []api.Workspace{}, Problem: problem(err)}, files.PageBytes/2
	for _, info := range recovered {
		workspace := describeWorkspace(info)
		if room -= workspaceSize(workspace); room > 0 {
			reply.Workspaces = append(reply.Workspaces, workspace)
		}
		if info.Updated.After(reply.Newest) {
			reply.Newest = info.Updated
		}
	}
	return reply, nil
}
