package shell

import (
	"slices"
	"strings"
)

// An option is a set of the options of set and shopt.
type option uint64

const (
	allexport option = 1 << iota
	braceexpand
	errexit
	errtrace
	hashall
	noclobber
	noexec
	noglob
	nounset
	physical
	pipefail
	xtrace
	emacs
	vi

	dotglob
	expandAliases
	extglob
	failglob
	globskipdots
	globstar
	inheritErrexit
	lastpipe
	nocaseglob
	nocasematch
	nullglob
	patsubReplacement
	sourcepath
	xpgEcho
	checkwinsize
	cmdhist
	histappend
	hostcomplete
	progcomp

	// alwaysOn is the bit of options that are on, and cannot be turned off here.
	alwaysOn

	defaultOptions = alwaysOn | braceexpand | hashall | globskipdots | patsubReplacement | sourcepath |
		checkwinsize | cmdhist | hostcomplete | progcomp
)

// An optionName is an option as scripts see it. One without a bit is off, and declines to go on.
type optionName struct {
	name   string
	bit    option
	letter byte
}

var setOptions = []optionName{
	{"allexport", allexport, 'a'}, {"braceexpand", braceexpand, 'B'}, {"emacs", emacs, 0}, {"errexit", errexit, 'e'},
	{"errtrace", errtrace, 'E'}, {"functrace", 0, 'T'}, {"hashall", hashall, 'h'}, {"histexpand", 0, 'H'},
	{"history", 0, 0}, {"ignoreeof", 0, 0}, {"interactive-comments", alwaysOn, 0}, {"keyword", 0, 'k'},
	{"monitor", 0, 'm'}, {"noclobber", noclobber, 'C'}, {"noexec", noexec, 'n'}, {"noglob", noglob, 'f'},
	{"nolog", 0, 0}, {"notify", 0, 'b'}, {"nounset", nounset, 'u'}, {"onecmd", 0, 't'},
	{"physical", physical, 'P'}, {"pipefail", pipefail, 0}, {"posix", 0, 0}, {"privileged", 0, 'p'},
	{"verbose", 0, 'v'}, {"vi", vi, 0}, {"xtrace", xtrace, 'x'},
}

var shoptOptions = func() []optionName {
	bits := map[string]option{
		"checkwinsize": checkwinsize, "cmdhist": cmdhist, "complete_fullquote": alwaysOn, "dotglob": dotglob,
		"expand_aliases": expandAliases, "extglob": extglob, "extquote": alwaysOn, "failglob": failglob,
		"force_fignore": alwaysOn, "globasciiranges": alwaysOn, "globskipdots": globskipdots, "globstar": globstar,
		"histappend": histappend, "hostcomplete": hostcomplete, "inherit_errexit": inheritErrexit,
		"interactive_comments": alwaysOn, "lastpipe": lastpipe, "nocaseglob": nocaseglob, "nocasematch": nocasematch,
		"nullglob": nullglob, "patsub_replacement": patsubReplacement, "progcomp": progcomp, "promptvars": alwaysOn,
		"sourcepath": sourcepath, "xpg_echo": xpgEcho,
	}
	var options []optionName
	for _, name := range strings.Fields(`autocd assoc_expand_once cdable_vars cdspell checkhash checkjobs checkwinsize
		cmdhist compat31 compat32 compat40 compat41 compat42 compat43 compat44 complete_fullquote direxpand dirspell
		dotglob execfail expand_aliases extdebug extglob extquote failglob force_fignore globasciiranges globskipdots
		globstar gnu_errfmt histappend histreedit histverify hostcomplete huponexit inherit_errexit
		interactive_comments lastpipe lithist localvar_inherit localvar_unset login_shell mailwarn
		no_empty_cmd_completion nocaseglob nocasematch noexpand_translation nullglob patsub_replacement progcomp
		progcomp_alias promptvars restricted_shell shift_verbose sourcepath varredir_close xpg_echo`) {
		options = append(options, optionName{name: name, bit: bits[name]})
	}
	return options
}()

func findOption(table []optionName, name string) (optionName, bool) {
	if i := slices.IndexFunc(table, func(o optionName) bool { return o.name == name }); i >= 0 {
		return table[i], true
	}
	return optionName{}, false
}

func optionByLetter(letter byte) (optionName, bool) {
	if i := slices.IndexFunc(setOptions, func(o optionName) bool { return o.letter == letter }); i >= 0 {
		return setOptions[i], true
	}
	return optionName{}, false
}

func (sh *Shell) has(o option) bool { return sh.options&o != 0 }

func (sh *Shell) setOption(o optionName, on bool) {
	if o.bit&(allexport|errexit|noclobber|noexec|noglob|nounset) == 0 {
		sh.notInDash("the option " + o.name)
	}
	switch {
	case sh.has(o.bit) == on:
	case o.bit == 0, o.bit == alwaysOn:
		declineFlag("the shell option %s", o.name)
	case !on:
		sh.options &^= o.bit
	case o.bit == vi, o.bit == emacs:
		sh.options = sh.options&^(vi|emacs) | o.bit
	default:
		sh.options |= o.bit
	}
}

// flagLetters is $-.
func (sh *Shell) flagLetters() string {
	sh.notInDash("$-")
	var letters []byte
	for _, letter := range []byte("aefhnuxBCEP") {
		if o, _ := optionByLetter(letter); sh.has(o.bit) {
			letters = append(letters, letter)
		}
	}
	return string(letters) + sh.invocation
}

func (sh *Shell) enabledOptions(table []optionName) string {
	var names []string
	for _, o := range table {
		if sh.has(o.bit) {
			names = append(names, o.name)
		}
	}
	return strings.Join(names, ":")
}
