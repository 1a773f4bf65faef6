package shell

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// logicalPath resolves . and .. in a path by its text, which holds only where each step is a directory.
func (sh *Shell) logicalPath(target string) (string, bool) {
	dir := sh.pwd
	if strings.HasPrefix(target, "//") {
		declineFlag("cd %s", target)
	} else if strings.HasPrefix(target, "/") {
		dir = "/"
	}
	for name := range strings.SplitSeq(target, "/") {
		if name == ".." && !sh.isDir(dir) {
			return "", false
		}
		dir = path.Join(dir, name)
	}
	return dir, true
}

// changeDirectory enters a directory and sets PWD and OLDPWD.
func (sh *Shell) changeDirectory(target string, resolveLinks bool) error {
	pwd, ok := "", false
	if !resolveLinks {
		pwd, ok = sh.logicalPath(target)
	}
	dir, err := sh.dir, error(nil)
	if ok {
		dir, err = sh.machine.Chdir(sh.dir, pwd)
	}
	if !ok || err != nil {
		if dir, err = sh.machine.Chdir(sh.dir, target); err != nil {
			return err
		}
		pwd = dir.Path
	}
	old, hadPwd := sh.get("PWD")
	if !hadPwd || sh.isReadonly("PWD") || sh.isReadonly("OLDPWD") {
		declineFlag("cd with PWD unset or read-only")
	}
	sh.dir, sh.pwd = dir, pwd
	sh.set("OLDPWD", old)
	sh.set("PWD", pwd)
	if sh.dash {
		sh.edit("OLDPWD").attrs |= exported
	}
	return nil
}

// enter is cd's work, with the search along CDPATH.
func (sh *Shell) enter(target string, resolveLinks bool) int {
	first, _, _ := strings.Cut(target, "/")
	if search := sh.text("CDPATH"); search != "" && first != "" && first != "." && first != ".." {
		for dir := range strings.SplitSeq(search, ":") {
			if resolveLinks || strings.HasPrefix(dir, "~") {
				declineFlag("this use of CDPATH")
			}
			if sh.changeDirectory(inDir(dir, target), false) == nil {
				if dir == "" {
					return 0
				}
				return sh.print(sh.pwd + "\n")
			}
		}
	}
	if err := sh.changeDirectory(target, resolveLinks); err != nil {
		return sh.fail(1, "%s: %v", target, err)
	}
	return 0
}

func (sh *Shell) resolvesLinks(opts options) bool {
	if letters := strings.Trim(opts.on, "e"); letters != "" {
		return strings.HasSuffix(letters, "P")
	}
	return sh.has(physical)
}

func builtinCd(sh *Shell, c call) int {
	opts, args, ok := sh.parseOptions(c, "LPe")
	switch {
	case !ok:
		return 2
	case len(args) > 1:
		return sh.fail(1, "too many arguments")
	case len(args) == 1 && args[0] != "-":
		return sh.enter(args[0], sh.resolvesLinks(opts))
	}
	name := "HOME"
	if len(args) == 1 {
		name = "OLDPWD"
	}
	target, ok := sh.get(name)
	if !ok {
		return sh.fail(1, "%s not set", name)
	}
	if err := sh.changeDirectory(target, sh.resolvesLinks(opts)); err != nil {
		return sh.fail(1, "%s: %v", target, err)
	}
	if name == "OLDPWD" {
		return sh.print(target + "\n")
	}
	return 0
}

func builtinPwd(sh *Shell, c call) int {
	opts, _, ok := sh.parseOptions(c, "LP")
	if !ok {
		return 2
	}
	if sh.resolvesLinks(opts) {
		return sh.print(must(sh.machine.RealPath(sh.dir, ".")) + "\n")
	}
	return sh.print(sh.pwd + "\n")
}

// directories returns the directory stack, with the working directory on top.
func (sh *Shell) directories() []string { return append([]string{sh.pwd}, sh.dirStack...) }

func (sh *Shell) abbreviate(dir string) string {
	home := sh.text("HOME")
	if rest, ok := strings.CutPrefix(dir, home); ok && len(home) > 1 && (rest == "" || rest[0] == '/') {
		return "~" + rest
	}
	return dir
}

