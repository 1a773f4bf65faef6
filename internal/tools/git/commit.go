package git

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/history"
	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/worktree"
	"github.com/berth/berth/internal/tools/proc"
)

// A messageSource is the -m and -F options of commit and tag.
type messageSource struct{ paragraphs, files []string }

func (m *messageSource) declare(f *proc.Flags) {
	f.Value("-m --message", func(text string) { m.paragraphs = append(m.paragraphs, text) })
	f.Value("-F --file", func(name string) { m.files = append(m.files, name) })
}

func (m *messageSource) given() bool { return len(m.paragraphs)+len(m.files) > 0 }

func (m *messageSource) read(r *repo.Repo) string {
	const maxMessage = 1 << 20
	if len(m.files) == 0 {
		return strings.Join(m.paragraphs, "\n\n")
	}
	r.DeclineIf(len(m.files)+len(m.paragraphs) > 1, "with several sources for a message")
	from := r.Stdin
	if m.files[0] != "-" {
		file, err := r.FS.Open(m.files[0])
		r.Must(err)
		defer file.Close()
		from = file
	}
	r.Borrow(8 * maxMessage)
	data, err := io.ReadAll(io.LimitReader(from, maxMessage))
	r.Must(err)
	r.DeclineIf(len(data) == maxMessage, "with a very long message")
	return string(data)
}

type committer struct {
	*worktree.Tree
	head   repo.Ref
	source messageSource
	spec   pathspec.Spec

	author, date                                                  string
	all, amend, noEdit, quiet, signOff, noVerify, empty, reauthor bool
}

func commit(t *worktree.Tree, args []string) int {
	c, f := committer{Tree: t, head: t.Head()}, t.Flags()
	c.source.declare(f)
	f.Bool("-a --all", &c.all)
	f.Bool("--amend", &c.amend)
	f.Bool("--no-edit", &c.noEdit)
	f.Bool("-q --quiet", &c.quiet)
	f.Bool("-s --signoff", &c.signOff)
	f.Bool("-n --no-verify", &c.noVerify)
	f.Bool("--allow-empty", &c.empty)
	f.Bool("--reset-author", &c.reauthor)
	f.String("--author", &c.author)
	f.String("--date", &c.date)
	f.Ignore("--no-gpg-sign")
	c.spec = t.Pathspec(f.Parse(args))
	c.declineUnusual()

	next := c.draft()
	tree, staged, touched := c.stage()
	next.Tree, next.Message = tree, c.message(next.Message)
	t.Must(t.FS.WriteFile(t.Path("COMMIT_EDITMSG"), []byte(next.Message), 0o666))
	before := object.EmptyTree
	if len(next.Parents) > 0 {
		before = t.TreeOf(next.Parents[0])
	}
	if next.Tree == before && !c.empty {
		t.DeclineIf(c.amend || touched || len(c.spec) > 0 && len(diff.Staged(t.Repo, before, t.Index(), nil)) > 0, "with nothing left to commit")
		r := report{Tree: t, untracked: "normal"}
		r.collect()
		r.printLong("Initial commit")
		return 1
	}
	if onlySignOffs.MatchString(next.Message) {
		t.Warn("Aborting commit due to empty commit message.")
		return 1
	}
	id := t.Store(object.CommitType, next.Encode())
	t.Save(staged)
	firstLine, _, _ := strings.Cut(next.Message, "\n")
	t.UpdateHead(c.head, id, "commit"+choose(c.amend, " (amend)", choose(c.head.ID.IsZero(), " (initial)", ""))+": "+firstLine)
	t.Discard("AUTO_MERGE")
	t.DeclineIf(t.NeedsRepacking(), "in a repository that is due for repacking")
	if !c.quiet {
		c.printSummary(t.Commit(id), before)
	}
	return 0
}

func (c *committer) declineUnusual() {
	c.DeclineIf(!c.source.given() && (!c.amend || !c.noEdit), "with an editor")
	c.DeclineIf(c.all && len(c.spec) > 0 || c.amend && c.head.ID.IsZero() || c.reauthor && (!c.amend || c.author != ""), "with those options")
	c.DeclineUnfinished()
	c.DeclineLockedIndex()
	c.DeclineIf(c.Has("rr-cache"), "with recorded resolutions")
	if c.DeclineHooks("prepare-commit-msg", "post-commit"); !c.noVerify {
		c.DeclineHooks("pre-commit", "commit-msg")
	}
	if c.amend {
		c.DeclineHooks("post-rewrite")
	}
}

var authorSyntax = regexp.MustCompile(`^([^<>]+)<([^<>]+)>$`)

// draft returns the new commit without its tree, and with the message of any that it amends.
func (c *committer) draft() *object.Commit {
	next := &object.Commit{Author: c.Identity("author"), Committer: c.Identity("committer")}
	if c.amend {
		old := c.Commit(c.head.ID)
		c.DeclineIf(len(old.Parents) > 1 || old.Extra != "" || c.IsShallow(old.ID), "--amend of a merge, or a signed or shallow commit")
		if next.Parents, next.Message = old.Parents, old.Message; !c.reauthor {
			next.Author = object.Signature{Name: c.CleanIdentity(old.Author.Name), Email: c.CleanIdentity(old.Author.Email), When: c.Date("@" + old.Author.When.Raw())}
		}
	} else if !c.head.ID.IsZero() {
		next.Parents = []object.ID{c.head.ID}
	}
	if c.author != "" {
		m := authorSyntax.FindStringSubmatch(c.author)
		c.DeclineIf(m == nil, "with a search for an author")
		next.Author.Name, next.Author.Email = c.CleanIdentity(m[1]), c.CleanIdentity(m[2])
	}
	if c.date != "" {
		next.Author.When = c.Date(c.date)
	}
	return next
}

