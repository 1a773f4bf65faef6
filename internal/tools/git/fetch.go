package git

import (
	"cmp"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/config"
	"github.com/berth/berth/internal/tools/git/history"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/smart"
	"github.com/berth/berth/internal/tools/git/worktree"
)

// A tagMode is spelled as the setting remote.NAME.tagOpt spells it.
type tagMode string

const (
	tagsFollow tagMode = ""
	tagsAll    tagMode = "--tags"
	tagsNone   tagMode = "--no-tags"
)

type fetcher struct {
	download
	report       fetchReport
	force, prune bool
	tags         tagMode
	// action starts each entry in the reflogs.
	action string
	// asked holds the command's refspecs, and configured the remote's.
	asked, configured []refspec
	// merges names the current branch's upstream, if that is on this remote.
	merges      []string
	hasUpstream bool
	refs        []smart.Ref
}

func fetch(t *worktree.Tree, args []string) int {
	f, flags := fetcher{download: download{Repo: t.Repo}, action: "fetch " + strings.Join(args, " ")}, t.Flags()
	var all, unshallow, pruneGiven bool
	flags.Bool("--all", &all)
	flags.Bool("--unshallow", &unshallow)
	flags.Bool("-f --force", &f.force)
	flags.Ignore("--no-progress --no-recurse-submodules")
	flags.On("-q --quiet", func() { f.report.quiet = true })
	flags.On("-p --prune", func() { f.prune, pruneGiven = true, true })
	flags.On("--no-prune", func() { f.prune, pruneGiven = false, true })
	flags.On("-t --tags", func() { f.tags = tagsAll })
	flags.On("--no-tags", func() { f.tags = tagsNone })
	flags.Value("--depth", func(text string) { f.depth = parseDepth(t.Session, text) })
	operands := flags.Parse(args)
	t.DeclineIf(all && (len(operands) > 0 || len(t.Remotes()) != 1), "--all with several remotes")
	t.DeclineIf(unshallow && f.depth > 0, "with those options")
	t.DeclineIf(t.File(".gitmodules") != nil || t.Has("modules"), "with submodules")
	t.DeclineOtherWorktrees()
	if unshallow && !t.Has("shallow") {
		t.Die("--unshallow on a complete repository does not make sense")
	} else if unshallow {
		f.depth = math.MaxInt32
	}
	if all {
		operands = t.Remotes()
	} else if len(operands) == 0 {
		operands = []string{defaultRemote(t.Repo)}
	}
	if f.action = strings.TrimSpace(f.action); !pruneGiven {
		_, valid := config.Entry{Value: cmp.Or(t.Text("fetch.prune"), "false")}.Bool()
		t.DeclineIf(!valid, "with the setting fetch.prune")
		f.prune = t.Bool("remote."+operands[0]+".prune", t.Bool("fetch.prune", false))
	}
	f.aim(operands[0], operands[1:])
	status := f.run()
	t.DeclineIf(t.NeedsRepacking(), "after which git would repack")
	return status
}

// defaultRemote returns the remote that a command means if it names none.
func defaultRemote(r *repo.Repo) string {
	name := r.Text("branch." + r.Head().Branch() + ".remote")
	if remotes := r.Remotes(); name == "" && len(remotes) == 1 {
		return remotes[0]
	}
	return cmp.Or(name, "origin")
}

// urlOf returns the address of a remote, or a name that is none as it is.
func urlOf(s *repo.Session, remote string) string {
	return append(s.Values("remote."+remote+".url"), remote)[0]
}

func (f *fetcher) aim(remote string, refspecs []string) {
	f.Remotes() // This declines those in old formats.
	f.tags = cmp.Or(f.tags, tagMode(f.Text("remote."+remote+".tagopt")))
	f.DeclineIf(f.tags != tagsFollow && f.tags != tagsAll && f.tags != tagsNone, "with an unusual tagOpt")
	f.asked, f.configured = parseRefspecs(f.Session, refspecs), parseRefspecs(f.Session, f.Values("remote."+remote+".fetch"))
	branch := "branch." + f.Head().Branch()
	if f.hasUpstream = f.Text(branch+".remote") != "" && f.Text(branch+".merge") != ""; f.Text(branch+".remote") == remote {
		f.merges = f.Values(branch + ".merge")
	}
	f.DeclineIf(slices.ContainsFunc(f.merges, func(name string) bool { return !strings.HasPrefix(name, "refs/") }), "with an unusual upstream")
	if len(f.specs()) == 0 {
		f.DeclineIf(len(f.merges) > 0, "from a remote without a refspec")
		f.asked = []refspec{{from: "HEAD"}}
	}
	url := urlOf(f.Session, remote)
	f.report.start(f.Repo, url)
	f.server = smart.Connect(f.Session, url, f.report.quiet)
}

