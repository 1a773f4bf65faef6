package proc

import (
	"path"
	"strings"

	"github.com/berth/berth/internal/job"
)

// StandsInFor is for a utility that on Linux has another program do its work, as egrep has grep.
// It declines if $PATH would find one of the job's own by that name, or none.
func (p *Proc) StandsInFor(program string) {
	dirs, set := p.LookupEnv("PATH")
	if !set {
		return
	}
	for dir := range strings.SplitSeq(dirs, ":") {
		if dir == "/usr/bin" || dir == "/bin" {
			return
		} else if path.IsAbs(dir) && !strings.HasPrefix(dir, job.Root) && !strings.HasPrefix(dir, "/tmp") {
			continue
		}
		if _, err := p.FS.Lstat(path.Clean(dir) + "/" + program); err == nil {
			break
		}
	}
	p.Decline("with another %s on $PATH", program)
}
