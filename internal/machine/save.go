package machine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/internal/guestproto"
	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/pkg/jetstreamfs"
)

const (
	saveTimeout = 10 * time.Minute
	// storagePatience is how long a machine that retires waits for storage that is away.
	storagePatience = 2 * time.Minute
)

// personalDirs are what outlasts a change of the image. The rest, such as a package database,
// would not fit the new one.
var personalDirs = []string{"home", "root", "tmp"}

// chooseSave returns the save that a new machine starts from, if there is one.
func chooseSave(ctx context.Context, spec job.System) (id string, root *guestproto.Entry, warnings []string, err error) {
	workspace, err := spec.OpenWorkspace(ctx)
	if err != nil {
		return "", nil, nil, err
	}
	defer workspace.Close()
	if warning, _ := workspace.Note(ctx, warningNote(spec)); warning != nil { // No job fails for want of a warning.
		warnings = append(warnings, string(warning))
		_ = setWarning(ctx, workspace, spec, "")
	}
	saved, err := workspace.Machine(ctx, spec.SavedAs, "")
	if err != nil || saved.ID == "" {
		return "", nil, warnings, err
	}
	if saved.Version != spec.Version {
		if saved.Files, err = personalPart(ctx, saved.Files); err != nil {
			return "", nil, nil, err
		}
		save := jetstreamfs.MachineSave{Version: spec.Version, Files: saved.Files, Replaces: saved.ID}
		if saved.ID, err = workspace.SaveMachine(ctx, spec.SavedAs, save); err != nil {
			return "", nil, nil, err
		}
		warnings = append(warnings, "the image has changed, so of the last machine only /home, /root and /tmp were kept")
	}
	return saved.ID, new(wireEntry(saved.Files.Root())), warnings, nil
}

// mountedSave returns the save that a machine started from. One that started from none has no ID, and gets no files.
func mountedSave(ctx context.Context, workspace *jetstreamfs.Workspace, name, id string) (jetstreamfs.Machine, error) {
	if id == "" {
		return jetstreamfs.Machine{Files: workspace.Tree().Empty(0o755, 0)}, nil
	}
	return workspace.Machine(ctx, name, id)
}

func warningNote(spec job.System) string { return "machine." + spec.SavedAs }

// setWarning keeps what the next machine's first job is to be told, on whichever worker.
func setWarning(ctx context.Context, workspace *jetstreamfs.Workspace, spec job.System, warning string) error {
	_, err := workspace.Commit(ctx, workspace.Edit(), jetstreamfs.CommitOptions{Notes: map[string][]byte{warningNote(spec): []byte(warning)}})
	return err
}

// saveLast is a final save, which has no second chance.
func (g *guest) saveLast() (warnings []string, err error) {
	for began, pause := time.Now(), 50*time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		if warnings, err = g.save(true); !jetstreamfs.Transient(err) || time.Since(began) > storagePatience {
			break
		}
		select {
		case <-time.After(pause):
		case <-g.life.Done():
			return nil, err
		}
	}
	warning := strings.Join(warnings, "; ")
	if err != nil {
		warning = "it was not saved, so this one starts from the save before: " + err.Error()
	}
	if l := g.system.layers.Load(); warning != "" && g.life.Err() == nil {
		if workspace, err := l.OpenWorkspace(g.life); err == nil {
			defer workspace.Close()
			_ = setWarning(g.life, workspace, l.System, "the last machine: "+printable(warning)) // The worker's log has it too.
		}
	}
	return warnings, err
}

func personalPart(ctx context.Context, saved jetstreamfs.Tree) (jetstreamfs.Tree, error) {
	edit := saved.Empty(0o755, saved.Root().ModTime).Edit()
	for _, dir := range personalDirs {
		entry, err := reader{ctx, saved}.lookup(dir)
		if err == nil && entry.Kind == jetstreamfs.Dir {
			err = edit.Put(ctx, dir, entry)
		}
		if err != nil {
			return saved, err
		}
	}
	// A whiteout with nothing below it would show in its directory's listing.
	for change, err := range jetstreamfs.Diff(ctx, edit.Base(), edit.Tree(), jetstreamfs.Scope{}) {
		if err == nil && change.New.Target == guestproto.Whiteout {
			err = edit.Remove(ctx, change.Path)
		}
		if err != nil {
			return saved, err
		}
	}
	return edit.Tree(), nil
}

