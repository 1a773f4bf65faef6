package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/hiding"
	"github.com/berth/berth/internal/pathrule"
	"github.com/berth/berth/pkg/api"
	"github.com/berth/berth/pkg/jetstreamfs"
)

// Cost returns how much memory a Batch takes to keep operations until it commits.
func Cost(ops []api.Op) (bytes int) {
	const stepCost = 400
	for _, op := range ops {
		if op.Do != api.DoData {
			bytes += stepCost + len(op.Path) + len(op.To) + len(op.Target)
		}
		for _, replacement := range op.Replacements {
			bytes += len(replacement.Old) + len(replacement.New)
		}
	}
	return bytes
}

// A Batch gathers operations for one commit. Their content goes to the store as it comes, and only the
// operations are kept, so that they can be carried out again on a newer revision should the commit conflict.
type Batch struct {
	// ctx outlives the requests that feed the batch.
	ctx       context.Context
	workspace *jetstreamfs.Workspace
	hidden    pathrule.Set
	editor    editor
	steps     []*step
	// received counts content, of which there is room for the quota, or for what a workspace already over it holds.
	received, quota, room int64
	// open is the step whose content may go on, and file is where that goes.
	open *step
	file *jetstreamfs.FileWriter
}

// A step is an operation with its content stored.
type step struct {
	api.Op
	content jetstreamfs.Content
	// sent says that the bytes came with it, and so may repair a damaged copy.
	sent bool
}

// NewBatch starts a batch on a workspace without its hidden paths. The tenant's quota is zero if there is none.
func NewBatch(ctx context.Context, workspace *jetstreamfs.Workspace, hidden pathrule.Set, tenantQuota int64) (*Batch, error) {
	info := workspace.Info()
	quota := min(cmp.Or(info.Settings.QuotaBytes, tenantQuota), cmp.Or(tenantQuota, info.Settings.QuotaBytes))
	edit, err := hiding.Mask(ctx, info.ID, workspace.Tree(), hidden)
	if err != nil {
		return nil, err
	}
	return &Batch{ctx: ctx, workspace: workspace, hidden: hidden, editor: newEditor(ctx, workspace, edit), quota: quota, room: max(quota, info.Usage.Bytes)}, nil
}

// Add carries out operations, which take their content from the attached bytes in order.
func (b *Batch) Add(ops []api.Op, attached []byte) error {
	for _, op := range ops {
		if op.Attached < 0 || op.Attached > len(attached) {
			return refuse(api.CodeInvalidRequest, "the operations claim more bytes than are attached")
		}
		if op.Do != api.DoData {
			if err := b.begin(op); err != nil {
				return err
			}
		}
		if b.file == nil && (op.Do == api.DoData || op.Attached > 0 || op.Data != "") {
			return refuse(api.CodeInvalidRequest, "content goes only with a write, the put of a file, or the data that follows one")
		}
		if err := cmp.Or(b.write([]byte(op.Data)), b.write(attached[:op.Attached])); err != nil {
			return err
		}
		attached = attached[op.Attached:]
	}
	if len(strings.TrimSpace(string(attached))) > 0 {
		return refuse(api.CodeInvalidRequest, "%d bytes after the request belong to no operation", len(attached))
	}
	return nil
}

// write refuses content that cannot fit the quota now, rather than after it has filled the store.
func (b *Batch) write(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if b.received += int64(len(data)); b.quota > 0 && b.received > b.room {
		return refuse(api.CodeQuota, "over quota: the content is more than the quota of %d bytes", b.quota)
	}
	b.open.sent = true
	_, err := b.file.Write(data)
	return err
}

func (b *Batch) begin(op api.Op) error {
	if err := b.closeOpen(); err != nil {
		return err
	}
	if err := check(op, len(b.steps)+1); err != nil {
		return err
	}
	op.Data = ""
	b.open = &step{Op: op}
	b.steps = append(b.steps, b.open)
	switch {
	case op.Reuse != 0:
		_, tree, err := b.workspace.At(b.ctx, op.Reuse)
		if err != nil {
			return err
		}
		if b.hidden.Covers(string(op.Path)) {
			return b.editor.explain(op.Path, syscall.ENOENT)
		}
		entry, err := tree.Lookup(b.ctx, string(op.Path))
		b.open.content = entry.Content
		return b.editor.explain(op.Path, err)
	case op.Do == api.DoWrite || (op.Do == api.DoPut && op.Type == api.TypeFile):
		previous, err := b.editor.previous(op)
		b.file = b.editor.edit.NewFile(b.ctx, previous)
		return err
	}
	return nil
}

func (b *Batch) closeOpen() (err error) {
	s, file := b.open, b.file
	if b.open, b.file = nil, nil; s == nil {
		return nil
	}
	if file != nil {
		if s.content, err = file.Finish(); err != nil {
			return err
		}
	}
	return b.editor.apply(s)
}

// Edit returns the batch's outcome on a revision of its workspace: the one that it began on, or a later one.
func (b *Batch) Edit(on *jetstreamfs.Workspace) (*jetstreamfs.Edit, error) {
	if err := b.closeOpen(); err != nil {
		return nil, err
	} else if on == b.workspace {
		return b.editor.edit, nil
	}
	edit, err := hiding.Mask(b.ctx, on.Info().ID, on.Tree(), b.hidden)
	if err != nil {
		return nil, err
	}
	again := newEditor(b.ctx, on, edit)
	for _, s := range b.steps {
		if err := again.apply(s); err != nil {
			return nil, err
		}
	}
	return again.edit, nil
}

// Overlay returns another tree of the workspace, without its hidden paths, and with the batch's operations forced on it. One that does not fit it is left out.
func (b *Batch) Overlay(tree jetstreamfs.Tree) (jetstreamfs.Tree, error) {
	edit, err := hiding.Mask(b.ctx, b.workspace.Info().ID, tree, b.hidden)
	if err != nil {
		return jetstreamfs.Tree{}, err
	}
	overlay := newEditor(b.ctx, b.workspace, edit)
	for _, s := range b.steps {
		forced := *s
		forced.Recursive = s.Type != api.TypeNone || s.Recursive
		if err := overlay.apply(&forced); errors.Is(err, jetstreamfs.ErrStorage) {
			return jetstreamfs.Tree{}, err
		}
	}
	return overlay.edit.Tree(), nil
}

// Operation names what the batch does, for policy.
func (b *Batch) Operation() string {
	if len(b.steps) == 1 {
		return b.steps[0].Do
	}
	return "batch"
}

// Summary words the batch for the history.
func (b *Batch) Summary() string {
	if len(b.steps) == 0 {
		return "nothing"
	}
	first := b.steps[0]
	summary := first.Do + " " + word(first.Path)
	if first.To != "" {
		summary += " " + word(first.To)
	}
	if more := len(b.steps) - 1; more > 0 {
		summary += fmt.Sprintf(" and %d more", more)
	}
	return summary
}

func word(path api.Text) string {
	if quoted := strconv.Quote(string(path)); strings.ContainsAny(quoted, ` \`) {
		return quoted
	}
	return string(path)
}
