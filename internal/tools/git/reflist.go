package git

import (
	"cmp"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/git/history"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/git/worktree"
	"github.com/berth/berth/internal/tools/gitignore"
	"github.com/berth/berth/internal/tools/proc"
)

// A refList selects, sorts and formats references, for branch, tag and for-each-ref.
type refList struct {
	*repo.Repo
	tests           []func(repo.Ref) bool
	sortKey, format string
	declared        map[string]bool
}

// parse declares the options that the listings share, and returns the operands.
func (l *refList) parse(f *proc.Flags, args []string) []string {
	l.declared = map[string]bool{}
	once := func(name string, handle func(string)) {
		f.Value(name, func(value string) {
			l.DeclineIf(l.declared[name] || value == "", "with "+name+" repeated or empty")
			l.declared[name] = true
			handle(value)
		})
	}
	for _, name := range []string{"--contains", "--no-contains", "--merged", "--no-merged"} {
		if len(args) > 0 && args[len(args)-1] == name {
			args = append(slices.Clip(args), "HEAD")
		}
		once(name, func(revision string) { l.addAncestryTest(name, resolveAs(l.Repo, revision, object.CommitType)) })
	}
	once("--points-at", func(revision string) {
		id, ok := l.Resolve(revision)
		l.DeclineIf(!ok, "--points-at with an unknown object")
		l.tests = append(l.tests, func(ref repo.Ref) bool {
			return ref.ID == id || l.TypeOf(ref.ID) == object.TagType && l.Tag(ref.ID).Target == id
		})
	})
	once("--sort", func(key string) { l.sortKey = key })
	once("--format", func(format string) { l.format = format })
	return f.Parse(args)
}

func (l *refList) addAncestryTest(option string, commit object.ID) {
	l.tests = append(l.tests, func(ref repo.Ref) bool {
		older, newer := commit, commit
		tip, kind := l.Peel(ref.ID)
		if strings.HasSuffix(option, "merged") {
			older = tip
		} else {
			newer = tip
		}
		return kind == object.CommitType && history.IsAncestor(l.Repo, older, newer) != strings.HasPrefix(option, "--no-")
	})
}

// matchShortNames keeps the references whose short names match one of the patterns, if there are any.
func (l *refList) matchShortNames(patterns []string) {
	if len(patterns) > 0 {
		l.tests = append(l.tests, func(ref repo.Ref) bool {
			return slices.ContainsFunc(patterns, func(pattern string) bool { return gitignore.Compile(pattern, 0).Match(repo.StripRefPrefix(ref.Name)) })
		})
	}
}

func (l *refList) accepts(ref repo.Ref) bool {
	l.Check()
	return !slices.ContainsFunc(l.tests, func(test func(repo.Ref) bool) bool { return !test(ref) })
}

// pick filters and sorts references, which come in the order of their names.
func (l *refList) pick(refs []repo.Ref) []repo.Ref {
	refs = slices.DeleteFunc(refs, func(ref repo.Ref) bool { return !l.accepts(ref) })
	key, descending := strings.CutPrefix(cmp.Or(l.sortKey, "refname"), "-")
	values := map[string]string{}
	for _, ref := range refs {
		switch key {
		case "refname":
			values[ref.Name] = ref.Name
		case "v:refname", "version:refname":
			l.DeclineIf(leadingZero.MatchString(ref.Name), "with a version that has a leading zero")
			values[ref.Name] = number.ReplaceAllStringFunc(ref.Name, sortableNumber)
		default:
			l.DeclineIf(!strings.HasSuffix(key, "date"), "--sort="+key)
			values[ref.Name] = sortableNumber(cmp.Or(l.field(ref, key+":unix"), "0"))
		}
	}
	slices.SortStableFunc(refs, func(a, b repo.Ref) int {
		return strings.Compare(values[a.Name], values[b.Name]) * choose(descending, -1, 1)
	})
	return refs
}

var (
	number      = regexp.MustCompile(`\d+`)
	leadingZero = regexp.MustCompile(`\D0\d`)
	atom        = regexp.MustCompile(`%(?:\([^)]*\)|%|[0-9a-fA-F]{2}|\()`)
)

// sortableNumber makes a number compare by its value with another, and as a digit with anything else.
func sortableNumber(digits string) string { return "0" + string(rune(len(digits))) + digits }

func (l *refList) printFormatted(refs []repo.Ref) {
	for _, ref := range refs {
		end := l.Scope()
		l.Print(atom.ReplaceAllStringFunc(l.format, func(token string) string {
			if char, err := hex.DecodeString(token[1:]); err == nil {
				return string(char)
			} else if token == "%%" {
				return "%"
			}
			value := l.field(ref, strings.TrimSuffix(token[2:], ")"))
			l.Borrow(3 * len(value))
			return value
		}), "\n")
		end()
	}
	l.DeclineIf(len(refs) == 0 && strings.Contains(l.format, "%("), "with a format and nothing to list")
}

