package git

import (
	"strings"
	"unicode"

	"github.com/berth/berth/internal/tools/git/diff"
	"github.com/berth/berth/internal/tools/git/object"
	"github.com/berth/berth/internal/tools/git/repo"
)

// A fetchReport words what a fetch did, in columns.
type fetchReport struct {
	r              *repo.Repo
	url            string
	quiet, started bool
	// The widths of the first two columns.
	summaryWidth, nameWidth int
}

func (p *fetchReport) start(r *repo.Repo, url string) {
	p.r, p.url, p.nameWidth = r, strings.TrimSuffix(strings.TrimRight(url, "/"), ".git"), 10
}

// fitSummaries makes room for a range between two short ids.
func (p *fetchReport) fitSummaries(ids []object.ID) {
	digits := len(p.r.Abbrev(object.ID{}))
	for _, id := range ids {
		digits = max(digits, len(p.r.Abbrev(id)))
	}
	p.summaryWidth = 2*digits + len("...")
}

// fitNames makes room for a reference's name, unless its line would be too long anyway.
func (p *fetchReport) fitNames(remote, local string) {
	const besideNames = 25
	if width := len(repo.StripRefPrefix(remote)); besideNames+width+len(repo.StripRefPrefix(local)) < diff.Columns(p.r) {
		p.nameWidth = max(p.nameWidth, width)
	}
}

func (p *fetchReport) line(code byte, summary, remote, local, remark string) {
	if p.quiet {
		return
	}
	p.r.DeclineIf(strings.ContainsFunc(remote+local, func(c rune) bool { return c > unicode.MaxASCII }), "of a name outside ASCII")
	if !p.started {
		p.started = true
		p.r.Warn("From %s", p.url)
	}
	if remark != "" {
		remark = "  (" + remark + ")"
	}
	p.r.Warn(" %c %-*s %-*s -> %s%s", code, p.summaryWidth, summary, p.nameWidth, remote, repo.StripRefPrefix(local), remark)
}

func (p *fetchReport) fetchHeadLine(ref fetched) string {
	source := p.url
	if kind, name := describeRemoteRef(ref.Name); name != "" {
		source = strings.TrimPrefix(kind+" '"+name+"' of ", " ") + source
	}
	return ref.ID.String() + "\t" + choose(ref.mention == forMerge, "", "not-for-merge") + "\t" + source + "\n"
}

// describeRemoteRef returns what git calls a reference's kind, if anything, and its short name. HEAD has neither.
func describeRemoteRef(name string) (kind, short string) {
	for prefix, kind := range map[string]string{repo.BranchPrefix: "branch", repo.TagPrefix: "tag", repo.RemotePrefix: "remote-tracking branch"} {
		if short, ok := strings.CutPrefix(name, prefix); ok {
			return kind, short
		}
	}
	return "", choose(name == "HEAD", "", name)
}
