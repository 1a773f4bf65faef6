package git

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/config"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/smart"
	"github.com/berth/berth/internal/tools/git/worktree"
)

type cloner struct {
	download
	url, origin, branch               string
	quiet, single, noTags, noCheckout bool

	refs []smart.Ref
	// head is the server's HEAD, and start the branch or tag to check out.
	head, start smart.Ref
	// complete says that only the files are still to come.
	complete bool
}

// namedURL picks from a URL the name that git would give its clone.
var namedURL = regexp.MustCompile(`^https?://[^/]+/(?:.*/)?(\w[\w.+-]*?)(?:\.git)?/?$`)

func clone(s *repo.Session, args []string) int {
	c, f := cloner{origin: "origin"}, s.Flags()
	singleGiven := false
	f.Bool("-q --quiet", &c.quiet)
	f.Bool("--no-tags", &c.noTags)
	f.Bool("-n --no-checkout", &c.noCheckout)
	f.Ignore("--no-progress")
	f.On("--single-branch", func() { c.single, singleGiven = true, true })
	f.On("--no-single-branch", func() { c.single, singleGiven = false, true })
	f.Value("--depth", func(text string) { c.depth = parseDepth(s, text) })
	f.Value("-b --branch", func(name string) { s.DeclineIf(name == "", "with an empty name"); c.branch = name })
	f.String("-o --origin", &c.origin)
	operands := f.Parse(args)
	s.DeclineIf(len(operands) == 0 || len(operands) > 2 || !repo.ValidRefName(repo.RemotePrefix+c.origin), "with those arguments")
	c.url, c.single = operands[0], c.single || !singleGiven && c.depth > 0
	named := namedURL.FindStringSubmatch(c.url)
	s.DeclineIf(named == nil || s.Exists(c.url), "of anything but a plain HTTP URL")
	s.LoadSettings("")
	s.CheckSettings()
	for _, setting := range s.Settings() {
		section, _, _ := config.SplitKey(setting.Key)
		s.DeclineIf(section == "remote" || section == "branch", "with settings in the section "+section)
	}
	dir := strings.TrimRight(append(operands, named[1])[1], "/")
	info, existed := s.Lstat(cmp.Or(dir, "/"))
	if existed && (!info.IsDir() || len(s.ReadDir(dir)) > 0) {
		s.DeclineIf(info.Target != "", "into a symlink")
		s.Die("destination path '%s' already exists and is not an empty directory.", dir)
	}
	if !c.quiet {
		s.Warn("Cloning into '%s'...", dir)
	}
	gitDir := createRepository(s, dir, initialBranch(s.Values("init.defaultbranch")), false)
	s.DeclineIf(len(s.ReadDir(dir)) > 1, "into a directory that it reaches through a missing one")
	defer func() { // Git removes a clone that a signal cuts short, such as timeout's.
		if !c.complete {
			_ = s.FS.RemoveAll(strings.TrimSuffix(gitDir, choose(existed, "/", "/.git/")))
		}
	}()
	changeDir(s, dir)
	c.Repo = repo.Open(s)
	c.DeclineHooks("post-checkout", "reference-transaction")
	c.run()
	return 0
}

func (c *cloner) run() {
	c.server = smart.Connect(c.Session, c.url, c.quiet)
	c.refs = c.server.Refs("HEAD", repo.BranchPrefix, repo.TagPrefix)
	if i := slices.IndexFunc(c.refs, func(ref smart.Ref) bool { return ref.Name == "HEAD" }); i >= 0 {
		c.head = c.refs[i]
	}
	c.DeclineIf(!strings.HasPrefix(c.head.Target, repo.BranchPrefix), "where the server's HEAD is on no branch")
	if len(c.refs) == 1 && c.head.ID.IsZero() && c.branch == "" && !c.single {
		c.Warn("warning: You appear to have cloned an empty repository.")
		c.start.Name = c.head.Target
		c.AttachHead(c.start.Name, "")
		c.configure()
		c.complete = true
		return
	}
	var found bool
	if c.start, found = findRemoteRef(c.refs, c.head.Target); c.branch != "" {
		c.start, found = findRemoteRef(c.refs, repo.BranchPrefix+c.branch, repo.TagPrefix+c.branch)
	}
	c.DeclineIf(!found || c.noTags && !c.startsOnBranch(), "of a branch that the server lacks")
	c.copyRefs()
	c.configure()
	c.checkOut()
}

func (c *cloner) startsOnBranch() bool { return strings.HasPrefix(c.start.Name, repo.BranchPrefix) }

// localName returns where a branch or tag of the server's is kept.
func (c *cloner) localName(name string) string {
	if branch, ok := strings.CutPrefix(name, repo.BranchPrefix); ok {
		return repo.RemotePrefix + c.origin + "/" + branch
	}
	return name
}

func (c *cloner) message() string { return "clone: from " + c.url }

func (c *cloner) copyRefs() {
	var copied []repo.Ref
	var wants []object.ID
	isTag := func(ref smart.Ref) bool { return strings.HasPrefix(ref.Name, repo.TagPrefix) && !c.noTags }
	for _, ref := range c.refs {
		if choose(c.single, ref.Name == c.start.Name, strings.HasPrefix(ref.Name, repo.BranchPrefix) || isTag(ref)) {
			copied, wants = append(copied, repo.Ref{Name: c.localName(ref.Name), ID: ref.ID}), append(wants, ref.ID)
		}
	}
	c.followTags, c.keepPack = c.single && !c.noTags, true
	c.get(wants)
	c.PackRefs(copied)
	for _, ref := range c.refs {
		if isTag(ref) && !c.HasRef(ref.Name) && c.HasObject(ref.ID) {
			c.CreateRef(ref.Name, ref.ID)
		}
	}
	if name, target := c.localName(repo.BranchPrefix+"HEAD"), c.localName(c.head.Target); c.HasRef(target) {
		c.DeclineIf(c.HasRef(name), "of a branch called HEAD")
		c.CreateSymbolicRef(name, target, c.message())
	}
}

func (c *cloner) configure() {
	add := func(key, value string) { c.EditConfig(func(f *config.File) string { return f.Add(key, value) }) }
	remote, fetched := "remote."+c.origin, choose(c.single, c.start.Name, repo.BranchPrefix+"*")
	if add(remote+".url", c.url); c.noTags {
		add(remote+".tagOpt", "--no-tags")
	}
	add(remote+".fetch", "+"+fetched+":"+c.localName(fetched))
	if branch := "branch." + repo.StripRefPrefix(c.start.Name); c.startsOnBranch() {
		add(branch+".remote", c.origin)
		add(branch+".merge", c.start.Name)
	}
}

func (c *cloner) checkOut() {
	commit := c.PeelTo(c.start.ID, object.CommitType)
	if c.startsOnBranch() {
		c.DeclineIf(commit != c.start.ID, "of a branch that is no commit")
		c.AttachHead(c.start.Name, "")
		c.UpdateRef(c.start.Name, commit, c.message())
	} else {
		c.DetachHead(commit, c.message())
	}
	if c.complete = true; c.noCheckout {
		return
	}
	if !c.startsOnBranch() && c.Bool("advice.detachedhead", true) {
		c.Warn(detachAdvice, commit)
	}
	resetHard(worktree.New(c.Repo), c.TreeOf(commit))
}
