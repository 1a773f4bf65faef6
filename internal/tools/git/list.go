package git

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/git/index"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/pathspec"
	"github.com/berth/berth/internal/tools/git/worktree"
)

func lsFiles(t *worktree.Tree, args []string) int {
	f := t.Flags()
	var cached, stage, others, modified, deleted, ignored, standard, nul, fullName, strict, unmerged bool
	for names, set := range map[string]*bool{
		"-c --cached": &cached, "-s --stage": &stage, "-o --others": &others, "-m --modified": &modified, "-d --deleted": &deleted,
		"-i --ignored": &ignored, "--exclude-standard": &standard, "-z": &nul, "--full-name": &fullName, "--error-unmatch": &strict,
		"-u --unmerged": &unmerged,
	} {
		f.Bool(names, set)
	}
	operands := f.Parse(args)
	spec := pathspecOrHere(t, operands)
	t.DeclineIf(ignored && (!standard || !others && !cached) || unmerged && len(args) > 1 || strict && len(operands) == 0, "with those options")
	cached = cached || stage || count(others, modified, deleted, unmerged) == 0
	var shown []index.Entry
	show := func(e index.Entry) {
		if shown = append(shown, e); stage && e.Mode != 0 {
			t.Printf("%s %s 0\t", object.Octal(e.Mode), e.ID)
		}
		printPath(t.Repo, pathspec.Relative(choose(fullName, "", t.Prefix), e.Path), nul)
	}
	if others {
		found := t.Others(worktree.Search{Spec: spec, Ignored: ignored, NoRules: !standard})
		for _, path := range choose(ignored, found.Ignored, found.Untracked) {
			show(index.Entry{Path: path})
		}
	}
	for _, e := range tracked(t, spec) {
		if ignored && !t.IsIgnored(e.Path) {
			continue
		}
		times := count(cached)
		if deleted || modified {
			_, blocker := t.Blocker(e.Path)
			t.DeclineIf(blocker != nil, "with a path beyond a file or symlink")
			times += count(deleted && t.File(e.Path) == nil, modified && !t.Matches(&e, t.File(e.Path)))
		}
		for range times {
			show(e)
		}
	}
	if strict {
		requireMatches(t, spec, shown, "Did you forget to 'git add'?\n")
	}
	return 0
}

type treeLister struct {
	*worktree.Tree
	spec pathspec.Spec

	recursive, onlyTrees, withTrees, namesOnly, long, nul, fullName bool
}

func lsTree(t *worktree.Tree, args []string) int {
	l, f := treeLister{Tree: t}, t.Flags()
	var fullTree bool
	f.Bool("-r", &l.recursive)
	f.Bool("-d", &l.onlyTrees)
	f.Bool("-t", &l.withTrees)
	f.Bool("--name-only --name-status", &l.namesOnly)
	f.Bool("-l --long", &l.long)
	f.Bool("-z", &l.nul)
	f.Bool("--full-name", &l.fullName)
	f.Bool("--full-tree", &fullTree)
	operands := f.Parse(args)
	t.DeclineIf(len(operands) == 0 || l.long && l.namesOnly, "with those arguments")
	if fullTree {
		t.Prefix = ""
	}
	id, ok := t.Resolve(operands[0])
	if !ok {
		t.Die("Not a valid object name %s", operands[0])
	}
	l.spec, l.withTrees = pathspecOrHere(t, operands[1:]), l.withTrees || l.onlyTrees && l.recursive
	t.DeclineIf(!l.spec.Plain(), "with a pattern")
	l.list(t.PeelTo(id, object.TreeType), "")
	return 0
}

