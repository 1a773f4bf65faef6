package git

import (
	"strconv"
	"strings"

	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
	"github.com/berth/berth/internal/tools/proc"
)

type revParser struct {
	*repo.Repo
	verify, quiet bool
	// digits is how many digits of an id to print, or zero for git's abbreviation.
	digits int
	// naming is "short" or "full" to print references rather than ids.
	naming string
}

func revParse(s *repo.Session, args []string) int {
	for _, arg := range args {
		s.DeclineIf(arg == "--" || arg == "-h" || arg == "--help" || arg == "--parseopt" || arg == "--sq-quote" ||
			arg == "--local-env-vars" || arg == "--resolve-git-dir", arg)
	}
	p, f := revParser{Repo: repo.Open(s), digits: object.HexSize}, s.Flags()
	p.declareQuestions(f)
	f.Bool("--verify", &p.verify)
	f.Bool("-q --quiet", &p.quiet)
	f.On("--abbrev-ref", func() { p.naming = "short" })
	f.On("--symbolic-full-name", func() { p.naming = choose(p.naming == "", "full", p.naming) })
	f.Optional("--short", func(digits string, given bool) {
		if p.verify, p.digits = true, 0; given {
			p.digits = min(max(s.Number(digits), 4), object.HexSize)
		}
	})
	f.InOrder = true
	var held []string
	for args = f.Parse(args); len(args) > 0; args = f.Parse(args[1:]) {
		s.DeclineIf(args[0] == "" || args[0][0] == '^' || strings.Contains(args[0], ".."), "with a range")
		switch _, ok := p.Resolve(args[0]); {
		case ok && p.verify:
			held = append(held, args[0])
		case ok:
			p.print(args[0])
		case p.verify:
			return p.fail()
		default:
			p.Print(args[0], "\n")
			p.VerifyPaths(args[:1], true)
			s.Decline("with paths")
		}
	}
	if p.verify {
		if len(held) != 1 {
			return p.fail()
		}
		p.print(held[0])
	}
	return 0
}

func (p *revParser) declareQuestions(f *proc.Flags) {
	up := strings.Repeat("../", strings.Count(p.Prefix, "/"))
	for option, answer := range map[string]string{
		"--show-toplevel": p.Top, "--show-prefix": p.Prefix, "--show-cdup": up, "--show-object-format": "sha1",
		"--git-dir": choose(p.Prefix == "", ".git", p.Top+"/.git"), "--absolute-git-dir": p.Top + "/.git", "--git-common-dir": up + ".git",
		"--is-inside-work-tree": "true", "--is-inside-git-dir": "false", "--is-bare-repository": "false",
		"--is-shallow-repository": strconv.FormatBool(p.Has("shallow")),
	} {
		f.On(option, func() { p.Print(answer, "\n") })
	}
}

func (p *revParser) fail() int {
	if !p.quiet {
		p.Die("Needed a single revision")
	}
	return 1
}

func (p *revParser) print(revision string) {
	if p.naming == "" {
		id, _ := p.Resolve(revision)
		p.Print(p.AbbrevTo(id, p.digits), "\n")
	} else if ref, ok := p.FindRef(revision); ok && p.naming == "full" {
		p.Print(ref.FullName(), "\n")
	} else if ok {
		p.Print(p.ShortName(ref.FullName()), "\n")
	}
}
