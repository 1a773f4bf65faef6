package tools

import (
	"github.com/berth/berth/internal/tools/curl"
	"github.com/berth/berth/internal/tools/git"
	"github.com/berth/berth/internal/tools/proc"
)

// networkTools may use the job's network, for requests that are safe to repeat.
var networkTools = map[string]proc.Func{"curl": curl.Main, "git": git.Main}
