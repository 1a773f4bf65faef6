package git

import (
	"strings"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/tools/git/repo"
)

// initialFiles is what a new repository holds besides HEAD. Debian's git also copies in sample hooks, which do nothing.
var initialFiles = map[string]string{
	"config":      "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n\tlogallrefupdates = true\n",
	"description": "Unnamed repository; edit this file 'description' to name the repository.\n",
	"info/exclude": `# git ls-files --others --exclude-from=.git/info/exclude
# Lines that start with '#' are comments.
# For a project mostly in C, the following would be a good set of
# exclude patterns (uncomment them if you want to use them):
# *.[oa]
# *~
`,
}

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
	head := repo.BranchPrefix + "master"
	if len(names) > 0 {
		head = repo.BranchPrefix + names[len(names)-1]
	}
	dir := append(operands, ".")[0]
	s.DeclineIf(len(operands) > 1 || dir == "" || !repo.ValidRefName(head), "with those arguments")
	s.Must(s.FS.MkdirAll(dir, 0o777))
	top, err := s.FS.RealPath(dir)
	s.Must(err)
	gitDir := top + choose(bare, "/", "/.git/")
	s.DeclineIf(!strings.HasPrefix(gitDir, job.Root+"/") || len(s.ReadDir(gitDir)) > 0 || s.Exists(top+"/.git"), "outside the workspace, or of an existing repository")
	for _, name := range []string{"branches", "hooks", "info", "objects/info", "objects/pack", "refs/heads", "refs/tags"} {
		s.Must(s.FS.MkdirAll(gitDir+name, 0o777))
	}
	for name, text := range initialFiles {
		if bare {
			text = strings.Replace(text, "false\n\tlogallrefupdates = true", "true", 1)
		}
		s.Must(s.FS.WriteFile(gitDir+name, []byte(text), 0o666))
	}
	s.Must(s.FS.WriteFile(gitDir+"HEAD", []byte("ref: "+head+"\n"), 0o666))
	if quiet {
		return 0
	}
	if len(names) == 0 {
		s.Warn("hint: %s", strings.ReplaceAll(defaultBranchAdvice, "\n", "\nhint: "))
	}
	s.Printf("Initialized empty Git repository in %s\n", gitDir)
	return 0
}