func (l *treeLister) list(tree object.ID, dir string) {
	defer l.Scope()()
	l.Descend(dir)
	for _, e := range l.Repo.Tree(tree) {
		l.Check()
		path := dir + e.Key()
		l.DeclineIf(e.Mode == object.Submodule && l.spec.Reaches(path+"/"), "with submodules")
		if e.Mode != object.Dir {
			if l.spec.Match(path) && !l.onlyTrees {
				l.print(dir, e)
			}
		} else if l.spec.Reaches(path) {
			enter := l.recursive || slices.ContainsFunc(l.spec, func(it pathspec.Item) bool { return strings.HasPrefix(it.Path, path) })
			if !enter || l.withTrees {
				l.print(dir, e)
			}
			if enter {
				l.list(e.ID, path)
			}
		}
	}
}

func (l *treeLister) print(dir string, e object.TreeEntry) {
	defer l.Scope()()
	size := ""
	if l.long && e.Mode == object.Dir {
		size = "       -"
	} else if l.long {
		size = fmt.Sprintf(" %7d", len(l.Blob(e.ID)))
	}
	if !l.namesOnly {
		l.Printf("%s %s %s%s\t", object.Octal(e.Mode), entryType(e.Mode), e.ID, size)
	}
	prefix, path := choose(l.fullName, "", l.Prefix), dir+e.Name
	printPath(l.Repo, pathspec.Relative(prefix, choose(strings.HasPrefix(prefix, path+"/"), path+"/", path)), l.nul)
}

func entryType(mode object.Mode) object.Type {
	return choose(mode == object.Dir, object.TreeType, choose(mode == object.Submodule, object.CommitType, object.BlobType))
}

func catFile(t *worktree.Tree, args []string) int {
	if len(args) == 1 && (args[0] == "--batch" || args[0] == "--batch-check") {
		catBatch(t.Repo, args[0] == "--batch")
		return 0
	}
	t.DeclineIf(len(args) != 2 || strings.HasPrefix(args[1], "-"), "with those arguments")
	mode, name := args[0], args[1]
	wanted, isType := object.ParseType(mode)
	t.DeclineIf(!isType && !slices.Contains([]string{"-p", "-t", "-s", "-e"}, mode), mode)
	id, ok := t.Resolve(name)
	if !ok {
		t.ExplainMissingPath(name)
		t.Die("Not a valid object name %s", name)
	}
	if mode == "-e" {
		return count(!t.HasObject(id) && id != object.EmptyTree)
	}
	if isType && t.TypeOf(id) != wanted {
		id = t.PeelTo(id, wanted)
	}
	switch kind, data := t.Read(id); {
	case mode == "-t":
		t.Print(kind.String(), "\n")
	case mode == "-s":
		t.Print(strconv.Itoa(len(data)), "\n")
	case mode == "-p" && kind == object.TreeType:
		l := treeLister{Tree: t, fullName: true}
		for _, e := range t.Tree(id) {
			l.print("", e)
		}
	default:
		t.Write(data)
	}
	return 0
}

func checkIgnore(t *worktree.Tree, args []string) int {
	f := t.Flags()
	var verbose, quiet, noIndex bool
	f.Bool("-v --verbose", &verbose)
	f.Bool("-q --quiet", &quiet)
	f.Bool("--no-index", &noIndex)
	spec := t.Pathspec(f.Parse(args))
	t.DeclineIf(len(spec) == 0 || !spec.Plain() || quiet && (verbose || len(spec) > 1), "with those arguments")
	matched := false
	for _, it := range spec {
		_, blocker := t.Blocker(it.Path)
		t.DeclineIf(it.Path == "" || blocker != nil || it.Original[0] == ':', "with that path")
		if !noIndex && tracksAny(t.Index(), it) {
			continue
		}
		if rule, _ := t.IgnoreRule(it.Path); rule != nil && (verbose || !rule.Negated) {
			if matched = true; verbose {
				t.Printf("%s:%d:%s\t", t.Quote(rule.Source), rule.Line, rule.Text)
			}
			t.Print(choose(quiet, "", t.Quote(it.Original)+"\n"))
		}
	}
	return count(!matched)
}
