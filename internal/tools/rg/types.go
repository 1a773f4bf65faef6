package rg

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/tools/gitignore"
)

// fileTypes holds the common entries of rg --type-list.
var fileTypes = map[string]string{
	"c":       "*.[chH] *.[chH].in *.cats",
	"cmake":   "*.cmake CMakeLists.txt",
	"config":  "*.cfg *.conf *.config *.ini",
	"cpp":     "*.[ChH] *.[ChH].in *.[ch]pp *.[ch]pp.in *.[ch]xx *.[ch]xx.in *.cc *.cc.in *.hh *.hh.in *.inl",
	"csharp":  "*.cs",
	"css":     "*.css *.scss",
	"dart":    "*.dart",
	"docker":  "*Dockerfile*",
	"elixir":  "*.eex *.ex *.exs",
	"go":      "*.go",
	"h":       "*.h *.hpp",
	"haskell": "*.c2hs *.cpphs *.hs *.hsc *.lhs",
	"html":    "*.ejs *.htm *.html",
	"java":    "*.java *.jsp *.jspx *.properties",
	"js":      "*.js *.jsx *.vue",
	"json":    "*.json composer.lock",
	"kotlin":  "*.kt *.kts",
	"lua":     "*.lua",
	"make": "*.mak *.mk [Gg][Nn][Uu]makefile [Gg][Nn][Uu]makefile.am [Gg][Nn][Uu]makefile.in [Mm]akefile " +
		"[Mm]akefile.am [Mm]akefile.in",
	"markdown": "*.markdown *.md *.mdown *.mkdn",
	"md":       "*.markdown *.md *.mdown *.mkdn",
	"perl":     "*.PL *.perl *.pl *.plh *.plx *.pm *.t",
	"php":      "*.php *.php3 *.php4 *.php5 *.phtml",
	"protobuf": "*.proto",
	"py":       "*.py",
	"rst":      "*.rst",
	"ruby":     "*.gemspec *.rb *.rbw .irbrc Gemfile Rakefile config.ru",
	"rust":     "*.rs",
	"scala":    "*.sbt *.scala",
	"sh": "*.bash *.bashrc *.csh *.cshrc *.ksh *.kshrc *.sh *.tcsh *.zsh .bash_login .bash_logout .bash_profile " +
		".bashrc .cshrc .kshrc .login .logout .profile .tcshrc .zlogin .zlogout .zprofile .zshenv .zshrc " +
		"bash_login bash_logout bash_profile bashrc profile zlogin zlogout zprofile zshenv zshrc",
	"sql":   "*.psql *.sql",
	"svg":   "*.svg",
	"swift": "*.swift",
	"tf":    "*.tf",
	"toml":  "*.toml Cargo.lock",
	"ts":    "*.ts *.tsx",
	"txt":   "*.txt",
	"xml":   "*.dtd *.rng *.sch *.xhtml *.xjb *.xml *.xml.dist *.xsd *.xsl *.xslt",
	"yaml":  "*.yaml *.yml",
	"zig":   "*.zig",
}

// A typeChoice is one glob of a -t or a -T.
type typeChoice struct {
	glob   *gitignore.Glob
	wanted bool
}

func (r *rg) chooseType(name string, wanted bool) {
	r.Need(fileTypes[name] != "", "with the type "+name)
	r.Charge(int64(len(fileTypes[name])) * gitignore.MemoryPerByte)
	for glob := range strings.FieldsSeq(fileTypes[name]) {
		r.typeChoices = append(r.typeChoices, typeChoice{gitignore.Compile(glob, 0), wanted})
	}
}

func (r *rg) typeVerdict(name string) verdict {
	otherwise := noVerdict
	for _, c := range slices.Backward(r.typeChoices) {
		if c.glob.Match(name) {
			return verdictOf(c.wanted)
		} else if c.wanted {
			otherwise = excluded
		}
	}
	return otherwise
}
