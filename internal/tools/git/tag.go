package git

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/history"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/worktree"
)

func tag(t *worktree.Tree, args []string) int {
	l, f := refList{Repo: t.Repo}, t.Flags()
	var source messageSource
	var list, deleting, annotate, force, withText bool
	source.declare(f)
	f.Bool("-l --list", &list)
	f.Bool("-d --delete", &deleting)
	f.Bool("-a --annotate", &annotate)
	f.Bool("-f --force", &force)
	f.Optional("-n", func(lines string, given bool) {
		withText = true
		t.DeclineIf(given && lines != "1", "-n with a number")
	})
	names := l.parse(f, args)
	list = list || !deleting && (len(names) == 0 || len(l.tests) > 0 || withText)
	t.DeclineIf(count(list, deleting, annotate || force || source.given()) > 1 || !list && (len(l.declared) > 0 || withText), "with those options")
	switch {
	case list:
		listTags(&l, names, withText)
	case deleting:
		return deleteTags(t.Repo, names)
	default:
		t.DeclineIf(annotate && !source.given(), "with an editor")
		createTag(t.Repo, names, &source, force)
	}
	return 0
}

func listTags(l *refList, patterns []string, withText bool) {
	l.matchShortNames(patterns)
	refs := l.pick(l.Refs(repo.TagPrefix))
	if l.format != "" {
		l.printFormatted(refs)
		return
	}
	for _, ref := range refs {
		name := repo.StripRefPrefix(ref.Name)
		if !withText {
			l.Print(name, "\n")
			continue
		}
		l.DeclineIf(!history.IsPlain(name), "-n with names that are not ASCII")
		first, _, _ := strings.Cut(l.opening(ref.ID), "\n")
		l.Printf("%-15s %s\n", name, first)
	}
}

func deleteTags(r *repo.Repo, names []string) (status int) {
	var doomed []repo.Ref
	for _, name := range names {
		ref, exists := r.Ref(repo.TagPrefix + name)
		r.DeclineIf(ref.Target != "" || slices.Contains(doomed, ref), "-d of a symbolic reference, or of one twice")
		if exists {
			doomed = append(doomed, ref)
		} else {
			r.Warn("error: tag '%s' not found.", name)
		}
	}
	for _, ref := range doomed {
		r.DeleteRef(ref.Name)
		r.Printf("Deleted tag '%s' (was %s)\n", repo.StripRefPrefix(ref.Name), r.Abbrev(ref.ID))
	}
	return count(len(doomed) < len(names))
}

func createTag(r *repo.Repo, names []string, source *messageSource, force bool) {
	r.DeclineIf(len(names) > 2, "with too many names")
	name, revision := names[0], append(names, "HEAD")[1]
	id, ok := r.Resolve(revision)
	if !ok {
		r.Die("Failed to resolve '%s' as a valid ref.", revision)
	}
	if !repo.ValidRefName(repo.TagPrefix+name) || name[0] == '-' {
		r.Die("'%s' is not a valid tag name.", name)
	}
	old, exists := r.Ref(repo.TagPrefix + name)
	if exists && !force {
		r.Die("tag '%s' already exists", name)
	}
	r.DeclineIf(r.Has("logs/"+old.Name), "with a log")
	if kind := r.TypeOf(id); source.given() {
		r.DeclineIf(kind == object.TagType, "of another tag")
		annotated := object.Tag{Target: id, TargetType: kind, Name: name, Tagger: r.Identity("committer"), Message: object.CleanMessage(source.read(r), true)}
		r.DeclineIf(!repo.IsUTF8(annotated.Message), "with a message that is not UTF-8")
		id = r.Store(object.TagType, annotated.Encode())
	}
	if r.UpdateRef(old.Name, id, ""); exists && old.ID != id {
		r.Printf("Updated tag '%s' (was %s)\n", name, r.Abbrev(old.ID))
	}
}
