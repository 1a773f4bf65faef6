package job

import (
	"bytes"
	"slices"
	"strings"
)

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
	".config/curlrc", ".config/git/attributes", ".config/git/config", ".config/git/ignore", ".curlrc", ".netrc",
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
