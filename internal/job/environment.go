package job

import (
	"bytes"
	"slices"
	"strings"
)

// Root is where every backend shows the workspace.
const Root = "/workspace"

// BaseEnv returns the environment that every job starts from, on every backend.
func BaseEnv() []string {
	return []string{
		"GIT_OPTIONAL_LOCKS=0",
		"HOME=/root",
		"LANG=C.UTF-8",
		"PATH=/usr/local/bin:/usr/bin:/bin",
		"TZ=UTC",
	}
}

// SystemGitConfig is /etc/gitconfig on every backend. Inode numbers and change times differ
// between backends, so git must not trust them. A gc that detached would become a service.
const SystemGitConfig = `[user]
	name = Berth
	email = agent@berth.invalid
[core]
	checkStat = minimal
	trustctime = false
[gc]
	autoDetach = false
[init]
	templateDir = ` + GitTemplateDir + `
`

// GitTemplateDir is what SystemGitConfig gives as init.templateDir, so that a new repository is the same on every backend.
const GitTemplateDir = "/etc/git-template"

// GitTemplate holds the files of GitTemplateDir. Git copies the directory of a name that starts with a dot, but not the file.
var GitTemplate = map[string]string{
	"branches/.keep": "",
	"description":    "This repository has no description yet.\n",
	"hooks/.keep":    "",
	"info/exclude":   "# Patterns to ignore in this clone alone, written as in .gitignore.\n",
}

// HomeSettings lists the files below $HOME that change what the isolate's programs would do on Linux. They live
// in the workspace's machine, so the isolate cannot read them, and declines the programs whose files exist.
var HomeSettings = []string{
	".config/curlrc", ".config/git/attributes", ".config/git/config", ".config/git/ignore", ".curlrc", ".jq", ".netrc",
}

// JoinHome returns what a workspace keeps of its machine's home, as Attempt.GitConfig: the content of
// ~/.gitconfig, and then the names of those HomeSettings that exist.
func JoinHome(gitConfig []byte, settings []string) []byte {
	if len(settings) == 0 && !bytes.Contains(gitConfig, []byte{0}) {
		return gitConfig
	}
	return slices.Concat(gitConfig, []byte{0}, []byte(strings.Join(settings, " ")))
}

// SplitHome undoes JoinHome.
func SplitHome(kept []byte) (gitConfig []byte, settings []string) {
	end := bytes.LastIndexByte(kept, 0)
	if end < 0 {
		return kept, nil
	}
	return kept[:end], strings.Fields(string(kept[end+1:]))
}
