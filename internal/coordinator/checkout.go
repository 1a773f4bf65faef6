package coordinator

import (
	"errors"

	"github.com/berth/berth/internal/pathfilter"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// A checkout's mark is the workspace as that folder last agreed with it: what differs from the mark has yet to be applied.
// The latest import's mark serves a folder that has none, such as an unpacked archive.
const (
	importMark     = "import"
	checkoutPrefix = "checkout."
)

// checkoutBase returns a folder's mark, and whether it is the folder's own.
func checkoutBase(this *call, workspace *jetstreamfs.Workspace, checkout string) (_ revision, known bool, _ error) {
	record, tree, err := workspace.Mark(this.ctx, checkoutPrefix+checkout)
	if known = err == nil; errors.Is(err, jetstreamfs.ErrNoRevision) {
		record, tree, err = workspace.Mark(this.ctx, importMark)
	}
	if errors.Is(err, jetstreamfs.ErrNoRevision) {
		err = refuse(api.CodeNoRevision, "nothing was imported into %q, so there is nothing to compare with: export it instead", workspace.Info().Name)
	}
	return revision{Workspace: workspace, number: record.Number, tree: tree}, known, err
}

// importMarks moves a folder's mark by what is imported and no further, so that work which was never applied stays due.
func importMarks(this *call, workspace *jetstreamfs.Workspace, u *upload) (map[string]jetstreamfs.Tree, error) {
	_, agreed, err := workspace.Mark(this.ctx, checkoutPrefix+u.checkout)
	if errors.Is(err, jetstreamfs.ErrNoRevision) {
		err = nil
	} else if err == nil {
		agreed, err = u.batch.Overlay(agreed) // Masked, or an operation that failed there for a hidden file could copy it.
	}
	return map[string]jetstreamfs.Tree{importMark: agreed, checkoutPrefix + u.checkout: agreed}, err
}

func (c *Coordinator) checkout(this *call, request api.CheckoutRequest) (none struct{}, err error) {
	if err := jetstreamfs.CheckName("checkout", request.Checkout); err != nil {
		return none, err
	}
	filter, err := pathfilter.New(api.Filter{Exclude: request.Exclude})
	if err != nil {
		return none, err
	}
	at, err := c.open(this, request.Ref)
	if err != nil {
		return none, err
	}
	defer at.Close()
	if _, err := c.allowKeeping(this, at.Info(), "checkout"); err != nil {
		return none, err
	}
	before, _, err := checkoutBase(this, at.Workspace, request.Checkout)
	if err != nil {
		return none, err
	}
	agreed := at.tree.Edit()
	for change, err := range jetstreamfs.Diff(this.ctx, before.tree, at.tree, jetstreamfs.Scope{}) {
		if err != nil {
			return none, err
		} else if change.Path == "" || !filter.Hides(change.Path, change.Old.Kind == jetstreamfs.Dir || change.New.Kind == jetstreamfs.Dir) {
			continue
		}
		if change.Old.Kind == 0 {
			err = agreed.Remove(this.ctx, change.Path)
		} else {
			err = agreed.Put(this.ctx, change.Path, change.Old)
		}
		if errors.Is(err, jetstreamfs.ErrStorage) { // Any other says that the path went with its directory.
			return none, err
		}
	}
	marks := map[string]jetstreamfs.Tree{checkoutPrefix + request.Checkout: agreed.Tree()}
	_, err = at.Commit(this.ctx, at.Edit(), jetstreamfs.CommitOptions{Marks: marks})
	return none, err
}
