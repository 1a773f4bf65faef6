package repo

import (
	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/view"
)

type staging struct {
	index *index.Index
	// file is zero if there is none yet.
	file view.Info
}

// Index returns the index.
func (r *Repo) Index() *index.Index {
	if r.staging.index != nil {
		return r.staging.index
	}
	r.staging.index = &index.Index{}
	if file, ok := r.RegularFile(r.Path("index")); ok {
		r.staging = staging{Parsed(r.Session, file, "index", index.MemoryPerByte, func(data []byte) *index.Index {
			x, err := index.Decode(data)
			r.Must(err)
			return x
		}), file}
	}
	return r.staging.index
}

// IsRacy reports whether a file could have changed again within the second that its entry records.
func (r *Repo) IsRacy(e *index.Entry) bool {
	return e.Stat.Seconds >= index.NewStat(r.staging.file.ModTime, 0).Seconds
}

// WriteIndex replaces the index. Racy entries must have been dealt with, as worktree's Save does.
func (r *Repo) WriteIndex(x *index.Index) {
	r.DeclineHooks("post-index-change")
	defer r.Scope()()
	for i := range x.Entries {
		r.DeclineIf(len(x.Entries[i].Path) > index.MaxPath, "with a very long path")
	}
	r.Borrow(2*int(r.staging.file.Size) + 256*len(x.Entries))
	data := x.Encode()
	r.replace("index", data, r.stillIs(r.staging.file, "index"))
	r.staging.index = x
	r.staging.file, _ = r.Lstat(r.Path("index"))
}

// DeclineLockedIndex declines a command that would take the index's lock, if that is held.
func (r *Repo) DeclineLockedIndex() {
	r.DeclineIf(r.Has("index.lock"), "while the index is locked")
}

// IndexLoaded reports whether the command has used the index.
func (r *Repo) IndexLoaded() bool { return r.staging.index != nil }
