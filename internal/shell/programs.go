package shell

import (
	"strings"

	"github.com/berth/berth/internal/shell/sys"
	"github.com/berth/berth/internal/tools/awk"
	"github.com/berth/berth/internal/tools/jq"
)

// programs are the machine's programs that run inside the guest. Each takes over a process.
var programs map[string]func(p *process, args, env []string) int

func init() {
	programs = map[string]func(*process, []string, []string) int{
		"[": programTest, "jq": hosted(jq.Main), "awk": hosted(awk.Main), "mawk": hosted(awk.Main),
		"bash": programBash, "dash": programDash, "echo": programEcho, "env": programEnv,
		"false": programStatus(1), "printenv": programPrintenv, "printf": programPrintf, "pwd": programPwd,
		"sh": programDash, "test": programTest, "timeout": programTimeout, "true": programStatus(0), "xargs": programXargs,
	}
}

func programBash(p *process, args, env []string) int { return p.runShell(args, env, false) }

func programDash(p *process, args, env []string) int { return p.runShell(args, env, true) }

// runShell is a new bash or sh with its command line.
func (p *process) runShell(args, env []string, dash bool) int {
	must(p.machine.RealPath(p.dir, ".")) // The host declines if the directory is gone, of which a new shell complains.
	sh := newShell(*p, args[0], env, dash)
	return sh.live(func() {
		operands, letters := sh.parseInvocation(args[1:])
		switch {
		case strings.Contains(letters, "c") && len(operands) == 0:
			sh.notInDash("-c without a command")
			sh.writeError(sh.name + ": -c: option requires an argument\n")
			sh.status = 2
		case strings.Contains(letters, "c"):
			if len(operands) > 1 {
				sh.name, sh.args = operands[1], operands[2:]
			}
			sh.runCommandString(operands[0])
		case len(operands) == 0 || strings.Contains(letters, "s"):
			sh.args = operands
			sh.runStandardInput()
		default:
			sh.args = operands[1:]
			sh.runScript(operands[0])
		}
	})
}

// parseInvocation applies the options of a shell's command line, and returns -c and -s as letters.
func (sh *Shell) parseInvocation(args []string) (operands []string, letters string) {
	for !sh.dash && len(args) > 0 && (args[0] == "--norc" || args[0] == "--noprofile") {
		args = args[1:]
	}
	for len(args) > 0 && args[0] != "" && (args[0][0] == '-' || args[0][0] == '+') {
		word := args[0]
		if args = args[1:]; word == "-" || word == "--" {
			break
		}
		for _, letter := range []byte(word[1:]) {
			o, known := optionByLetter(letter)
			switch {
			case letter == 'c' || letter == 's':
				letters += string(letter)
				continue
			case letter == 'o' && len(args) > 0:
				o, known = findOption(setOptions, args[0])
				args = args[1:]
			case letter == 'O' && len(args) > 0:
				o, known = findOption(shoptOptions, args[0])
				args = args[1:]
			}
			if !known {
				declineFlag("%s %s", sh.name, word)
			}
			sh.setOption(o, word[0] == '-')
		}
	}
	return args, letters
}

func (sh *Shell) runScript(path string) {
	f, err := sh.open(path, sys.Read)
	var src []byte
	if err == nil {
		defer f.Close()
		src, err = takeScript(f)
	}
	if err != nil {
		if sh.dash || !strings.ContainsAny(path, "/.") {
			declineFlag("%s %s (%v)", sh.name, path, err)
		}
		if sh.isDir(path) {
			sh.name = path
		}
		sh.writeError(sh.name + ": " + path + ": " + err.Error() + "\n")
		sh.exit(execStatus(err))
	}
	sh.name, sh.frames = path, []frame{{name: "main", source: path}}
	defer declineIfChanged(f, must(f.Stat()))
	sh.runSource(string(src), sourceKind{line: 1, file: true})
}

// declineIfChanged is for a script that has run. Bash reads one as it goes, and so may run what is written to it meanwhile.
func declineIfChanged(file *sys.File, before sys.Info) {
	if now, _ := file.Stat(); before.Kind == sys.Regular && (now.Size != before.Size || now.ModTime != before.ModTime) {
		decline("a script that changes while it runs")
	}
}

// takeScript reads a whole script. Bash would leave the part that it has not run to other readers, so they decline.
func takeScript(f *sys.File) ([]byte, error) {
	src, err := f.ReadAll()
	if len(src) > 0 {
		f.SetOverread(true)
	}
	return src, err
}

// runStandardInput runs the script on standard input.
func (sh *Shell) runStandardInput() {
	if sh.files[0] == nil {
		declineFlag("a shell without input")
	}
	f := sh.files[0].Ref()
	defer f.Close()
	src := must(takeScript(f))
	sh.invocation = "s"
	defer declineIfChanged(f, must(f.Stat()))
	sh.runSource(string(src), sourceKind{line: 1, file: true})
}
