package jetstreamfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// CommitOptions say who makes a commit, and what goes with it.
type CommitOptions struct {
	// Job, if set, makes the commit happen once however often it is tried, and leaves a receipt.
	// JOB.STEP is one of a job's several commits, and aborting JOB stops those too.
	Job string
	// Claim, if set, names this one of the tries at a Job. Aborting that name stops it, and leaves the others free.
	Claim string
	// Caller, Backend and Command go in the history. A long command is cut.
	Caller, Backend, Command string
	// Memo goes in the receipt. It has at most 8 KiB.
	Memo []byte
	// Regenerated picks the paths where the last writer wins instead of conflicting.
	Regenerated func(path string) bool
	// Notes are set along with the commit, whether or not a file changed. An empty one is removed.
	Notes map[string][]byte
	// SpareNotes, if set, starts the names of notes of which the first is removed when there is no room for a new one.
	SpareNotes string
	// Marks keep trees by name, whatever the retention. The zero Tree stands for the resulting revision.
	// A workspace has the sixteen that were set last.
	Marks map[string]Tree
	// DropMarks names marks to remove.
	DropMarks []string
}

// A Receipt says how a job's commit ended.
type Receipt struct {
	// Revision is the one that the commit made, or, if it changed no file, the one that it saw.
	Revision uint64 `json:"revision"`
	// Changed says that the commit made Revision.
	Changed bool `json:"changed,omitempty"`
	// Aborted says that the job was declared lost before it committed.
	Aborted bool   `json:"aborted,omitempty"`
	Memo    []byte `json:"memo,omitempty"`
}

const (
	maxMemoBytes    = 8 << 10
	maxNotes        = 1000
	maxCommandBytes = 1 << 10
	// An Edit with more changes than this will not fit in the head, so it is saved before it takes its turn.
	maxInlineChanges = 2000
)

// MaxNoteBytes bounds one of CommitOptions.Notes.
const MaxNoteBytes = 1 << 20

