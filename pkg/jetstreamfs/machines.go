package jetstreamfs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The limits of saved machines.
const (
	maxMachineBytes   = 8 << 30
	maxMachineEntries = 1_000_000
	// Saving one more drops the one that was saved longest ago.
	maxMachines = 8
)

// ErrMachineReplaced says that a saved machine was replaced or forgotten by someone else.
var ErrMachineReplaced = errors.New("the saved machine was replaced")

// A Machine is what one of a workspace's Linux machines had outside the workspace's files. It has no history,
// but a snapshot keeps those of its time.
type Machine struct {
	// ID is new with each save, and empty if there has been none.
	ID string `json:"id"`
	// Version is the saver's name for the image that it lies on.
	Version string    `json:"version,omitempty"`
	Time    time.Time `json:"time"`
	Files   Tree      `json:"-"`
}

// A machine that is still running reads the save that it started from, so that is kept beside later ones.
const mountedSuffix = ".mounted"

func machinePath(name string) string { return machinesDir + "/" + name }

func snapshotMachinesPath(snapshot string) string { return snapshotMachinesDir + "/" + snapshot }

// Machine returns the save under a name that has an ID: the latest, or the one that MachineSave.Mounted kept.
// With no ID it returns the latest, which has no files if there is none. Errors: ErrMachineReplaced.
func (w *Workspace) Machine(ctx context.Context, name, id string) (Machine, error) {
	if err := checkRecordName(name); err != nil {
		return Machine{}, err
	}
	for _, name := range []string{name, name + mountedSuffix} {
		if found, err := machineAt(ctx, w.state.tree(w.src), machinePath(name)); err != nil || id == "" || found.ID == id {
			return found, err
		}
	}
	return Machine{}, ErrMachineReplaced
}

func machineAt(ctx context.Context, top Tree, path string) (Machine, error) {
	found := Machine{Files: Tree{top.src, emptyRoot(0)}}
	entry, err := top.record(ctx, path, &found)
	if entry != nil {
		found.Files = treeOf(top.src, entry)
	}
	return found, err
}

// A MachineSave is a new state of a machine.
type MachineSave struct {
	Version string
	// Files must be made from trees of the same Workspace value.
	Files Tree
	// Replaces is the ID that the latest save must have.
	Replaces string
	// Mounted is that of a save that Machine must go on finding, if any.
	Mounted string
}

// SaveMachine makes a save the latest under a name, and returns its ID. It makes no revision.
// Errors: ErrMachineReplaced, ErrQuota.
func (w *Workspace) SaveMachine(ctx context.Context, name string, save MachineSave) (string, error) {
	if err := checkRecordName(name); err != nil {
		return "", err
	}
	usage := save.Files.root.Usage()
	if usage.Bytes > w.state.machineRoom() || usage.Entries > maxMachineEntries {
		return "", fmt.Errorf("%w: the machine has %d bytes in %d paths, and there is room for %d in %d", ErrQuota, usage.Bytes, usage.Entries, w.state.machineRoom(), maxMachineEntries)
	}
	record := Machine{ID: newID(), Version: save.Version, Time: time.Now().UTC()}
	stored, err := w.src.newSaver().entry(ctx, *save.Files.root)
	if err == nil {
		err = w.store.flush(ctx, w.src)
	}
	if err != nil {
		return "", err
	}
	stored.Target = marshal(record)
	path := machinePath(name)
	_, err = w.amend(ctx, func(current *state) (head, error) {
		top := current.tree(w.src)
		latest, err := machineAt(ctx, top, path)
		switch {
		case err != nil:
			return head{}, err
		case latest.ID == record.ID:
			return head{}, errKeep
		case latest.ID != save.Replaces:
			return head{}, ErrMachineReplaced
		case current.Fence > w.epoch:
			return head{}, ErrExpired
		}
		var u update
		othersBytes, err := u.dropOldMachines(ctx, top, name)
		if err := errors.Join(err, u.ensureDir(ctx, top, machinesDir)); err != nil {
			return head{}, err
		}
		switch save.Mounted {
		case "":
			u.remove(path + mountedSuffix)
		case latest.ID:
			u.keep(path, path+mountedSuffix, latest)
		}
		u.put(path, &stored)
		h := current.with(&u)
		h.Updated, h.MachineBytes = record.Time, othersBytes+usage.Bytes
		return h, nil
	})
	return record.ID, err
}

func (h header) machineRoom() int64 {
	if quota := h.Settings.QuotaBytes; quota > 0 {
		return min(max(quota-h.Usage.Bytes, 0), maxMachineBytes)
	}
	return maxMachineBytes
}

// ensureDir makes one of the top directories that a workspace has only once it needs them.
func (u *update) ensureDir(ctx context.Context, top Tree, dir string) error {
	found, err := top.get(ctx, dir)
	if found == nil {
		u.put(dir, emptyRoot(0))
	}
	return err
}

// dropOldMachines leaves room for the one of that name, and returns the bytes of the others that stay.
func (u *update) dropOldMachines(ctx context.Context, top Tree, name string) (bytes int64, err error) {
	type saved struct {
		name  string
		bytes int64
		Machine
	}
	var others []saved
	err = top.eachRecord(ctx, machinesDir, "", func(entry *Entry) error {
		if entry.Name == name || strings.HasSuffix(entry.Name, mountedSuffix) {
			return nil
		}
		others = append(others, saved{name: entry.Name, bytes: entry.Usage().Bytes})
		return entry.decode(&others[len(others)-1].Machine)
	})
	slices.SortFunc(others, func(a, b saved) int { return b.Time.Compare(a.Time) })
	for i, other := range others {
		if i < maxMachines-1 {
			bytes += other.bytes
		} else {
			u.remove(machinePath(other.name))
			u.remove(machinePath(other.name) + mountedSuffix)
		}
	}
	return bytes, err
}

// ForgetMachines drops the saved machines, but for those of snapshots.
func (w *Workspace) ForgetMachines(ctx context.Context) error {
	_, err := w.amend(ctx, func(current *state) (head, error) {
		var u update
		u.remove(machinesDir)
		h := current.with(&u)
		h.Updated, h.MachineBytes = time.Now().UTC(), 0
		return h, nil
	})
	return err
}

// copyIfPresent makes one path of the state what another is, which may be nothing.
func (u *update) copyIfPresent(ctx context.Context, top Tree, from, to string) error {
	found, err := top.get(ctx, from)
	if found == nil {
		u.remove(to)
	} else {
		u.keep(from, to, nil)
	}
	return err
}

// keepMachines gives a snapshot the machines as they are saved now.
func (u *update) keepMachines(ctx context.Context, top Tree, snapshot string) error {
	if found, err := top.get(ctx, machinesDir); found == nil {
		return err
	}
	err := u.ensureDir(ctx, top, snapshotMachinesDir)
	u.keep(machinesDir, snapshotMachinesPath(snapshot), nil)
	return err
}

// dropSnapshot removes a snapshot and its machines.
func (u *update) dropSnapshot(ctx context.Context, top Tree, name string) error {
	u.remove(snapshotPath(name))
	found, err := top.get(ctx, snapshotMachinesPath(name))
	if found != nil {
		u.remove(snapshotMachinesPath(name))
	}
	return err
}
