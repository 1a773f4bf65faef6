package git

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/config"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/worktree"
)

// The statuses of git remote.
const (
	statusNoSuchRemote = 2
	statusRemoteExists = 3
)

func remote(t *worktree.Tree, args []string) int {
	f := t.Flags()
	var verbose bool
	f.Bool("-v --verbose", &verbose)
	f.InOrder = true
	operands := f.Parse(args)
	for _, setting := range t.Settings() {
		section, _, _ := config.SplitKey(setting.Key) // The rest of a key may hold a password.
		t.DeclineIf(section == "url" || section == "remote" && setting.Scope != "local", "with settings in the section "+section)
	}
	if len(operands) == 0 {
		listRemotes(t.Repo, verbose)
		return 0
	}
	verb := operands[0]
	t.Command += " " + verb
	var push bool
	if f = t.Flags(); strings.HasSuffix(verb, "-url") {
		f.Bool("--push", &push)
	}
	operands = f.Parse(operands[1:])
	wanted := map[string]int{"add": 2, "set-url": 2, "get-url": 1, "remove": 1, "rm": 1}[verb]
	t.DeclineIf(wanted == 0 || len(operands) != wanted || !repo.ValidRefName(repo.RemotePrefix+operands[0]) || strings.Contains(operands[wanted-1], "\r"), "")
	name, section := operands[0], "remote."+operands[0]
	switch exists := slices.Contains(t.Remotes(), name); {
	case verb == "add" && exists:
		t.Warn("error: remote %s already exists.", name)
		return statusRemoteExists
	case verb == "add":
		t.EditConfig(func(f *config.File) string {
			return t.ParseConfig(f.Add(section+".url", operands[1])).Add(section+".fetch", "+"+repo.BranchPrefix+"*:"+repo.RemotePrefix+name+"/*")
		})
	case !exists:
		t.Warn("error: No such remote%s '%s'", choose(strings.HasSuffix(verb, "-url"), "", ":"), name)
		return statusNoSuchRemote
	case verb == "get-url":
		t.Print(remoteURLs(t.Repo, name, push)[0], "\n")
	case verb == "set-url":
		key := section + choose(push, ".pushurl", ".url")
		return editSetting(t.Repo, "set", []string{key, operands[1]}, len(t.Values(key)))
	default:
		removeRemote(t.Repo, name)
	}
	return 0
}

func remoteURLs(r *repo.Repo, name string, push bool) []string {
	urls, pushURLs := r.Values("remote."+name+".url"), r.Values("remote."+name+".pushurl")
	r.DeclineIf(len(urls) == 0, "with a remote that has no URL")
	return choose(push && len(pushURLs) > 0, pushURLs, urls)
}

func listRemotes(r *repo.Repo, verbose bool) {
	for _, name := range slices.Sorted(slices.Values(r.Remotes())) {
		if !verbose {
			r.Print(name, "\n")
			continue
		}
		r.Printf("%s\t%s (fetch)\n", name, remoteURLs(r, name, false)[0])
		for _, url := range remoteURLs(r, name, true) {
			r.Printf("%s\t%s (push)\n", name, url)
		}
	}
}

// removeRemote removes a remote that has the usual refspec, with its branches and the settings that name it.
func removeRemote(r *repo.Repo, name string) {
	prefix := repo.RemotePrefix + name + "/"
	r.DeclineIf(!slices.Equal(r.Values("remote."+name+".fetch"), []string{"+" + repo.BranchPrefix + "*:" + prefix + "*"}), "with an unusual refspec")
	for _, ref := range r.Refs(prefix) {
		for _, other := range r.Remotes() {
			r.DeclineIf(other != name && r.MapFetched(other, ref.Name, true) != "", "with a branch that several remotes fetch")
		}
		r.DeleteRef(ref.Name)
	}
	for _, setting := range r.Settings() {
		section, subsection, key := config.SplitKey(setting.Key)
		r.DeclineIf(setting.Value == name && strings.HasPrefix(key, "push"), "with the setting "+setting.Key)
		if section == "branch" && key == "remote" && setting.Value == name {
			r.EditConfig(func(f *config.File) string {
				return unsetIn(r, r.ParseConfig(unsetIn(r, f, setting.Key)), section+subsection+".merge")
			})
		}
	}
	r.EditConfig(func(f *config.File) string { return f.RenameSection("remote."+name, "") })
}