func (l *refList) field(ref repo.Ref, name string) string {
	defer l.Scope()()
	branch, isBranch := strings.CutPrefix(ref.Name, repo.BranchPrefix)
	switch name {
	case "refname":
		return ref.Name
	case "refname:short":
		return l.ShortName(ref.Name)
	case "objectname":
		return ref.ID.String()
	case "objectname:short":
		return l.Abbrev(ref.ID)
	case "objecttype":
		return l.TypeOf(ref.ID).String()
	case "HEAD":
		return choose(l.Head().Target == ref.Name, "*", " ")
	case "upstream":
		return choose(isBranch, l.Upstream(branch), "")
	case "upstream:short":
		return choose(isBranch, trackingOf(l.Repo, branch).upstream, "")
	case "upstream:track":
		distance := trackingOf(l.Repo, branch).distance()
		return choose(isBranch && distance != "", "["+distance+"]", "")
	case "subject", "contents:subject":
		return l.subject(ref.ID)
	}
	return l.personField(ref.ID, name)
}

func (l *refList) subject(id object.ID) string { return strings.ReplaceAll(l.opening(id), "\n", " ") }

// opening returns the first paragraph of an object's message.
func (l *refList) opening(id object.ID) string {
	var message string
	switch l.TypeOf(id) {
	case object.CommitType:
		message = l.Commit(id).Message
	case object.TagType:
		message = l.Tag(id).Message
	}
	first, _, _ := strings.Cut(strings.TrimLeft(message, "\n"), "\n\n")
	l.DeclineIf(strings.Contains(first, "\r") || strings.Contains(first, "-----BEGIN"), "with an unusual message")
	return strings.TrimRight(first, "\n")
}

var personAtom = regexp.MustCompile(`^(?:(author|committer|tagger)(name|email)|(author|committer|tagger|creator)date(?::(.+))?)$`)

func (l *refList) personField(id object.ID, name string) string {
	m := personAtom.FindStringSubmatch(name)
	if m == nil {
		l.Decline("with %%(%s)", name)
	}
	people := map[string]object.Signature{}
	switch l.TypeOf(id) {
	case object.CommitType:
		c := l.Commit(id)
		people["author"], people["committer"], people["creator"] = c.Author, c.Committer, c.Committer
	case object.TagType:
		people["tagger"] = l.Tag(id).Tagger
		people["creator"] = people["tagger"]
	}
	switch who, has := people[m[1]+m[3]]; {
	case !has:
		return ""
	case m[2] == "name":
		return who.Name
	case m[2] == "email":
		return "<" + who.Email + ">"
	default:
		return history.NewPretty(l.Repo).Date(who.When, m[4])
	}
}

func forEachRef(t *worktree.Tree, args []string) int {
	l, f, limit := refList{Repo: t.Repo, format: "%(objectname) %(objecttype)\t%(refname)"}, t.Flags(), 0
	f.Value("--count", func(n string) { limit = t.Number(n) })
	patterns := l.parse(f, args)
	refs := l.pick(slices.DeleteFunc(t.Refs("refs/"), func(ref repo.Ref) bool {
		t.Check()
		return len(patterns) > 0 && !slices.ContainsFunc(patterns, func(pattern string) bool {
			t.DeclineIf(pattern == "", "with an empty pattern")
			return strings.HasPrefix(ref.Name, strings.TrimSuffix(pattern, "/")+"/") || gitignore.Compile(pattern, gitignore.Pathname).Match(ref.Name)
		})
	}))
	if limit > 0 {
		refs = refs[:min(limit, len(refs))]
	}
	if len(refs) > 0 || l.declared["--format"] {
		l.printFormatted(refs)
	}
	return 0
}

func showRef(t *worktree.Tree, args []string) int {
	f := t.Flags()
	var heads, tags, verify, quiet, idOnly bool
	f.Bool("--heads", &heads)
	f.Bool("--tags", &tags)
	f.Bool("--verify", &verify)
	f.Bool("-q --quiet", &quiet)
	f.Bool("-s --hash", &idOnly)
	patterns := f.Parse(args)
	t.DeclineIf(verify && (len(patterns) != 1 || heads || tags || !strings.HasPrefix(patterns[0], "refs/")), "--verify with those arguments")
	refs := slices.DeleteFunc(t.Refs("refs/"), func(ref repo.Ref) bool {
		t.Check()
		inScope := !heads && !tags || heads && strings.HasPrefix(ref.Name, repo.BranchPrefix) || tags && strings.HasPrefix(ref.Name, repo.TagPrefix)
		return !inScope || len(patterns) > 0 && !slices.ContainsFunc(patterns, func(pattern string) bool {
			return ref.Name == pattern || !verify && strings.HasSuffix(ref.Name, "/"+pattern)
		})
	})
	if verify && len(refs) == 0 && !quiet {
		t.Die("'%s' - not a valid ref", patterns[0])
	}
	for _, ref := range choose(quiet, nil, refs) {
		t.Print(ref.ID.String(), choose(idOnly, "", " "+ref.Name), "\n")
	}
	return count(len(refs) == 0)
}

func symbolicRef(t *worktree.Tree, args []string) int {
	f := t.Flags()
	var short, quiet bool
	f.Bool("--short", &short)
	f.Bool("-q --quiet", &quiet)
	operands := f.Parse(args)
	t.DeclineIf(len(operands) != 1 || !repo.ValidRefName(operands[0]) || operands[0] != "HEAD" && !strings.HasPrefix(operands[0], "refs/"), "with those arguments")
	switch ref, _ := t.Ref(operands[0]); {
	case ref.Target == "" && quiet:
		return 1
	case ref.Target == "":
		t.Die("ref %s is not a symbolic ref", ref.Name)
	case short:
		t.Print(t.ShortName(ref.Target), "\n")
	default:
		t.Print(ref.Target, "\n")
	}
	return 0
}
