package fileutil

import (
	"errors"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/tools/meta"
	"github.com/berth/berth/internal/tools/proc"
)

// Mkdir makes directories.
func Mkdir(p *proc.Proc) int {
	r := &run{Proc: p}
	var parents bool
	var modes []string
	flags := p.Flags()
	flags.Bool("-p --parents", &parents)
	flags.Bool("-v --verbose", &r.verbose)
	flags.Value("-m --mode", func(mode string) { modes = []string{mode} })
	operands := needOperands(p, flags, "operand")

	perm, umask := 0o777&^p.FS.Umask, p.FS.Umask
	for _, source := range modes {
		mode, ok := meta.ParseMode(source)
		if !ok {
			p.Fatalf(1, "invalid mode %s", p.Quote(source))
		}
		if perm = mode.Apply(0o777, true, umask); perm&(meta.Setuid|meta.Setgid) != 0 || strings.ContainsAny(source, "st") || len(source) > 4 && source[0] == '0' {
			p.Decline("-m %s", source)
		}
	}
	for _, dir := range operands {
		if p.Check(); !parents || r.makeAncestors(dir, 0o777&^umask|0o300) {
			r.makeDirectory(dir, perm, parents)
		}
	}
	return r.status
}

func (r *run) makeAncestors(dir string, perm uint32) bool {
	const maxPath = 4095 // GNU goes beyond it, one directory at a time.
	if dir = strings.TrimRight(dir, "/"); len(dir) > maxPath {
		r.Decline("-p on a path this long")
	}
	for end := 1; end < len(dir); end++ {
		if dir[end] != '/' || dir[end-1] == '/' {
			continue
		}
		err := r.mkdirExactly(dir[:end], perm)
		if errors.Is(err, syscall.EEXIST) {
			if _, statErr := r.FS.Stat(dir[:end+1]); !isMissing(statErr) {
				err = statErr
			}
		}
		if err != nil {
			r.failf("cannot create directory %s: %v", r.Quote(dir[:end]), err)
			return false
		}
	}
	return true
}

func (r *run) makeDirectory(dir string, perm uint32, mayExist bool) {
	err := r.mkdirExactly(dir, perm)
	if mayExist && errors.Is(err, syscall.EEXIST) {
		info, statErr := r.FS.Stat(dir)
		if info.IsDir() {
			return
		} else if errors.Is(statErr, syscall.ELOOP) {
			r.failf("cannot stat %s: %v", r.Quote(dir), statErr)
			return
		}
	}
	if err != nil {
		r.failf("cannot create directory %s: %v", r.Quote(dir), err)
	}
}

// mkdirExactly makes a directory without regard to the umask.
func (r *run) mkdirExactly(dir string, perm uint32) error {
	files := r.FS.WithEROFS()
	files.Umask = 0
	err := files.Mkdir(dir, perm)
	if err == nil {
		r.narrate("mkdir: created directory %s", dir)
	}
	return err
}

// Rmdir removes empty directories.
func Rmdir(p *proc.Proc) int {
	r := &run{Proc: p}
	var parents, sparesFull bool
	flags := p.Flags()
	flags.Bool("-p --parents", &parents)
	flags.Bool("-v --verbose", &r.verbose)
	flags.Bool("--ignore-fail-on-non-empty", &sparesFull)
	for _, dir := range needOperands(p, flags, "operand") {
		for what := ""; ; what = "directory " {
			p.Check()
			r.narrate("rmdir: removing directory, %s", dir)
			err := p.FS.WithEROFS().Rmdir(dir)
			if errors.Is(err, syscall.EROFS) && sparesFull {
				p.Decline("--ignore-fail-on-non-empty in a mount")
			}
			if errors.Is(err, syscall.ENOTDIR) && (what != "" || strings.HasSuffix(dir, "/")) {
				p.Decline("on what may be a symlink to a directory")
			}
			if err != nil && (!sparesFull || !errors.Is(err, syscall.ENOTEMPTY)) {
				r.failf("failed to remove %s%s: %v", what, p.QuoteName(dir), err)
			}
			if err != nil || !parents || !strings.Contains(strings.TrimRight(dir, "/"), "/") {
				break
			}
			dir = parentOf(dir)
		}
	}
	return r.status
}