// specs returns the refspecs in force.
func (f *fetcher) specs() []refspec { return choose(len(f.asked) > 0, f.asked, f.configured) }

func (f *fetcher) run() int {
	f.Must(f.FS.WriteFile(f.Path("FETCH_HEAD"), nil, 0o666))
	prefixes := append([]string{repo.TagPrefix}, f.merges...)
	for _, spec := range f.specs() {
		prefixes = append(prefixes, spec.prefixes()...)
	}
	f.refs = f.server.Refs(prefixes...)
	plan := f.plan()
	if f.prune {
		f.pruneRefs(f.stale(plan))
	}
	ok := f.carryOut(plan)
	if f.depth = 0; ok && f.followTags {
		f.followTags = false
		ok = f.carryOut(f.newTags(nil))
	}
	return choose(ok, 0, 1)
}

func (f *fetcher) pruneRefs(stale []repo.Ref) {
	var ids []object.ID
	for _, ref := range stale {
		ids = append(ids, ref.ID)
	}
	f.report.fitSummaries(ids)
	for _, ref := range stale {
		f.DeleteRef(ref.Name)
		f.report.line('-', "[deleted]", "(none)", ref.Name, "")
	}
	f.Refs("refs/") // This declines if a symbolic one now dangles, of which git warns.
}

// carryOut fetches references, and reports whether none was rejected.
func (f *fetcher) carryOut(plan []fetched) (ok bool) {
	var wants, shown []object.ID
	for _, ref := range plan {
		wants = append(wants, ref.ID)
	}
	f.get(wants)
	for i, ref := range plan {
		old, _ := f.Ref(ref.local)
		if shown = append(shown, ref.ID); ref.local != "" && old.ID != ref.ID && ref.Name != "HEAD" {
			f.report.fitNames(ref.Name, ref.local)
		}
		if _, kind := f.Peel(ref.ID); kind != object.CommitType {
			plan[i].mention = notForMerge
		}
	}
	f.report.fitSummaries(shown)
	slices.SortStableFunc(plan, func(a, b fetched) int { return cmp.Compare(a.mention, b.mention) })
	fetchHead, err := f.FS.OpenFile(f.Path("FETCH_HEAD"), os.O_WRONLY|os.O_APPEND, 0)
	f.Must(err)
	defer fetchHead.Close()
	ok = true
	for _, ref := range plan {
		if ref.mention != unmentioned {
			_, err := fetchHead.Write([]byte(f.report.fetchHeadLine(ref)))
			f.Must(err)
		}
		if kind, name := describeRemoteRef(ref.Name); ref.local == "" {
			f.report.line('*', cmp.Or(kind, "branch"), cmp.Or(name, "HEAD"), "FETCH_HEAD", "")
		} else {
			ok = f.update(ref) && ok
		}
	}
	return ok
}

// update moves a local reference, unless that takes a force that was not given.
func (f *fetcher) update(ref fetched) (ok bool) {
	old, exists := f.Ref(ref.local)
	if old.ID == ref.ID {
		return true
	}
	kind, name := describeRemoteRef(ref.Name)
	move := func(code byte, summary, remark, reason string) bool {
		f.UpdateRef(ref.local, ref.ID, f.action+": "+reason)
		f.report.line(code, summary, name, ref.local, remark)
		return true
	}
	reject := func(why string) bool {
		f.report.line('!', "[rejected]", name, ref.local, why)
		return false
	}
	forced, isTag := f.force || ref.force, strings.HasPrefix(ref.local, repo.TagPrefix)
	f.DeclineIf(!isTag && f.TypeOf(ref.ID) != object.CommitType, "of something other than a commit")
	switch {
	case !exists && kind == "branch":
		return move('*', "[new branch]", "", "storing head")
	case !exists && kind == "tag":
		return move('*', "[new tag]", "", "storing tag")
	case !exists:
		return move('*', "[new ref]", "", "storing ref")
	case isTag && forced:
		return move('t', "[tag update]", "", "updating tag")
	case isTag:
		return reject("would clobber existing tag")
	case history.IsAncestor(f.Repo, old.ID, ref.ID):
		return move(' ', f.Abbrev(old.ID)+".."+f.Abbrev(ref.ID), "", "fast-forward")
	case forced:
		return move('+', f.Abbrev(old.ID)+"..."+f.Abbrev(ref.ID), "forced update", "forced-update")
	}
	return reject("non-fast-forward")
}
