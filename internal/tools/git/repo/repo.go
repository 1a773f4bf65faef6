package repo

import (
	"os"
	"path"
	"strings"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/tools/git/config"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/view"
)

// A Repo is a repository with a work tree, as one command sees it.
type Repo struct {
	*Session
	// Top is the absolute path of the work tree.
	Top string
	// Prefix is the working directory within it: "" or ending in a slash.
	Prefix string

	objects    objectStore
	commits    map[object.ID]*object.Commit
	shallow    map[object.ID]bool
	packed     *packedRefs
	staging    staging
	quoteBytes bool
}

// Find returns the repository around the working directory, or nil, and loads the settings.
func Find(s *Session) *Repo {
	cwd := s.FS.Cwd()
	s.DeclineIf(!strings.HasPrefix(cwd+"/", job.Root+"/"), "outside the workspace")
	for dir := cwd; dir != path.Dir(job.Root); dir = path.Dir(dir) {
		if info, ok := s.Lstat(dir + "/.git"); ok {
			r := &Repo{Session: s, Top: dir, Prefix: strings.TrimPrefix(cwd+"/", dir+"/"), commits: map[object.ID]*object.Commit{}}
			r.open(info)
			return r
		}
		s.DeclineIf(s.Exists(dir+"/HEAD") && (s.Exists(dir+"/objects") || s.Exists(dir+"/commondir")), "in a bare repository")
	}
	s.LoadSettings("")
	return nil
}

// Open is Find for a command that needs a repository and acts on its settings.
func Open(s *Session) *Repo {
	r := Find(s)
	if s.CheckSettings(); r == nil {
		// On Linux the workspace is a mount, at which the search stops.
		s.Die("not a git repository (or any parent up to mount point /)\nStopping at filesystem boundary (GIT_DISCOVERY_ACROSS_FILESYSTEM not set).")
	}
	return r
}

func (r *Repo) open(gitDir view.Info) {
	r.DeclineIf(!gitDir.IsDir(), "in a linked work tree or submodule")
	for _, name := range []string{"objects", "refs"} {
		info, _ := r.Lstat(r.Path(name))
		r.DeclineIf(!info.IsDir(), "in an unusual repository")
	}
	for _, name := range []string{"commondir", "info/grafts", "objects/info/alternates"} {
		if r.Has(name) {
			r.Decline("with .git/%s", name)
		}
	}
	target, id, _ := r.readRef("HEAD")
	r.DeclineIf(id.IsZero() && !strings.HasPrefix(target, BranchPrefix), "with an unusual HEAD")
	r.LoadSettings(r.Path("config"))
	r.DeclineIf(r.Text("core.repositoryformatversion") != "0" || r.Bool("core.bare", false) || r.Text("core.worktree") != "", "in an unusual repository")
	r.DeclineIf(len(r.Refs("refs/replace/")) > 0, "with replaced objects")
	r.quoteBytes = r.Bool("core.quotepath", true)
}

// Path returns the absolute path of a name in the git directory.
func (r *Repo) Path(name string) string { return r.Top + "/.git/" + name }

// Has reports whether the git directory has name.
func (r *Repo) Has(name string) bool { return r.Exists(r.Path(name)) }

// Pathspec parses path arguments.
func (r *Repo) Pathspec(args []string) pathspec.Spec {
	spec, err := pathspec.Parse(r.Top, r.Prefix, args)
	r.Must(err)
	for _, it := range spec {
		r.Charge(int64(len(it.Path)) * 64)
	}
	return spec
}

// DeclineHooks declines the job if the repository has one of these hooks.
func (r *Repo) DeclineHooks(names ...string) {
	dir := r.Path("hooks")
	if len(r.Values("core.hookspath")) > 0 {
		dir = r.SettingPath("core.hookspath")
	}
	for _, name := range names {
		if r.Exists(dir + "/" + name) {
			r.Decline("with a %s hook", name)
		}
	}
}

// SettingPath returns the value of a key as an absolute path.
func (r *Repo) SettingPath(key string) string {
	value := r.Text(key)
	if value == "" || value[0] == '~' || value[0] == '%' {
		r.Decline("with the setting %s", key)
	}
	if path.IsAbs(value) {
		return value
	}
	return r.Top + "/" + value
}

// DeclineUnfinished declines the job in the middle of a merge, rebase, cherry-pick or bisection.
func (r *Repo) DeclineUnfinished() {
	for _, info := range r.ReadDir(r.Path("")) {
		switch info.Name {
		case "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "MERGE_RR", "MERGE_AUTOSTASH", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD",
			"BISECT_LOG", "rebase-merge", "rebase-apply", "sequencer":
			r.Decline("with .git/%s", info.Name)
		}
	}
}

// DeclineOtherWorktrees declines the job if other work trees share the branches.
func (r *Repo) DeclineOtherWorktrees() {
	r.DeclineIf(len(r.ReadDir(r.Path("worktrees"))) > 0, "with several work trees")
}

// replace writes a file of the git directory under git's lock protocol. The check, if any, runs
// while the lock is held, and says whether the file is still as it was read.
func (r *Repo) replace(name string, data []byte, unchanged func() bool) {
	target := r.Path(name)
	r.Must(r.FS.MkdirAll(path.Dir(target), 0o777))
	lock, err := r.FS.OpenFile(target+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil || unchanged != nil && !unchanged() {
		r.Check()
		r.Decline("while another process changes .git/%s", name)
	}
	_, err = lock.Write(data)
	_ = lock.Close()
	r.Must(err)
	r.Must(r.FS.Rename(target+".lock", target))
}

// EditConfig replaces the repository's configuration file with what edit makes of it.
func (r *Repo) EditConfig(edit func(*config.File) string) {
	before, _ := r.RegularFile(r.Path("config"))
	r.replace("config", []byte(edit(r.ParseConfig(r.ReadText(before.Path)))), r.stillIs(before, "config"))
	r.Must(r.FS.Chmod(before.Path, before.Perm))
	r.LoadSettings(before.Path)
}

func (r *Repo) stillIs(before view.Info, name string) func() bool {
	return func() bool {
		now, _ := r.Lstat(r.Path(name))
		return now == before
	}
}

// Quote returns a path as git prints it: in C's quotes if it has unusual bytes.
func (r *Repo) Quote(name string) string {
	var quoted []byte
	from := 0
	for i := range len(name) {
		c := name[i]
		if c >= ' ' && c != '"' && c != '\\' && c != 0x7f && (c < 0x80 || !r.quoteBytes) {
			continue
		}
		quoted, from = append(append(quoted, name[from:i]...), '\\'), i+1
		if at := strings.IndexByte("\a\b\t\n\v\f\r\"\\", c); at >= 0 {
			quoted = append(quoted, `abtnvfr"\`[at])
		} else {
			quoted = append(quoted, '0'+c>>6, '0'+c>>3&7, '0'+c&7)
		}
	}
	if quoted == nil {
		return name
	}
	return `"` + string(quoted) + name[from:] + `"`
}

// Display returns a path of the work tree, quoted, as seen from the working directory.
func (r *Repo) Display(name string) string { return r.Quote(pathspec.Relative(r.Prefix, name)) }