func builtinDirs(sh *Shell, c call) int {
	long, layout := false, ""
	for _, arg := range c.args[1:] {
		switch arg {
		case "-c":
			sh.dirStack, layout = nil, arg
		case "-l":
			long = true
		case "-p", "-v":
			if layout != "-c" {
				layout = max(layout, arg)
			}
		default:
			declineFlag("dirs %s", arg)
		}
	}
	dirs := sh.directories()
	for i := range dirs {
		if !long {
			dirs[i] = sh.abbreviate(dirs[i])
		}
		if layout == "-v" {
			dirs[i] = fmt.Sprintf("%2d  %s", i, dirs[i])
		}
	}
	switch layout {
	case "-c":
		return 0
	case "":
		return sh.print(strings.Join(dirs, " ") + "\n")
	}
	return sh.print(strings.Join(dirs, "\n") + "\n")
}

// moveOnStack enters a directory, and then makes stack the directories below it.
func (sh *Shell) moveOnStack(target string, stack []string) int {
	if sh.enter(target, sh.has(physical)) != 0 {
		return 1
	}
	sh.dirStack = slices.Clip(stack)
	return builtinDirs(sh, call{args: []string{"dirs"}})
}

func builtinPushd(sh *Shell, c call) int {
	args := operands(c)
	switch {
	case len(c.args) == 1 && len(sh.dirStack) == 0:
		return sh.fail(1, "no other directory")
	case len(c.args) == 1 && sh.isDir(sh.dirStack[0]):
		return sh.moveOnStack(sh.dirStack[0], append([]string{sh.pwd}, sh.dirStack[1:]...))
	case len(args) == 0 || args[0] == "" || args[0][0] == '-' || args[0][0] == '+':
		declineFlag("pushd with these arguments")
	case len(args) > 1:
		return sh.fail(1, "too many arguments")
	}
	return sh.moveOnStack(args[0], sh.directories())
}

func builtinPopd(sh *Shell, c call) int {
	if len(operands(c)) > 0 {
		declineFlag("popd with arguments")
	}
	if len(sh.dirStack) == 0 {
		return sh.fail(1, "directory stack empty")
	}
	return sh.moveOnStack(sh.dirStack[0], sh.dirStack[1:])
}

func builtinUmask(sh *Shell, c call) int {
	opts, args, ok := sh.parseOptions(c, "Sp")
	if !ok {
		return 2
	}
	if len(args) > 0 {
		if status := sh.setUmask(args[0]); status != 0 || !opts.has('S') {
			return status
		}
	}
	text, option := fmt.Sprintf("%04o", sh.umask), ""
	if opts.has('S') {
		var classes []string
		for i, class := range []string{"u=", "g=", "o="} {
			for bit := range 3 {
				if sh.umask&(0o400>>(3*i+bit)) == 0 {
					class += "rwx"[bit : bit+1]
				}
			}
			classes = append(classes, class)
		}
		text, option = strings.Join(classes, ","), "-S "
	}
	if opts.has('p') && len(args) == 0 {
		text = "umask " + option + text
	}
	return sh.print(text + "\n")
}

func (sh *Shell) setUmask(mode string) int {
	if mode != "" && mode[0] >= '0' && mode[0] <= '9' {
		mask, err := strconv.ParseUint(mode, 8, 12)
		if err != nil {
			return sh.fail(1, "%s: octal number out of range", mode)
		}
		sh.umask = int64(mask & 0o777)
		return 0
	}
	allowed := ^sh.umask & 0o777
	for rest := mode + "\x00"; rest != ""; rest = rest[1:] {
		var who, bits int64
		for ; strings.IndexByte("ugoa", rest[0]) >= 0; rest = rest[1:] {
			who |= map[byte]int64{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777}[rest[0]]
		}
		op := rest[:1]
		if !strings.ContainsAny(op, "+-=") {
			return sh.fail(1, "`%s': invalid symbolic mode operator", op)
		}
		for rest = rest[1:]; strings.IndexByte("rwx", rest[0]) >= 0; rest = rest[1:] {
			bits |= 0o444 >> strings.IndexByte("rwx", rest[0])
		}
		if rest[0] != 0 && rest[0] != ',' {
			return sh.fail(1, "`%s': invalid symbolic mode character", rest[:1])
		}
		if who == 0 {
			who = 0o777
		}
		switch bits &= who; op {
		case "+":
			allowed |= bits
		case "-":
			allowed &^= bits
		default:
			allowed = allowed&^who | bits
		}
	}
	sh.umask = ^allowed & 0o777
	return 0
}