var validRecordName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$`)

func checkRecordName(name string) error {
	if !validRecordName.MatchString(name) {
		return fmt.Errorf("%w name %.120q", ErrInvalidName, name)
	}
	return nil
}

// Commit lands an Edit on the workspace's latest revision. When it returns no error, that is durable.
//
// Changes to different paths merge. A path that also changed after the Edit's base gives a
// *ConflictError, even if both sides wrote the same bytes; so does removing or renaming a directory
// that changed inside. After ErrStorage, a commit with a Job can safely be tried again.
func (w *Workspace) Commit(ctx context.Context, edit *Edit, opts CommitOptions) (Receipt, error) {
	c := &commit{Workspace: w, edit: edit, opts: opts, src: edit.base.src}
	if err := c.prepare(ctx); err != nil {
		return Receipt{}, err
	}
	c.receipt = Receipt{Revision: w.state.Revision}
	if !c.changesFiles && len(c.extra.Body) == 0 && len(opts.Marks) == 0 {
		return c.receipt, nil
	}
	if _, err := w.amend(ctx, func(current *state) (head, error) { return c.land(ctx, current) }); err != nil {
		return Receipt{}, err
	}
	return c.receipt, nil
}

type commit struct {
	*Workspace
	src          *source
	edit         *Edit
	opts         CommitOptions
	changesFiles bool
	// extra holds the steps that do not depend on the head.
	extra update
	marks map[string]*Entry
	// tried holds the revisions that swaps have claimed, one of which may have landed unheard.
	tried   []Revision
	receipt Receipt
}

// prepare does the slow work before the commit takes its turn at the head.
func (c *commit) prepare(ctx context.Context) error {
	if err := c.saveMarks(ctx); err != nil {
		return err
	}
	for _, name := range []string{c.opts.Job, c.opts.Claim} {
		if err := checkRecordName(name); name != "" && err != nil {
			return err
		}
	}
	if len(c.opts.Memo) > maxMemoBytes {
		return fmt.Errorf("%w memo: the limit is %d bytes", ErrInvalid, maxMemoBytes)
	}
	for _, err := range Diff(ctx, c.edit.base, c.edit.tree, Scope{}) {
		if err != nil {
			return err
		}
		c.changesFiles = true
		break
	}
	if c.changesFiles && c.edit.unsaved > maxInlineChanges {
		if err := c.edit.save(ctx); err != nil {
			return err
		}
	}
	for path, base := range c.edit.bases {
		saved, err := c.src.newSaver().entry(ctx, *base)
		if err != nil {
			return err
		}
		c.extra.put(path, &saved)
	}
	for _, name := range c.opts.DropMarks {
		if err := checkRecordName(name); err != nil {
			return err
		}
		c.extra.remove(markPath(name))
	}
	if err := c.prepareNotes(ctx); err != nil {
		return err
	}
	if !c.changesFiles && len(c.extra.Body) == 0 && len(c.marks) == 0 {
		return nil
	}
	return c.store.flush(ctx, c.src)
}

func (c *commit) prepareNotes(ctx context.Context) error {
	for name, value := range c.opts.Notes {
		if err := checkRecordName(name); err != nil {
			return err
		}
		if len(value) == 0 {
			c.extra.remove(notesDir + "/" + name)
			continue
		}
		notes, err := c.state.tree(c.src).Lookup(ctx, notesDir)
		if err != nil {
			return err
		}
		old, err := c.src.find(ctx, notes.children, name)
		if err != nil {
			return err
		}
		full := old == nil && notes.Usage().Entries >= maxNotes
		if full && c.opts.SpareNotes != "" {
			if _, err := c.src.each(ctx, notes.children, c.opts.SpareNotes, func(first *Entry) bool {
				if full = !strings.HasPrefix(first.Name, c.opts.SpareNotes); !full {
					c.extra.remove(notesDir + "/" + first.Name)
				}
				return false
			}); err != nil {
				return err
			}
		}
		if len(value) > MaxNoteBytes || full {
			return fmt.Errorf("%w: a workspace keeps at most %d notes, such as named shells, of %d bytes each", ErrQuota, maxNotes, MaxNoteBytes)
		}
		content, err := c.edit.WriteContent(ctx, bytes.NewReader(value), Content{})
		if err != nil {
			return err
		}
		c.extra.put(notesDir+"/"+name, &Entry{Kind: File, Content: content})
	}
	return nil
}

// land returns the head with the commit in it.
func (c *commit) land(ctx context.Context, current *state) (head, error) {
	if landed, err := c.hasLanded(ctx, current); err != nil {
		return head{}, err
	} else if landed {
		return head{}, errKeep
	}
	if current.Fence > min(c.epoch, c.edit.oldestEpoch) {
		return head{}, ErrExpired
	}
	h, u, now := current.head, &update{}, time.Now().UTC()
	h.Stage, h.Updated = live, now
	c.receipt = Receipt{Revision: c.state.Revision, Memo: c.opts.Memo}
	if c.changesFiles {
		merged, err := c.mergeInto(ctx, current, u)
		if err != nil {
			return head{}, err
		}
		if h.Usage = merged.Usage(); h.Usage.Entries > maxEntries {
			return head{}, errTooManyEntries
		} else if quota := h.Settings.QuotaBytes; quota > 0 && h.Usage.Bytes > max(quota, current.Usage.Bytes) {
			return head{}, fmt.Errorf("%w: the files would take %d bytes, and the workspace's quota is %d", ErrQuota, h.Usage.Bytes, quota)
		}
		h.Revision++
		revision := Revision{
			Number: h.Revision, Time: now, Job: c.opts.Job, Caller: c.opts.Caller, Backend: c.opts.Backend, Command: cut(c.opts.Command),
		}
		u.keep(filesDir, logPath(h.Revision), revision)
		c.tried, c.receipt.Revision, c.receipt.Changed = append(c.tried, revision), h.Revision, true
	}
	if err := c.setMarks(ctx, current, u, now); err != nil {
		return head{}, err
	}
	if c.opts.Job != "" {
		u.putReceipt(c.opts.Job, c.receipt, now)
	}
	u.Body, u.Refs = append(u.Body, c.extra.Body...), append(u.Refs, c.extra.Refs...)
	return h.with(u), nil
}

func cut(command string) string {
	if len(command) <= maxCommandBytes {
		return command
	}
	return strings.ToValidUTF8(command[:maxCommandBytes], "") + "…"
}

func (c *commit) hasLanded(ctx context.Context, current *state) (bool, error) {
	top := current.tree(c.src)
	if c.opts.Job != "" {
		var receipt Receipt
		found, err := top.record(ctx, receiptPath(c.opts.Job), &receipt)
		if whole, _, step := strings.Cut(c.opts.Job, "."); step && found == nil && err == nil {
			_, err = top.record(ctx, receiptPath(whole), &receipt)
		}
		if c.opts.Claim != "" && found == nil && err == nil && !receipt.Aborted {
			_, err = top.record(ctx, receiptPath(c.opts.Claim), &receipt)
		}
		if c.receipt = receipt; receipt.Aborted {
			return false, ErrAborted
		}
		return found != nil, err
	}
	for i, revision := range c.tried {
		found, err := top.get(ctx, logPath(revision.Number))
		if err != nil || (found != nil && found.Target == marshal(revision)) {
			c.receipt = Receipt{Revision: revision.Number, Changed: true}
			return err == nil, err
		} else if found == nil && revision.Number <= current.Revision {
			c.tried = slices.Delete(c.tried, i, i+1)
			return false, errUntraceable
		}
	}
	return false, nil
}

// mergeInto fills an empty update with the steps from the head's files to the merged ones, which it returns.
func (c *commit) mergeInto(ctx context.Context, current *state, u *update) (*Entry, error) {
	theirs, err := current.files(ctx, c.src)
	if err != nil {
		return nil, err
	}
	for {
		m := merger{differ: c.src.differ(), regenerated: c.opts.Regenerated}
		merged, err := m.merge(ctx, "", c.edit.base.root, c.edit.tree.root, theirs.root)
		if err != nil {
			return nil, err
		} else if len(m.conflicts) > 0 {
			return nil, &ConflictError{m.conflicts}
		}
		if err = u.change(ctx, c.src, filesDir, theirs.root, merged); err == nil {
			return merged, c.store.flush(ctx, c.src)
		} else if !errors.Is(err, errTooLarge) {
			return nil, err
		}
		*u = update{}
		// Saving the Edit rather than the merge leaves little to redo if the swap is lost.
		if c.edit.unsaved > 0 {
			if err := c.edit.save(ctx); err != nil {
				return nil, err
			}
			continue
		}
		saved, err := c.src.newSaver().entry(ctx, *merged)
		if err != nil {
			return nil, err
		}
		u.put(filesDir, &saved)
		return merged, c.store.flush(ctx, c.src)
	}
}

func receiptPath(job string) string { return receiptsDir + "/" + job }

func (u *update) putReceipt(job string, receipt Receipt, at time.Time) {
	u.put(receiptPath(job), &Entry{Kind: File, ModTime: at.UnixNano(), Target: marshal(receipt)})
}

// Receipt returns a job's receipt, as of when the workspace was opened. A receipt is kept for a week,
// and for as long as its revision is.
func (w *Workspace) Receipt(ctx context.Context, job string) (receipt Receipt, found bool, err error) {
	if checkRecordName(job) != nil {
		return Receipt{}, false, nil
	}
	entry, err := w.state.tree(w.src).record(ctx, receiptPath(job), &receipt)
	return receipt, entry != nil, err
}

// Abort makes sure that a job never commits, unless it has already. It returns the receipt that stands.
func (w *Workspace) Abort(ctx context.Context, job string) (receipt Receipt, err error) {
	if err := checkRecordName(job); err != nil {
		return Receipt{}, err
	}
	_, err = w.amend(ctx, func(current *state) (head, error) {
		receipt = Receipt{}
		if found, err := current.tree(w.src).record(ctx, receiptPath(job), &receipt); err != nil {
			return head{}, err
		} else if found != nil {
			return head{}, errKeep
		}
		var u update
		receipt = Receipt{Revision: current.Revision, Aborted: true}
		u.putReceipt(job, receipt, time.Now())
		return current.with(&u), nil
	})
	return receipt, err
}

// Note returns what CommitOptions.Notes last set under a name, or nil.
func (w *Workspace) Note(ctx context.Context, name string) ([]byte, error) {
	entry, err := w.state.tree(w.src).get(ctx, notesDir+"/"+name)
	if entry == nil {
		return nil, err
	}
	return w.files.Bytes(ctx, entry.Content)
}
