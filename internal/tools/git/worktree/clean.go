package worktree

import (
	"slices"
	"strings"
)

// Litter returns what git clean would remove below dir, in order. A directory stands for all that is
// in it, and has a final slash. Without enterDirs, untracked directories are left alone.
func (t *Tree) Litter(dir string, enterDirs, ignoredToo bool) []string {
	t.DeclineIf(dir != "" && (len(t.Index().Under(dir)) == 0 || t.IsIgnored(dir[:len(dir)-1])), "in an untracked or ignored directory")
	litter, _ := t.litter(dir, enterDirs, ignoredToo)
	slices.Sort(litter)
	return litter
}

func (t *Tree) litter(dir string, enterDirs, ignoredToo bool) (litter []string, all bool) {
	all = true
	for _, file := range t.list(dir) {
		path := dir + file.Name
		t.DeclineIf(file.Name == ".git" && dir != "", "with a nested repository")
		isTracked, holdsTracked := t.Index().Find(path) != nil, len(t.Index().Under(path+"/")) > 0
		t.DeclineIf(isTracked && file.IsDir(), "with a directory in place of a file")
		switch {
		case path == ".git" || isTracked, !ignoredToo && t.rules(dir).Match(path, file.IsDir(), t.Check).Ignores():
			all = false
		case !file.IsDir():
			t.DeclineCaseClash(path)
			litter = append(litter, path)
		case enterDirs || holdsTracked:
			below, whole := t.litter(path+"/", enterDirs, ignoredToo)
			if whole = whole && !holdsTracked; whole {
				below = []string{path + "/"}
			}
			litter, all = append(litter, below...), all && whole
		}
	}
	return litter, all
}

// Sweep removes what Litter found.
func (t *Tree) Sweep(litter []string) {
	for _, path := range litter {
		t.DeclineIf(strings.HasSuffix(path, "/") && strings.HasPrefix(t.Prefix, path), "of the working directory")
		t.Must(t.FS.RemoveAll(t.Abs(strings.TrimSuffix(path, "/"))))
	}
	t.Forget()
}
