package tools

import (
	"github.com/berth/berth/internal/tools/git"
	"github.com/berth/berth/internal/tools/proc"
)

var gitTools = map[string]proc.Func{"git": git.Main}
