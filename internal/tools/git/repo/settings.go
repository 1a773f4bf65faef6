package repo

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/job"
	"github.com/berth/berth/internal/tools/git/config"
)

// A Setting is an entry with the place where it was set.
type Setting struct {
	config.Entry
	// Scope is "system", "global", "local" or "command".
	Scope string
}

func words(text string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(text) {
		set[word] = true
	}
	return set
}

// A key is written with * for its subsection. A setting that none of these tables has declines the job.
var (
	// idleSections matter only to commands and states that decline anyway.
	idleSections = words(`alias am apply browser checkout clean credential difftool fetch filter gitflow github gpg gui help
		http hub instaweb interactive lfs man merge mergetool pack pager protocol pull push rebase receive repack
		safe sendemail sequence ssh transfer uploadpack url web`)
	// textKeys take any text.
	textKeys = words(`user.name user.email user.signingkey author.name author.email committer.name committer.email
		core.editor core.pager core.sshcommand core.askpass core.hookspath core.excludesfile init.defaultbranch diff.tool
		remote.pushdefault remote.*.url remote.*.pushurl remote.*.fetch remote.*.push remote.*.tagopt remote.*.gh-resolved
		branch.*.remote branch.*.merge branch.*.rebase branch.*.pushremote branch.*.description branch.*.mergeoptions
		branch.*.vscode-merge-base branch.*.github-pr-owner-number branch.*.github-pr-base-branch branch.*.gh-merge-base
		diff.*.textconv diff.*.xfuncname diff.*.funcname diff.*.command diff.*.wordregex`)
	// booleanKeys take either value.
	booleanKeys = words(`core.filemode core.ignorecase core.precomposeunicode core.quotepath core.preloadindex core.fscache
		core.longpaths user.useconfigonly advice.detachedhead remote.*.prune gc.autodetach maintenance.autodetach`)
	// fixedKeys must have one of these values.
	fixedKeys = map[string]string{
		"core.repositoryformatversion": "0", "core.bare": "false", "core.logallrefupdates": "true", "core.symlinks": "true",
		"core.checkstat": "minimal", "core.trustctime": "false", "core.autocrlf": "false input", "core.eol": "lf native",
		"core.fsmonitor": "false", "core.untrackedcache": "false", "core.sparsecheckout": "false", "core.safecrlf": "false warn",
		"commit.gpgsign": "false", "tag.gpgsign": "false", "log.showsignature": "false", "rerere.enabled": "false",
		"diff.renames": "true", "diff.algorithm": "myers default", "diff.noprefix": "false", "diff.mnemonicprefix": "false",
		"gc.auto": "0", "maintenance.auto": "false", "color.ui": noColor, "color.diff": noColor, "color.status": noColor,
		"color.branch": noColor, "color.grep": noColor, "color.interactive": noColor, "init.templatedir": job.GitTemplateDir,
		// These lie in idle sections, but commands that are served act on them or refuse a bad value.
		"push.default": "simple current upstream matching nothing", "merge.conflictstyle": "merge diff3 zdiff3",
		"gpg.format": "openpgp x509 ssh", "gpg.mintrustlevel": "", "pack.compression": "", "pack.packsizelimit": "",
		"checkout.guess": "", "checkout.workers": "", "checkout.thresholdforparallelism": "", "clean.requireforce": "",
	}
)

// noColor lists the values that mean no colour where output is no terminal.
const noColor = "auto true false never"

func isUnderstood(e config.Entry) bool {
	section, subsection, name := config.SplitKey(e.Key)
	key := e.Key
	if subsection != "" {
		key = section + ".*." + name
	}
	if _, ok := e.Bool(); booleanKeys[key] {
		return ok
	}
	if values, fixed := fixedKeys[key]; fixed {
		return !e.Bare && slices.Contains(strings.Fields(values), e.Value)
	}
	return !e.Bare && (idleSections[section] || textKeys[key])
}

// CheckSettings declines the job if a setting might change what git does in a way that we do not follow.
func (s *Session) CheckSettings() {
	for _, setting := range s.settings {
		if !isUnderstood(setting.Entry) {
			s.Decline("with the setting %s", setting.Key)
		}
	}
	s.DeclineIf(s.Text("core.checkstat") != "minimal", "without the system's settings")
}

// LoadSettings reads the settings, with those of the file local unless that is "".
func (s *Session) LoadSettings(local string) {
	s.settings = nil
	add := func(scope string, entries []config.Entry) {
		for _, e := range entries {
			if section, _, _ := config.SplitKey(e.Key); section == "include" || section == "includeif" || section == "extensions" {
				s.Decline("with the setting %s", e.Key)
			}
			s.settings = append(s.settings, Setting{e, scope})
		}
	}
	add("system", s.ParseConfig(job.SystemGitConfig).Entries())
	s.DeclineHomeSettings(".config/git/")
	add("global", s.ParseConfig(string(s.GlobalGitConfig())).Entries())
	if local != "" {
		add("local", s.ParseConfig(s.ReadText(local)).Entries())
	}
	add("command", s.Overrides)
}

// ParseConfig parses a configuration file.
func (s *Session) ParseConfig(text string) *config.File {
	s.Charge(int64(len(text)) * config.MemoryPerByte)
	file, err := config.Parse(text)
	s.DeclineIf(err != nil, "with unusual syntax in its settings")
	return file
}

// Settings returns every setting, weakest first.
func (s *Session) Settings() []Setting { return s.settings }

// Values returns all the values of a key in its canonical form.
func (s *Session) Values(key string) []string {
	s.Check()
	var values []string
	for _, setting := range s.settings {
		if setting.Key == key {
			values = append(values, setting.Value)
		}
	}
	return values
}

// Text returns the value of a key, or "".
func (s *Session) Text(key string) string {
	if values := s.Values(key); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// Bool returns the value of a key, or the fallback.
func (s *Session) Bool(key string, fallback bool) bool {
	for _, setting := range slices.Backward(s.settings) {
		if setting.Key == key {
			value, _ := setting.Bool()
			return value
		}
	}
	return fallback
}

var understoodVariables = words(`GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL
	GIT_COMMITTER_DATE GIT_OPTIONAL_LOCKS GIT_PAGER GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_TERMINAL_PROMPT GIT_ASKPASS GIT_SSH
	GIT_SSH_COMMAND GIT_SSL_NO_VERIFY GIT_SSL_CAINFO GIT_MERGE_AUTOEDIT GIT_LFS_SKIP_SMUDGE`)

// CheckEnvironment declines the job if a variable might change what git does in a way that we do not follow.
func (s *Session) CheckEnvironment() {
	for _, variable := range s.Env {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "GIT_") && !understoodVariables[name] || name == "XDG_CONFIG_HOME" || name == "LANGUAGE" ||
			name == "GIT_OPTIONAL_LOCKS" && value != "0" && value != "1" || name == "TZ" && value != "UTC" && value != "UTC0" {
			s.Decline("with $%s", name)
		}
	}
	s.DeclineIf(s.Getenv("HOME") != "/root", "with another $HOME")
	s.CheckLocale(true)
}
