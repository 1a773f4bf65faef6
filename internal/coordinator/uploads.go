package coordinator

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth/berth/internal/coordinator/files"
	"github.com/berth/berth/internal/pathrule"
	"github.com/berth/berth/internal/tenancy"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
	"github.com/berth/berth/pkg/policy"
)

const (
	uploadIdleLimit = time.Minute
	// Each may hold a few packs in memory.
	maxUploads = 128
	// With this, one tenant's tokens cannot take them all.
	maxTenantUploads = 48
	// Operations are kept until their commit. One tenant's have room to import two million files.
	maxTenantBytes = 1 << 30
	maxHeldBytes   = 3 * maxTenantBytes
)

// An upload is a change that spans several requests.
type upload struct {
	caller    policy.Caller
	workspace *jetstreamfs.Workspace
	hidden    pathrule.Set
	batch     *files.Batch
	message   string
	checkout  string
	parts     int
	// add takes each request's operations. An image has finish, which takes the place of the commit.
	add    func([]api.Op, []byte) error
	finish func(*call) (api.Commit, error)

	// cancel ends the context of add, which outlasts a request.
	cancel  context.CancelFunc
	subject string
	expiry  *time.Timer
}

func (u *upload) close() {
	u.cancel()
	u.workspace.Close()
}

// serveUploads listens for the later parts of this coordinator's uploads. It goes on doing so during the drain.
func (c *Coordinator) serveUploads() error {
	c.uploads.prefix = "berth.v1.fs.upload." + c.service.Info().ID + "."
	handle := observed("fs-upload", attaching(c.continueChange))
	for _, prefix := range []string{tenancy.PublicPrefix, tenancy.TokenPrefix} {
		subject := prefix + strings.TrimPrefix(c.uploads.prefix, tenancy.PublicPrefix) + "*"
		subscription, err := c.fleet.Conn.Subscribe(subject, func(request *nats.Msg) { c.serve(request, handle) })
		if err != nil {
			return err
		}
		c.lasting = append(c.lasting, subscription)
	}
	return nil
}

// uploads holds those that wait for their next request. A request takes its upload out, so it needs no lock of its own.
type uploads struct {
	prefix string

	mu     sync.Mutex
	parked map[string]*upload
	// held has the memory of every upload, parked or not.
	held map[*upload]int
}

// charge counts an upload, and more memory for it, against its tenant's bounds and the coordinator's.
func (all *uploads) charge(u *upload, more int) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.held == nil {
		all.held = map[*upload]int{}
	}
	_, known := all.held[u]
	all.held[u] += more
	var theirs, theirBytes, bytes int
	for other, held := range all.held {
		if bytes += held; other.caller.Tenant == u.caller.Tenant {
			theirs, theirBytes = theirs+1, theirBytes+held
		}
	}
	switch {
	case all.held[u] > maxTenantBytes:
		return refuse(api.CodeTooLarge, "one commit is limited to about two million operations: split it")
	case theirBytes > maxTenantBytes || bytes > maxHeldBytes:
		return refuse(api.CodeBusy, "the uploads in hand are at their limit of about two million operations for a tenant, and six for all: try again shortly")
	case !known && u.caller.Token != "" && theirs > maxTenantUploads:
		return refuse(api.CodeBusy, "the tenant is at its limit of %d uploads: try again shortly", maxTenantUploads)
	case !known && len(all.held) > maxUploads:
		return refuse(api.CodeBusy, "the coordinator is at its limit of %d uploads: try again shortly", maxUploads)
	}
	return nil
}

func (all *uploads) none() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.held) == 0
}

func (all *uploads) forget(u *upload) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.held, u)
}

// park returns the subject at which an upload goes on.
func (all *uploads) park(u *upload) string {
	all.mu.Lock()
	defer all.mu.Unlock()
	if u.subject == "" {
		u.subject = all.prefix + rand.Text()
	}
	if all.parked == nil {
		all.parked = map[string]*upload{}
	}
	all.parked[u.subject] = u
	subject, caller := u.subject, u.caller
	u.expiry = time.AfterFunc(uploadIdleLimit, func() {
		if idle := all.take(subject, caller); idle != nil {
			all.forget(idle)
			idle.close()
		}
	})
	return u.subject
}

func (all *uploads) take(subject string, caller policy.Caller) *upload {
	all.mu.Lock()
	defer all.mu.Unlock()
	u := all.parked[subject]
	if u == nil || u.caller != caller {
		return nil
	}
	delete(all.parked, subject)
	u.expiry.Stop()
	return u
}

func (all *uploads) closeAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, u := range all.parked {
		u.expiry.Stop()
		u.close()
	}
	all.parked = nil
}
