package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/pathfilter"
	"github.com/berth/berth/pkg/api"
)

// ApplyOptions configure Apply.
type ApplyOptions struct {
	// Exclude holds patterns as in api.Filter. What they match is left for a later Apply.
	Exclude []string
	// DryRun checks and reports, and writes nothing.
	DryRun bool
	// GitSettings lets git's hooks and configuration through. They run on the host, and a job may have written them.
	GitSettings bool
	// Warn hears of each of those that is held back.
	Warn func(message string)
}

var gitSettings = []string{"**/.git/hooks", "**/.git/modules/**/hooks", "**/.git/config*", "**/.git/modules/**/config", "**/.git/worktrees/*/config*", "**/.git/commondir"}

// Apply brings into a directory what the workspace has changed since that directory was imported, or last
// applied to, and returns the changes that it made. If the directory's owner has changed any of the same
// paths meanwhile, it changes nothing, and the error, whose code is api.CodeConflict, names them.
//
// Files get the present time, so that build tools notice them, and no set-ID bits.
func (w Workspace) Apply(ctx context.Context, dir string, opts ApplyOptions) ([]api.Change, error) {
	checkout, err := checkoutOf(dir)
	if err != nil {
		return nil, err
	}
	a, excluded := applier{planned: map[string]api.Difference{}, warn: opts.Warn}, patterns(opts.Exclude)
	if a.asked, err = pathfilter.New(excluded); err != nil {
		return nil, err
	}
	if !opts.GitSettings {
		excluded.Exclude = append(excluded.Exclude, patterns(gitSettings).Exclude...)
	}
	if a.filter, err = pathfilter.New(excluded); err != nil {
		return nil, err
	}
	if a.folder, err = openFolder(dir); err != nil {
		return nil, err
	}
	defer a.Close()
	var trees api.Diff
	for difference, err := range w.diff(ctx, api.DiffRequest{Checkout: checkout}, &trees) {
		if err == nil {
			err = a.plan(difference)
		}
		if err != nil {
			return nil, err
		}
	}
	if !trees.CheckoutKnown && len(a.steps) > 0 {
		if err := a.checkRelated(ctx, Workspace{w.client, trees.From}); err != nil {
			return nil, err
		}
	}
	if err := a.check(); err != nil || opts.DryRun {
		return a.changes(), err
	}
	if err := a.carryOut(ctx, Workspace{w.client, trees.To}); err != nil {
		return nil, err
	}
	if a.differs {
		_, err = call[struct{}](ctx, w.client, api.SubjectCheckout, api.CheckoutRequest{Ref: trees.To, Checkout: checkout, Exclude: excluded.Exclude})
	}
	return a.changes(), err
}

type applier struct {
	folder
	// asked is the caller's part of filter.
	filter, asked *pathfilter.Filter
	warn          func(string)
	differs       bool
	// steps are in the order of a depth-first walk. Each one's Old is what the folder has.
	steps     []api.Difference
	planned   map[string]api.Difference
	conflicts []api.Text
}

func isDir(entry *api.Entry) bool { return entry != nil && entry.Type == api.TypeDir }

// alike ignores set-ID bits, which Apply does not write, and a symlink's mode, which differs between systems.
func alike(a, b *api.Entry) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Type == b.Type && a.Version == b.Version && a.Target == b.Target && (a.Type == api.TypeSymlink || a.Mode&0o777 == b.Mode&0o777)
}

func (a *applier) plan(difference api.Difference) error {
	name := string(difference.Path)
	if dir := isDir(difference.Old) || isDir(difference.New); a.filter.Hides(name, dir) {
		if a.warn != nil && !dir && !a.asked.Hides(name, dir) && !strings.HasSuffix(name, ".sample") {
			a.warn(fmt.Sprintf("held back %q, which git would obey on this machine", name))
		}
		return nil
	}
	a.differs = true
	local, blocked, err := a.inspect(name)
	if err != nil {
		return err
	}
	// A new entry needs its directory, which the owner may have removed or replaced.
	if parent := path.Dir(name); local == nil && difference.New != nil && !isDir(a.planned[parent].New) {
		info, err := a.Lstat(parent)
		blocked = blocked || err != nil || !info.IsDir()
	} else {
		blocked = false
	}
	switch {
	case alike(local, difference.New), difference.Old == nil && isDir(local) && isDir(difference.New):
	case blocked || !alike(local, difference.Old):
		a.conflicts = append(a.conflicts, difference.Path)
		a.planned[name] = difference // So that only this path is named, and not all below it.
	default:
		a.steps, a.planned[name] = append(a.steps, difference), difference
	}
	return nil
}