func storeTree(r *repo.Repo) func([]byte) object.ID {
	return func(tree []byte) object.ID { return r.Store(object.TreeType, tree) }
}

// stageModified returns entries for the selected tracked files that have changed or gone.
func stageModified(t *worktree.Tree, spec pathspec.Spec) []index.Entry {
	var changes []index.Entry
	for _, m := range t.Modified(spec) {
		if m.File == nil {
			changes = append(changes, index.Entry{Path: m.Entry.Path})
		} else {
			changes = append(changes, t.Stage(m.Entry.Path, m.File))
		}
	}
	return changes
}

// stage returns the tree to commit, the index to leave behind, and whether it took changes from the files.
func (c *committer) stage() (tree object.ID, staged *index.Index, touched bool) {
	if len(c.spec) > 0 {
		return c.stageOnly()
	}
	var changes []index.Entry
	if c.all {
		changes = stageModified(c.Tree, nil)
	} else {
		c.Modified(nil) // As git does, note the times of the files that have not changed.
	}
	tree, staged = c.Index().With(changes).WriteTrees(storeTree(c.Repo))
	return tree, staged, len(changes) > 0
}

// stageOnly commits the selected files as they are, on top of HEAD, whatever else is staged.
func (c *committer) stageOnly() (tree object.ID, staged *index.Index, touched bool) {
	base := &index.Index{Entries: c.Files(c.TreeOf(c.head.ID), nil)}
	known := slices.Concat(tracked(c.Tree, c.spec), c.Files(c.TreeOf(c.head.ID), c.spec))
	requireMatches(c.Tree, c.spec, known, "")
	var changes []index.Entry
	for _, e := range known {
		file := c.File(e.Path)
		_, blocker := c.Blocker(e.Path)
		c.DeclineIf(blocker != nil || file != nil && (file.IsDir() || len(base.Obstacles(e.Path))+len(c.Index().Obstacles(e.Path)) > 0), "with a directory in place of a file")
		if file == nil {
			changes = append(changes, index.Entry{Path: e.Path})
		} else {
			changes = append(changes, c.Stage(e.Path, file))
		}
	}
	c.DeclineIf(!c.Bool("core.filemode", true), "of some paths without core.fileMode")
	tree, _ = base.With(changes).WriteTrees(storeTree(c.Repo))
	_, staged = c.Index().With(changes).WriteTrees(storeTree(c.Repo))
	return tree, staged, slices.ContainsFunc(c.Index().Entries, func(e index.Entry) bool { return e.IntentToAdd })
}

var (
	onlySignOffs = regexp.MustCompile(`^(?:Signed-off-by: .*|\n)*$`)
	trailerBlock = regexp.MustCompile(`^(?:[A-Za-z0-9-]+: .*\n)+$`)
	// unclearEnding matches what makes git look for trailers elsewhere than in the last paragraph.
	unclearEnding = regexp.MustCompile(`(?m)^(?:#|---|Conflicts:|\(cherry picked)`)
)

func (c *committer) message(inherited string) string {
	if c.source.given() {
		inherited = c.source.read(c.Repo)
	}
	text := object.CleanMessage(inherited, false)
	c.DeclineIf(!repo.IsUTF8(text), "with a message that is not UTF-8")
	if !c.signOff {
		return text
	}
	line := "Signed-off-by: " + c.Identity("committer").Person() + "\n"
	c.DeclineIf(text == "" || text == line || unclearEnding.MatchString(text), "--signoff on that message")
	at := strings.LastIndex(text, "\n\n")
	switch last := text[at+2:]; {
	case at < 0 || !strings.Contains(last, ":"):
		return text + "\n" + line
	case !trailerBlock.MatchString(last):
		c.Decline("--signoff on that message")
	case strings.HasSuffix("\n"+last, "\n"+line):
		return text
	}
	return text + line
}

func (c *committer) printSummary(made *object.Commit, before object.ID) {
	place := choose(c.head.Target == "", "detached HEAD", c.head.Branch()) + choose(c.head.ID.IsZero(), " (root-commit)", "")
	c.Printf("[%s %s] %s\n", place, c.Abbrev(made.ID), made.Subject())
	if made.Author.Person() != made.Committer.Person() {
		c.Printf(" Author: %s\n", made.Author.Person())
	}
	if c.amend && !c.reauthor || c.date != "" {
		c.Printf(" Date: %s\n", history.NewPretty(c.Repo).Date(made.Author.When, ""))
	}
	printer := diff.NewPrinter(c.Tree)
	printer.Settle(diff.Shortstat | diff.Summary)
	printer.Show(printer.Select(diff.Trees(c.Repo, before, made.Tree, nil)))
}
