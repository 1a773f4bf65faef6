package fileutil

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/proc"
)

// Mktemp makes a file or a directory with a new name.
func Mktemp(p *proc.Proc) int {
	var directory, dryRun, quiet, inTmpdir, legacy bool
	var parent, suffix string
	flags := p.Flags()
	flags.Bool("-d --directory", &directory)
	flags.Bool("-u --dry-run", &dryRun)
	flags.Bool("-q --quiet", &quiet)
	flags.On("-t", func() { inTmpdir, legacy = true, true })
	flags.Value("-p", func(dir string) { inTmpdir, parent = true, dir })
	flags.Optional("--tmpdir", func(dir string, _ bool) { inTmpdir, parent = true, dir })
	flags.String("--suffix", &suffix)
	operands := flags.Parse(p.Args[1:])
	if p.CheckLocale(true); len(operands) > 1 {
		p.UsageErrorf(1, "too many templates")
	}
	template := append(operands, "tmp.XXXXXXXXXX")[0]
	end := strings.LastIndexByte(template, 'X') + 1
	prefix, ending := strings.TrimRight(template[:end], "X"), template[end:]+suffix
	count := end - len(prefix)
	if suffix != "" && end < len(template) || end > 0 && strings.Contains(ending, "/") ||
		legacy && strings.Contains(prefix, "/") || inTmpdir && strings.HasPrefix(prefix, "/") {
		p.Decline("with the template %s", template)
	}
	if count < len("XXX") {
		p.Fatalf(1, "too few X's in template %s", p.Quote(template+suffix))
	}
	if inTmpdir || len(operands) == 0 {
		if legacy {
			parent = cmp.Or(p.Getenv("TMPDIR"), parent)
		}
		prefix = strings.TrimRight(cmp.Or(parent, p.Getenv("TMPDIR"), "/tmp"), "/") + "/" + prefix
	}
	for {
		p.Check()
		name := prefix + randomName(count) + ending
		switch err := claim(p, name, directory, dryRun); {
		case err == nil:
			fmt.Fprintln(p.Stdout, name)
			return 0
		case errors.Is(err, syscall.EEXIST):
			continue
		case !quiet:
			kind := map[bool]string{false: "file", true: "directory"}[directory]
			p.Errorf("failed to create %s via template %s: %v", kind, p.Quote(prefix+strings.Repeat("X", count)+ending), err)
		}
		return 1
	}
}

func randomName(length int) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	name := make([]byte, length)
	for i := range name {
		name[i] = letters[rand.IntN(len(letters))]
	}
	return string(name)
}

func claim(p *proc.Proc, name string, directory, dryRun bool) error {
	switch {
	case dryRun:
		_, err := p.FS.Lstat(name)
		if isMissing(err) {
			return nil
		}
		return cmp.Or(err, error(syscall.EEXIST))
	case directory:
		return p.FS.Mkdir(name, 0o700)
	}
	file, err := p.FS.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}