// checkRelated refuses a folder that was never imported and has nothing of what was, since it is likely a slip of the hand.
func (a *applier) checkRelated(ctx context.Context, imported Workspace) error {
	var missing error
	for entry, err := range imported.List(ctx, ".") {
		if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code == api.CodeNoRevision {
			return nil
		} else if err != nil {
			return err
		} else if _, err := a.Lstat(string(entry.Path)); err == nil {
			return nil
		}
		missing = &api.Error{Code: api.CodeInvalidRequest, Message: fmt.Sprintf("%s has nothing of what was imported: apply to the checkout, or export", a.Name())}
	}
	return missing
}

// check also refuses to remove a directory that holds anything which the plan does not remove.
func (a *applier) check() error {
	for _, step := range a.steps {
		if !isDir(step.Old) || isDir(step.New) {
			continue
		}
		dir, err := a.Open(string(step.Path))
		if err != nil {
			return err
		}
		names, err := dir.Readdirnames(0)
		if _ = dir.Close(); err != nil {
			return err
		}
		for _, name := range names {
			if inside := string(step.Path) + "/" + name; a.planned[inside].Path == "" {
				a.conflicts = append(a.conflicts, api.Text(inside))
			}
		}
	}
	if len(a.conflicts) == 0 {
		return nil
	}
	slices.Sort(a.conflicts)
	const shown = 10
	names := fmt.Sprintf("%q", a.conflicts[:min(shown, len(a.conflicts))])
	if names = strings.Trim(names, "[]"); len(a.conflicts) > shown {
		names += " and more"
	}
	return &api.Error{Code: api.CodeConflict, Paths: a.conflicts, Message: "nothing was applied: both the workspace and the folder changed " + names}
}

func (a *applier) changes() []api.Change {
	changes := []api.Change{}
	for i, step := range a.steps {
		// As in a job's result, a directory is left out where its entries speak for it.
		hasEntries := i+1 < len(a.steps) && strings.HasPrefix(string(a.steps[i+1].Path), string(step.Path)+"/")
		if len(a.conflicts) == 0 && (step.Op == api.ChangeModify || !hasEntries) {
			changes = append(changes, step.Change)
		}
	}
	return changes
}

// carryOut fetches all content before it touches anything, so that a lost connection leaves the folder as it was.
func (a *applier) carryOut(ctx context.Context, from Workspace) error {
	staging := ".berth-" + rand.Text()
	if err := a.Mkdir(staging, 0o700); err != nil {
		return err
	}
	defer func() { _ = a.RemoveAll(staging) }()
	staged := make([]string, len(a.steps))
	for i, step := range a.steps {
		if step.New == nil || isDir(step.New) {
			continue
		}
		var content io.Reader
		var err error
		entry := *step.New
		if entry.Mode, entry.ModTime = entry.Mode&0o777, time.Now(); entry.Type == api.TypeFile {
			content, err = from.Open(ctx, string(entry.Path))
		}
		if err == nil {
			staged[i], err = a.stage(staging, entry, content)
		}
		if err != nil {
			return err
		}
	}
	if err := a.recheck(); err != nil {
		return err
	}
	return a.swapIn(staged)
}

// recheck catches what the folder's owner saved while content was being fetched.
func (a *applier) recheck() error {
	for _, step := range a.steps {
		if local, _, err := a.inspect(string(step.Path)); err != nil {
			return err
		} else if !alike(local, step.Old) {
			a.conflicts = append(a.conflicts, step.Path)
		}
	}
	return a.check()
}

func (a *applier) swapIn(staged []string) (err error) {
	for _, step := range slices.Backward(a.steps) {
		if err == nil && step.Old != nil && (step.New == nil || isDir(step.Old) != isDir(step.New)) {
			err = a.Remove(string(step.Path))
		}
	}
	for i, step := range a.steps {
		if err == nil && staged[i] != "" {
			err = a.Rename(staged[i], string(step.Path))
		} else if err == nil && isDir(step.New) && !isDir(step.Old) {
			err = a.Mkdir(string(step.Path), 0o700)
		}
	}
	for _, step := range slices.Backward(a.steps) {
		if err == nil && isDir(step.New) {
			err = a.Chmod(string(step.Path), fs.FileMode(step.New.Mode).Perm())
		}
	}
	if err != nil {
		return fmt.Errorf("the changes were applied only in part; apply again to finish: %w", err)
	}
	return nil
}
