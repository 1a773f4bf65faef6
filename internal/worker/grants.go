package worker

import (
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// mask returns an Edit of a revision as the job may see it. It can be committed to that workspace.
func (c *claim) mask(workspace *jetstreamfs.Workspace) (*jetstreamfs.Edit, error) {
	return workspace.Edit(), nil
}

// domain names the set of paths that are hidden from the job. It is empty if there are none.
func (c *claim) domain() string { return "" }

// connect opens the job's way out. Disconnect ends its connections, and adds to a result the hosts that it reached or was refused.
func (c *claim) connect(*jetstreamfs.Workspace) (network *job.Network, disconnect func(*api.Result)) {
	return nil, func(*api.Result) {}
}