// A keeper takes the changes of one save.
type keeper struct {
	mu      sync.Mutex
	changes applier
	err     error
}

// keep returns an error only for a violation.
func (g *guest) keep(changes []guestproto.Change) (guestproto.Answer, error) {
	k := g.system.keeper.Load()
	if k == nil { // The worker may have given the save up.
		return guestproto.Answer{Error: "no save is under way"}, nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, change := range changes {
		if k.err == nil {
			k.err = k.changes.apply(change)
		}
	}
	if errors.As(k.err, new(violation)) {
		return guestproto.Answer{}, k.err
	} else if k.err != nil {
		return guestproto.Answer{Error: "the changes could not be kept"}, nil
	}
	return guestproto.Answer{}, nil
}

// save stores what the machine has changed outside /workspace, if that is anything new. After a
// final one, the machine may no longer read its saved layer.
func (g *guest) save(final bool) (warnings []string, err error) {
	s := &g.system
	l, busy := s.layers.Load(), s.jobs.Load() > 0
	if used := s.used.Swap(false); l.OpenWorkspace == nil || (!used && !busy) {
		return nil, nil
	}
	if warnings, err = g.saveLayer(l, final); err != nil {
		s.used.Store(true)
		s.always = true
	}
	if errors.Is(err, jetstreamfs.ErrNoWorkspace) {
		return nil, nil
	}
	return warnings, err
}

func (g *guest) saveLayer(l *layers, final bool) (warnings []string, err error) {
	s := &g.system
	ctx, cancel := context.WithTimeout(g.life, saveTimeout)
	defer cancel()
	workspace, err := l.OpenWorkspace(ctx)
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	mounted, mountedErr := mountedSave(ctx, workspace, l.SavedAs, l.mounted)
	latest, latestErr := workspace.Machine(ctx, l.SavedAs, "")
	if err := errors.Join(mountedErr, latestErr); err != nil {
		return nil, err
	}
	if latest.ID == s.unconfirmed && latest.ID != "" {
		s.latest = latest.ID
	}
	edit, room := mounted.Files.Edit(), workspace.Info().MachineRoom
	k := &keeper{changes: applier{ctx: ctx, edit: edit, paths: guestproto.MaxChanges, bytes: room, owners: true, earlier: &latest.Files}}
	s.keeper.Store(k)
	// A write through mmap may move no time, so the last of several saves is never skipped.
	always := s.always || (final && s.latest != l.mounted)
	reply, err := g.request(ctx, guestproto.SystemOrder{Save: &guestproto.Save{MaxBytes: room + 1, Always: always}})
	s.keeper.Store(nil)

	k.mu.Lock()
	defer k.mu.Unlock()
	fault := k.err
	k.err = errors.New("the save is over") // A query that is still on its way must not touch the Edit.
	switch {
	case fault != nil:
		return nil, fault
	case err != nil || reply.Unchanged:
		return nil, err
	case k.changes.file != nil:
		return nil, violation("a save that ends within a file")
	}
	for _, warning := range reply.Warnings {
		warnings = append(warnings, printable(warning))
	}
	if reply.Trimmed || edit.Tree().Root().Usage().Bytes > room {
		warnings = append(warnings, fmt.Sprintf("temporary files and caches were not saved: the machine has room for %d bytes", room))
		if err := dropExpendable(ctx, edit); err != nil {
			return nil, err
		}
	}
	if l.MayGrow != nil {
		if err := l.MayGrow(ctx, edit.Tree().Root().Usage().Bytes-latest.Files.Root().Usage().Bytes); err != nil {
			return nil, err
		}
	}
	save := jetstreamfs.MachineSave{Version: l.Version, Files: edit.Tree(), Replaces: s.latest}
	if !final {
		save.Mounted = l.mounted
	}
	id, err := workspace.SaveMachine(ctx, l.SavedAs, save)
	if err == nil {
		s.latest, s.always = id, false
	} else {
		s.unconfirmed = id
	}
	return warnings, err
}

func dropExpendable(ctx context.Context, edit *jetstreamfs.Edit) error {
	for _, path := range guestproto.Expendable {
		err := edit.Remove(ctx, path)
		if errors.Is(err, jetstreamfs.ErrStorage) || (err != nil && !errors.Is(err, syscall.ENOENT) && !errors.Is(err, syscall.ENOTDIR)) {
			return err
		}
	}
	return nil
}
