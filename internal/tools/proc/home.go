package proc

import (
	"strings"

	"github.com/berth/berth/internal/abandon"
	"github.com/berth/berth/internal/job"
)

// GlobalGitConfig returns the content of ~/.gitconfig.
func (p *Proc) GlobalGitConfig() []byte {
	config, _ := job.SplitHome(p.GitConfig)
	return config
}

// DeclineHomeSettings declines the job if the workspace's machine has one of job.HomeSettings that starts with a prefix.
func (p *Proc) DeclineHomeSettings(prefixes ...string) {
	_, settings := job.SplitHome(p.GitConfig)
	for _, name := range settings {
		for _, prefix := range prefixes {
			if strings.HasPrefix(name, prefix) {
				p.Abandon(abandon.Decline(abandon.Path, "%s with ~/%s", p.Name(), name))
			}
		}
	}
}
