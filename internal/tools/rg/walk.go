package rg

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/mount"
	"github.com/berth/berth/internal/view"
)

const (
	bytesPerEntry = 256
	// firstGitFile is where git's files start among ignoreFiles.
	firstGitFile = 2
)

// ignoreFiles are in the order of their precedence, which comes before their nearness.
var ignoreFiles = [...]string{".rgignore", ".ignore", ".gitignore", ".git/info/exclude"}

// A level is a directory on the way to a file, with its ignore files.
type level struct {
	// prefix is what a path starts with there.
	prefix string
	lists  [len(ignoreFiles)]*ruleList
	hasGit bool
	// base is set above the start of the walk, and is that start's absolute path.
	base string
}

func withSlash(dir string) string { return strings.TrimSuffix(dir, "/") + "/" }

func (r *rg) walkFrom(dir, prefix string) {
	var levels []level
	if !r.noIgnore {
		r.Need(r.noGit || !bytes.Contains(bytes.ToLower(r.GlobalGitConfig()), []byte("excludesfile")) &&
			r.Getenv("HOME") == "/root" && r.Getenv("XDG_CONFIG_HOME") == "", "with a global ignore file")
		if !r.noGit {
			r.DeclineHomeSettings(".config/git/")
		}
		base, err := r.FS.RealPath(dir)
		r.Need(err == nil, "on a directory that it cannot resolve")
		for above := path.Dir(base); strings.HasPrefix(above, job.Root) || strings.HasPrefix(above, "/tmp/") || strings.HasPrefix(above, mount.Root+"/"); above = path.Dir(above) {
			l := r.readLevel(above+"/", func(string) bool { return true })
			if l.base = base + "/"; r.noParents {
				l.lists = level{}.lists
			}
			levels = slices.Insert(levels, 0, l)
		}
	}
	r.walk(prefix, levels, 1)
}

func (r *rg) readLevel(prefix string, mayExist func(name string) bool) level {
	l := level{prefix: strings.TrimPrefix(prefix, "./")}
	if mayExist(".git") && !r.noGit {
		info, err := r.FS.Stat(prefix + ".git")
		l.hasGit = err == nil
		if l.hasGit && !info.IsDir() {
			// A submodule's .git is a file too, but only a work tree's leads to an exclude file.
			link, err := r.FS.ReadFile(prefix + ".git")
			r.Need(err == nil && bytes.Contains(link, []byte("/modules/")) && !bytes.Contains(link, []byte("/worktrees/")), "in a linked work tree")
		}
	}
	for i, name := range ignoreFiles {
		if first, _, _ := strings.Cut(name, "/"); !mayExist(first) || r.noGit && i >= firstGitFile {
			continue
		}
		in, err := r.OpenFile(prefix + name)
		if err != nil {
			continue
		}
		l.lists[i] = &ruleList{}
		for line := in.Line('\n'); line != nil; line = in.Line('\n') {
			r.add(l.lists[i], strings.TrimSuffix(strings.TrimSuffix(string(line), "\n"), "\r"), excluded, 0)
		}
		in.Close()
	}
	return l
}

// walk visits the entries of the directory that prefix names. The view bounds the length of a
// path, and so the depth.
func (r *rg) walk(prefix string, levels []level, depth int) {
	if r.Check(); depth > r.maxDepth {
		return
	}
	entries, err := r.FS.ReadDir(cmp.Or(prefix, "."))
	r.Check()
	r.Need(err == nil, "on a directory that it cannot read")
	size := int64(len(entries)) * int64(bytesPerEntry+len(prefix))
	r.Charge(size)
	defer r.Release(size)
	if !r.noIgnore {
		levels = append(slices.Clip(levels), r.readLevel(prefix, func(name string) bool {
			return slices.ContainsFunc(entries, func(entry view.Info) bool { return entry.Name == name })
		}))
	}
	for _, entry := range entries {
		name := prefix + entry.Name
		switch r.Check(); {
		case entry.Kind == view.KindSymlink || r.skips(strings.TrimPrefix(name, "./"), entry, levels):
		case entry.IsDir():
			r.walk(name+"/", levels, depth+1)
		case r.IsOutput(entry) && !r.listFiles:
		case r.listFiles:
			r.list(name)
		default:
			r.searchEntry(name)
		}
	}
}

func (r *rg) searchEntry(name string) {
	in, err := r.OpenFile(name)
	r.Need(err == nil, "on a file that it cannot open")
	defer in.Close()
	r.search(in, name, false)
}

func (r *rg) skips(name string, entry view.Info, levels []level) bool {
	if v := r.overrideVerdict(name, entry.IsDir()); v != noVerdict {
		return v == excluded
	}
	v := ignoreVerdict(name, entry.IsDir(), levels)
	if v != excluded && !entry.IsDir() {
		v = cmp.Or(r.typeVerdict(entry.Name), v)
	}
	return v == excluded || v == noVerdict && entry.Name[0] == '.' && !r.hidden
}

func ignoreVerdict(name string, isDir bool, levels []level) verdict {
	inRepository := slices.ContainsFunc(levels, func(l level) bool { return l.hasGit })
	for i := range ignoreFiles {
		if i >= firstGitFile && !inRepository {
			break
		}
		for _, l := range slices.Backward(levels) {
			if l.lists[i] != nil {
				// ripgrep 13 joins the whole name to the start of the walk, although the name begins with it.
				subject := name
				if !path.IsAbs(name) {
					subject = l.base + name
				}
				if v := l.lists[i].match(strings.TrimPrefix(subject, l.prefix), isDir); v != noVerdict {
					return v
				}
			}
			if i >= firstGitFile && l.hasGit {
				break
			}
		}
	}
	return noVerdict
}
