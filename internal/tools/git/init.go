package git

import (
	"maps"
	"path"
	"strings"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/tools/git/repo"
)

const defaultBranchAdvice = `Using 'master' as the name for the initial branch. This default branch name
is subject to change. To configure the initial branch name to use in all
of your new repositories, which will suppress this warning, call:

	git config --global init.defaultBranch <name>

Names commonly chosen instead of 'master' are 'main', 'trunk' and
'development'. The just-created branch can be renamed via this command:

	git branch -m <name>`

// initialize is git init.
func initialize(s *repo.Session, args []string) int {
	f := s.Flags()
	var names []string
	var quiet, bare bool
	f.Bool("--bare", &bare)
	f.Value("-b --initial-branch", func(name string) { names = append(names, name) })
	f.Bool("-q --quiet", &quiet)
	operands := f.Parse(args)
	s.LoadSettings("")
	s.CheckSettings()
	names = append(s.Values("init.defaultbranch"), names...)
	s.DeclineIf(len(operands) > 1, "with those arguments")
	gitDir := createRepository(s, append(operands, ".")[0], initialBranch(names), bare)
	if quiet {
		return 0
	}
	if len(names) == 0 {
		s.Warn("hint: %s", strings.ReplaceAll(defaultBranchAdvice, "\n", "\nhint: "))
	}
	s.Printf("Initialized empty Git repository in %s\n", gitDir)
	return 0
}

// initialBranch returns the last of the names that were asked for, or the default, in full.
func initialBranch(names []string) string {
	if len(names) == 0 {
		return repo.BranchPrefix + "master"
	}
	return repo.BranchPrefix + names[len(names)-1]
}

// createRepository returns the path of the new git directory, with a final slash.
func createRepository(s *repo.Session, dir, head string, bare bool) string {
	s.DeclineIf(dir == "" || !repo.ValidRefName(head), "with those arguments")
	s.Must(s.FS.MkdirAll(dir, 0o777))
	top, err := s.FS.RealPath(dir)
	s.Must(err)
	gitDir := top + choose(bare, "/", "/.git/")
	s.DeclineIf(!strings.HasPrefix(gitDir, job.Root+"/") || len(s.ReadDir(gitDir)) > 0 || s.Exists(top+"/.git"), "outside the workspace, or of an existing repository")
	files := map[string]string{
		"HEAD":   "ref: " + head + "\n",
		"config": "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = " + choose(bare, "true\n", "false\n\tlogallrefupdates = true\n"),
	}
	maps.Copy(files, job.GitTemplate)
	for name, text := range files {
		dir, base := path.Split(name)
		if s.Must(s.FS.MkdirAll(gitDir+dir, 0o777)); base[0] != '.' {
			s.Must(s.FS.WriteFile(gitDir+name, []byte(text), 0o666))
		}
	}
	for _, name := range []string{"objects/info", "objects/pack", "refs/heads", "refs/tags"} {
		s.Must(s.FS.MkdirAll(gitDir+name, 0o777))
	}
	return gitDir
}
